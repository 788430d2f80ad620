import { expect, test } from "vitest";
import { Json } from "../../src/json/json.js";
import { localContext, newCall, newHost, type RoutedCall } from "../../src/protocol/call.js";
import { ANONYMOUS, type Caller } from "../../src/protocol/caller.js";
import { failure } from "../../src/protocol/outcome.js";
import { NO_CAPABILITIES } from "../../src/protocol/profile.js";
import { breaker } from "../../src/resilience/breaker.js";
import type { Log } from "../../src/telemetry/log.js";
import { FakeClock } from "../kit/fake-clock.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, MODERN } from "../upstream/support.js";
import { codeOf, crowd, obedientUpstream } from "./crowd.js";

const STALE = failure("broken_reply", "the connection broke", { sent: true, staleSocket: true });
const SILENT: Log = { error() {}, warn() {}, info() {}, debug() {}, child: () => SILENT };
const keyed = (index: number): Caller => ({ id: `key:${index}`, groups: [], authenticated: true });

test.each([
  ["the anonymous caller's", () => ANONYMOUS, () => "a"],
  ["the anonymous caller's, on many tools", () => ANONYMOUS, String],
  ["one caller's", () => keyed(0), () => "a"],
  ["many callers'", keyed, () => "a"],
  ["many callers', on many tools", keyed, String],
])("stale sockets that fail together are one failure: %s", async (_, callerOf, toolOf) => {
  const clock = new FakeClock();
  const circuits = breaker({ failures: 5, resetMs: 10_000 }, clock, SILENT);
  const isAnyOpen = (): boolean => circuits.state() !== "closed" || circuits.openCircuits().length > 0;
  for (let burst = 0; burst < 5; burst++) {
    expect(isAnyOpen()).toBe(false);
    for (let index = burst; index < 30; index++) {
      const host = newHost(localContext(callerOf(index)), undefined, NO_CAPABILITIES);
      const call = newCall(host, "tools/call", Json.of({}), {
        target: { server: "up", name: toolOf(index) },
      });
      await circuits.layer(call as RoutedCall, () => Promise.resolve(STALE));
    }
    await clock.advance(1000);
  }
  expect(isAnyOpen()).toBe(true);
});

test("a server that drops twelve kept-alive sockets at once opens no circuit", async () => {
  const upstream = await obedientUpstream(MODERN);
  const { status, alice, bob, carol } = await crowd(upstream.config);
  const burst = () =>
    Promise.all(Array.from({ length: 12 }, (_, index) => codeOf([alice, bob, carol][index % 3]!, "a")));
  const warm = gate();
  upstream.handlers.a = () => warm.opened.then(() => text("ok"));
  const first = burst();
  await arrival(upstream, 12);
  warm.open();
  await first;

  upstream.handlers.a = () => NEVER;
  const second = burst();
  await arrival(upstream, 24);
  for (const { response } of callsTo(upstream).slice(12)) response!.destroy();
  expect(await second).toEqual(Array(12).fill("broken_reply"));
  expect(await status()).toMatchObject({ circuit: "closed", openCircuits: [] });
});
