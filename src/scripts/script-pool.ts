import type { Cancellation } from "../protocol/cancellation.js";
import { cancelled, failure, type Failure } from "../protocol/outcome.js";
import type { Clock, Timer } from "../util/clock.js";
import { SCRIPT_LIMITS as LIMITS } from "./limits.js";
import { ScriptThread } from "./script-thread.js";

const IDLE_MS = 60_000;

interface WaitingScript {
  readonly callerId: string;
  readonly admit: () => void;
}

/** Lends threads to scripts, and shares them among callers. It has none until a script comes. */
export class ScriptPool {
  /** Each thread that is lent, and to whom. */
  readonly #lent = new Map<ScriptThread, string>();
  readonly #idle = new Map<ScriptThread, Timer>();
  readonly #waiting = new Set<WaitingScript>();

  constructor(private readonly clock: Clock) {}

  take(callerId: string, cancellation: Cancellation): Promise<ScriptThread | Failure> {
    if ([...this.#waiting].filter((each) => each.callerId === callerId).length >= LIMITS.waitingPerCaller)
      return Promise.resolve(
        failure("busy", `${LIMITS.waitingPerCaller} other scripts of yours already wait`),
      );
    return new Promise((resolve) => {
      const leave = (outcome: ScriptThread | Failure): void => {
        this.#waiting.delete(waiter);
        timer.cancel();
        resolve(outcome);
      };
      const waiter = { callerId, admit: () => leave(this.#lend(callerId)) };
      const timer = this.clock.after(LIMITS.waitMs, () =>
        leave(failure("busy", "Too many scripts are running")),
      );
      this.#waiting.add(waiter);
      cancellation.onCancel(() => leave(cancelled(false)));
      this.#admitNext();
    });
  }

  giveBack(thread: ScriptThread): void {
    this.#lent.delete(thread);
    const retire = (): void => {
      this.#idle.delete(thread);
      thread.close();
    };
    if (thread.isAlive) this.#idle.set(thread, this.clock.after(IDLE_MS, retire));
    this.#admitNext();
  }

  close(): void {
    for (const thread of [...this.#lent.keys(), ...this.#idle.keys()]) thread.close();
  }

  /** Whoever runs fewest goes first. A caller's second script leaves half of the threads to others' first ones. */
  #admitNext(): void {
    const owners = [...this.#lent.values()];
    const firstWithFewerThan = (limit: number): WaitingScript | undefined =>
      [...this.#waiting].find(({ callerId }) => owners.filter((id) => id === callerId).length < limit);
    if (owners.length >= LIMITS.running) return;
    const hasSpare = owners.length < LIMITS.running / 2;
    (firstWithFewerThan(1) ?? (hasSpare ? firstWithFewerThan(LIMITS.runningPerCaller) : undefined))?.admit();
  }

  #lend(callerId: string): ScriptThread {
    const thread = [...this.#idle.keys()].findLast(({ isAlive }) => isAlive) ?? new ScriptThread();
    this.#idle.get(thread)?.cancel();
    this.#idle.delete(thread);
    this.#lent.set(thread, callerId);
    return thread;
  }
}
