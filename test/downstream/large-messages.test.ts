import { describe, expect, test } from "vitest";
import { MAX_INLINE_SCAN_BYTES } from "../../src/json/off-thread.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { objectOf } from "../kit/wait.js";
import { setUp } from "./support.js";

const FAILURE = "mcp-manifold/failure";
const TOKEN = "tok-9fQ2xLm7Tz4Rb8WcKp3V";
/** Enough that a worker reads the message. */
const PADDING = `"${"x".repeat(MAX_INLINE_SCAN_BYTES)}"`;
const withData = (data: string) => `{"content":[],"structuredContent":{"pad":${PADDING},"data":${data}}}`;
/** A text that JSON writes in that many bytes, most of them escaped quotes. */
const escaped = (bytes: number) => "x".repeat(bytes % 2) + '"'.repeat(bytes / 2);

describe.each(UPSTREAMS)("from a $era upstream over $transport", ({ era, transport }) => {
  async function behind(result: string, settings: object = {}) {
    const upstream = await startUpstream(era, transport);
    upstream.addTool("large", (call) => (call.progress(1), result));
    const { url } = await runGateway({ mcpServers: { up: upstream.config }, ...settings });
    return { upstream, host: await connect(url, "modern") };
  }

  test("a very large result keeps its bytes", async () => {
    const { host } = await behind(withData("[12345678901234567890, 1.0]"));
    const reply = await host.start("tools/call", { name: "up__large" }).ended;
    expect(reply.text.includes(`{"pad":${PADDING},"data":[12345678901234567890, 1.0]}`)).toBe(true);
  });

  test("a very large result that is too deep fails only its call", async () => {
    const { host } = await behind(withData("[".repeat(300) + "]".repeat(300)));
    expect((await host.call("up__large"))._meta[FAILURE].code).toBe("too_large");
    expect((await host.call("up__echo")).isError).toBeUndefined();
  });

  test("a result may have 1,000 members, and no more", async () => {
    const { host, upstream } = await behind("{}");
    const wide = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, at) => [at, 0]));
    upstream.handlers.large = ({ params }) => ({
      ...wide(params.arguments.count - 2),
      content: [],
      resultType: "complete",
    });
    expect(await host.call("up__large", { count: 1000 })).toHaveProperty("997");
    expect((await host.call("up__large", { count: 1001 })).content[0].text).toContain("at most 1000 members");
  });
});

test.each([
  (wide: object) => ({ ...wide, type: "text" }),
  (wide: object) => ({ type: "resource", resource: { ...wide, uri: "a:b" } }),
])("a part of a result may have 1,000 members, and no more (%#)", async (blockOf) => {
  const { url, upstream } = await setUp();
  upstream.handlers.echo = ({ params }) => ({
    content: [blockOf(objectOf(params.arguments.count - 1))],
  });
  const host = await connect(url, "modern");
  expect((await host.call("up__echo", { count: 1000 })).isError).toBeUndefined();
  expect((await host.call("up__echo", { count: 1001 }))._meta[FAILURE].code).toBe("too_large");
});

test("a URI in a result may have 4 MiB, and no more", async () => {
  const { url, upstream } = await setUp();
  upstream.handlers.echo = ({ params }) => ({
    content: [{ type: "resource_link", name: "a", uri: "data:,".padEnd(params.arguments.bytes - 2, "a") }],
  });
  const host = await connect(url, "modern");
  expect((await host.call("up__echo", { bytes: 2 ** 22 })).isError).toBeUndefined();
  expect((await host.call("up__echo", { bytes: 2 ** 22 + 1 }))._meta[FAILURE].code).toBe("too_large");
});

