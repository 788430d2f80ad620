// Calls that wait for a person.
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import type { Message } from "../../kit/messages.js";
import { times } from "../../kit/wait.js";
import { refused, textOf } from "../checks.js";
import { padded } from "../client.js";
import { KIB, type Limit } from "../limit.js";
import type { Trial } from "../trial.js";

const CONFIRMS = { guards: [{ on: ["a/*"], action: "confirm" }] };
/** Allows for a busy machine. */
const MARGIN_MS = 1500;

/** Requires that the caller was asked, by a form or a link. */
function requestIdIn(answer: Message): string {
  const text = JSON.stringify(answer);
  return /(?:confirm\/|\?id=)(\w+)/.exec(text)?.[1] ?? assert.fail(`it was not held: ${text.slice(0, 400)}`);
}

async function confirm(trial: Trial, held: Message): Promise<void> {
  await trial.fetch(`/admin/api/approvals/${requestIdIn(held)}/allow`, "{}");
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
      assert.equal(textOf(early), "done");
      requestIdIn(late);
    },
  },
  {
    name: "One caller's calls that wait for a person",
    stated: 20,
    async run(trial, size) {
      await trial.start({ config: CONFIRMS, hasKeys: true });
      const host = await trial.host();
      await times(size, async (index) => requestIdIn(await host.call({ index })));
      await refused(host.call(), `${size} other calls of yours`);
      requestIdIn(await (await trial.host("modern", 1)).call());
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
      assert.equal(textOf(await host.call(argumentsOf(size))), "done");
      await refused(host.call(argumentsOf(size + 1)), `over the ${size} bytes`);
      assert.equal(trial.upstream.count(), 1);
    },
  },
];
