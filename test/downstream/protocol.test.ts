import { Ajv2020 } from "ajv/dist/2020.js";
import { describe, expect, test } from "vitest";
import { connectTool } from "../../src/catalog/connect-tool.js";
import { fixedTools } from "../../src/search/view/fixed-tools.js";
import { ASK, asking, CAPABLE, converse, form, isQuestion, reply, stage } from "../eras/support.js";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS, heard, RawHost, type Exchange } from "../kit/raw-host.js";
import { RpcError, text, type Context } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { setUp } from "./support.js";

const TASKS = { extensions: { "io.modelcontextprotocol/tasks": {} } };
const ref = { type: "ref/prompt", name: "up__ask" };
const argument = { name: "a", value: "" };

describe("progress", () => {
  test("goes on rising when a server starts again in each round", async () => {
    const ask = (context: Context) => {
      for (const step of context.params.requestState ? [0, 2, 3] : [1, 2]) context.progress(step);
      return asking([form()])(context);
    };
    const host = await (await stage({ era: "modern", tools: { ask } })).join("legacy");
    const onMessage = (message: any) => isQuestion(message) && void reply(host, message);
    const call = await host.start("tools/call", { ...ASK, _meta: { progressToken: 1 } }, { onMessage }).ended;
    const values = heard(call, "progress").map(({ params }) => params.progress);
    expect(values).toEqual([1, 2, expect.closeTo(2), expect.closeTo(2), 3]);
    expect(values).toEqual([...new Set(values)].toSorted((a, b) => a - b));
  });

  test.each([null, {}])("is not sent for the token %j", async (progressToken) => {
    const ask = (context: Context) => (context.progress(1), text("done"));
    const host = await (await stage({ era: "modern", tools: { ask } })).join("modern");
    const call = await host.start("tools/call", { ...ASK, _meta: { progressToken } }).ended;
    expect(call.messages).toMatchObject([{ result: text("done") }]);
  });
});

test.each([
  [-32019, undefined, -32019, 200],
  [-32020, undefined, -32603, 200],
  [-32021, undefined, -32603, 200],
  [-32021, { requiredCapabilities: { roots: {} } }, -32021, 400],
  [-32022, { supported: ["2030-01-01"] }, -32603, 200],
  [-32099, 7, -32603, 200],
  [-32100, undefined, -32100, 200],
])("a server's error %d with data %j is %d to a modern host", async (given, data, code, status) => {
  const tools = { ask: () => new RpcError(given, "No", data) };
  const host = await (await stage({ era: "legacy", tools })).join("modern");
  const answer = await host.start("tools/call", ASK).ended;
  const message = given === code ? "No" : `No (the server's error ${given})`;
  expect([answer.status, answer.messages[0].error]).toEqual([status, { code, message, data }]);
});

test("a resultType that is no string is replaced", async () => {
  const tools = { ask: () => ({ ...text("done"), resultType: null }) };
  const host = await (await stage({ era: "legacy", tools })).join("modern");
  expect((await host.call(ASK.name)).resultType).toBe("complete");
});

describe.each(["", "/up"])("at /mcp%s", (path) => {
  const name = path ? "ask" : ASK.name;

  test.each([
    { method: "acme/ask", params: {} },
    { method: "elicitation/create", params: { mode: "voice", message: "Speak" } },
  ])("a host is not asked $method $params", async (question) => {
    const { join } = await stage({ era: "modern", tools: { ask: asking([question]) } });
    for (const era of ERAS) {
      const { asked, result } = await converse(await join(era, CAPABLE, "alice", path), "tools/call", {
        name,
      });
      expect([asked, result._meta["mcp-manifold/failure"].code]).toEqual([[], "broken_reply"]);
    }
  });

  test("a completion cannot ask a question, nor a prompt become a task", async () => {
    const { upstream, join } = await stage({ era: "modern" });
    upstream.handlers["completion/complete"] = asking([form()]);
    upstream.handlers["prompts/get"] = () => ({ resultType: "task", taskId: "t", status: "working" });
    const host = await join("modern", { ...CAPABLE, ...TASKS }, "alice", path);
    const completion = await host.request("completion/complete", { ref: { ...ref, name }, argument });
    const prompt = await host.request("prompts/get", { name });
    expect([completion.error?.code, prompt.error?.code]).toEqual([-31003, -31003]);
  });
});

