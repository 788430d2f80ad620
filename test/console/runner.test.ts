import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { NEVER, text, type Handler } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { press, shows, useBrowser } from "./support.js";

const open = useBrowser();
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

async function openTool(schema: object, handler: Handler = () => text("done")) {
  const upstream = await startUpstream("modern");
  upstream.addTool("try", handler, { inputSchema: { type: "object", ...schema } });
  const { origin } = await runGateway({
    mcpServers: { docs: { ...upstream.config, readOnlyTools: ["try"] } },
  });
  const page = await open(`${origin}/admin/catalog?from=docs&name=try`);
  const sent = () =>
    until(
      () => (expect(upstream.requests("tools/call")).toHaveLength(1), upstream.requests("tools/call")[0]!),
    );
  return { page, sent };
}

test("pasted lines stay lines, and nullable, referred and nested schemas get fields", async () => {
  const item = {
    type: "object",
    properties: {
      name: { type: "string" },
      tags: { type: "array", items: { type: "string" } },
      next: { $ref: "#/$defs/loop" },
    },
  };
  const { page, sent } = await openTool({
    $defs: { colour: { enum: ["red", "green"] }, item, loop: { $ref: "#/$defs/loop" } },
    properties: {
      content: { type: "string" },
      note: { anyOf: [{ type: "string" }, { type: "null" }] },
      colour: { anyOf: [{ $ref: "#/$defs/colour" }, { type: "null" }] },
      items: { type: "array", items: { $ref: "#/$defs/item" } },
    },
  });
  await page.getByLabel("content").focus();
  await page.evaluate(`navigator.clipboard.writeText("one\\ntwo\\nthree")`);
  await page.keyboard.press("Control+V");
  await page.getByLabel("note").fill("plain");
  await page.getByLabel("colour").pressSequentially("gr");
  await press(page, "Start from a skeleton");
  await page.keyboard.press("Control+Enter");
  expect((await sent()).params.arguments).toEqual({
    content: "one\ntwo\nthree",
    note: "plain",
    colour: "green",
    items: [{ name: "", tags: [""] }],
  });
});

test("edits made as JSON survive the form, even those that no field can show", async () => {
  const properties = { id: { type: "integer" }, note: { type: "string" }, tag: { type: "string" } };
  const { page, sent } = await openTool({ properties, required: ["tag"] });
  await press(page, "JSON");
  await page.getByLabel("Arguments").fill('{"id": 1');
  await press(page, "Form");
  await shows(page, "This is not a JSON object.");
  await page
    .getByLabel("Arguments")
    .fill('{"id": 9007199254740993, "note": "a,\\"b\\":}", "tag": "", "more": {"x":[1,2]}}');
  await press(page, "Form");
  expect(await page.getByLabel("note").inputValue()).toBe('a,"b":}');
  await shows(page, "Also sent, as written in JSON: tag, more");
  await press(page, "Run");
  expect((await sent()).raw).toContain(
    '{"id":9007199254740993,"note":"a,\\"b\\":}","tag":"","more":{"x":[1,2]}}',
  );
});

test("a result is a picture and text, in view, and outlasts Esc and closing its pane", async () => {
  let finish!: (result: object) => void;
  const properties = Object.fromEntries(
    Array.from({ length: 15 }, (_, index) => [`p${index}`, { type: "string" }]),
  );
  const { page, sent } = await openTool({ properties }, () => new Promise((resolve) => (finish = resolve)));
  await press(page, "Run");
  await sent();
  await page.keyboard.press("Escape");
  finish({ content: [...text("one\ntwo").content, { type: "image", mimeType: "image/png", data: PIXEL }] });
  const picture = page.getByRole("img", { name: "The image that the tool returned" });
  await until(async () => expect(await picture.evaluate((image: any) => image.naturalWidth)).toBe(1));
  await until(async () => expect((await picture.boundingBox())!.y).toBeLessThan(800));
  await press(page, "Close");
  await page.getByRole("link", { name: "try" }).click();
  expect(await page.getByRole("group", { name: "Text" }).innerText()).toBe("one\ntwo");
  await page.getByText("Result as JSON").click();
  await page.getByRole("group", { name: "Result" }).getByText(PIXEL).waitFor();
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Save the result")]);
  expect(download.suggestedFilename()).toBe("result.json");
});

test("Cancel ends a running call at the server", async () => {
  const { page, sent } = await openTool({}, () => NEVER);
  await press(page, "Run");
  const call = await sent();
  await press(page, "Cancel");
  await shows(page, "Cancelled");
  await until(() => expect(call.cancelled).toBe(true));
});
