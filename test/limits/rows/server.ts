// How much one upstream is asked to do.
import assert from "node:assert/strict";
import { text } from "../../kit/scripted-server.js";
import { range, times, waitFor } from "../../kit/wait.js";
import { assertNames, refused, served, textOf } from "../checks.js";
import type { Limit } from "../limit.js";
import type { Script } from "../mock.js";
import type { Trial } from "../trial.js";

/** Fills `running` slots and `queued` places, and has one more call refused. */
async function crowd(
  trial: Trial,
  running: number,
  queued: number,
  server: Record<string, number>,
): Promise<void> {
  let [finish, active, mostActive] = [(): void => {}, 0, 0];
  const finished = new Promise<void>((resolve) => (finish = resolve));
  const work: Script[string] = async (params) => {
    mostActive = Math.max(mostActive, ++active);
    await finished;
    active--;
    return text(params.arguments!.text!);
  };
  await trial.start({ server, script: { "tools/call": work } });
  const host = await trial.host();
  const words = range(running + queued).map(String);
  const answers = words.map((word) => host.call({ text: word }));
  await waitFor(
    "the queue to fill",
    async () => active >= running && (await trial.metric("server_queued_calls")) === queued,
  );
  await refused(host.call(), `maxConcurrent (${running}) calls and maxQueued (${queued})`);
  await trial.servesOthers();
  finish();
  assert.deepEqual((await Promise.all(answers)).map(textOf), words);
  assert.deepEqual([mostActive, trial.upstream.count()], [running, words.length]);
}

export const BREAKS: Script = {
  "tools/call": (params) => (params.arguments?.text === "break" ? "{" : text("done")),
};

export const SERVER: readonly Limit[] = [
  {
    name: "defaults.maxConcurrent",
    stated: 256,
    least: 2,
    run: (trial, size) => crowd(trial, size, 1, { maxQueued: 1 }),
  },
  { name: "defaults.maxQueued", stated: 1024, least: 2, run: (trial, size) => crowd(trial, 256, size, {}) },
  {
    name: "defaults.breaker.failures",
    stated: 5,
    least: 2,
    async run(trial, size) {
      await trial.start({ script: BREAKS });
      const host = await trial.host();
      const fail = (count: number): Promise<unknown> =>
        times(count, async () => assertNames(await host.call({ text: "break" }), "cannot be read"), 1);
      await fail(size - 1);
      served(await host.call());
      await fail(size);
      await refused(host.call(), "circuit breaker is open");
      assert.equal(trial.upstream.count(), 2 * size);
    },
  },
  {
    name: "Calls under a rate limit",
    stated: 600,
    async run(trial, size) {
      await trial.start({ hasKeys: true, config: { rateLimits: [{ calls: size, perMs: 3_600_000 }] } });
      const host = await trial.host();
      await times(size, async () => served(await host.call()));
      await refused(host.call(), String(size));
      assert.equal(trial.upstream.count(), size);
    },
  },
];
