import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { text, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { AUTH, focused, MARKUP, press, row, setHidden, shows, tabTo, useBrowser } from "./support.js";

const open = useBrowser();
const NO_MARKUP = "main img, main b";

test("upstreams: a dead server is down, stderr is text, the actions work, and nothing stale is green", async () => {
  const [noisy, dead] = [await startUpstream("modern", "stdio"), await startUpstream("modern")];
  await dead.stop();
  const preload = `data:text/javascript,${encodeURIComponent(`console.error(${JSON.stringify(MARKUP)})`)}`;
  const args = ["--import", preload, ...noisy.config.args];
  const gateway = await runGateway({ mcpServers: { noisy: { ...noisy.config, args }, dead: dead.config } });
  await (await connect(gateway.url, "modern")).call("noisy__echo");
  const page = await open(gateway.origin, { expected: /^Failed to load resource/ });
  await row(page, "noisy").getByRole("img", { name: "1 call, 0 failed" }).waitFor();
  expect(await page.locator("tbody tr").allInnerTexts()).toEqual([
    expect.stringMatching(/^dead.*ECONNREFUSED.*Down/s),
    expect.stringMatching(/^noisy.*Up.*modern · stdio/s),
  ]);

  await page.getByRole("link", { name: "dead" }).click();
  const headings = page.locator("h3, figcaption");
  await until(async () =>
    expect((await headings.allInnerTexts()).join()).toMatch(/Log and stderr.*Latency/s),
  );

  await page.getByRole("link", { name: "noisy" }).click();
  await page.getByRole("group", { name: "Log" }).getByText(MARKUP).first().waitFor();
  expect(await page.locator(NO_MARKUP).count()).toBe(0);
  const listings = noisy.requests("tools/list").length;
  await press(page, "Refresh lists");
  await shows(page, "Refreshed noisy.");
  expect(noisy.requests("tools/list").length).toBeGreaterThan(listings);
  await press(page, "Reset breaker");
  await shows(page, "Reset the breaker of noisy.");
  await press(page, "Restart");
  await page.getByRole("dialog").getByRole("button", { name: "Restart" }).click();
  await until(() => expect(noisy.clients[0]!.closed).toBe(true));

  writeFileSync(gateway.file, "{ broken");
  await press(page, "Reload config");
  await page.getByRole("alert").getByText("The config did not reload").waitFor();

  await row(page, "noisy").getByText("Up").waitFor();
  await gateway.stop({ drain: false });
  await page.getByRole("alert").getByText("The gateway cannot be reached").waitFor();
  expect(await page.locator(".good, .ok").count()).toBe(0);
  expect(await row(page, "noisy").innerText()).toContain("Unknown");
});

test("upstreams: an included server shows its file", async () => {
  const [up, folder] = [await startUpstream("modern", "http"), tempFolder()];
  writeFileSync(join(folder, "team.json"), JSON.stringify({ mcpServers: { docs: up.config } }));
  const gateway = await runGateway(
    { include: [{ path: "team.json", allow: ["localAddresses"] }] },
    { folder },
  );
  const page = await open(gateway.origin);
  await page.getByRole("link", { name: "docs" }).click();
  await until(async () => expect(await page.locator("main").innerText()).toMatch(/File\s+team\.json/));
});

test("polling stops while the page is hidden", async () => {
  const gateway = await runGateway({ mcpServers: { docs: (await startUpstream("modern")).config } });
  const page = await open("about:blank");
  await page.clock.install();
  await page.goto(`${gateway.origin}/admin`);
  await shows(page, "● Live");
  await setHidden(page, true);
  const asked: string[] = [];
  page.on("request", (request) => asked.push(new URL(request.url()).pathname));
  await page.clock.runFor(20_000);
  await page.evaluate(`fetch("/healthz")`);
  expect(asked).toEqual(["/healthz"]);
  expect(await row(page, "docs").innerText()).toContain("Unknown");
  await setHidden(page, false);
  await row(page, "docs").getByText("Up").waitFor();
});

test("catalog: a tool is found and tried by keyboard alone, and its HTML stays text", async () => {
  const upstream = await startUpstream("modern");
  const properties = {
    id: { type: "integer" },
    note: { type: "string" },
    mode: { enum: ["a", "b"] },
    odd: { type: [7], enum: "none" },
  };
  const inputSchema = { type: "object", properties, required: ["id"] };
  upstream.addTool(MARKUP, () => `{"content":[],"n":9007199254740993}`, { description: MARKUP, inputSchema });
  upstream.addTool("look", () => text(MARKUP));
  const gateway = await runGateway({ mcpServers: { docs: { ...upstream.config, readOnlyTools: ["look"] } } });
  const page = await open(`${gateway.origin}/admin`);
  const { keyboard } = page;
  await tabTo(page, "Catalog");
  await keyboard.press("Enter");
  await shows(page, /^3 tools ≈ \d+ tokens$/);
  await keyboard.type("/bold");
  await shows(page, /^1 tool ≈/);
  await tabTo(page, MARKUP);
  await keyboard.press("Enter");
  await shows(page, "Try it");
  await tabTo(page, "Run");
  await keyboard.press("Enter");
  await shows(page, "This is required.");
  await keyboard.type("9007199254740993");
  await keyboard.press("Tab");
  await keyboard.type("a ");
  await setHidden(page, false);
  await shows(page, "● Live");
  await keyboard.type('"b"');
  await keyboard.press("Enter");
  expect(await focused(page)).toBe("Cancel");
  await keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await keyboard.press("Enter");
  await tabTo(page, "Run it");
  await keyboard.press("Enter");
  await page.getByRole("group", { name: "Result" }).getByText('"n": 9007199254740993').waitFor();
  expect(upstream.requests("tools/call").map(({ raw }) => raw)).toEqual([
    expect.stringContaining('{"id":9007199254740993,"note":"a \\"b\\""}'),
  ]);
  expect(await page.locator(NO_MARKUP).count()).toBe(0);
  await tabTo(page, "Run");
  await keyboard.press("Escape");
  expect(await focused(page)).toBe(MARKUP);

  await page.goto(`${gateway.origin}/admin/catalog?q=bold&from=docs&name=look`);
  await press(page, "JSON");
  await page.getByLabel("Arguments").fill("[1]");
  await press(page, "Run");
  await shows(page, "This is not a JSON object.");
  await page.getByLabel("Arguments").fill('{"deep":[1]}');
  await press(page, "Run");
  await page.getByRole("group", { name: "Text" }).getByText("<b>bold</b>").waitFor();
  expect(upstream.requests("tools/call")[1]!.params.arguments).toEqual({ deep: [1] });
});

test("view as names the rule, and calls are filtered", async () => {
  const upstream = await startUpstream("modern");
  upstream.tools.push(tool("wipe"));
  upstream.prompts.push({ name: "greet" });
  const access = [
    { who: ["*"], allow: ["*"] },
    { who: ["group:bots"], deny: ["docs/wipe"] },
  ];
  const views = { small: { include: ["docs/wipe"] } };
  const gateway = await runGateway({ mcpServers: { docs: upstream.config }, auth: AUTH, access, views });
  const page = await open(`${gateway.origin}/admin/catalog`, { key: "alice-key" });
  await page.getByLabel("View as").pressSequentially("key:bob");
  await shows(page, "1 allowed");
  expect(await row(page, "wipe").innerText()).toMatch(/Denied\s+gateway\.config\.json:1:\d+/);
  await page.getByLabel("In view").selectOption("small");
  await shows(page, "0 allowed");
  await page.getByLabel("Kind").selectOption("Prompts");
  await page.reload();
  await row(page, "greet").getByText("Denied").waitFor();

  await page.getByRole("link", { name: "Calls" }).click();
  await shows(page, "No calls yet");
  const bob = await connect(gateway.url, "modern", { key: "bob-key" });
  for (const name of ["docs__echo", "docs__wipe", MARKUP]) await bob.request("tools/call", { name });
  await page.getByLabel("Caller").fill("key:bob");
  await shows(page, "3 calls");
  expect(await row(page, MARKUP).innerText()).toContain("Unknown name");
  expect(await page.locator(NO_MARKUP).count()).toBe(0);
  await page.getByLabel("Server").selectOption("docs");
  await page.getByLabel("Outcome").selectOption("Any failure");
  await until(async () =>
    expect(await page.locator("tbody tr").allInnerTexts()).toEqual([
      expect.stringMatching(/docs__wipe.*Denied/s),
    ]),
  );
});

test("an admin who tries a tool that the rules deny them is told so", async () => {
  const upstream = await startUpstream("modern");
  const mcpServers = { docs: { ...upstream.config, readOnlyTools: ["echo"] } };
  const gateway = await runGateway({ mcpServers, auth: AUTH, access: [{ who: ["key:bob"], allow: ["*"] }] });
  const page = await open(`${gateway.origin}/admin/catalog?from=docs&name=echo`, { key: "alice-key" });
  await press(page, "Run");
  await shows(page, /Access rules apply to admins too/);
});

test("a change shows its invisible characters, and approving it releases the tool", async () => {
  const upstream = await startUpstream("modern");
  upstream.tools = [tool("echo", { description: `${MARKUP} \u202eevil\u{e0041} \\u200b` })];
  const gateway = await runGateway({ mcpServers: { docs: { ...upstream.config, pin: true } } });
  const host = await connect(gateway.url, "modern");
  const page = await open(`${gateway.origin}/admin/changes`);
  await shows(page, "Has invisible characters");
  expect(await page.locator("ins mark").allInnerTexts()).toEqual(["U+202E", "U+E0041"]);
  expect(await page.locator(NO_MARKUP).count()).toBe(0);
  await page.getByRole("link", { name: /Changes\s*1\s*waiting/ }).waitFor();
  expect(await host.toolNames()).toEqual([]);
  await press(page, "Approve docs/echo");
  await shows(page, "Approved 1 definition.");
  expect(await host.toolNames()).toEqual(["docs__echo"]);

  upstream.tools = [tool("echo", { description: "Reworded" }), tool("more")];
  upstream.announce("tools");
  await until(async () => expect(await host.toolNames()).toEqual([]));
  await setHidden(page, false);
  await press(page, "Show 2 new");
  await press(page, "Approve these 2");
  expect(await page.locator("del").innerText()).toContain("evil");
  await page.getByRole("dialog").getByRole("button", { name: "Approve" }).click();
  await shows(page, "Approved 2 definitions.");
  expect(await host.toolNames()).toEqual(["docs__echo", "docs__more"]);
});

test("500 servers and 10,000 tools are paged and searched, and a poll keeps focus and scroll", async () => {
  const upstream = await startUpstream("modern");
  upstream.tools = Array.from({ length: 20 }, (_, index) => tool(`tool${index}`));
  const servers = Array.from({ length: 500 }, (_, index) => [`s${index}`, upstream.config]);
  const gateway = await runGateway({ mcpServers: Object.fromEntries(servers) });
  const page = await open(`${gateway.origin}/admin`);
  await shows(page, "500 of 500");
  expect(await page.locator("tbody tr").count()).toBe(50);
  await page.getByRole("link", { name: "Catalog" }).click();
  await shows(page, "1–50 of 10,000");
  await press(page, "Next");
  await row(page, "s4").first().waitFor();
  expect(await page.evaluate("scrollY")).toBe(0);
  await page.getByRole("button", { name: "Next" }).focus();
  const scroll = await page.evaluate("scrollY");
  await setHidden(page, false);
  await shows(page, "● Live");
  expect(scroll).toBeGreaterThan(0);
  expect([await focused(page), await page.evaluate("scrollY")]).toEqual(["Next", scroll]);
  await page.getByLabel("Search").fill("s499__tool19");
  await shows(page, /^1 tool ≈/);
  await page.setViewportSize({ width: 400, height: 700 });
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(400);
});
