import { describe, expect, test } from "vitest";
import { Backoff } from "../../src/resilience/backoff.js";
import { textOf } from "../kit/messages.js";
import { connect, heard, type RawHost } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { UPSTREAMS } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, failureOf, front, MODERN, STREAMABLE } from "../upstream/support.js";

describe("the cap", () => {
  /** One slot, taken until `finish` opens. */
  async function occupied(maxQueued: number) {
    const finish = gate();
    const setup = await front(MODERN, {
      server: { maxConcurrent: 1, maxQueued },
      prepare: (server) => server.addTool("slow", () => finish.opened.then(() => text("done"))),
    });
    const running = setup.alice.start("tools/call", { name: "up__slow", _meta: { progressToken: 1 } });
    const context = await arrival(setup.upstream, 1);
    /** Sends one call more than there is room for. Its refusal shows that the rest are waiting. */
    async function overfill(host: RawHost, count: number) {
      const calls = Array.from({ length: count }, () => host.call("up__echo", { key: host.options.key }));
      return { calls, refusal: await Promise.race(calls) };
    }
    return { ...setup, finish, running, context, overfill };
  }

  test("a full queue makes room for another caller, and callers take turns", async () => {
    const { upstream, alice, bob, finish, overfill } = await occupied(4);
    const alices = await overfill(alice, 5);
    expect(textOf(alices.refusal)).toMatch(/maxConcurrent \(1\).*maxQueued \(4\).*did not run/);
    const bobs = await overfill(bob, 3);
    finish.open();
    await Promise.all([...alices.calls, ...bobs.calls]);
    const order = callsTo(upstream)
      .slice(1)
      .map(({ params }) => params.arguments.key);
    expect(order).toEqual(["alice-key", "bob-key", "alice-key", "bob-key"]);
  });

  test("a wait ends at timeoutMs, and the call is never sent", async () => {
    const { upstream, clock, alice, finish, running, context, overfill } = await occupied(1);
    const { calls } = await overfill(alice, 2);
    await clock.advance(30_000);
    context.progress(1);
    await until(() => expect(heard(running, "progress")).toHaveLength(1));
    await clock.advance(30_000);
    expect((await Promise.all(calls)).map(textOf).join()).toContain("none ended within timeoutMs");
    finish.open();
    await alice.call("up__echo");
    expect(callsTo(upstream)).toHaveLength(2);
  });
});

describe.each(UPSTREAMS)("deadlines ($era, $transport)", (kind) => {
  async function hanging() {
    const setup = await front(kind, {
      server: { timeoutMs: 1000, maxTimeoutMs: 3000 },
      prepare: (server) => (server.handlers.echo = () => NEVER),
    });
    const call = setup.alice.start("tools/call", { name: "up__echo", _meta: { progressToken: 1 } });
    const answer = call.ended.then(({ messages }) => textOf(messages.at(-1).result));
    return { ...setup, call, answer, context: await arrival(setup.upstream, 1) };
  }

  test("silence ends a call, and cancels it upstream", async () => {
    const { upstream, clock, answer, context } = await hanging();
    await clock.advance(1000);
    expect(await answer).toMatch(/^Server "up".*within timeoutMs \(1000\).*may have run/);
    await until(() => expect(context.cancelled).toBe(true));
    expect(callsTo(upstream)).toHaveLength(1);
  });

  test("progress keeps a call alive, up to the ceiling", async () => {
    const { clock, call, answer, context } = await hanging();
    for (let step = 1; step <= 3; step++) {
      await clock.advance(900);
      context.progress(step);
      await until(() => expect(heard(call, "progress")).toHaveLength(step));
    }
    await clock.advance(300);
    expect(await answer).toContain("maxTimeoutMs (3000)");
  });
});

test.each(UPSTREAMS.filter(({ era }) => era === "legacy"))(
  "waiting for the user pauses timeoutMs ($transport)",
  async (kind) => {
    const { upstream, gateway, clock } = await front(kind, { server: { timeoutMs: 1000 } });
    const question = { message: "Sure?", requestedSchema: { type: "object", properties: {} } };
    upstream.handlers.echo = async (context) =>
      text((await context.ask("elicitation/create", question)).result.action);
    const host = await connect(gateway.url, "legacy", {
      key: "alice-key",
      capabilities: { elicitation: {} },
    });
    const call = host.start("tools/call", { name: "up__echo" });
    const id = await until(() => call.messages[0].id);
    await clock.advance(30_000);
    await host.post({ jsonrpc: "2.0", id, result: { action: "decline" } }).ended;
    expect(textOf((await call.ended).messages.at(-1).result)).toBe("decline");
  },
);

describe.each(STREAMABLE)("retries ($era)", (kind) => {
  test.each([
    ["resources/read", { uri: "up+file:///a" }, 2],
    ["tools/list", {}, 2],
    ["prompts/get", { name: "up__greet" }, 1],
    ["tools/call", { name: "up__echo" }, 1],
  ])("%s that meets a 500 with %j is sent %i times", async (method, params, times) => {
    const { upstream, clock, alice } = await front(kind, {
      prepare: (server) => server.prompts.push({ name: "greet" }),
    });
    await clock.advance(400_000);
    let sent = 0;
    upstream.intercept = (_request, response, message) =>
      message?.method === method && ++sent > 0 && !!response.writeHead(500).end();
    expect((await alice.start(method, params).ended).status).toBe(200);
    expect(sent).toBe(times);
  });

  test("a refused connection says that the call did not run, and the next call finds the server back", async () => {
    const { upstream, alice } = await front(kind);
    await upstream.stop();
    await until(async () =>
      expect(textOf(await alice.call("up__echo"))).toMatch(
        /^Server "up".*ECONNREFUSED.*did not run. Try again/,
      ),
    );
    await upstream.start();
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  });

  test("429 is not retried, and its Retry-After is passed on", async () => {
    const { upstream, alice } = await front(kind);
    let sent = 0;
    upstream.intercept = (_request, response, message) =>
      message?.method === "tools/call" &&
      ++sent > 0 &&
      !!response.writeHead(429, { "retry-after": "7" }).end();
    expect(textOf(await alice.call("up__echo"))).toContain("Try again in 7 s");
    expect(sent).toBe(1);
  });
});

test("backoff doubles up to a bound, with jitter, for ever", () => {
  const backoff = new Backoff();
  const delays = Array.from({ length: 2000 }, () => backoff.next());
  const isInRange = (delay: number, attempt: number) => {
    const full = Math.min(250 * 2 ** attempt, 15_000);
    return delay >= full / 2 && delay <= full;
  };
  expect(delays.every(isInRange)).toBe(true);
  expect(new Set(delays.slice(10)).size).toBeGreaterThan(100);
});
