import type { Call } from "../protocol/call.js";
import { isListing } from "../protocol/mcp.js";
import { needsUrlVisit, type Outcome } from "../protocol/outcome.js";
import type { SessionContext } from "./session-context.js";

/** When a session was last used, and until when its state may be needed. */
export class SessionUse {
  #usedAt: number;
  /** Until then a host may come back with what the user was asked for. */
  #awaitedUntil = -Infinity;

  constructor(
    private readonly context: SessionContext,
    private readonly canExpire: boolean,
  ) {
    this.#usedAt = context.clock.monotonic();
  }

  get neededAt(): number {
    return Math.max(this.#usedAt, this.#awaitedUntil);
  }

  get unusedMs(): number {
    return Math.max(0, this.context.clock.monotonic() - this.#usedAt);
  }

  /** A task goes on inside the process after its call has ended, so it counts as use for a while. */
  noteCall({ method }: Call, outcome: Outcome): void {
    const { clock, config, limits, startsProcess } = this.context;
    if (!this.canExpire && (!startsProcess || isListing(method))) return;
    const now = clock.monotonic();
    const awaitsUser =
      outcome.kind === "input_required" ? outcome.parked === undefined : needsUrlVisit(outcome);
    if (awaitsUser) this.#awaitedUntil = now + limits.inputTimeoutMs;
    this.#usedAt = Math.max(this.#usedAt, now + (outcome.kind === "task" ? config.maxTimeoutMs : 0));
  }

  noteAnswer(): void {
    this.#usedAt = Math.max(this.#usedAt, this.context.clock.monotonic());
  }
}
