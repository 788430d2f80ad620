import type { Clock } from "../util/clock.js";

/** Long enough for a server that is up already to be listed, and too short for a host to give up. */
const QUICK_START_MS = 500;

/** Whether the gateway has answered a `tools/list`. Until then lists wait for the servers that are starting. */
export interface FirstList {
  isServed: boolean;
}

/** Limits how long lists wait for one server to start. Its lists share it, so that their waits do not add up. */
export class StartupTimer {
  #fetches = 0;
  #beganAt = 0;
  #wasSlow = false;

  constructor(
    private readonly firstList: FirstList,
    private readonly clock: Clock,
  ) {}

  /** When lists stop waiting for the start that is under way. */
  get dueAt(): number {
    if (!this.firstList.isServed) return Infinity;
    return this.#wasSlow ? -Infinity : this.#beganAt + QUICK_START_MS;
  }

  /** `fetch` cannot end before the server has started. */
  track(fetch: Promise<unknown>): void {
    if (this.#fetches++ === 0) this.#beganAt = this.clock.monotonic();
    const end = (): void => {
      if (--this.#fetches === 0) this.#wasSlow = this.clock.monotonic() - this.#beganAt > QUICK_START_MS;
    };
    fetch.then(end, end);
  }
}
