import type { Clock, Timer } from "../../src/util/clock.js";

/** A clock that moves only when told to. */
export class FakeClock implements Clock {
  #now = 0;
  #epoch = Date.UTC(2030, 0, 1);
  #timers = new Set<{ at: number; delayMs: number; action: () => void }>();

  now(): number {
    return this.#epoch + this.#now;
  }

  monotonic(): number {
    return this.#now;
  }

  /** Moves the date alone, as someone who sets the system clock does. */
  shiftDate(ms: number): void {
    this.#epoch += ms;
  }

  after(delayMs: number, action: () => void): Timer {
    const timer = { at: this.#now + delayMs, delayMs, action };
    this.#timers.add(timer);
    return { cancel: () => void this.#timers.delete(timer) };
  }

  /** Whether a timer that was set with this delay is running. */
  hasTimerOf(ms: number): boolean {
    return [...this.#timers].some(({ delayMs }) => delayMs === ms);
  }

  /** Runs every timer that falls due, in order, letting promises settle after each. */
  async advance(ms: number): Promise<void> {
    const end = this.#now + ms;
    for (;;) {
      const [next] = [...this.#timers].filter((timer) => timer.at <= end).sort((a, b) => a.at - b.at);
      if (!next) break;
      this.#timers.delete(next);
      this.#now = Math.max(this.#now, next.at);
      next.action();
      await new Promise(setImmediate);
    }
    this.#now = end;
  }
}

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
