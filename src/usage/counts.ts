import type { UsageFigures } from "./contract.js";

/** An array, as it is stored. */
export type Counts = [
  calls: number,
  failures: number,
  ms: number,
  bytes: number,
  maxMs: number,
  maxBytes: number,
];

export function noCounts(): Counts {
  return [0, 0, 0, 0, 0, 0];
}

export function addCounts(sum: Counts, more: Counts): Counts {
  sum[0] += more[0];
  sum[1] += more[1];
  sum[2] += more[2];
  sum[3] += more[3];
  sum[4] = Math.max(sum[4], more[4]);
  sum[5] = Math.max(sum[5], more[5]);
  return sum;
}

export function figuresOf([calls, failures, ms, bytes, maxMs, maxBytes]: Counts): UsageFigures {
  return { calls, failures, meanMs: calls && Math.round((10 * ms) / calls) / 10, maxMs, bytes, maxBytes };
}
