import { none, type Figure } from "./report.js";
import type { Attempt, Verdict } from "./attempt.js";

const MAX_MISSES = 200_000;

/** Counts calls, and keeps those that did not end right. */
export class CallCounter {
  calls = 0;
  notices = 0;
  readonly misses: Attempt[] = [];

  add(attempt: Attempt): Attempt {
    this.calls++;
    this.notices += attempt.notices;
    if (attempt.verdict !== "right" && this.misses.push(attempt) > MAX_MISSES)
      throw new Error(`over ${MAX_MISSES} calls went wrong, the last with ${attempt.detail}`);
    return attempt;
  }

  with(...verdicts: readonly Verdict[]): Attempt[] {
    return this.misses.filter(({ verdict }) => verdicts.includes(verdict));
  }
}

/** What must hold whatever breaks. `runs` is the upstreams' journal. */
export function integrity(runs: readonly string[], ...counters: readonly CallCounter[]): Figure[] {
  const ran = new Set<string>();
  const repeated = runs.filter((query) => ran.size === ran.add(query).size);
  const denied = counters
    .flatMap(({ misses }) => misses)
    .filter(
      ({ query, result }) => result?._meta?.["mcp-manifold/failure"]?.mayHaveRun === false && ran.has(query),
    );
  return [
    none(
      "Answered twice, or with another's data",
      counters.flatMap((counter) => counter.with("wrong")),
    ),
    none("Run twice", repeated),
    none('Run, but reported as "did not run"', denied),
  ];
}
