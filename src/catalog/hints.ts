import type { CallSettings } from "../config/config.js";
import type { Json } from "../json/json.js";

/** A year: long enough for anything, and still an integer after sums. */
const LONGEST_TTL_MS = 31_536_000_000;

export interface Hints {
  readonly ttlMs: number;
  readonly isPrivate: boolean;
}

/** A result that does not say is neither kept nor shared. */
export function hintsOf(result: Json, { cache }: CallSettings): Hints {
  const given = result.get("ttlMs")?.number;
  const ttlMs =
    given === undefined ? 0 : Math.min(Math.max(Math.floor(given), cache.minTtlMs), LONGEST_TTL_MS);
  return { ttlMs, isPrivate: result.get("cacheScope")?.string !== "public" };
}

export function hintMembers({ ttlMs, isPrivate }: Hints): { ttlMs: number; cacheScope: string } {
  return { ttlMs, cacheScope: isPrivate ? "private" : "public" };
}

/** The hints of an answer that is made of several lists. */
export function mergeHints(all: readonly Hints[], alwaysPrivate: boolean): Hints {
  let ttlMs = all.length > 0 ? LONGEST_TTL_MS : 0;
  let isPrivate = alwaysPrivate;
  for (const each of all) {
    ttlMs = Math.min(ttlMs, each.ttlMs);
    isPrivate ||= each.isPrivate;
  }
  return { ttlMs, isPrivate };
}
