import { isFailure, type CallFigures, type CallStats } from "./call-stats.js";

export const STEP_MS = 10_000;
const STEPS = 60;
const QUIET: Sample = { calls: 0, failures: 0 };

export interface Sample {
  readonly calls: number;
  readonly failures: number;
  /** Absent when there was no call. */
  readonly meanMs?: number;
  /** The upper bound of the histogram's bucket that holds it. */
  readonly p95Ms?: number;
}

/** The recent past of one set of counters. Calls move it on, so a quiet server needs no timer. */
export class Samples {
  readonly #past = new Map<number, Sample>();
  #step = -1;
  #atStart: CallFigures;

  constructor(private readonly stats: CallStats) {
    this.#atStart = stats.figures();
  }

  /** Comes before a call is counted. `now` is a monotonic reading, here and in `upTo`. */
  advance(now: number): void {
    const step = Math.floor(now / STEP_MS);
    if (step === this.#step) return;
    const figures = this.stats.figures();
    this.#past.set(this.#step, between(this.#atStart, figures));
    for (const old of this.#past.keys()) if (old <= step - STEPS || old >= step) this.#past.delete(old);
    this.#step = step;
    this.#atStart = figures;
  }

  /** Oldest first. The last is of the step that is still running. */
  upTo(now: number): Sample[] {
    const samples: Sample[] = [];
    const last = Math.floor(now / STEP_MS);
    for (let step = last - STEPS + 1; step <= last; step++)
      samples.push(
        step === this.#step ? between(this.#atStart, this.stats.figures()) : (this.#past.get(step) ?? QUIET),
      );
    return samples;
  }
}

function between(start: CallFigures, end: CallFigures): Sample {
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

export function failuresIn({ byOutcome }: CallFigures): number {
  return Object.entries(byOutcome).reduce(
    (sum, [outcome, count]) => sum + (isFailure(outcome) ? count : 0),
    0,
  );
}
