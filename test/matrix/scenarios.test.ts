import { describe, expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS, heard } from "../kit/raw-host.js";
import { NEVER, RpcError, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";

const CELLS = ERAS.flatMap((hostEra) => UPSTREAMS.map((upstream) => ({ hostEra, ...upstream })));
const annotations = { audience: ["user"], priority: 0.5, lastModified: "2030-01-01T00:00:00Z" };
const HINTS = { title: "Work", annotations: { readOnlyHint: true }, outputSchema: { type: "object" } };

function everyContent(prefix: string) {
  return [
    { type: "text", text: "héllo 世界 file:///a", annotations, unknown: [1] },
    { type: "image", data: "aW1n", mimeType: "image/png", annotations },
    { type: "audio", data: "YXVk", mimeType: "audio/wav", annotations },
    { type: "resource_link", uri: `${prefix}file:///a`, name: "a", annotations },
    { type: "resource", resource: { uri: `${prefix}file:///a`, text: "inline" }, annotations },
    { type: "resource", resource: { uri: `${prefix}file:///b`, blob: "YmxvYg==" }, _meta: { "x/y": 1 } },
  ];
}

describe.each(CELLS)("a $hostEra host and a $era upstream over $transport", ({ hostEra, era, transport }) => {
  async function setUp() {
    const upstream = await startUpstream(era, transport);
    upstream.addTool("work", () => text("done"), HINTS);
    upstream.prompts = [{ name: "greet", arguments: [{ name: "who" }] }];
    upstream.resources = ["a", "b"].map((name) => ({ uri: `file:///${name}`, name }));
    upstream.resourceTemplates = [{ uriTemplate: "file:///{path}", name: "files" }];
    const gateway = await runGateway({ mcpServers: { up: { ...upstream.config, isolation: "caller" } } });
    return { upstream, gateway, host: await connect(gateway.url, hostEra) };
  }

  test.each([
    { path: "", name: "up__", uri: "up+" },
    { path: "/up", name: "", uri: "" },
  ])("/mcp$path lists, calls, prompts, reads and completes", async ({ path, name, uri }) => {
    const { upstream, gateway } = await setUp();
    const host = await connect(gateway.url + path, hostEra);

    expect((await host.result("tools/list")).tools).toEqual([
      { name: `${name}echo`, inputSchema: { type: "object" } },
      { name: `${name}work`, inputSchema: { type: "object" }, ...HINTS },
    ]);
    expect((await host.result("prompts/list")).prompts).toEqual([
      { name: `${name}greet`, arguments: [{ name: "who" }] },
    ]);
    expect((await host.result("resources/list")).resources).toEqual([
      { uri: `${uri}file:///a`, name: "a" },
      { uri: `${uri}file:///b`, name: "b" },
    ]);
    expect((await host.result("resources/templates/list")).resourceTemplates).toEqual([
      { uriTemplate: `${uri}file:///{path}`, name: "files" },
    ]);

    const called = await host.call(`${name}echo`, { uri: "up+file:///a" });
    expect(called.content).toEqual(text({ name: "echo", arguments: { uri: "up+file:///a" } }).content);
    expect(called.resultType).toBe(hostEra === "modern" ? "complete" : undefined);

    const prompt = await host.result("prompts/get", { name: `${name}greet`, arguments: { who: "me" } });
    expect(prompt.messages[0].content.text).toBe("greet");
    expect(upstream.requests("prompts/get")[0]!.params.arguments).toEqual({ who: "me" });

    const read = await host.result("resources/read", { uri: `${uri}file:///a` });
    expect(read.contents).toEqual([{ uri: `${uri}file:///a`, text: "read 1" }]);
    expect(upstream.requests("resources/read")[0]!.params.uri).toBe("file:///a");
    expect("ttlMs" in read).toBe(hostEra === "modern");

    const complete = async (ref: object) =>
      (await host.result("completion/complete", { ref, argument: { name: "x", value: "" } })).completion
        .values;
    expect(await complete({ type: "ref/prompt", name: `${name}greet` })).toEqual(["greet"]);
    expect(await complete({ type: "ref/resource", uri: `${uri}file:///{path}` })).toEqual(["file:///{path}"]);
  });

  test("every content type arrives with its annotations and structuredContent", async () => {
    const { upstream, host } = await setUp();
    const structuredContent = { uri: "file:///a", nested: [{ n: null }] };
    const messages = (prefix: string) => everyContent(prefix).map((content) => ({ role: "user", content }));
    upstream.handlers.work = () => ({ content: everyContent(""), structuredContent, _meta: { "x/y": 2 } });
    upstream.handlers["prompts/get"] = () => ({ messages: messages("") });

    const result = await host.call("up__work");
    expect(result.content).toEqual(everyContent("up+"));
    expect(result.structuredContent).toEqual(structuredContent);
    expect(result._meta["x/y"]).toBe(2);
    expect((await host.result("prompts/get", { name: "up__greet" })).messages).toEqual(messages("up+"));
  });

  test("each list_changed arrives, and the next list has the change", async () => {
    const { upstream, host } = await setUp();
    const stream = await host.listen();
    const features = ["tools", "prompts", "resources"] as const;
    for (const feature of features) await host.result(`${feature}/list`);
    await until(() =>
      expect(
        upstream.listens.length > 0 || upstream.clients.some(({ push }) => era === "legacy" && push),
      ).toBe(true),
    );

    for (const feature of features) {
      const before = heard(stream, `${feature}/list_changed`).length;
      upstream[feature].push({ name: "new", uri: "file:///new", inputSchema: { type: "object" } });
      upstream.announce(feature);
      await until(() => expect(heard(stream, `${feature}/list_changed`).length).toBeGreaterThan(before));
      expect((await host.result(`${feature}/list`))[feature].at(-1).name).toMatch(/new$/);
    }
  });

  test("hosts share one upstream subscription, which ends after the last", async () => {
    const { upstream, gateway, host } = await setUp();
    const [a, b] = ["up+file:///a", "up+file:///b"];
    const [other, bystander] = [await connect(gateway.url, hostEra), await connect(gateway.url, hostEra)];
    const [first, second, third] = [
      await host.listen([a]),
      await other.listen([a]),
      await bystander.listen([b]),
    ];
    const updates = (stream: typeof first) =>
      heard(stream, "resources/updated").map(({ params }) => params.uri);
    const leave = async (who: typeof host, stream: typeof first) =>
      hostEra === "modern" ? stream.hangUp() : await who.result("resources/unsubscribe", { uri: a });
    await until(() => expect(upstream.subscribers("file:///a")).toBe(1));
    await until(() => expect(upstream.clients.every(({ push, closed }) => push || closed)).toBe(true));

    upstream.update("file:///a");
    await until(() => expect([updates(first), updates(second)]).toEqual([[a], [a]]));
    await leave(host, first);
    upstream.update("file:///a");
    await until(() => expect(updates(second)).toEqual([a, a]));
    expect(upstream.subscribers("file:///a")).toBe(1);

    await leave(other, second);
    await until(() =>
      expect([upstream.subscribers("file:///a"), upstream.subscribers("file:///b")]).toEqual([0, 1]),
    );
    upstream.update("file:///b");
    await until(() => expect(updates(third)).toEqual([b]));
    expect(updates(first)).toEqual([a]);
  });

  test("progress and logs of the wanted level come in order, ahead of the answer", async () => {
    const { upstream, host } = await setUp();
    upstream.handlers.work = (call) => {
      call.progress(1);
      call.log("debug", "chatter");
      call.log("error", { disk: "full" });
      call.progress(2);
      return text("done");
    };
    if (hostEra === "legacy") await host.result("logging/setLevel", { level: "warning" });
    const wish = hostEra === "modern" ? { "io.modelcontextprotocol/logLevel": "warning" } : {};
    const call = host.start("tools/call", { name: "up__work", _meta: { progressToken: "p", ...wish } });

    expect((await call.ended).messages).toMatchObject([
      { method: "notifications/progress", params: { progressToken: "p", progress: 1 } },
      { method: "notifications/message", params: { level: "error", data: { disk: "full" } } },
      { method: "notifications/progress", params: { progressToken: "p", progress: 2 } },
      { result: text("done") },
    ]);

    // Only a legacy host has a level that outlasts a request.
    const plain = await host.start("tools/call", { name: "up__work" }).ended;
    expect(heard(plain, "progress")).toEqual([]);
    expect(heard(plain, "message")).toHaveLength(hostEra === "legacy" ? 1 : 0);
  });

  test("a cancellation reaches the upstream in its own way, and the host gets no answer", async () => {
    const { upstream, host } = await setUp();
    upstream.handlers.work = () => NEVER;
    const call = host.post(host.message("tools/call", { name: "up__work" }, "mine"));
    await until(() => expect(upstream.requests("tools/call")).toHaveLength(1));

    if (hostEra === "modern") call.hangUp();
    else await host.notify("notifications/cancelled", { requestId: "mine" });

    await until(() => expect(upstream.requests("tools/call")[0]!.cancelled).toBe(true));
    expect((await call.ended).messages).toEqual([]);
    expect((await host.call("up__echo")).isError).toBeUndefined();
    const byHangUp = era === "modern" && transport === "http";
    expect(upstream.requests("notifications/cancelled")).toHaveLength(byHangUp ? 0 : 1);
  });

  test("an upstream's errors pass through, with a missing resource in the host's own code", async () => {
    const { upstream, host } = await setUp();
    const notFound = { modern: -32602, legacy: -32002 };
    upstream.handlers.work = () => new RpcError(4711, "no", { why: ["because"] });
    upstream.handlers.echo = () => ({ ...text("failed"), isError: true });
    upstream.handlers["resources/read"] = ({ params }) =>
      new RpcError(notFound[era], "gone", { uri: params.uri });

    expect((await host.request("tools/call", { name: "up__work" })).error).toEqual({
      code: 4711,
      message: "no",
      data: { why: ["because"] },
    });
    expect(await host.call("up__echo")).toMatchObject({ ...text("failed"), isError: true });
    expect((await host.request("resources/read", { uri: "up+file:///a" })).error).toEqual({
      code: notFound[hostEra],
      message: "gone",
      data: { uri: "up+file:///a" },
    });
    expect((await host.request("tools/call", { name: "up__absent" })).error.code).toBe(-32602);
  });

  test("8 MB of multi-byte text goes up and comes back intact", async () => {
    const { upstream, host } = await setUp();
    const large = "aé世😀".repeat((8 * 2 ** 20) / 10 + 1);
    upstream.handlers.work = ({ params }) => text(params.arguments.large);
    const { content } = await host.call("up__work", { large });
    // Compared here, since a failing matcher would print both.
    expect(content[0].text === large).toBe(true);
  });
});
