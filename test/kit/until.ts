import { vi } from "vitest";

/** Waits for something that travels over a socket or a pipe. Time itself is moved with the fake clock. */
export function until<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 15_000, interval: 5 });
}
