import { EventEmitter } from "node:events";
import Opossum from "opossum";
import { ignore } from "../protocol/call.js";
import { WINDOW_SECONDS } from "./recent-successes.js";

/** Calls that make a window busy enough to judge by its share of failures. */
const BUSY_WINDOW = 20;
const FAILED = new Error("the call failed");

/** Throws at once, not by rejecting, so that opossum has judged by the time `fire` returns. */
function failedCall(): Promise<void> {
  throw FAILED;
}

/**
 * An opossum breaker, which holds the last ten seconds of calls, opens when half of them have failed, and holds
 * whether it is open. The gateway's clock turns its buckets. It is told of calls after they end, because one that
 * it wraps counts as a good call while it runs, and as good or bad if it is cancelled.
 */
export class FailureWindow {
  readonly #rotation = new EventEmitter();
  readonly #breaker: Opossum<[], void>;
  #bucket: Opossum.Bucket;

  /** `successes` are those that came before it, by their age in seconds. */
  constructor(
    private second: number,
    successes: readonly number[],
    resetMs: number,
    onOpen: () => void,
  ) {
    this.#breaker = new Opossum(failedCall, {
      timeout: false,
      resetTimeout: resetMs,
      volumeThreshold: BUSY_WINDOW,
      // opossum opens above its threshold, and exactly half must count.
      errorThresholdPercentage: 49.9999,
      rollingCountBuckets: WINDOW_SECONDS,
      rollingPercentilesEnabled: false,
      enableSnapshots: false,
      rotateBucketController: this.#rotation,
    });
    this.#breaker.on("open", onOpen);
    const { window } = this.#breaker.status;
    for (const [age, bucket] of window.entries()) bucket.fires = bucket.successes = successes[age] ?? 0;
    this.#bucket = window[0]!;
  }

  get isOpen(): boolean {
    return !this.#breaker.closed;
  }

  /** Counts a call without judging the window, which also spares a success the promises of `fire`. */
  count(result: "successes" | "failures", second: number): void {
    this.#rotateTo(second);
    this.#bucket.fires++;
    this.#bucket[result]++;
  }

  /** Counts a failure, and opens if that makes half of a busy window. */
  fail(second: number): void {
    this.#rotateTo(second);
    this.#breaker.fire().catch(ignore);
  }

  open(): void {
    this.#breaker.open();
  }

  dispose(): void {
    this.#breaker.shutdown();
  }

  #rotateTo(second: number): void {
    if (second === this.second) return;
    for (let turns = Math.min(second - this.second, WINDOW_SECONDS); turns > 0; turns--)
      this.#rotation.emit("rotate");
    this.second = second;
    this.#bucket = this.#breaker.status.window[0]!;
  }
}
