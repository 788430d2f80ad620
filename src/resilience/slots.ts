import type { ServerConfig } from "../config/config.js";
import type { Caller } from "../protocol/caller.js";
import { isWithinShare, loneShare } from "./fair-quota.js";

/** Who holds one upstream's `maxConcurrent` slots, and who may take another. */
export class Slots {
  running = 0;
  readonly #limit: number;
  readonly #isPerCaller: boolean;
  readonly #held = new Map<string, number>();
  /** The calls that count against other callers. */
  #used = 0;

  constructor(config: ServerConfig) {
    this.#limit = config.maxConcurrent;
    this.#isPerCaller = config.transport.traits.differsByCaller;
  }

  /** Whether nobody may take one. */
  get isFull(): boolean {
    return this.#used >= this.#limit;
  }

  hasRoom(caller: Caller): boolean {
    if (this.isFull) return false;
    const held = this.#held.get(caller.id);
    if (held === undefined) return true;
    return this.#isPerCaller ? held < this.#limit : isWithinShare(held + 1, this.#limit - this.#used - 1);
  }

  /** Whether there are free slots, which are kept for other callers. */
  get areKeptForOthers(): boolean {
    return !this.isFull && !this.#isPerCaller;
  }

  /** Takes one, whether or not there is room. */
  take(caller: Caller): void {
    this.#add(caller, 1);
  }

  giveBack(caller: Caller): void {
    this.#add(caller, -1);
  }

  #add({ id, authenticated }: Caller, change: number): void {
    this.running += change;
    // The anonymous caller stands for everyone, and may fill them.
    if (!authenticated) return void (this.#used += change);
    const before = this.#held.get(id) ?? 0;
    const after = before + change;
    if (after > 0) this.#held.set(id, after);
    else this.#held.delete(id);
    // Calls that resume can take a caller past its share, and those must cost the others nothing.
    if (!this.#isPerCaller && Math.max(before, after) <= loneShare(this.#limit)) this.#used += change;
  }
}
