import { EventEmitter } from "node:events";
import Opossum from "opossum";
import type { CallSettings } from "../config/config.js";
import { ignore } from "../protocol/call.js";
import type { Clock } from "../protocol/clock.js";

const WINDOW_BUCKETS = 10;
const BUCKET_MS = 1000;
/** Calls that make a window busy enough to judge by its share of failures. */
const BUSY_WINDOW = 20;

/** opossum's rolling window, turned by the gateway's clock. It exists only while it holds a failure. */
class FailureWindow {
  readonly #rotation = new EventEmitter();
  readonly #breaker = new Opossum(replay, {
    timeout: false,
    volumeThreshold: BUSY_WINDOW,
    // opossum opens above its threshold, and exactly half must count.
    errorThresholdPercentage: 49.99,
    rollingCountBuckets: WINDOW_BUCKETS,
    rollingPercentilesEnabled: false,
    enableSnapshots: false,
    rotateBucketController: this.#rotation,
  });

  constructor(private bucket: number) {}

  /** Says whether half of a busy window has now failed. */
  record(ok: boolean, bucket: number): boolean {
    for (let turns = Math.min(bucket - this.bucket, WINDOW_BUCKETS); turns > 0; turns--) {
      this.#rotation.emit("rotate");
    }
    this.bucket = bucket;
    this.#breaker.fire(ok).catch(ignore);
    return this.#breaker.opened;
  }

  close(): void {
    this.#breaker.shutdown();
  }
}

/** Throws at once, not by rejecting, so that opossum has judged by the time `fire` returns. */
function replay(ok: boolean): Promise<void> {
  if (!ok) throw new Error("the call failed");
  return Promise.resolve();
}

/**
 * One circuit. It is told of calls after they end, rather than wrapped around them, because opossum has no
 * way to let a call decide nothing, as a cancelled one must.
 */
export class Circuit {
  #failuresInARow = 0;
  #window: FailureWindow | undefined;
  #lastFailureBucket = 0;
  #probeAt: number | undefined;

  constructor(
    private readonly settings: CallSettings["breaker"],
    private readonly clock: Clock,
  ) {}

  get isOpen(): boolean {
    return this.#probeAt !== undefined;
  }

  /** Whether it remembers no failure. */
  get isHealthy(): boolean {
    return !this.isOpen && !this.#window;
  }

  /** How long until it lets a call through. */
  get waitMs(): number {
    return this.#probeAt === undefined ? 0 : Math.max(0, this.#probeAt - this.clock.monotonic());
  }

  /** Says whether the call is the probe. A probe that hangs is followed by another after `resetMs`. */
  admit(): boolean {
    if (this.isOpen) this.#open();
    return this.isOpen;
  }

  /** The probe decided nothing, so the next call may try. */
  releaseProbe(): void {
    if (this.isOpen) this.#probeAt = this.clock.monotonic();
  }

  succeed(isProbe: boolean): void {
    if (isProbe) this.#probeAt = undefined;
    this.#failuresInARow = 0;
    if (!this.#window) return;
    const bucket = this.#bucket();
    if (bucket - this.#lastFailureBucket >= WINDOW_BUCKETS) this.#forget();
    else this.#window.record(true, bucket);
  }

  /** A failure that is not `conclusive` is counted, but leaves it to a later one to open the circuit. */
  fail(isProbe: boolean, conclusive = true): void {
    if (this.isOpen) return isProbe ? this.#open() : undefined;
    const bucket = (this.#lastFailureBucket = this.#bucket());
    const halfFailed = conclusive && (this.#window ??= new FailureWindow(bucket)).record(false, bucket);
    if ((++this.#failuresInARow >= this.settings.failures && conclusive) || halfFailed) this.#open();
  }

  reset(): void {
    this.#probeAt = undefined;
    this.#failuresInARow = 0;
    this.#forget();
  }

  #open(): void {
    this.#probeAt = this.clock.monotonic() + this.settings.resetMs;
    this.#failuresInARow = 0;
    this.#forget();
  }

  #forget(): void {
    this.#window?.close();
    this.#window = undefined;
  }

  #bucket(): number {
    return Math.floor(this.clock.monotonic() / BUCKET_MS);
  }
}
