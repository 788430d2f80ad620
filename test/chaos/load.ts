import { setTimeout as delay } from "node:timers/promises";
import type { Stage } from "../kit/stage.js";
import type { Attempt } from "./attempt.js";
import type { Host } from "./host.js";

const PAUSE_MS = 2;

export interface Load {
  readonly hosts: readonly Host[];
  /** Each host calls these in turn. */
  readonly servers: readonly string[];
  /** How long each call takes upstream, so that some are always in flight. */
  readonly workMs: number;
  record(attempt: Attempt): void;
}

/** Keeps every host calling until `work` is done, then waits for the last answers. */
export async function underLoad<T>(stage: Stage, loads: readonly Load[], work: () => Promise<T>): Promise<T> {
  let isDone = false;
  const calling = loads.flatMap((load) =>
    load.hosts.map(async (host, first) => {
      for (let turn = first; !isDone && !stage.isClosed; turn++) {
        load.record(await host.call(load.servers[turn % load.servers.length]!, load.workMs));
        await delay(PAUSE_MS);
      }
    }),
  );
  const [result] = await Promise.all([work().finally(() => (isDone = true)), ...calling]);
  return result;
}
