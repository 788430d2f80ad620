import { expect, test } from "vitest";
import { textOf } from "../kit/messages.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { NEVER } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { arrival, callsTo, LEGACY, MODERN, type Kind } from "../upstream/support.js";
import { codeOf, crowd, obedientUpstream, repeat } from "./crowd.js";

const STDIO: Kind = { era: "legacy", transport: "stdio" };

async function start(kind: Kind, { env, ...settings }: Record<string, any>) {
  const upstream = await obedientUpstream(kind);
  const entry: any = { ...upstream.config, ...settings };
  const setup = await crowd(env ? { ...entry, env: { ...entry.env, ...env } } : entry);
  const hold = (host: RawHost, count = 1) =>
    Array.from({ length: count }, () =>
      host.start("tools/call", { name: "up__a", arguments: { act: "hang" } }),
    );
  const settled = (running: number, queued: number) =>
    until(async () => expect(await setup.status()).toMatchObject({ running, queued }));
  return { upstream, hold, settled, ...setup };
}

test.each([
  [2, 1],
  [3, 2],
  [10, 8],
  [256, 204],
])("of %i slots one caller gets %i, and another is served", async (maxConcurrent, share) => {
  const { hold, settled, alice, bob } = await start(MODERN, { maxConcurrent });
  hold(alice, maxConcurrent);
  await settled(share, maxConcurrent - share);
  expect(await repeat(2, () => codeOf(bob, "a"))).toEqual(["ok", "ok"]);
  await settled(share, maxConcurrent - share);
});

test("a caller who waits at its share is told so, and goes on when a call of its own ends", async () => {
  const { upstream, hold, settled, alice } = await start(MODERN, { maxConcurrent: 2, maxQueued: 1 });
  const [first] = hold(alice);
  await arrival(upstream, 1);
  const second = codeOf(alice, "a");
  await settled(1, 1);
  expect(textOf(await alice.call("up__a"))).toContain(
    "this caller is running its share of maxConcurrent (2)",
  );
  first!.hangUp();
  expect(await second).toBe("ok");
});

test("two greedy callers leave a slot for a third", async () => {
  const { hold, settled, alice, bob, carol } = await start(MODERN, { maxConcurrent: 10 });
  hold(alice, 10);
  await settled(8, 2);
  hold(bob, 10);
  await settled(9, 11);
  expect(await codeOf(carol, "a")).toBe("ok");
});

test("processes that differ by ${caller} do not wait for each other, and each runs one call", async () => {
  const env = { FILE: "memory-${caller}.jsonl" };
  const { upstream, hold, settled, alice, bob } = await start(STDIO, { maxConcurrent: 1, env });
  hold(alice, 2);
  await settled(1, 1);
  await arrival(upstream, 1);
  expect(await codeOf(bob, "a")).toBe("ok");
  await settled(1, 1);
  expect(callsTo(upstream)).toHaveLength(2);
});

test("processes that may share a file run one call between them", async () => {
  const env = { FILE: "memory.jsonl" };
  const { upstream, hold, settled, alice, bob } = await start(STDIO, { maxConcurrent: 1, env });
  const [first] = hold(alice);
  await arrival(upstream, 1);
  const second = codeOf(bob, "a");
  await settled(1, 1);
  first!.hangUp();
  expect(await second).toBe("ok");
});

test("calls that resume after a question go on at once, and cannot take the others' slots", async () => {
  const { upstream, gateway, settled, bob } = await start(LEGACY, { maxConcurrent: 2 });
  const question = { message: "Sure?", requestedSchema: { type: "object", properties: {} } };
  upstream.handlers.b = (context) => context.ask("elicitation/create", question).then(() => NEVER);
  const alice = await connect(gateway.url, "modern", { key: "alice-key", capabilities: { elicitation: {} } });
  for (const { inputRequests, requestState } of await repeat(3, () => alice.call("up__b"))) {
    const inputResponses = { [Object.keys(inputRequests)[0]!]: { action: "decline" } };
    alice.start("tools/call", { name: "up__b", requestState, inputResponses });
  }
  await settled(3, 0);
  expect(await codeOf(bob, "a")).toBe("ok");
});
