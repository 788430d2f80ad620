// Limits on time. What takes a little less must work, and what goes on must be ended, on time and not before.
import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { ERAS, type Message } from "../../kit/messages.js";
import { NEVER, text, tool } from "../../kit/scripted-server.js";
import { range, times, waitFor, within } from "../../kit/wait.js";
import { assertNames, refused, served, textOf } from "../checks.js";
import { WORK } from "../client.js";
import { each, MIB, type Limit } from "../limit.js";
import { GREETING, type Script } from "../mock.js";
import { ASKS_FIRST } from "./scenes.js";
import { BREAKS } from "./server.js";

const WAIT = { isWait: true, least: 2000 };
/** How much less, and how late is too late. Both allow for a busy machine. */
const MARGIN_MS = 1500;
const LATE_MS = 10_000;
const EARLY_MS = 50;

/** A call takes as many milliseconds as its `size`, or for ever. */
const SLEEPS: Script = {
  "tools/call": ({ arguments: args }) => (args?.size === undefined ? NEVER : delay(args.size, text("done"))),
};

async function after<T>(ms: number, work: Promise<T>): Promise<T> {
  const startedAt = performance.now();
  const outcome = await within(ms + LATE_MS, work);
  const took = performance.now() - startedAt;
  assert(took > ms - EARLY_MS, `it ended after ${Math.round(took)} ms`);
  return outcome;
}

