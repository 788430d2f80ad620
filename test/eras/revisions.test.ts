import {
  CallToolResultSchema,
  GetPromptResultSchema,
  ListToolsResultSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { expect, test } from "vitest";
import { connect } from "../kit/raw-host.js";
import { ASK, stage } from "./support.js";

const AUDIO = { type: "audio", data: "AAAA", mimeType: "audio/wav" };
const LINK = { type: "resource_link", name: "report", uri: "file:///report" };
const AS_RESOURCE = {
  type: "resource",
  resource: { uri: "audio:inline", blob: "AAAA", mimeType: "audio/wav" },
};
const AS_TEXT = { type: "text", text: "Resource up+file:///report (report)" };
const EXPOSED = { ...LINK, uri: "up+file:///report" };

async function hostOf(version: string, result: object, definition: object = {}) {
  const { upstream, gateway } = await stage({
    era: "modern",
    tools: { ask: () => result },
    definitions: { ask: definition },
  });
  upstream.handlers["prompts/get"] = () => ({
    messages: [AUDIO, LINK].map((content) => ({ role: "user", content })),
  });
  return connect(gateway.url, version === "2026-07-28" ? "modern" : "legacy", { version, key: "alice-key" });
}

test.each([
  ["2024-11-05", [AS_RESOURCE, AS_TEXT]],
  ["2025-03-26", [AUDIO, AS_TEXT]],
  ["2025-06-18", [AUDIO, EXPOSED]],
  ["2025-11-25", [AUDIO, EXPOSED]],
])("audio and links take a form that %s has", async (version, blocks) => {
  const host = await hostOf(version, { content: [AUDIO, LINK] });
  expect(CallToolResultSchema.parse(await host.call(ASK.name))).toEqual({ content: blocks });
  const { messages } = GetPromptResultSchema.parse(await host.result("prompts/get", ASK));
  expect(messages.map(({ content }) => content)).toEqual(blocks);
});

test.each([[[1, 2]], ["text"], [0], [false], [null]])(
  "structuredContent of %j is wrapped for legacy hosts alone",
  async (value) => {
    const result = { content: [], structuredContent: value };
    expect(CallToolResultSchema.safeParse(result).success).toBe(false);
    expect(CallToolResultSchema.parse(await (await hostOf("2025-11-25", result)).call(ASK.name))).toEqual({
      content: [{ type: "text", text: JSON.stringify(value) }],
      structuredContent: { result: value },
    });
    expect(await (await hostOf("2026-07-28", result)).call(ASK.name)).toMatchObject(result);
  },
);

test("a revision without structuredContent gets it as text", async () => {
  const host = await hostOf("2025-03-26", { content: [], structuredContent: { a: 1 } });
  expect((await host.call(ASK.name)).content).toEqual([{ type: "text", text: '{"a":1}' }]);
});

test("schemas that would make a legacy host reject the list are adjusted for it alone", async () => {
  const definition = {
    inputSchema: { type: "object", properties: { any: true, none: false } },
    outputSchema: { type: "array" },
  };
  const modern = await (await hostOf("2026-07-28", {}, definition)).result("tools/list");
  expect(modern.tools[1]).toEqual({ name: ASK.name, ...definition });
  expect(ListToolsResultSchema.safeParse(modern).success).toBe(false);
  const { tools } = ListToolsResultSchema.parse(
    await (await hostOf("2025-11-25", {}, definition)).result("tools/list"),
  );
  expect(tools[1]).toEqual({
    name: ASK.name,
    inputSchema: { type: "object", properties: { any: {}, none: { not: {} } } },
  });
});
