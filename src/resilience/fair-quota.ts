import { ANONYMOUS } from "../protocol/caller.js";
import { failure, type Failure } from "../protocol/outcome.js";

/** A caller may hold this many times what it leaves free, so one alone stops at four fifths. */
const HELD_PER_FREE = 4;

export function isWithinShare(held: number, free: number): boolean {
  return held <= HELD_PER_FREE * free;
}

/** The most that one caller gets of a limit that nobody else uses. Its first needs only to fit. */
export function loneShare(limit: number): number {
  return Math.max(1, Math.floor((limit * HELD_PER_FREE) / (HELD_PER_FREE + 1)));
}

/**
 * A limited amount that all callers draw on. The fuller it is, the less any one may hold, so those who hold
 * most are refused first. The anonymous caller stands for everyone, and may fill it.
 */
export class FairQuota {
  #used = 0;
  #refused = 0;
  readonly #held = new Map<string, number>();

  /** `setting` is the key under `limits`. */
  constructor(
    readonly setting: string,
    readonly limit: number,
  ) {}

  get used(): number {
    return this.#used;
  }

  get refused(): number {
    return this.#refused;
  }

  hasRoom(callerId: string, amount = 1): boolean {
    const free = this.limit - this.#used - amount;
    if (free < 0) return false;
    const held = this.#held.get(callerId);
    return held === undefined || isWithinShare(held + amount, free);
  }

  /** Whether there is no room for it, and the caller holds no less than those who hold any do on average. */
  isCrowdedBy(callerId: string, amount = 1): boolean {
    if (this.hasRoom(callerId, amount)) return false;
    return callerId === ANONYMOUS.id || (this.#held.get(callerId) ?? 0) * this.#held.size >= this.#used;
  }

  /** For what was taken whether or not there was room. */
  isOverfilledBy(callerId: string): boolean {
    return this.#used > this.limit && this.isCrowdedBy(callerId);
  }

  /** Takes one, or says why not. */
  take(callerId = ANONYMOUS.id): Failure | undefined {
    if (!this.hasRoom(callerId)) return this.refuse();
    this.hold(callerId);
    return undefined;
  }

  /** Takes it whether or not there is room. */
  hold(callerId: string, amount = 1): void {
    this.#used += amount;
    if (callerId === ANONYMOUS.id) return;
    const held = (this.#held.get(callerId) ?? 0) + amount;
    if (held > 0) this.#held.set(callerId, held);
    else this.#held.delete(callerId);
  }

  giveBack(callerId = ANONYMOUS.id, amount = 1): void {
    this.hold(callerId, -amount);
  }

  /** Counts a refusal of this amount, and gives its reason. */
  refuse(amount = 1): Failure {
    this.#refused++;
    const why =
      this.#used + amount > this.limit ? "are in use" : "are mostly in use, and this caller has its share";
    return failure("busy", `limits.${this.setting} (${this.limit}) ${why}`);
  }
}
