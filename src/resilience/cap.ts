import type { ServerConfig } from "../config/config.js";
import type { Layer, RoutedCall } from "../protocol/call.js";
import type { Caller } from "../protocol/caller.js";
import type { Clock } from "../util/clock.js";
import { cancelled, failure, type Failure } from "../protocol/outcome.js";
import { isWithinShare, loneShare } from "./fair-quota.js";

interface Waiter {
  readonly caller: Caller;
  /** With nothing when a slot is handed over, else with the reason. */
  readonly end: (refusal?: Failure) => void;
}

const RETRY_AFTER_MS = 1000;

/** Who holds one upstream's `maxConcurrent` slots, and who may take another. */
class Slots {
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

  /** Takes one, whether or not there is room, or gives one back. */
  add({ id, authenticated }: Caller, change: 1 | -1): void {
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

/** A queue for each caller, served in turn. */
class FairQueue {
  readonly #queues = new Map<string, Set<Waiter>>();
  size = 0;

  add(waiter: Waiter): void {
    const callerId = waiter.caller.id;
    this.#queues.set(callerId, (this.#queues.get(callerId) ?? new Set<Waiter>()).add(waiter));
    this.size++;
  }

  delete(waiter: Waiter): void {
    const callerId = waiter.caller.id;
    const queue = this.#queues.get(callerId);
    if (!queue?.delete(waiter)) return;
    if (queue.size === 0) this.#queues.delete(callerId);
    this.size--;
  }

  /** The first of the queue whose turn it is, among those with room. That queue goes to the back. */
  next(slots: Slots): Waiter | undefined {
    for (const [callerId, queue] of this.#queues) {
      const first = queue.values().next().value!;
      if (!slots.hasRoom(first.caller)) continue;
      this.#queues.delete(callerId);
      this.#queues.set(callerId, queue);
      return first;
    }
    return undefined;
  }

  /** The last of the longest queue, if dropping it for this caller would be fairer. */
  greedierThan(callerId: string): Waiter | undefined {
    let longest: Set<Waiter> | undefined;
    for (const queue of this.#queues.values()) if (queue.size > (longest?.size ?? 0)) longest = queue;
    const own = this.#queues.get(callerId)?.size ?? 0;
    return longest && longest.size > own + 1 ? [...longest].at(-1) : undefined;
  }
}

export interface Cap {
  readonly layer: Layer<RoutedCall>;
  running(): number;
  queued(): number;
  /** Settles when no call is running or queued. */
  idle(): Promise<void>;
}

/** Limits one upstream's calls in flight. The rest wait, up to a number and a time. */
export function cap(config: ServerConfig, clock: Clock): Cap {
  const { maxConcurrent, maxQueued, timeoutMs } = config;
  const slots = new Slots(config);
  const queue = new FairQueue();
  const awaitingIdle: (() => void)[] = [];

  function busy(why: string): Failure {
    const what = slots.areKeptForOthers ? "this caller is running its share of" : "it is running";
    const reason = `${what} maxConcurrent (${maxConcurrent}) calls and ${why}`;
    return failure("busy", reason, { retryAfterMs: RETRY_AFTER_MS });
  }

  function waitForSlot({
    host: { caller },
    cancellation,
  }: RoutedCall): Promise<Failure | undefined> | Failure {
    if (queue.size >= maxQueued) {
      const full = busy(`maxQueued (${maxQueued}) more are waiting`);
      const displaced = queue.greedierThan(caller.id);
      if (!displaced) return full;
      displaced.end(full);
    }
    return new Promise((resolve) => {
      const timer = clock.after(timeoutMs, () => end(busy(`none ended within timeoutMs (${timeoutMs})`)));
      const end = (refusal?: Failure): void => {
        timer.cancel();
        queue.delete(waiter);
        resolve(refusal);
      };
      const waiter = { caller, end };
      queue.add(waiter);
      cancellation.onCancel(() => end(cancelled(false)));
    });
  }

  function serveQueue(): void {
    while (queue.size > 0 && !slots.isFull) {
      const waiter = queue.next(slots);
      if (!waiter) return;
      slots.add(waiter.caller, 1);
      waiter.end();
    }
  }

  const layer: Layer<RoutedCall> = async (call, next) => {
    const { caller } = call.host;
    // A parked call is already running upstream, and those in the queue may be waiting for it to end.
    if (slots.hasRoom(caller) || call.parked !== undefined) {
      slots.add(caller, 1);
    } else {
      const refusal = await waitForSlot(call);
      if (refusal) return refusal;
    }
    try {
      return await next(call);
    } finally {
      slots.add(caller, -1);
      serveQueue();
      if (slots.running === 0 && awaitingIdle.length > 0) for (const wake of awaitingIdle.splice(0)) wake();
    }
  };

  return {
    layer,
    running: () => slots.running,
    queued: () => queue.size,
    idle: () => (slots.running === 0 ? Promise.resolve() : new Promise((wake) => awaitingIdle.push(wake))),
  };
}
