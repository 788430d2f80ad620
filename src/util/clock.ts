export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
/** The most that a timer can wait. Node fires a longer one at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Timer {
  cancel(): void;
}

/** All time in the gateway comes from here, so that tests can move it. */
export interface Clock {
  /** Milliseconds since the Unix epoch. It can jump, so it is only for dates that are shown, stored or sent. */
  now(): number;
  /** Milliseconds since some moment of this process. It never jumps, so every duration is measured by it. */
  monotonic(): number;
  /** Runs `action` once, later. A pending timer does not keep the process alive. */
  after(delayMs: number, action: () => void): Timer;
}

export const systemClock: Clock = {
  now: Date.now,
  monotonic: () => Math.round(performance.now()),
  after(delayMs, action) {
    const timeout = setTimeout(action, delayMs).unref();
    return { cancel: () => clearTimeout(timeout) };
  },
};

export function sleep(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve));
}

/** What `work` gives, or `undefined` if it takes longer than `limitMs`. The work goes on either way. */
export function within<T>(clock: Clock, limitMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = clock.after(limitMs, () => resolve(undefined));
    work.finally(() => timer.cancel()).then(resolve, reject);
  });
}
