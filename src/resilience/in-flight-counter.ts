import type { Call, Layer } from "../protocol/call.js";

/** Counts the calls that are passing through it, so that what they use is not taken away under them. */
export class InFlightCounter {
  #running = 0;
  #waiters: (() => void)[] = [];

  layer<C extends Call>(): Layer<C> {
    const ended = (): void => {
      if (--this.#running > 0 || this.#waiters.length === 0) return;
      for (const wake of this.#waiters.splice(0)) wake();
    };
    return (call, next) => {
      const outcome = next(call);
      this.#running++;
      outcome.then(ended, ended);
      return outcome;
    };
  }

  idle(): Promise<void> {
    return this.#running === 0 ? Promise.resolve() : new Promise((resolve) => this.#waiters.push(resolve));
  }
}
