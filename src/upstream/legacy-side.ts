import type { Clock } from "../util/clock.js";

/** How long an answer stands that may only have shown a passing fault. */
const DOUBT_MS = 60_000;

/**
 * Whether a modern server also holds sessions with legacy clients. Its tools may ask questions only in the
 * legacy way, so a legacy host is served as it would be directly. A legacy side with no sessions cannot ask
 * at all, and there the modern era serves that host better.
 */
export class LegacySide {
  isOffered = false;
  #knownUntil = -Infinity;
  #asking: Promise<void> | undefined;

  constructor(private readonly clock: Clock) {}

  /** Something to wait for, unless the answer is known. `ask` gives `undefined` if it could not tell. */
  findOut(ask: () => Promise<boolean | undefined>): Promise<void> | undefined {
    if (this.#knownUntil === Infinity || this.clock.monotonic() < this.#knownUntil) return undefined;
    return (this.#asking ??= ask().then((answer) => {
      this.isOffered = answer ?? false;
      this.#knownUntil = answer === undefined ? this.clock.monotonic() + DOUBT_MS : Infinity;
      this.#asking = undefined;
    }));
  }
}
