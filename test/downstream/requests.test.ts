import { describe, expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS, exchange } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { setUp } from "./support.js";

const VERSION = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";

describe.each(ERAS)("requests of a %s host", (era) => {
  test("a notification gets 202 and no body", async () => {
    const host = await connect((await setUp()).url, era);
    expect(await host.notify("notifications/anything")).toMatchObject({ status: 202, text: "" });
  });

  test.each([
    ["a final slash", "/", {}, "application/json"],
    ["a query", "?a=b", {}, "application/json"],
    ["Accept: */*", "", { accept: "*/*" }, "application/json"],
    ["no Accept", "", { accept: undefined }, "application/json"],
    ["Accept of events alone", "", { accept: "text/event-stream" }, "text/event-stream"],
    ["a charset", "", { "content-type": "application/json; charset=utf-8" }, "application/json"],
  ])("a call with %s and no arguments is served", async (_, suffix, headers, type) => {
    const host = await connect((await setUp()).url + suffix, era);
    expect(await host.start("tools/call", { name: "up__echo" }, { headers }).ended).toMatchObject({
      status: 200,
      headers: { "content-type": type },
      messages: [{ result: text({ name: "echo" }) }],
    });
  });

  test.each([
    ["broken JSON", { body: '{"jsonrpc":' }, 400, -32700],
    ["an empty body", { body: "" }, 400, -32700],
    ["bytes that are not UTF-8", { body: Buffer.from('"\xff"', "latin1") }, 400, -32700],
    ["a null id", { body: '{"jsonrpc":"2.0","id":null,"method":"ping"}' }, 400, -32600],
    ["params in a list", { body: '{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}' }, 400, -32600],
    ["a form's content type", { headers: { "content-type": "text/plain" } }, 415, -32600],
    ["a compressed body", { headers: { "content-encoding": "gzip" } }, 415, -32600],
    ["Accept of HTML", { headers: { accept: "text/html" } }, 406, -32600],
    ["PUT", { method: "PUT" }, 405, -32600],
  ])("%s is refused", async (_, request, status, code) => {
    const host = await connect((await setUp()).url, era);
    expect(await host.start("tools/list", {}, request).ended).toMatchObject({
      status,
      messages: [{ error: { code } }],
    });
  });
});

test("an error that answers no request has no id, since null is not one", async () => {
  const host = await connect((await setUp()).url, "modern");
  expect(Object.keys(await host.request("tools/list", {}, { body: "{" }))).toEqual(["jsonrpc", "error"]);
});

test.each([
  ["GET", "", 405],
  ["DELETE", "", 405],
  ["POST", "/absent", 404],
])("%s /mcp%s with no session gets %d", async (method, path, status) => {
  expect((await exchange((await setUp()).url + path, { method }).ended).status).toBe(status);
});

describe("a modern request", () => {
  test.each([
    ["no version header", {}, { "mcp-protocol-version": undefined }, -32020],
    ["another version in its header", {}, { "mcp-protocol-version": "2025-11-25" }, -32020],
    ["no Mcp-Method", {}, { "mcp-method": undefined }, -32020],
    ["another Mcp-Method", {}, { "mcp-method": "Tools/Call" }, -32020],
    ["no Mcp-Name", {}, { "mcp-name": undefined }, -32020],
    ["another Mcp-Name", {}, { "mcp-name": "up__hold" }, -32020],
    ["broken base64 in Mcp-Name", {}, { "mcp-name": "=?base64?dXBfX2VjaG8?=" }, -32020],
    ["no version in _meta", { [VERSION]: undefined }, {}, -32602],
    ["no capabilities", { [CAPABILITIES]: undefined }, {}, -32602],
    ["an unknown log level", { "io.modelcontextprotocol/logLevel": "loud" }, {}, -32602],
    ["an unknown version", { [VERSION]: "2099-01-01" }, { "mcp-protocol-version": "2099-01-01" }, -32022],
  ])("with %s gets 400 and does not run", async (_, _meta, headers, code) => {
    const { url, upstream } = await setUp();
    const host = await connect(url, "modern");
    expect(await host.start("tools/call", { name: "up__echo", _meta }, { headers }).ended).toMatchObject({
      status: 400,
      messages: [{ id: 1, error: { code } }],
    });
    await host.call("up__echo");
    expect(upstream.requests("tools/call")).toHaveLength(1);
  });

  test.each([
    ["2099-01-01", ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]],
    ["2025-11-25", ["2026-07-28", "2025-06-18", "2025-03-26", "2024-11-05"]],
  ])("with %s in _meta is told of every other version", async (requested, supported) => {
    const host = await connect((await setUp()).url, "modern");
    const headers = { "mcp-protocol-version": requested };
    const { error } = await host.request("tools/list", { _meta: { [VERSION]: requested } }, { headers });
    expect(error.data).toEqual({ supported, requested });
  });

  test.each([
    ["north", 200],
    ["south", 400],
    [undefined, 400],
  ])("whose argument north is mirrored as %s gets %d", async (header, status) => {
    const upstream = await startUpstream("modern");
    const properties = { region: { type: "string", "x-mcp-header": "Region" } };
    upstream.addTool("query", () => text("done"), { inputSchema: { type: "object", properties } });
    const host = await connect((await runGateway({ mcpServers: { up: upstream.config } })).url, "modern");
    const params = { name: "up__query", arguments: { region: "north" } };
    const answer = await host.start("tools/call", params, { headers: { "mcp-param-region": header } }).ended;
    expect([answer.status, answer.messages[0].error?.code]).toEqual([
      status,
      status === 400 ? -32020 : undefined,
    ]);
  });

  test("may encode Mcp-Name, and its session id is ignored", async () => {
    const host = await connect((await setUp()).url, "modern");
    const headers = { "mcp-name": "=?base64?dXBfX2VjaG8=?=", "mcp-session-id": "stale" };
    const answer = await host.start("tools/call", { name: "up__echo" }, { headers }).ended;
    expect(answer.messages).toMatchObject([{ result: text({ name: "echo" }) }]);
    expect(answer.headers["mcp-session-id"]).toBeUndefined();
  });

  test.each(["initialize", "ping", "logging/setLevel", "resources/subscribe", "no/such"])(
    "for %s gets 404",
    async (method) => {
      const host = await connect((await setUp()).url, "modern");
      expect(await host.start(method).ended).toMatchObject({
        status: 404,
        messages: [{ error: { code: -32601 } }],
      });
    },
  );

  test("for server/discover gets versions, capabilities and cache hints", async () => {
    const host = await connect((await setUp()).url, "modern");
    expect(await host.result("server/discover")).toMatchObject({
      resultType: "complete",
      supportedVersions: expect.arrayContaining(["2026-07-28"]),
      capabilities: { tools: { listChanged: true }, resources: { subscribe: true } },
      ttlMs: expect.any(Number),
      cacheScope: "public",
      _meta: { "io.modelcontextprotocol/serverInfo": { name: "mcp-manifold" } },
    });
  });
});
