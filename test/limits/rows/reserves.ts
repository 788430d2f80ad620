// What passes an overload because it looks like an answer.
import type { Message } from "../../kit/messages.js";
import { text } from "../../kit/scripted-server.js";
import { range, waitFor } from "../../kit/wait.js";
import { refused, served } from "../checks.js";
import type { Client } from "../client.js";
import { KIB, MIB, type Limit } from "../limit.js";
import type { Trial } from "../trial.js";

const MAX_CALLS = 100;
const MAX_PARKED_CALLS = 10;
const MAX_REQUEST_BYTES = MIB;

function answer(host: Client, length = KIB): Promise<Message> {
  return host.exchange(host.callOfLength(length, { inputResponses: {} }));
}

/** Requires that answers of these lengths all run at once, and that one more is refused. */
async function fill(
  trial: Trial,
  limits: object,
  lengths: readonly number[],
  excess: number,
  cause: string,
): Promise<void> {
  let finish!: (result: object) => void;
  const finished = new Promise<object>((resolve) => (finish = resolve));
  await trial.start({ config: { limits }, script: { "tools/call": () => finished } });
  const host = await trial.host();
  const answers: Promise<Message>[] = [];
  for (const length of lengths) answers.push(answer(host, length));
  await waitFor("the answers to arrive", () => trial.upstream.count() === lengths.length);
  await refused(answer(host, excess), cause);
  finish(text("done"));
  for (const each of answers) served(await each);
}

export const RESERVES: readonly Limit[] = [
  {
    name: `Answers past a maxCalls of ${MAX_CALLS}`,
    stated: MAX_CALLS + MAX_PARKED_CALLS,
    run(trial, size) {
      const limits = { maxCalls: MAX_CALLS, maxParkedCalls: MAX_PARKED_CALLS };
      return fill(
        trial,
        limits,
        range(MAX_CALLS + size).map(() => KIB),
        KIB,
        "limits.maxCalls",
      );
    },
  },
  {
    name: "Bytes of answers past maxBufferedBytes",
    stated: MAX_REQUEST_BYTES,
    run(trial, size) {
      const limits = { maxBufferedBytes: size, maxRequestBytes: size };
      return fill(
        trial,
        limits,
        range(4).map(() => size / 2),
        16 * KIB + 1,
        "limits.maxBufferedBytes",
      );
    },
  },
];
