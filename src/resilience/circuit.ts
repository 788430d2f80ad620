import { EventEmitter } from "node:events";
import Opossum from "opossum";
import type { CallSettings } from "../config/config.js";
import { ignore } from "../protocol/call.js";
import type { Clock } from "../protocol/clock.js";
import { secondOf, WINDOW_SECONDS } from "./recent-successes.js";

/** How many callers must fail before the trouble is taken to be everyone's. */
export const SEVERAL_CALLERS = 3;
/** Calls that make a window busy enough to judge by its share of failures. */
const BUSY_WINDOW = 20;
/** Failures beyond those of the worst tool that show the trouble to be the whole upstream's. */
const SPREAD = 2;
const MAX_SPREAD_TOOLS = 100;
const FAILED = new Error("the call failed");

/** Throws at once, not by rejecting, so that opossum has judged by the time `fire` returns. */
function failedCall(): Promise<void> {
  throw FAILED;
}

/** The failures since the last success. */
class Streak {
  length = 0;
  readonly callers = new Set<string>();
  readonly #byTool = new Map<string, number>();
  #ofTools = 0;
  #worst = 0;

  /** Says whether the failures are more than one broken tool's. */
  add(callerId: string | undefined, tool: string | undefined): boolean {
    this.length++;
    if (callerId !== undefined && this.callers.size < SEVERAL_CALLERS) this.callers.add(callerId);
    if (tool === undefined) return true;
    const count = (this.#byTool.get(tool) ?? 0) + 1;
    if (count > 1 || this.#byTool.size < MAX_SPREAD_TOOLS) this.#byTool.set(tool, count);
    this.#worst = Math.max(this.#worst, count);
    return ++this.#ofTools - this.#worst >= SPREAD;
  }
}

/**
 * One circuit, from its first failure until it is healthy again. opossum holds the window, judges it, and holds
 * whether the circuit is open. It is told of calls after they end, and the probes are given out here, because
 * it counts a running call as a success, cannot let a cancelled probe decide nothing, gives its one probe to
 * whoever comes first, and times the rest by `setTimeout`. It has no rule for failures in a row either.
 *
 * A `callerId` is one of the many who share the circuit. Without one, a call speaks for them all.
 */
export class Circuit {
  readonly #rotation = new EventEmitter();
  readonly #breaker: Opossum<[], void>;
  #second: number;
  #bucket: Opossum.Bucket;
  #streak: Streak | undefined;
  /** The last few callers to fail, each with the second in which it did. Oldest first. */
  #failed: readonly { readonly callerId: string; readonly second: number }[] = [];
  #lastFailureAt: number;
  #restsUntil = 0;
  /** The callers who have had a probe, and when each may have another. */
  #probes: Map<string, number> | undefined;

  /** `successes` are those that came before it, by their age in seconds. */
  constructor(
    private readonly settings: CallSettings["breaker"],
    private readonly clock: Clock,
    successes: readonly number[],
  ) {
    this.#breaker = new Opossum(failedCall, {
      timeout: false,
      resetTimeout: settings.resetMs,
      volumeThreshold: BUSY_WINDOW,
      // opossum opens above its threshold, and exactly half must count.
      errorThresholdPercentage: 49.9999,
      rollingCountBuckets: WINDOW_SECONDS,
      rollingPercentilesEnabled: false,
      enableSnapshots: false,
      rotateBucketController: this.#rotation,
    });
    this.#breaker.on("open", () => this.#rest());
    const { window } = this.#breaker.status;
    for (const [age, bucket] of window.entries()) bucket.fires = bucket.successes = successes[age] ?? 0;
    this.#bucket = window[0]!;
    this.#lastFailureAt = clock.monotonic();
    this.#second = secondOf(this.#lastFailureAt);
  }

  get isOpen(): boolean {
    return !this.#breaker.closed;
  }

  /** How long it is since it last saw a failure, or rested. */
  get quietMs(): number {
    return this.clock.monotonic() - Math.max(this.#lastFailureAt, this.#restsUntil);
  }

  /** Whether it remembers no failure. */
  get isHealthy(): boolean {
    return !this.isOpen && !this.#streak && this.#second - secondOf(this.#lastFailureAt) >= WINDOW_SECONDS;
  }

  /** How long until it lets a call through. */
  waitMs(callerId?: string): number {
    if (!this.isOpen) return 0;
    const now = this.clock.monotonic();
    const probes = this.#probes;
    for (const [id, until] of probes ?? []) if (until <= now) probes!.delete(id);
    const own = callerId === undefined ? undefined : probes?.get(callerId);
    const next = own ?? (probes && probes.size >= SEVERAL_CALLERS ? Math.min(...probes.values()) : 0);
    return Math.max(0, this.#restsUntil - now, next - now);
  }

  /** Lets a probe through. One that hangs or fails is followed by another after `resetMs`. */
  probe(callerId?: string): void {
    if (callerId === undefined) this.#rest();
    else (this.#probes ??= new Map()).set(callerId, this.clock.monotonic() + this.settings.resetMs);
  }

  isProbedBy(callerId: string): boolean {
    return this.#probes?.has(callerId) ?? false;
  }

  /** The probe decided nothing, so the next call may try. */
  releaseProbe(callerId?: string): void {
    if (callerId === undefined) this.#restsUntil = this.clock.monotonic();
    else this.#probes?.delete(callerId);
  }

  succeed(second: number): void {
    this.#streak = undefined;
    this.#rotateTo(second);
    this.#bucket.fires++;
    this.#bucket.successes++;
  }

  /** Counts a failure while it is closed. On a server's circuit, `tool` is what failed if that may be all. */
  fail(callerId: string | undefined, tool: string | undefined): void {
    this.#lastFailureAt = this.clock.monotonic();
    const second = secondOf(this.#lastFailureAt);
    const streak = (this.#streak ??= new Streak());
    if (!streak.add(callerId, tool)) return;
    this.#rotateTo(second);
    if (callerId === undefined || this.#haveSeveralFailed(callerId, second)) {
      this.#breaker.fire().catch(ignore);
    } else {
      this.#bucket.fires++;
      this.#bucket.failures++;
    }
    const isEveryones = callerId === undefined || streak.callers.size >= SEVERAL_CALLERS;
    if (isEveryones && streak.length >= this.settings.failures) this.open();
  }

  open(): void {
    this.#breaker.open();
  }

  /** Stops opossum's timer. */
  dispose(): void {
    this.#breaker.shutdown();
  }

  #haveSeveralFailed(callerId: string, second: number): boolean {
    const others = this.#failed.filter(
      (each) => each.callerId !== callerId && second - each.second < WINDOW_SECONDS,
    );
    this.#failed = [...others, { callerId, second }].slice(-SEVERAL_CALLERS);
    return this.#failed.length === SEVERAL_CALLERS;
  }

  #rest(): void {
    this.#restsUntil = this.clock.monotonic() + this.settings.resetMs;
  }

  #rotateTo(second: number): void {
    if (second === this.#second) return;
    for (let turns = Math.min(second - this.#second, WINDOW_SECONDS); turns > 0; turns--)
      this.#rotation.emit("rotate");
    this.#second = second;
    this.#bucket = this.#breaker.status.window[0]!;
  }
}
