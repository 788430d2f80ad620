import type { ServerConfig } from "../config/config.js";
import type { Layer, RoutedCall } from "../protocol/call.js";
import type { Caller } from "../protocol/caller.js";
import type { Clock } from "../util/clock.js";
import { cancelled, failure, type Failure } from "../protocol/outcome.js";
import { Slots } from "./slots.js";

interface Waiter {
  readonly caller: Caller;
  /** With nothing when a slot is handed over, else with the reason. */
  readonly end: (refusal?: Failure) => void;
}

const RETRY_AFTER_MS = 1000;

/** A line for each caller, served in turn. */
class FairQueue {
  readonly #lines = new Map<string, Set<Waiter>>();
  size = 0;

  add(waiter: Waiter): void {
    const callerId = waiter.caller.id;
    this.#lines.set(callerId, (this.#lines.get(callerId) ?? new Set<Waiter>()).add(waiter));
    this.size++;
  }

  delete(waiter: Waiter): void {
    const callerId = waiter.caller.id;
    const line = this.#lines.get(callerId);
    if (!line?.delete(waiter)) return;
    if (line.size === 0) this.#lines.delete(callerId);
    this.size--;
  }

  /** The first of the line whose turn it is, among those with room. That line goes to the back. */
  next(slots: Slots): Waiter | undefined {
    for (const [callerId, line] of this.#lines) {
      const first = line.values().next().value!;
      if (!slots.hasRoom(first.caller)) continue;
      this.#lines.delete(callerId);
      this.#lines.set(callerId, line);
      return first;
    }
    return undefined;
  }

  /** The last of the longest line, if giving its place to this caller would be fairer. */
  greedierThan(callerId: string): Waiter | undefined {
    let longest: Set<Waiter> | undefined;
    for (const line of this.#lines.values()) if (line.size > (longest?.size ?? 0)) longest = line;
    const own = this.#lines.get(callerId)?.size ?? 0;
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
      slots.take(waiter.caller);
      waiter.end();
    }
  }

  const layer: Layer<RoutedCall> = async (call, next) => {
    const { caller } = call.host;
    // A parked call is already running upstream, and those in the queue may be waiting for it to end.
    if (slots.hasRoom(caller) || call.parked !== undefined) {
      slots.take(caller);
    } else {
      const refusal = await waitForSlot(call);
      if (refusal) return refusal;
    }
    try {
      return await next(call);
    } finally {
      slots.giveBack(caller);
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
