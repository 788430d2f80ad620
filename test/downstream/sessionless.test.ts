import { expect, test } from "vitest";
import { ASK, asking, CAPABLE, form } from "../eras/support.js";
import { MINUTE } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, heard, type HostOptions, type RawHost } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { setUp } from "./support.js";

/** A legacy host that shakes hands and then forgets its session id. */
async function forgetful(url: string, options: HostOptions = {}): Promise<RawHost> {
  return Object.assign(await connect(url, "legacy", options), { sessionId: undefined });
}

test.each(UPSTREAMS)("it lists and calls, and is asked nothing ($era, $transport)", async (kind) => {
  const up = await startUpstream(kind.era, kind.transport);
  up.addTool("ask", asking([form()]));
  const { url } = await runGateway({ mcpServers: { up: up.config } });
  const host = await forgetful(url, { capabilities: CAPABLE });
  expect((await host.notify("notifications/initialized")).status).toBe(202);
  expect(await host.result("logging/setLevel", { level: "info" })).toEqual({});
  expect(await host.toolNames()).toContain("up__echo");
  expect(Object.keys(await host.call("up__echo"))).toEqual(["content"]);
  const { messages } = await host.start("tools/call", ASK).ended;
  expect(messages).toEqual([expect.objectContaining({ result: expect.anything() })]);
});

test("a batch with no version header is served, and progress comes on the call's own stream", async () => {
  const { url, upstream } = await setUp();
  upstream.addTool("work", (call) => (call.progress(1), text("done")));
  const host = await forgetful(url);
  const batch = [host.message("ping"), host.message("tools/list")];
  const { messages } = await host.post(batch, { headers: { "mcp-protocol-version": undefined } }).ended;
  expect(messages).toMatchObject([{ result: {} }, { result: { tools: expect.any(Array) } }]);
  const call = await host.start("tools/call", { name: "up__work", _meta: { progressToken: 7 } }).ended;
  expect(heard(call, "progress")).toMatchObject([{ params: { progressToken: 7 } }]);
});

test("a subscription is refused with the reason", async () => {
  const { url, upstream } = await setUp();
  const { error } = await (await forgetful(url)).request("resources/subscribe", { uri: "up+file:///a" });
  expect(error.message).toContain("Mcp-Session-Id");
  expect(upstream.subscribers("file:///a")).toBe(0);
});

test("it cannot cancel another host's request of the same id", async () => {
  const { url, held } = await setUp();
  const [one, other] = [await forgetful(url), await forgetful(url)];
  const call = one.post(one.message("tools/call", { name: "up__hold" }, 5));
  await until(() => expect(held).toHaveLength(1));
  expect((await other.notify("notifications/cancelled", { requestId: 5 })).status).toBe(202);
  held[0]!.answer("done");
  expect((await call.ended).messages).toMatchObject([{ result: { content: [{ text: "done" }] } }]);
});

test.each(["caller", "session"])("with isolation %s, callers do not share a process", async (isolation) => {
  const up = await startUpstream("legacy", "stdio");
  const { url } = await runGateway({ auth: AUTH, mcpServers: { up: { ...up.config, isolation } } });
  for (const name of ["alice", "bob", "alice"])
    await (await forgetful(url, { key: `${name}-key` })).call("up__echo");
  const [first, second, third] = up.requests("tools/call").map(({ client }) => client);
  expect([second === first, third === first]).toEqual([false, true]);
});

test("the log names it every ten minutes", async () => {
  const { url, clock, gateway } = await setUp({ auth: AUTH });
  const host = await forgetful(url, { key: "alice-key" });
  const lines = () => gateway.logs.filter(({ message }) => message.includes("Mcp-Session-Id"));
  for (let count = 0; count < 3; count++) await host.result("ping");
  expect(lines()).toMatchObject([{ level: "warn", caller: "key:alice" }]);
  await clock.advance(10 * MINUTE);
  await host.result("ping");
  await until(() => expect(lines()).toHaveLength(2));
});
