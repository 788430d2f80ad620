import { LRUCache } from "lru-cache";
import type { Clock } from "../../util/clock.js";

const MAX_BYTES = 16 * 1024 * 1024;
const BYTES_PER_WINDOW = 128;

/** Fixed windows in memory. When they fill it, the one unused for longest is forgotten. */
export class Windows {
  readonly #clock: Clock;
  readonly #windows = new LRUCache<string, { uses: number; endsAt: number }>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_window, key) => BYTES_PER_WINDOW + key.length,
  });

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  count(key: string, limit: number, windowMs: number): number {
    const now = this.#clock.monotonic();
    let window = this.#windows.get(key);
    if (!window || window.endsAt <= now) {
      window = { uses: 0, endsAt: now + windowMs };
      this.#windows.set(key, window);
    }
    return ++window.uses <= limit ? 0 : window.endsAt - now;
  }
}
