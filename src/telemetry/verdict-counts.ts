import type { GuardVerdict } from "../protocol/call.js";

/** Names come from configs, so only a long run of reloads could reach it. The oldest is then forgotten. */
const MAX_KINDS = 10_000;

export interface VerdictTotal extends GuardVerdict {
  readonly count: number;
}

/** How often each guard has given each verdict. */
export class VerdictCounts {
  readonly #totals = new Map<string, VerdictTotal>();

  add(verdicts: readonly GuardVerdict[]): void {
    for (const { guard, action, verdict, dryRun } of verdicts) {
      const key = `${action} ${verdict} ${dryRun} ${guard}`;
      this.#totals.set(key, {
        guard,
        action,
        verdict,
        dryRun,
        count: (this.#totals.get(key)?.count ?? 0) + 1,
      });
      if (this.#totals.size > MAX_KINDS) this.#totals.delete(this.#totals.keys().next().value!);
    }
  }

  totals(): VerdictTotal[] {
    return [...this.#totals.values()];
  }
}
