import { vi } from "vitest";
import type { FakeClock } from "./fake-clock.js";

/** Waits for something that travels over a socket or a pipe. Time itself is moved with the fake clock. */
export function until<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 15_000, interval: 5 });
}

/** Moves the clock in steps, for a timer that is set once something has crossed a socket. */
export function advanceUntil<T>(clock: FakeClock, stepMs: number, check: () => T | Promise<T>): Promise<T> {
  return until(async () => {
    await clock.advance(stepMs);
    return check();
  });
}
