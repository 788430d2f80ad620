import { expect, vi } from "vitest";
import type { FakeClock } from "../kit/fake-clock.js";
import { until } from "../kit/until.js";

/** What `look` finds a millisecond before the time is up, and when it is. */
export async function around<T>(clock: FakeClock, ms: number, look: () => T | Promise<T>): Promise<[T, T]> {
  await clock.advance(ms - 1);
  const before = await look();
  await clock.advance(1);
  return [before, await look()];
}

/** Requires that the work waits just so long. `later` is something that would end after it, if it did not wait. */
export async function afterWaiting<T>(
  clock: FakeClock,
  ms: number,
  work: () => Promise<T>,
  later: () => Promise<unknown>,
): Promise<T> {
  const after = vi.spyOn(clock, "after");
  const ended = vi.fn();
  const outcome = work().finally(ended);
  await until(() => expect(after).toHaveBeenCalledWith(ms, expect.anything()));
  await clock.advance(ms - 1);
  await later();
  expect(ended).not.toHaveBeenCalled();
  await clock.advance(1);
  return outcome;
}
