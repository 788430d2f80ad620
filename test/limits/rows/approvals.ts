// Calls that wait for a person.
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import type { Message } from "../../kit/messages.js";
import { times } from "../../kit/wait.js";
import { assertNames, refused, served } from "../checks.js";
import { padded } from "../client.js";
import { KIB, type Limit } from "../limit.js";
import type { Trial } from "../trial.js";

const CONFIRMS = { guards: [{ on: ["a/*"], action: "confirm" }] };
const HELD = "needs the user's confirmation";
/** Allows for a busy machine. */
const MARGIN_MS = 1500;

async function confirm(trial: Trial, held: Message): Promise<void> {
  const id = /\?id=(\w+)/.exec(JSON.stringify(held))![1];
  await trial.fetch(`/admin/api/approvals/${id}/allow`, "{}");
}

export const APPROVALS: readonly Limit[] = [
  {
    name: "limits.approvalTimeoutMs",
    stated: 3_600_000,
    isWait: true,
    least: 3000,
    async run(trial, ms) {
      await trial.start({ config: CONFIRMS });
      const host = await trial.host();
      const callAfter = async (waitMs: number): Promise<Message> => {
        await confirm(trial, await host.call({ waitMs }));
        await delay(waitMs);
        return host.call({ waitMs });
      };
      const [early, late] = await Promise.all([callAfter(ms - MARGIN_MS), callAfter(ms + 200)]);
      served(early);
      assertNames(late, HELD);
    },
  },
  {
    name: "One caller's calls that wait for a person",
    stated: 20,
    async run(trial, size) {
      await trial.start({ config: CONFIRMS, hasKeys: true });
      const host = await trial.host();
      await times(size, (index) => refused(host.call({ index }), HELD));
      await refused(host.call(), `${size} other calls of yours`);
      await refused((await trial.host("modern", 1)).call(), HELD);
    },
  },
  {
    name: "Bytes in the arguments of a held call",
    stated: 256 * KIB,
    async run(trial, size) {
      await trial.start({ config: CONFIRMS });
      const host = await trial.host();
      const argumentsOf = (bytes: number): object =>
        JSON.parse(padded(bytes - "work".length, (text) => JSON.stringify({ text })));
      await confirm(trial, await host.call(argumentsOf(size)));
      served(await host.call(argumentsOf(size)));
      await refused(host.call(argumentsOf(size + 1)), `over the ${size} bytes`);
      assert.equal(trial.upstream.count(), 1);
    },
  },
];
