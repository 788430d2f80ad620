import { FairQuota } from "./fair-quota.js";

/** The bytes that may be buffered at once, shared fairly between callers or between servers. */
export class ByteQuota extends FairQuota {
  /** Readers that are paused for lack of room. Each is called when a message from an upstream ends. */
  readonly waiters = new Set<() => void>();

  constructor(limit: number) {
    super("maxBufferedBytes", limit);
  }
}

/** What one body, reply or message holds of a `ByteQuota`. */
export class Reservation {
  #size = 0;

  constructor(
    private quota: ByteQuota,
    readonly holder: string,
  ) {}

  get size(): number {
    return this.#size;
  }

  /** Holds this many bytes in all, whether or not there is room. */
  resize(size: number): void {
    if (size !== this.#size) this.quota.hold(this.holder, size - this.#size);
    this.#size = size;
  }

  /** Releases what it holds, and draws on another quota from then on. */
  moveTo(quota: ByteQuota): void {
    this.release();
    this.quota = quota;
  }

  release(): void {
    this.resize(0);
  }
}
