import { isFailure, type CallTotals, type CallStats } from "./call-stats.js";

export const STEP_MS = 10_000;
const STEPS = 60;
const QUIET: TrafficSample = { calls: 0, failures: 0 };

export interface TrafficSample {
  readonly calls: number;
  readonly failures: number;
  /** Absent when there was no call. */
  readonly meanMs?: number;
  /** The upper bound of the histogram's bucket that holds it. */
  readonly p95Ms?: number;
}

/** The recent past of one set of counters. Calls move it on, so a quiet server needs no timer. */
export class TrafficHistory {
  readonly #past = new Map<number, TrafficSample>();
  #step = -1;
  #atStart: CallTotals;

  constructor(private readonly stats: CallStats) {
    this.#atStart = stats.totals();
  }

  /** Comes before a call is counted. `now` is a monotonic reading, here and in `upTo`. */
  advance(now: number): void {
    const step = Math.floor(now / STEP_MS);
    if (step === this.#step) return;
    const totals = this.stats.totals();
    this.#past.set(this.#step, between(this.#atStart, totals));
    for (const old of this.#past.keys()) if (old <= step - STEPS || old >= step) this.#past.delete(old);
    this.#step = step;
    this.#atStart = totals;
  }

  /** Oldest first. The last is of the step that is still running. */
  upTo(now: number): TrafficSample[] {
    const samples: TrafficSample[] = [];
    const last = Math.floor(now / STEP_MS);
    for (let step = last - STEPS + 1; step <= last; step++)
      samples.push(
        step === this.#step ? between(this.#atStart, this.stats.totals()) : (this.#past.get(step) ?? QUIET),
      );
    return samples;
  }
}

function between(start: CallTotals, end: CallTotals): TrafficSample {
  const calls = end.total - start.total;
  if (calls === 0) return QUIET;
  const bucket = end.latency.find(({ count }, index) => count - start.latency[index]!.count >= 0.95 * calls);
  return {
    calls,
    failures: failuresIn(end) - failuresIn(start),
    meanMs: Math.round((10 * (end.sumMs - start.sumMs)) / calls) / 10,
    p95Ms: (bucket ?? end.latency.at(-1)!).upToMs,
  };
}

export function failuresIn({ byOutcome }: CallTotals): number {
  return Object.entries(byOutcome).reduce(
    (sum, [outcome, count]) => sum + (isFailure(outcome) ? count : 0),
    0,
  );
}
