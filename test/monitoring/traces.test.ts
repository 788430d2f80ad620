import { afterEach, expect, test, vi } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { RpcError } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, type Transport } from "../kit/upstream.js";
import { startCollector } from "./collector.js";

const [TRACE, PARENT] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
const CONTEXT = { traceparent: `00-${TRACE}-${PARENT}-01`, tracestate: "vendor=1", baggage: "team=blue" };
const CALL = { name: "a__echo", arguments: { word: "private-words" } };

afterEach(() => void vi.unstubAllEnvs());

async function setUp(env: NodeJS.ProcessEnv, transport: Transport = "http") {
  const upstream = await startUpstream("modern", transport);
  const gateway = await runGateway({ mcpServers: { a: upstream.config }, logLevel: "debug" }, { env });
  return { upstream, gateway, sent: () => upstream.requests("tools/call").at(-1)! };
}

test.each([
  {
    era: "modern",
    params: { _meta: CONTEXT },
    headers: { traceparent: `00-${"1".repeat(32)}-${PARENT}-01` },
  },
  { era: "legacy", params: {}, headers: CONTEXT },
] as const)(
  "a $era host's trace runs through two spans to the upstream",
  async ({ era, params, headers }) => {
    vi.stubEnv("OTEL_BSP_SCHEDULE_DELAY", "1");
    const { spans, posts, env } = await startCollector();
    const more = { OTEL_EXPORTER_OTLP_HEADERS: "x-team=a%20b", OTEL_SERVICE_NAME: "edge-gateway" };
    const { gateway, upstream, sent } = await setUp({ ...env, ...more });
    await (await connect(gateway.url, era)).request("tools/call", { ...CALL, ...params }, { headers });
    const ofTrace = () => spans.filter(({ traceId }) => traceId === TRACE);
    await until(() => expect(ofTrace()).toHaveLength(2));

    const [client, server] = ofTrace();
    expect(server).toMatchObject({
      kind: "server",
      name: "tools/call a__echo",
      parentId: PARENT,
      isError: false,
    });
    expect(client).toMatchObject({ kind: "client", name: "tools/call echo", parentId: server!.spanId });
    expect(client!.attributes).toEqual({
      "mcp.method.name": "tools/call",
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": "echo",
      "manifold.server": "a",
      "network.transport": "tcp",
      "server.address": "127.0.0.1",
      "server.port": upstream.port,
    });
    const carried = { ...CONTEXT, traceparent: `00-${TRACE}-${client!.spanId}-01` };
    expect(sent().params._meta).toMatchObject(carried);
    expect(sent().headers).toMatchObject(carried);
    expect(posts[0]).toMatchObject({ url: "/v1/traces", headers: { "x-team": "a b" } });
    expect(posts[0]!.text).toContain("edge-gateway");
    expect(posts.map(({ text }) => text).join()).not.toContain("private-words");
  },
);

test("failures are named by their kind alone, and the trace id is the request id", async () => {
  vi.stubEnv("OTEL_BSP_SCHEDULE_DELAY", "1");
  const { spans, posts, env } = await startCollector();
  const { gateway, upstream } = await setUp(env);
  const host = await connect(gateway.url, "modern");
  for (const answer of [new RpcError(-32602, "private-words"), { content: [], isError: true }]) {
    upstream.handlers.echo = () => answer;
    await host.request("tools/call", CALL);
  }
  await host.request("tools/call", { name: "private-words" });
  await host.request("private-words");
  await until(() => expect(spans).toHaveLength(6));
  const served = spans.filter(({ kind }) => kind === "server");
  expect(served.map(({ name, isError, attributes }) => [name, isError, attributes["error.type"]])).toEqual([
    ["tools/call a__echo", true, "-32602"],
    ["tools/call a__echo", true, "tool_error"],
    ["tools/call", true, "unknown_name"],
    ["_OTHER", true, "unknown_method"],
  ]);
  expect(gateway.logs.flatMap(({ requestId }) => requestId ?? [])).toEqual(
    served.map(({ traceId }) => traceId),
  );
  expect(posts.map(({ text }) => text).join()).not.toContain("private-words");
});

test("a dead collector costs no call, and is logged", async () => {
  vi.stubEnv("OTEL_BSP_SCHEDULE_DELAY", "1");
  vi.stubEnv("OTEL_EXPORTER_OTLP_TIMEOUT", "100");
  const { env, stop } = await startCollector();
  const { gateway } = await setUp(env);
  stop();
  const host = await connect(gateway.url, "modern");
  await host.call("a__echo");
  await until(() => expect(JSON.stringify(gateway.logs)).toContain("traces are being lost"));
  expect((await host.call("a__echo")).isError).toBeUndefined();
});

test.each(ERAS)(
  "with tracing off, a %s host's headers reach a stdio server unchanged in _meta",
  async (era) => {
    const { gateway, sent } = await setUp({}, "stdio");
    const host = await connect(gateway.url, era);
    await host.request("tools/call", CALL, { headers: CONTEXT });
    expect(sent().params._meta).toMatchObject(CONTEXT);
    await host.request("tools/call", CALL, { headers: { traceparent: "nonsense" } });
    expect(sent().params._meta.traceparent).toBeUndefined();
  },
);

test("spans that are waiting are sent at shutdown", async () => {
  const { spans, env } = await startCollector();
  const { gateway } = await setUp(env);
  await (await connect(gateway.url, "modern")).call("a__echo");
  await gateway.stop();
  expect(spans).toHaveLength(2);
});

test("with tracing off, a context goes on in headers, but for what no header can hold", async () => {
  const { gateway, sent } = await setUp({});
  const _meta = { ...CONTEXT, baggage: "team=bleu ciel \u2601" };
  await (await connect(gateway.url, "modern")).request("tools/call", { ...CALL, _meta });
  expect(sent().params._meta).toMatchObject(_meta);
  expect([sent().headers.traceparent, sent().headers.baggage]).toEqual([CONTEXT.traceparent, undefined]);
});
