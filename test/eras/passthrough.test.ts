import { describe, expect, test } from "vitest";
import { ERAS, heard } from "../kit/raw-host.js";
import { text, type Context } from "../kit/scripted-server.js";
import { ASK, PAIRINGS, stage } from "./support.js";

const LOG_LEVEL = "io.modelcontextprotocol/logLevel";

describe.each(PAIRINGS)(
  "a $host host and a $era upstream on $transport",
  ({ host: hostEra, era, transport }) => {
    test("log levels, _meta and an unknown extension cross", async () => {
      const ask = (context: Context) => {
        for (const level of ["debug", "warning", "error"]) context.log(level, level);
        return { ...text("done"), _meta: { "example.com/back": [1] } };
      };
      const { upstream, join } = await stage({ era, transport, tools: { ask } });
      const host = await join(hostEra);
      const levels = async (_meta: object) => {
        const call = await host.start("tools/call", { ...ASK, _meta }).ended;
        expect(call.messages.at(-1).result._meta).toMatchObject({ "example.com/back": [1] });
        return heard(call, "message").map(({ params }) => params.level);
      };
      expect(await levels({})).toEqual(hostEra === "modern" ? [] : ["debug", "warning", "error"]);
      if (hostEra === "legacy") await host.result("logging/setLevel", { level: "warning" });
      const own = {
        "example.com/there": { a: 1 },
        traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
      };
      expect(await levels(hostEra === "modern" ? { ...own, [LOG_LEVEL]: "warning" } : own)).toEqual([
        "warning",
        "error",
      ]);
      const { _meta } = upstream.requests("tools/call")[1]!.params;
      expect(_meta).toEqual(
        era === "legacy"
          ? { ...own, progressToken: expect.any(Number) }
          : expect.objectContaining({ ...own, [LOG_LEVEL]: "warning" }),
      );
      expect(upstream.requests("logging/setLevel").map(({ params }) => params.level)).toEqual(
        era === "legacy" ? ["warning"] : [],
      );

      upstream.handlers["acme/frob"] = (context) => (
        context.notify("acme/frobbing", { n: 1 }),
        { got: context.params.n }
      );
      const frob = await (await join(hostEra, undefined, "alice", "/up")).start("acme/frob", { n: 7 }).ended;
      expect(frob.messages).toMatchObject([
        { method: "notifications/acme/frobbing" },
        { result: { got: 7 } },
      ]);
      expect((await host.request("acme/frob")).error.code).toBe(-32601);
    });
  },
);

test.each(ERAS)(
  "a %s host cannot use an unknown extension of a server that has tools withheld",
  async (era) => {
    const { upstream, join } = await stage({ era: "modern", server: { excludeTools: ["echo"] } });
    expect((await (await join(era, {}, "alice", "/up")).request("acme/frob")).error.code).toBe(-32601);
    expect(upstream.requests("acme/frob")).toEqual([]);
  },
);

describe("x-mcp-header", () => {
  const inputSchema = {
    type: "object",
    properties: { region: { type: "string", "x-mcp-header": "Region" } },
  };
  const scene = { tools: { ask: () => text("done") }, definitions: { ask: { inputSchema } } };
  const encoded = `=?base64?${Buffer.from("Zürich").toString("base64")}?=`;
  const params = { ...ASK, arguments: { region: "Zürich" } };

  test.each(PAIRINGS.filter(({ transport }) => transport === "http"))(
    "is rebuilt from a $host host's arguments for a $era upstream",
    async ({ host, era }) => {
      const { upstream, join } = await stage({ era, ...scene });
      const headers = { "mcp-param-region": host === "modern" ? encoded : "ignored" };
      await (await join(host)).request("tools/call", params, { headers });
      expect(upstream.requests("tools/call")[0]!.headers["mcp-param-region"]).toBe(
        era === "modern" ? encoded : undefined,
      );
    },
  );

  test.each([undefined, "Bern"])("is refused when a modern host sends %s", async (value) => {
    const { upstream, join } = await stage({ era: "legacy", ...scene });
    const { error } = await (
      await join("modern")
    ).request("tools/call", params, { headers: { "mcp-param-region": value } });
    expect(error.code).toBe(-32020);
    expect(upstream.requests("tools/call")).toEqual([]);
  });
});
