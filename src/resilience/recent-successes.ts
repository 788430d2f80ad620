export const WINDOW_SECONDS = 10;

export function secondOf(monotonicMs: number): number {
  return Math.floor(monotonicMs / 1000);
}

/**
 * Each caller's successes in the last ten seconds. A window is too large to keep for every caller and tool, so it
 * is made at the first failure, and filled from here.
 */
export class RecentSuccesses {
  /** Newest first, and only the seconds that had any. */
  #seconds: { readonly second: number; readonly byCaller: Map<string, number> }[] = [];

  add(callerId: string, second: number): void {
    if (this.#seconds[0]?.second !== second)
      this.#seconds = [{ second, byCaller: new Map() }, ...this.#within(second)];
    const { byCaller } = this.#seconds[0]!;
    byCaller.set(callerId, (byCaller.get(callerId) ?? 0) + 1);
  }

  /** One caller's, or else everyone's, by their age in seconds. */
  countsAt(now: number, callerId?: string): number[] {
    const counts = Array<number>(WINDOW_SECONDS).fill(0);
    for (const { second, byCaller } of this.#within(now)) {
      if (callerId !== undefined) counts[now - second] = byCaller.get(callerId) ?? 0;
      else for (const count of byCaller.values()) counts[now - second]! += count;
    }
    return counts;
  }

  isEmptyAt(now: number): boolean {
    return this.#within(now).length === 0;
  }

  #within(now: number): readonly { second: number; byCaller: Map<string, number> }[] {
    return this.#seconds.filter(({ second }) => now - second < WINDOW_SECONDS);
  }
}