test("a host that brings an extension to one server can be asked its questions", async () => {
  const question = { method: "acme/ask", params: {} };
  const { join } = await stage({ era: "modern", tools: { ask: asking([question]) } });
  const host = await join("modern", { extensions: { "com.acme/asking": {} } }, "alice", "/up");
  expect((await host.call("ask")).inputRequests).toEqual({ q0: question });
});

test.each([
  ["tools/call", { name: "up__echo", arguments: [1] }],
  ["tools/call", { name: "up__echo", arguments: "{}" }],
  ["prompts/get", { name: "up__ask", arguments: 1 }],
  ["completion/complete", { ref }],
  ["completion/complete", { ref, argument: { name: "a", value: 1 } }],
  ["completion/complete", { ref, argument, context: { arguments: "b" } }],
])("%s with %j is refused, and is not relayed", async (method, params) => {
  const { upstream, join } = await stage({ era: "modern" });
  expect((await (await join("legacy")).request(method, params)).error?.code).toBe(-32602);
  expect(upstream.requests(method)).toEqual([]);
});

test.each([[null], [[]]])(
  "arguments of %j, as some languages write none, are left to the server",
  async (none) => {
    const { upstream, join } = await stage({ era: "modern" });
    await (await join("legacy")).result("tools/call", { name: "up__echo", arguments: none });
    expect(upstream.requests("tools/call")[0]!.params.arguments).toEqual(none);
  },
);

test.each([
  ["2099-01-01", undefined, 400],
  ["2025-11-25", undefined, 202],
  ["2026-07-28", "stale", 202],
  [undefined, undefined, 202],
])("a notification of version %s and session %s gets %d", async (version, session, status) => {
  const host = new RawHost((await setUp()).url, "legacy");
  const headers = { "mcp-protocol-version": version, "mcp-session-id": session };
  const message = { jsonrpc: "2.0", method: "notifications/initialized" };
  expect((await host.post(message, { headers }).ended).status).toBe(status);
});

test("a session hears of changes only to the features that it was offered", async () => {
  const upstream = await startUpstream("modern");
  upstream.capabilities = { resources: { subscribe: true } };
  const configWith = (timeoutMs: number) => ({ mcpServers: { up: { ...upstream.config, timeoutMs } } });
  const firstOn = ({ messages }: Exchange) => until(() => messages[0].method);
  const gateway = await runGateway(configWith(5000));
  const host = await connect(`${gateway.url}/up`, "legacy");
  expect(Object.keys(host.greeting.capabilities)).toEqual(["resources"]);

  const stream = await host.listen();
  gateway.reconfigure(configWith(6000));
  expect(await firstOn(stream)).toBe("notifications/resources/list_changed");

  await gateway.stop();
  host.url = `${(await runGateway(configWith(6000), { folder: gateway.folder })).url}/up`;
  expect(await firstOn(await host.listen())).toBe("notifications/resources/list_changed");
});

test("a ping is answered while the gateway waits for its last call", async () => {
  const { url, gateway, held } = await setUp();
  const host = await connect(url, "legacy");
  const [stream, call] = [await host.listen(), host.call("up__hold")];
  await until(() => expect(held).toHaveLength(1));
  const stopped = gateway.stop();
  await stream.ended;
  expect(await host.result("ping")).toEqual({});
  held[0]!.answer("done");
  await Promise.all([call, stopped]);
});

test.each([
  [["text/html;profile=mcp-app"], true],
  [["text/uri-list"], false],
])("a host that shows apps of the types %j is said to show HTML ones: %s", async (mimeTypes, isSaid) => {
  const { url, upstream } = await setUp();
  const capabilities = { extensions: { "io.modelcontextprotocol/ui": { mimeTypes } } };
  await (await connect(url, "modern", { capabilities })).call("up__echo");
  expect(upstream.requests("tools/call")[0]!.raw.includes("mcp-app")).toBe(isSaid);
});

test("the gateway's own tools have valid 2020-12 schemas, which refuse what the tools refuse", () => {
  const [search, call, readOnly, account] = [...fixedTools([]), connectTool("up", "connect")].map((tool) =>
    new Ajv2020({ strict: true }).compile(tool.get("inputSchema")!.decode() as object),
  );
  expect([search!({ query: "a", limit: 25 }), search!({ query: "" })]).toEqual([true, false]);
  for (const fits of [call!, readOnly!])
    expect([fits({ name: "a", arguments: { b: 1 } }), fits({ name: "a", b: 1 })]).toEqual([true, false]);
  expect(account!({})).toBe(true);
});
