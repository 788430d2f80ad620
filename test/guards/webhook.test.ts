import { expect, test } from "vitest";
import { ASK, asking, converse, form, stage } from "../eras/support.js";
import { NEVER, RpcError, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { callRaw, REDACT_ALL, refuserOf, startWebhook, textIn, TOKEN } from "./support.js";

const ALLOW = { decision: "allow" };

async function guarded(guards: object[], tools = {}) {
  const scene = await stage({ era: "legacy", tools, config: { guards } });
  return { ...scene, host: await scene.join("modern"), sent: () => scene.upstream.requests("tools/call") };
}

test("a webhook is shown the call, then the result or error, once however many rounds a running call has", async () => {
  const webhook = await startWebhook(() => ALLOW);
  const tools = { ask: asking([form()]), fail: () => new RpcError(7) };
  const { host } = await guarded([{ ...webhook.guard, headers: { "X-Key": "secret-1" } }], tools);
  const { result } = await converse(host, "tools/call", { ...ASK, arguments: { a: 1 } });
  const facts = {
    method: "tools/call",
    caller: { id: "key:alice", user: "", groups: [], scopes: [] },
    server: "up",
    tool: "ask",
  };
  expect(webhook.seen).toEqual([
    { phase: "call", ...facts, arguments: { a: 1 } },
    { phase: "result", ...facts, result: { content: result.content } },
  ]);
  expect(webhook.headers[0]!["x-key"]).toBe("secret-1");
  await host.request("tools/call", { name: "up__fail" });
  expect(webhook.seen.at(-1).error.code).toBe(7);
  const doubled = await callRaw(host, "up__echo", '"arguments":{"a":1,"a":2}');
  expect(textIn(doubled.result)).toContain("given twice");
});

test.each([
  [{ decision: "deny", message: "No exports today" }, "No exports today"],
  [500, "no usable answer"],
  [307, "no usable answer"],
  ["allow", "no usable answer"],
  [{}, "no usable answer"],
  [{ ...ALLOW, arguments: [1] }, "no usable answer"],
])("the answer %j stops the call", async (answer, why) => {
  const { host, sent } = await guarded([(await startWebhook(() => answer)).guard]);
  expect(textIn(await host.call("up__echo"))).toContain(why);
  expect(sent()).toEqual([]);
});

test("no answer means no, unless it is a dry run", async () => {
  const webhook = await startWebhook(() => NEVER);
  const guard = { ...webhook.guard, phases: ["call"], timeoutMs: 500 };
  const { host, clock, sent, gateway } = await guarded([{ ...guard, dryRun: true }, guard]);
  const result = host.call("up__echo");
  for (const count of [1, 2]) {
    await until(() => expect(webhook.seen).toHaveLength(count));
    await clock.advance(500);
  }
  expect([refuserOf(await result), sent()]).toEqual(["guards[1]", []]);
  expect(JSON.stringify(gateway.logs)).toContain("no answer in 500 ms");
});

test("replaced arguments are judged again by every other guard", async () => {
  const watcher = await startWebhook(({ arguments: args }) => ({ ...ALLOW, arguments: args }));
  const rewriter = await startWebhook(({ arguments: args }) => ({ ...ALLOW, arguments: { sql: args.next } }));
  const { host, sent } = await guarded([
    { on: ["*"], when: "args.sql == 'drop'", action: "deny" },
    ...[watcher, rewriter].map(({ guard }) => ({ ...guard, phases: ["call"] })),
  ]);
  expect(refuserOf(await host.call("up__echo", { sql: "a", next: "drop" }))).toBe("guards[0]");
  await host.call("up__echo", { sql: "a", next: "b" });
  expect(sent().map(({ params }) => params.arguments)).toEqual([{ sql: "b" }]);
  expect(watcher.seen.at(-1).arguments).toEqual({ sql: "b" });
});

test("two webhooks that keep undoing each other stop the call", async () => {
  const webhooks = await Promise.all([1, 2].map((n) => startWebhook(() => ({ ...ALLOW, arguments: { n } }))));
  const { host, sent } = await guarded(webhooks.map(({ guard }) => guard));
  expect([refuserOf(await host.call("up__echo")), sent()]).toEqual(["guards[0]", []]);
});

test("a result may be withheld or replaced, and its replacement is redacted", async () => {
  const answers = [{ decision: "deny" }, { ...ALLOW, result: text(`new ${TOKEN}`) }];
  const webhook = await startWebhook(() => answers.shift());
  const { host } = await guarded([REDACT_ALL, { ...webhook.guard, phases: ["result"] }]);
  expect(textIn(await host.call("up__echo"))).toMatch(/withheld the result of "echo".*The call may have run/);
  expect(textIn(await host.call("up__echo"))).toBe("new [redacted]");
});

test.each([0, 5_000_000])(
  "a result that a webhook only repeats keeps its numbers, beside %i bytes",
  async (size) => {
    const structured = `{"id":12345678901234567890,"pad":"${"x".repeat(size)}"}`;
    const webhook = await startWebhook(({ result }) => ({ ...ALLOW, result }));
    const tools = { large: () => `{"content":[],"structuredContent":${structured}}` };
    const { host } = await guarded([{ ...webhook.guard, phases: ["result"] }], tools);
    expect((await host.start("tools/call", { name: "up__large" }).ended).text.includes(structured)).toBe(
      true,
    );
    expect(webhook.seen).toHaveLength(1);
  },
);
