// What the gateway holds of replies that are still arriving.
import assert from "node:assert/strict";
import { text } from "../../kit/scripted-server.js";
import { range, times, waitFor } from "../../kit/wait.js";
import { assertNames, isServed, textOf } from "../checks.js";
import { WORK, type Client } from "../client.js";
import { each, KIB, MIB, type Limit } from "../limit.js";
import type { Script } from "../mock.js";
import type { Trial } from "../trial.js";
import { BUFFERED } from "./bytes.js";

/** The default `maxConcurrent`. */
const CALLS = 256;
/** A reply is just under the default `maxResponseBytes` at the default `maxBufferedBytes`. */
const REPLIES_THAT_FIT = 8;
const BURST = 48;
const TIMEOUT_MS = 3000;

/** Starts an upstream that answers `BURST` calls at the same moment. */
async function burst(trial: Trial, answer: string): Promise<Client> {
  const ending = Buffer.from(`${JSON.stringify(text(answer))}}`);
  const answerWith: Script[string] = async (_, { id, pour }) => {
    await waitFor("the calls to arrive", () => trial.upstream.count() === BURST);
    return pour("application/json", `{"jsonrpc":"2.0","id":${id},"result":`, ending, null);
  };
  await trial.start({ server: { timeoutMs: 240_000 }, script: { "tools/call": answerWith } });
  return trial.host();
}

export const REPLIES: readonly Limit[] = [
  ...each(["endless JSON replies", "endless events"], (variant) => ({
    ...BUFFERED,
    memoryMiB: 1024,
    async run(trial, size) {
      const filler = Buffer.alloc(size / REPLIES_THAT_FIT - KIB, "x");
      const [type, head] =
        variant === "endless events" ? ["text/event-stream", 'data: "'] : ["application/json", '"'];
      const honest = filler.toString();
      await trial.start({
        aliases: ["b"],
        server: { timeoutMs: TIMEOUT_MS + size / (32 * KIB) },
        script: {
          "tools/call": (params, { pour }) =>
            params.arguments?.size ? text(honest) : pour(type, head, filler),
        },
      });
      const host = await trial.host();
      const answers = Promise.all(range(CALLS).map(() => host.call()));
      await waitFor("the calls to arrive", () => trial.upstream.count() === CALLS);
      assert(
        textOf(await host.call({ size: 1 }, "b__work")) === honest,
        "another server's reply was changed",
      );
      const failures = await answers;
      assert(!failures.some(isServed));
      // Those that had room time out instead.
      const cause = `limits.maxBufferedBytes (${size})`;
      const crowded = failures.filter((failure) => !JSON.stringify(failure).includes("timeoutMs"));
      assert(crowded.length >= CALLS / 2, `only ${crowded.length} calls were refused`);
      for (const failure of crowded) assertNames(failure, cause);
    },
  })),
  {
    ...BUFFERED,
    variant: "a burst of replies",
    memoryMiB: 1536,
    async run(trial, size) {
      const answer = "x".repeat((1.5 * size) / BURST);
      const host = await burst(trial, answer);
      await times(BURST, async () => assert(textOf(await host.call()) === answer), BURST);
    },
  },
  {
    ...BUFFERED,
    variant: "a burst that is not read",
    least: 64 * MIB,
    memoryMiB: 2816,
    async run(trial, size) {
      const answer = "x".repeat(size / REPLIES_THAT_FIT - KIB);
      const host = await burst(trial, answer);
      const calls = await times(BURST, () => host.send(host.prepare("tools/call", { name: WORK })), BURST);
      await trial.untilUsed("maxCalls", 0);
      let kept = 0;
      for (const call of calls) {
        const message = await call.answer();
        if (isServed(message)) kept++;
        else assertNames(message, `limits.maxBufferedBytes (${size})`);
        call.messages.length = 0;
      }
      assert(kept >= 2 * REPLIES_THAT_FIT && kept < BURST, `${kept} answers were kept`);
    },
  },
];
