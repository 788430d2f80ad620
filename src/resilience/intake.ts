import type { Readable } from "node:stream";
import type { Clock, Timer } from "../protocol/clock.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { FairQuota } from "./fair-quota.js";

/** Up to this size a message costs no more than its connection's own buffers, so it needs no claim. */
export const UNCLAIMED_BYTES = 64 * 1024;

/**
 * The room for messages that are still arriving from upstreams, shared between those as a pool is between
 * callers. It is apart from the hosts' room, so that a flood sheds nobody's requests.
 */
export class Intake {
  readonly pool: FairQuota;
  readonly waiting = new Set<Claim>();

  constructor(
    limit: number,
    readonly clock: Clock,
  ) {
    this.pool = new FairQuota("maxBufferedBytes", limit);
  }
}

/** One upstream's share of the intake. */
export class Inlet {
  /** The oldest first. */
  readonly #held = new Map<Claim, number>();
  readonly #holder: string;
  #patience: Timer | undefined;

  constructor(
    private readonly intake: Intake,
    server: string,
    private readonly timeoutMs: number,
  ) {
    this.#holder = `server ${server}`;
  }

  /** The oldest message always may, or all might wait for each other. */
  mayGrow(claim: Claim, amount: number): boolean {
    if (!this.#held.has(claim) || this.intake.pool.hasRoom(this.#holder, amount)) return true;
    return this.#held.keys().next().value === claim;
  }

  hold(claim: Claim, length: number): void {
    if (length < (this.#held.get(claim) ?? 0)) this.release(claim);
    if (length <= UNCLAIMED_BYTES) return;
    this.intake.pool.hold(this.#holder, length - (this.#held.get(claim) ?? 0));
    this.#held.set(claim, length);
  }

  wait(claim: Claim): void {
    this.intake.waiting.add(claim);
    // Half, so that calls fail with their cause before they time out.
    this.#patience ??= this.intake.clock.after(this.timeoutMs / 2, () => this.#giveUp());
  }

  release(claim: Claim): void {
    if (this.#forget(claim)) this.#moveOn();
  }

  #forget(claim: Claim): boolean {
    this.intake.waiting.delete(claim);
    this.intake.pool.giveBack(this.#holder, this.#held.get(claim) ?? 0);
    return this.#held.delete(claim);
  }

  #moveOn(): void {
    const { waiting } = this.intake;
    this.#patience?.cancel();
    this.#patience = undefined;
    for (const claim of waiting) {
      if (!claim.inlet.mayGrow(claim, UNCLAIMED_BYTES)) {
        claim.inlet.wait(claim);
        continue;
      }
      waiting.delete(claim);
      claim.stream.resume();
    }
  }

  /** None of its messages has ended for long. The room of one that waits would only let the next stall. */
  #giveUp(): void {
    const { waiting, pool } = this.intake;
    const reason = `its unfinished replies have filled their share of limits.${pool.setting} (${pool.limit})`;
    for (const claim of this.#held.keys()) {
      if (!waiting.has(claim)) continue;
      this.#forget(claim);
      claim.drop(failure("busy", reason, { sent: true }));
      claim.stream.resume();
    }
    this.#moveOn();
  }
}

/** The room that one stream's unfinished message takes. With none left the stream is paused, which slows its sender. */
export class Claim {
  /** `drop` must let go of the message, which has waited too long. */
  constructor(
    readonly inlet: Inlet,
    readonly stream: Readable,
    readonly drop: (reason: Failure) => void,
  ) {
    stream.on("close", () => inlet.release(this));
  }

  /** Says whether the chunk was put back, to come again when there may be room. */
  defers(chunk: Buffer): boolean {
    if (this.stream.destroyed || this.inlet.mayGrow(this, chunk.length)) return false;
    this.stream.pause().unshift(chunk);
    this.inlet.wait(this);
    return true;
  }

  /** The unfinished message is now this long. */
  hold(length: number): void {
    if (!this.stream.destroyed) this.inlet.hold(this, length);
  }
}
