import type { Clock, Timer } from "../util/clock.js";

export interface IdleTarget {
  /** How much longer it must keep running, however long ago its last call was. */
  neededForMs(): number;
  stop(): void;
}

/** Stops the processes that fetch a server's lists once nobody has called the server for `idleMs`. */
export class IdleShutdown {
  isDormant = false;
  #calledAt = -Infinity;
  #timer: Timer | undefined;

  constructor(
    private readonly idleMs: number,
    private readonly clock: Clock,
    private readonly target: IdleTarget,
  ) {
    this.#startTimer();
  }

  /** Notes a call, and says whether the server was dormant until then. */
  called(): boolean {
    this.#calledAt = this.clock.monotonic();
    return this.listed();
  }

  /** The same for a list, which starts the server but does not count as use. */
  listed(): boolean {
    if (!this.isDormant) return false;
    this.#startTimer();
    return true;
  }

  close(): void {
    this.isDormant = false;
    this.#timer?.cancel();
  }

  #startTimer(forMs = this.idleMs): void {
    this.isDormant = false;
    this.#timer = this.clock.after(forMs, () => {
      const leftMs = Math.max(
        this.#calledAt + this.idleMs - this.clock.monotonic(),
        this.target.neededForMs(),
      );
      if (leftMs > 0) return this.#startTimer(leftMs);
      this.isDormant = true;
      this.target.stop();
    });
  }
}
