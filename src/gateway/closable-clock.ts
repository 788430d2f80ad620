import { Bag } from "../util/bag.js";
import type { Clock, Timer } from "../util/clock.js";

/** One gateway's clock. Closing it cancels every timer, since the program may go on without the gateway. */
export class ClosableClock implements Clock {
  readonly #timers = new Bag<Timer>();
  #isClosed = false;

  constructor(private readonly clock: Clock) {}

  now(): number {
    return this.clock.now();
  }

  monotonic(): number {
    return this.clock.monotonic();
  }

  after(delayMs: number, action: () => void): Timer {
    const cancel = (): void => {
      this.#timers.remove(entry);
      inner.cancel();
    };
    const inner = this.clock.after(delayMs, () => {
      cancel();
      action();
    });
    const timer = { cancel };
    const entry = this.#timers.add(timer);
    if (this.#isClosed) cancel();
    return timer;
  }

  close(): void {
    this.#isClosed = true;
    for (const timer of this.#timers.members()) timer.cancel();
  }
}
