import type { Clock, Timer } from "../util/clock.js";

export interface Sleeper {
  /** How much longer it must stay awake, whenever it was last called. */
  neededForMs(): number;
  sleep(): void;
}

/** Puts a stdio server to sleep once nobody has called it for `idleMs`. */
export class Dormancy {
  isDormant = false;
  #calledAt = -Infinity;
  #timer: Timer | undefined;

  constructor(
    private readonly idleMs: number,
    private readonly clock: Clock,
    private readonly sleeper: Sleeper,
  ) {
    this.#wake();
  }

  /** Says whether this woke it. */
  called(): boolean {
    this.#calledAt = this.clock.monotonic();
    return this.listed();
  }

  /** A list wakes it too, but does not keep it awake. */
  listed(): boolean {
    if (!this.isDormant) return false;
    this.#wake();
    return true;
  }

  close(): void {
    this.isDormant = false;
    this.#timer?.cancel();
  }

  #wake(forMs = this.idleMs): void {
    this.isDormant = false;
    this.#timer = this.clock.after(forMs, () => {
      const leftMs = Math.max(
        this.#calledAt + this.idleMs - this.clock.monotonic(),
        this.sleeper.neededForMs(),
      );
      if (leftMs > 0) return this.#wake(leftMs);
      this.isDormant = true;
      this.sleeper.sleep();
    });
  }
}
