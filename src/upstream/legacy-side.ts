import type { Clock } from "../util/clock.js";
import type { Failure } from "../protocol/outcome.js";

/** How long to wait after a probe has failed before probing again. */
const RETRY_MS = 60_000;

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

  /** Something to wait for, unless the answer is known. */
  findOut(ask: () => Promise<boolean | Failure>): Promise<void> | undefined {
    if (this.#knownUntil === Infinity || this.clock.monotonic() < this.#knownUntil) return undefined;
    return (this.#asking ??= ask().then((answer) => {
      this.isOffered = answer === true;
      if (typeof answer === "boolean") this.#knownUntil = Infinity;
      // The next caller's credential may be accepted.
      else if (!answer.isolated && answer.code !== "needs_credentials")
        this.#knownUntil = this.clock.monotonic() + RETRY_MS;
      this.#asking = undefined;
    }));
  }
}