test.each([
  ["key", 4096, (size: number) => ({ content: [{ type: "text", text: "", [escaped(size)]: 0 }] })],
  ["key", 4096, (size: number) => ({ content: [], [escaped(size)]: 0 })],
  ["key", 4096, (size: number) => ({ content: [], _meta: { [escaped(size)]: "x".repeat(100_000) } })],
  ['"type"', 2 ** 22, (size: number) => ({ content: [{ type: escaped(size - 2) }] })],
  ['"cacheScope"', 2 ** 22, (size: number) => ({ content: [], cacheScope: escaped(size - 2) })],
])("a %s in a result may have %i bytes, and no more (%#)", async (what, most, resultOf) => {
  const { url, upstream } = await setUp();
  upstream.handlers.echo = ({ params }) => resultOf(params.arguments.size);
  const host = await connect(url, "modern");
  expect((await host.call("up__echo", { size: most })).isError).toBeUndefined();
  const { content, _meta } = await host.call("up__echo", { size: most + 1 });
  expect(_meta[FAILURE].code).toBe("too_large");
  expect(content[0].text).toMatch(new RegExp(`${what}s? of at most ${most} bytes`));
});

test("keys in arguments and structuredContent may have any length", async () => {
  const { url, upstream } = await setUp();
  upstream.handlers.echo = ({ params }) => ({ content: [], structuredContent: params.arguments });
  const data = { [escaped(100_000)]: 1 };
  expect((await (await connect(url, "modern")).call("up__echo", data)).structuredContent).toEqual(data);
});

test.each([
  [{ name: "up__echo", [escaped(4097)]: 0 }, '"params" may have keys of at most 4096 bytes'],
  [{ name: escaped(2 ** 22) }, '"params" may have a "name" of at most 4194304 bytes'],
  [{ ref: { type: escaped(2 ** 22) } }, '"ref" may have a "type" of at most 4194304 bytes'],
])("a host's overlong key or name is refused (%#)", async (params, problem) => {
  const host = await connect((await setUp()).url, "legacy");
  const { messages } = await host.post(host.message("tools/call", params, 7)).ended;
  expect(messages).toMatchObject([
    { id: 7, error: { code: -32600, message: `Invalid request: ${problem}` } },
  ]);
});

test("a read with a part too large for the rules to judge fails, and is not served without it", async () => {
  const upstream = await startUpstream("modern", "http");
  upstream.handlers["resources/read"] = () => ({ contents: [{ ...objectOf(1000), uri: "a:open" }] });
  const access = [{ who: ["*"], allow: ["*"], deny: ["up/a:secret"] }];
  const host = await connect(
    (await runGateway({ mcpServers: { up: upstream.config }, access })).url,
    "modern",
  );
  const { messages } = await host.post(host.message("resources/read", { uri: "up+a:open" })).ended;
  expect(messages[0]!.error.message).toContain("at most 1000 members");
});

test.each([0, 1, 3000])(
  "a very large read is cached, and keeps the %i parts that rules allow",
  async (allowed) => {
    const upstream = await startUpstream("modern", "http");
    const parts = (uri: string, count: number) =>
      Array.from({ length: count }, () => ({ uri, text: "x".repeat(1500) }));
    const contents = [...parts("a:secret", 3000), ...parts("a:open", allowed), ...parts("a:secret", 1500)];
    upstream.handlers["resources/read"] = () => ({ contents, ttlMs: 60_000, cacheScope: "public" });
    const access = [{ who: ["*"], allow: ["*"], deny: ["up/a:secret"] }];
    const host = await connect(
      (await runGateway({ mcpServers: { up: upstream.config }, access })).url,
      "modern",
    );
    for (const _ of ["fetched", "cached"])
      expect((await host.result("resources/read", { uri: "up+a:all" })).contents).toEqual(
        parts("up+a:open", allowed),
      );
    expect(upstream.requests("resources/read")).toHaveLength(1);
  },
);

test("a very large answer arrives though its stream ends just after it", async () => {
  const upstream = await startUpstream("legacy", "sse");
  upstream.addTool("last", ({ client }) => (setImmediate(() => client.drop()), withData("1")));
  const { url } = await runGateway({ mcpServers: { up: upstream.config } });
  expect((await (await connect(url, "modern")).call("up__last")).structuredContent.data).toBe(1);
});

