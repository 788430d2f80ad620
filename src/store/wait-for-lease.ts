import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { systemClock } from "../util/clock.js";
import { StoreUnavailable, type Store } from "./store.js";

export interface LeaseWait {
  readonly ttlMs: number;
  readonly pollMs: number;
  readonly giveUpMs: number;
  /** The message of the `StoreUnavailable` that giving up throws. */
  readonly problem: string;
}

/** Takes a lease once it is free, and gives the holder's name. It waits for another process, so in real time. */
export async function waitForLease(store: Store, key: string, wait: LeaseWait): Promise<string> {
  const holder = randomUUID();
  const giveUpAt = systemClock.monotonic() + wait.giveUpMs;
  for (;;) {
    const isLastTry = systemClock.monotonic() > giveUpAt;
    if ((await store.lease(key, holder, wait.ttlMs)) === holder) return holder;
    if (isLastTry) throw new StoreUnavailable(wait.problem);
    await delay(wait.pollMs);
  }
}
