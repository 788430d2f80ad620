import type { Piscina } from "piscina";
import { builtFile } from "./package.js";

/** Reading this much JSON member by member takes up to about 20 ms. More than that goes to the worker. */
export const MAX_INLINE_BYTES = 32 * 1024;
const IDLE_MS = 10_000;

/** By file, so that slow work of one kind holds up no other. */
const pools = new Map<string, Promise<Piscina>>();

/**
 * Runs a function that would stall the event loop on a worker thread, which is started when it is needed.
 * `file` exports it under its own name, and is relative to `dist`. Buffers cross as plain `Uint8Array`s.
 */
export async function runInWorker<In, Out>(
  file: string,
  task: (input: In) => Out | Promise<Out>,
  input: In,
  transferList: ArrayBuffer[] = [],
  maxThreads = 1,
): Promise<Out> {
  const pool =
    pools.get(file) ??
    import("piscina").then(
      ({ Piscina }) => new Piscina({ minThreads: 0, maxThreads, idleTimeout: IDLE_MS, recordTiming: false }),
    );
  pools.set(file, pool);
  return (await pool).run(input, {
    filename: builtFile(file),
    name: task.name,
    transferList,
  }) as Promise<Out>;
}