export const WAITS: readonly Limit[] = [
  ...each(ERAS, (era) => ({
    ...WAIT,
    name: "limits.inputTimeoutMs",
    stated: 600_000,
    async run(trial, ms) {
      await trial.start(ASKS_FIRST);
      const host = await trial.host(era);
      const answerAfter = async (waitMs: number): Promise<Message> => {
        const finish = await host.beAsked();
        await delay(waitMs);
        return typeof finish === "function" ? finish() : finish;
      };
      const [early, late] = await Promise.all([answerAfter(ms - MARGIN_MS), answerAfter(ms + 200)]);
      assert.equal(textOf(early), "done");
      assertNames(late, "limits.inputTimeoutMs");
      await trial.untilUsed("maxParkedCalls", 0);
    },
  })),
  {
    ...WAIT,
    name: "limits.shutdownMs",
    stated: 30_000,
    async run(trial, ms) {
      await trial.start({ script: SLEEPS });
      const host = await trial.host();
      const [short, endless] = [host.call({ size: ms - MARGIN_MS }), host.call()];
      await waitFor("the calls to arrive", () => trial.upstream.count() === 2);
      trial.gateway.child.signal("SIGTERM");
      assertNames(await after(ms, endless), "may have run");
      served(await short);
      assert.equal(await within(LATE_MS, trial.gateway.child.exited), 0);
      await trial.gateway.start();
    },
  },
  {
    ...WAIT,
    name: "defaults.timeoutMs",
    stated: 60_000,
    async run(trial, ms) {
      await trial.start({ script: SLEEPS });
      const host = await trial.host();
      const [short, endless] = await Promise.all([
        host.call({ size: ms - MARGIN_MS }),
        after(ms, host.call()),
      ]);
      served(short);
      assertNames(endless, `timeoutMs (${ms})`);
    },
  },
  {
    ...WAIT,
    name: "defaults.maxTimeoutMs",
    stated: 3_600_000,
    async run(trial, ms) {
      const progress: Script[string] = async ({ arguments: args, _meta }, { send }) => {
        const endsAt = performance.now() + args!.size!;
        for (let step = 1; performance.now() < endsAt; step++) {
          void send({
            method: "notifications/progress",
            params: { progressToken: _meta?.progressToken, progress: step },
          });
          await delay(Math.min(1000, endsAt - performance.now()));
        }
        return text("done");
      };
      await trial.start({ script: { "tools/call": progress } });
      const host = await trial.host();
      const call = (size: number): Promise<Message> =>
        host.request("tools/call", { name: WORK, arguments: { size }, _meta: { progressToken: size } });
      const [short, long] = await Promise.all([call(ms - MARGIN_MS), after(ms, call(ms + LATE_MS))]);
      served(short);
      assertNames(long, `maxTimeoutMs (${ms})`);
    },
  },
  {
    ...WAIT,
    name: "defaults.listTimeoutMs",
    stated: 2000,
    async run(trial, ms) {
      let listing = (name: string): Promise<object> => Promise.resolve({ tools: [tool(name)], ttlMs: 0 });
      let name = "first";
      await trial.start({ script: { "tools/list": () => listing(name) } });
      const host = await trial.host();
      const first = async (): Promise<string> => served(await host.request("tools/list")).tools![0]!.name;
      await first();
      const prompt = listing;
      [name, listing] = ["second", (each) => delay(ms - MARGIN_MS).then(() => prompt(each))];
      assert.equal(await first(), "a__second");
      listing = () => NEVER;
      assert.equal(await after(ms, first()), "a__second");
    },
  },
  {
    ...WAIT,
    name: "defaults.connectTimeoutMs",
    stated: 120_000,
    async run(trial, ms) {
      let wait = (): Promise<unknown> => Promise.resolve();
      await trial.start({
        era: "legacy",
        server: { isolation: "session", timeoutMs: 3 * ms + LATE_MS },
        script: { initialize: () => wait().then(() => GREETING) },
      });
      served(await (await trial.host("legacy")).call());
      const [slow, stuck] = [await trial.host("legacy"), await trial.host("legacy")];
      const handshakes = trial.upstream.count("initialize");
      wait = () => delay(ms - MARGIN_MS);
      const short = slow.call();
      await waitFor("the slow handshake", () => trial.upstream.count("initialize") > handshakes);
      wait = () => NEVER;
      // The call has not run, so it is tried a second time.
      assertNames(await after(2 * ms, stuck.call()), `connectTimeoutMs (${ms})`);
      served(await short);
    },
  },
  {
    ...WAIT,
    name: "defaults.idleMs",
    stated: 900_000,
    async run(trial, ms) {
      await trial.start({ era: "legacy", server: { isolation: "session" } });
      const [back, gone] = [await trial.host("legacy"), await trial.host("legacy")];
      for (const host of [gone, back]) served(await host.call());
      const handshakes = trial.upstream.count("initialize");
      await delay(ms - MARGIN_MS);
      served(await back.call());
      assert.equal(trial.upstream.count("initialize"), handshakes, "a session was ended early");
      await trial.untilUsed("maxConnections", 1);
      served(await gone.call());
      assert.equal(trial.upstream.count("initialize"), handshakes + 1);
    },
  },
  {
    ...WAIT,
    name: "defaults.breaker.resetMs",
    stated: 10_000,
    async run(trial, ms) {
      await trial.start({ script: BREAKS });
      const host = await trial.host();
      await times(5, () => host.call({ text: "break" }), 1);
      await delay(ms - MARGIN_MS);
      await refused(host.call(), "circuit breaker is open");
      await delay(MARGIN_MS + 200);
      served(await host.call());
    },
  },
  {
    name: "An unread answer's time",
    stated: 300_000,
    isWait: true,
    async run(trial, ms) {
      await trial.start({ script: { "tools/call": () => text("x".repeat(16 * MIB)) } });
      const host = await trial.host();
      const [early, late] = await times(2, () => host.send(host.prepare("tools/call", { name: WORK })));
      await delay(ms - MARGIN_MS);
      served(await early!.answer());
      await trial.untilUsed("maxBufferedBytes", 0);
      assert.deepEqual(await late!.all(), []);
    },
  },
  {
    name: "A stream's longest silence",
    stated: 20_000,
    isWait: true,
    async run(trial, ms) {
      await trial.start();
      const { response } = await (await trial.host("legacy")).listen();
      for (const _ of range(2)) await within(ms + MARGIN_MS, once(response, "data"));
    },
  },
];
