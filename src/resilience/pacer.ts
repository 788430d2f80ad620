import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 8;

/** Shares out each turn of the event loop among long jobs, so that however many run, calls are not held up. */
export class Pacer {
  #sliceEndsAt = 0;
  #nextTurn: Promise<void> | undefined;

  /** Something to wait for if this turn's slice is used up. */
  #pause(): Promise<void> | undefined {
    const now = performance.now();
    if (!this.#nextTurn) {
      this.#sliceEndsAt = now + SLICE_MS;
      this.#nextTurn = nextTurn().then(() => (this.#nextTurn = undefined));
    }
    return now < this.#sliceEndsAt ? undefined : this.#nextTurn;
  }

  /** Goes through `items`, pausing between them as needed. It waits for any promise that `work` gives. */
  async each<T>(items: Iterable<T>, work: (item: T) => unknown): Promise<void> {
    for (const item of items) {
      // After a pause one item is done in any case, so that every job moves on.
      const pause = this.#pause();
      if (pause) await pause;
      const result = work(item);
      if (result instanceof Promise) await result;
    }
  }
}