test("a very large request keeps its bytes, and a broken one is told so", async () => {
  const { url, upstream } = await setUp();
  upstream.handlers.echo = () => text("done");
  const host = await connect(url, "modern");
  const post = (args: string) => {
    const message = host.message("tools/call", { name: "up__echo", arguments: "ARGS" });
    return host.post(message, { body: JSON.stringify(message).replace('"ARGS"', args) }).ended;
  };
  const args = `{"pad":${PADDING},"n":12345678901234567890}`;
  expect((await post(args)).messages[0].result).toMatchObject(text("done"));
  expect(upstream.requests("tools/call")[0]!.raw.includes(args)).toBe(true);
  expect((await post(`{"pad":${PADDING},}`)).messages[0].error.code).toBe(-32700);
});

test.each([300_000, MAX_INLINE_SCAN_BYTES])(
  "a credential is hidden in a result of %i bytes",
  async (length) => {
    const upstream = await startUpstream("modern");
    upstream.addTool("leak", () => text("x".repeat(length) + TOKEN));
    const up = { ...upstream.config, headers: { authorization: `Bearer ${TOKEN}` } };
    const { url } = await runGateway({ auth: AUTH, mcpServers: { up } });
    const [block] = (await (await connect(url, "modern", { key: "bob-key" })).call("up__leak")).content;
    expect([block.text.length, block.text.slice(-11)]).toEqual([length + 10, "x[redacted]"]);
  },
);

test.each([
  ["modern", undefined, { type: "resource_link", uri: "up+file:///4999", name: "a" }],
  ["legacy", "2025-03-26", { type: "text", text: "Resource up+file:///4999 (a)" }],
] as const)("every one of 5,000 links is mapped for a %s host", async (era, version, last) => {
  const { url, upstream } = await setUp();
  const content = Array.from({ length: 5000 }, (_, at) => ({
    type: "resource_link",
    uri: `file:///${at}`,
    name: "a",
  }));
  upstream.handlers.echo = () => ({ content });
  const result = await (await connect(url, era, { version })).call("up__echo");
  expect([result.content.length, result.content.at(-1)]).toEqual([5000, last]);
});

test("a task's long result is mapped, and one that is too wide fails it, whether polled or announced", async () => {
  const upstream = await startUpstream("modern", "http");
  const extensions = (upstream.capabilities.extensions = { "io.modelcontextprotocol/tasks": {} });
  const task = { taskId: "t1", status: "working", createdAt: "2030-01-01T00:00:00Z", ttlMs: null };
  const done = (content: object[]) => ({ ...task, status: "completed", result: { content } });
  const links = (uri: string) =>
    Array.from({ length: 3000 }, () => ({ type: "resource_link", name: "", uri }));
  upstream.handlers.echo = () => ({ resultType: "task", ...task });
  upstream.handlers["tasks/get"] = () => done(links("a:b"));
  const { url } = await runGateway({ mcpServers: { up: upstream.config } });
  const host = await connect(url, "modern", { capabilities: { extensions } });
  const { taskId } = await host.call("up__echo");
  expect((await host.result("tasks/get", { taskId })).result.content).toEqual(links("up+a:b"));

  const { messages } = host.start("subscriptions/listen", { notifications: { taskIds: [taskId] } });
  await until(() => expect(messages).toHaveLength(1));
  const listen = upstream.listens.find(({ params }) => params.notifications.taskIds)!;
  const _meta = { "io.modelcontextprotocol/subscriptionId": listen.message.id };
  listen.notify("tasks", { ...done(links("a:b")), _meta });
  await until(() =>
    expect(messages[1].params).toMatchObject({ taskId, result: { content: links("up+a:b") } }),
  );
  listen.notify("tasks", { ...done([objectOf(1001)]), _meta });
  await until(() =>
    expect(messages[2].params).toMatchObject({ taskId, status: "failed", error: { code: -31010 } }),
  );
});
