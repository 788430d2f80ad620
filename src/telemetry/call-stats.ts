const BOUNDS_MS = [1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000];

const NOT_FAILURES: ReadonlySet<string> = new Set(["ok", "input_required", "task", "cancelled"]);

/** Whether the caller got an error, be it the gateway's, the server's or a tool's. */
export function isFailure(outcome: string): boolean {
  return !NOT_FAILURES.has(outcome);
}

export interface CallTotals {
  readonly total: number;
  readonly byOutcome: Readonly<Record<string, number>>;
  readonly sumMs: number;
  /** Each counts every call that took at most `upToMs`. */
  readonly latency: readonly { readonly upToMs: number; readonly count: number }[];
}

/** Plain counters, as every call adds to them and only a scrape reads them. */
export class CallStats {
  readonly #byOutcome = new Map<string, number>();
  readonly #buckets = new Float64Array(BOUNDS_MS.length + 1);
  #sumMs = 0;

  /** `outcome` is one of a closed set. */
  add(outcome: string, ms: number): void {
    this.#byOutcome.set(outcome, (this.#byOutcome.get(outcome) ?? 0) + 1);
    let bucket = 0;
    while (bucket < BOUNDS_MS.length && ms > BOUNDS_MS[bucket]!) bucket++;
    this.#buckets[bucket]!++;
    // The wall clock can be set back.
    if (ms > 0) this.#sumMs += ms;
  }

  totals(): CallTotals {
    let count = 0;
    const latency = BOUNDS_MS.map((upToMs, bucket) => ({ upToMs, count: (count += this.#buckets[bucket]!) }));
    const total = count + this.#buckets.at(-1)!;
    return { total, byOutcome: Object.fromEntries(this.#byOutcome), sumMs: this.#sumMs, latency };
  }
}
