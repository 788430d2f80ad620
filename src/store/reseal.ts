import type { Clock } from "../util/clock.js";
import { CHECK_KEY } from "./data-loss-check.js";
import type { Sealer } from "./sealer.js";
import type { Store } from "./store.js";

/** Holds the first secret's id, and since when nothing in the store has needed another. */
export const RESEALED_KEY = "resealed:1";
const BATCH = 100;
const MAX_PASSES = 5;

export interface ResealResult {
  readonly resealed: number;
  /** The keys of entries that none of the secrets opens. They are left as they are. */
  readonly unreadable: readonly string[];
  /** Since when the store has needed only the first secret. */
  readonly since: number;
}

/**
 * Seals every entry that needs an old secret with the first. Each is replaced in one step, and only if it is
 * unchanged, so gateways can go on writing, and a run that is interrupted can be repeated.
 */
export async function resealStore(store: Store, sealer: Sealer, clock: Clock): Promise<ResealResult> {
  let resealed = 0;
  const reseal = async ([key, value]: [string, string]): Promise<void> => {
    if (await store.replace(key, value, sealer.reseal(value))) resealed++;
  };
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const entries = await store.entries("");
    const old = entries.filter(([, value]) => sealer.stateOf(value) === "old");
    if (old.length === 0) {
      const unreadable = entries
        .filter(([, value]) => sealer.stateOf(value) === "unknown")
        .map(([key]) => key);
      return { resealed, unreadable, since: await noteDone(store, sealer, clock, resealed > 0) };
    }
    // The check value goes last, so that a gateway still reports an old secret that is removed too early.
    const others = old.filter(([key]) => key !== CHECK_KEY);
    for (let at = 0; at < others.length; at += BATCH)
      await Promise.all(others.slice(at, at + BATCH).map(reseal));
    await Promise.all(old.filter(([key]) => key === CHECK_KEY).map(reseal));
  }
  throw new Error(
    "entries are still being sealed with an old secret\n" +
      '  fix: restart every gateway with the new secret first in "secret", and run this again',
  );
}

async function noteDone(store: Store, sealer: Sealer, clock: Clock, hasChanged: boolean): Promise<number> {
  const [secretId] = sealer.secretIds;
  const [notedId, notedAt] = (await store.get(RESEALED_KEY))?.split(" ") ?? [];
  if (notedId === secretId && !hasChanged) return Number(notedAt);
  const now = clock.now();
  await store.set(RESEALED_KEY, `${secretId} ${now}`);
  return now;
}
