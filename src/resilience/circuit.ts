import type { CallSettings } from "../config/config.js";
import type { Clock } from "../util/clock.js";
import { FailureWindow } from "./failure-window.js";
import { secondOf, WINDOW_SECONDS } from "./recent-successes.js";

/** How many callers must fail before the trouble is taken to be everyone's. */
export const SEVERAL_CALLERS = 3;
/** Failures beyond those of the worst tool that show the trouble to be the whole upstream's. */
const SPREAD = 2;
const MAX_SPREAD_TOOLS = 100;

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
 * One circuit, from its first failure until it is healthy again. It adds to its window what opossum lacks: a rule
 * for failures in a row, a cooldown on the gateway's clock, and probes that go to several callers and may decide nothing.
 *
 * A `callerId` is one of the many who share the circuit. Without one, a call speaks for them all.
 */
export class Circuit {
  /** It takes some 7 KB, so it exists only while it is open or holds a failure. */
  #window: FailureWindow | undefined;
  #streak: Streak | undefined;
  /** The last few callers to fail, each with the second in which it did. Oldest first. */
  #failed: readonly { readonly callerId: string; readonly second: number }[] = [];
  #lastFailureAt: number;
  #cooldownEndsAt = 0;
  /** The callers who have had a probe, and when each may have another. */
  #probes: Map<string, number> | undefined;

  /** `successesAt` gives those of the window that ends in that second, by their age. */
  constructor(
    private readonly settings: CallSettings["breaker"],
    private readonly clock: Clock,
    private readonly successesAt: (second: number) => readonly number[],
  ) {
    this.#lastFailureAt = clock.monotonic();
  }

  get isOpen(): boolean {
    return this.#window?.isOpen ?? false;
  }

  /** How long it is since it last saw a failure, or ended a cooldown. */
  get quietMs(): number {
    return this.clock.monotonic() - Math.max(this.#lastFailureAt, this.#cooldownEndsAt);
  }

  /** Whether it remembers no failure. */
  get isHealthy(): boolean {
    return !this.#window && !this.#streak;
  }

  /** How long until it lets a call through. */
  waitMs(callerId?: string): number {
    if (!this.isOpen) return 0;
    const now = this.clock.monotonic();
    const probes = this.#probes;
    for (const [id, until] of probes ?? []) if (until <= now) probes!.delete(id);
    const own = callerId === undefined ? undefined : probes?.get(callerId);
    const next = own ?? (probes && probes.size >= SEVERAL_CALLERS ? Math.min(...probes.values()) : 0);
    return Math.max(0, this.#cooldownEndsAt - now, next - now);
  }

  /** Lets a probe through. One that hangs or fails is followed by another after `resetMs`. */
  probe(callerId?: string): void {
    if (callerId === undefined) this.#startCooldown();
    else (this.#probes ??= new Map()).set(callerId, this.clock.monotonic() + this.settings.resetMs);
  }

  isProbedBy(callerId: string): boolean {
    return this.#probes?.has(callerId) ?? false;
  }

  /** The probe decided nothing, so the next call may try. */
  releaseProbe(callerId?: string): void {
    if (callerId === undefined) this.#cooldownEndsAt = this.clock.monotonic();
    else this.#probes?.delete(callerId);
  }

  succeed(second: number): void {
    this.#streak = undefined;
    this.trim(second);
    this.#window?.count("successes", second);
  }

  /** Lets go of a window whose failures have all passed out of it. */
  trim(second: number): void {
    if (!this.isOpen && second - secondOf(this.#lastFailureAt) >= WINDOW_SECONDS) this.dispose();
  }

  /** Counts a failure while it is closed. On a server's circuit, `tool` is what failed if that may be all. */
  fail(callerId: string | undefined, tool: string | undefined): void {
    this.#lastFailureAt = this.clock.monotonic();
    const second = secondOf(this.#lastFailureAt);
    const streak = (this.#streak ??= new Streak());
    if (!streak.add(callerId, tool)) return;
    const window = this.#windowAt(second);
    if (callerId === undefined || this.#haveSeveralFailed(callerId, second)) window.fail(second);
    else window.count("failures", second);
    const isEveryones = callerId === undefined || streak.callers.size >= SEVERAL_CALLERS;
    if (isEveryones && streak.length >= this.settings.failures) this.open();
  }

  open(): void {
    this.#windowAt(secondOf(this.clock.monotonic())).open();
  }

  dispose(): void {
    this.#window?.dispose();
    this.#window = undefined;
  }

  #haveSeveralFailed(callerId: string, second: number): boolean {
    const others = this.#failed.filter(
      (each) => each.callerId !== callerId && second - each.second < WINDOW_SECONDS,
    );
    this.#failed = [...others, { callerId, second }].slice(-SEVERAL_CALLERS);
    return this.#failed.length === SEVERAL_CALLERS;
  }

  #startCooldown(): void {
    this.#cooldownEndsAt = this.clock.monotonic() + this.settings.resetMs;
  }

  #windowAt(second: number): FailureWindow {
    const { resetMs } = this.settings;
    return (this.#window ??= new FailureWindow(second, this.successesAt(second), resetMs, () =>
      this.#startCooldown(),
    ));
  }
}
