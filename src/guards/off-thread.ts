import { runInNewContext } from "node:vm";
import { ByteWriter } from "../json/byte-writer.js";
import type { Json } from "../json/json.js";
import { joinedInTurns, type JsonJob } from "../json/off-thread.js";
import { runInWorker } from "../util/worker-pool.js";

/** Judging or searching this much takes a few milliseconds at worst. More goes to the worker. */
export const MAX_INLINE_GUARD_BYTES = 8 * 1024;

/** Of each kind of job. A thread starts only while the others are busy, so a slow job holds up nobody else's. */
const MAX_THREADS = 4;

const lastJobs = new Map<string, Promise<unknown>>();

/** As `runInWorker`, but each caller has one job there at a time, so that callers take turns. */
export function runInTurn<Options extends object, Out>(
  callerId: string,
  file: string,
  task: (job: JsonJob<Options>) => Out | Promise<Out>,
  json: Json,
  options: Options,
): Promise<Out> {
  const run = async (): Promise<Out> => {
    const bytes = await joinedInTurns(json.writeTo(new ByteWriter()).toPieces());
    return runInWorker(file, task, { ...options, bytes }, [bytes.buffer as ArrayBuffer], MAX_THREADS);
  };
  const job = lastJobs.get(callerId)?.then(run, run) ?? run();
  lastJobs.set(callerId, job);
  return job.finally(() => lastJobs.get(callerId) === job && lastJobs.delete(callerId));
}

/** Throws once `work` has run for `seconds`, so that one job cannot keep the worker. */
export function withinSeconds<T>(seconds: number, work: () => T): T {
  try {
    return runInNewContext("work()", { work }, { timeout: seconds * 1000 }) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new Error(`it took more than ${seconds} s`, { cause: error });
  }
}
