import { randomUUID } from "node:crypto";
import type { Call } from "../protocol/call.js";
import { failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { FairQuota } from "../resilience/fair-quota.js";

export interface Resumable {
  /** Every round of it is the same caller's. */
  readonly call: Call;
  /** The size of the request bodies that it keeps in memory. */
  readonly bodyBytes: number;
  resume(call: Call): Promise<Outcome>;
}

/** Calls that are running upstream while their host is away finding answers. */
export class ParkedCalls {
  readonly pool: FairQuota;
  readonly #calls = new Map<string, Resumable>();
  readonly #awaitingNone: (() => void)[] = [];

  /** `bytes` goes on counting their bodies, as it did while their requests were open. */
  constructor(
    limit: number,
    private readonly bytes: FairQuota,
    private readonly replica: string,
  ) {
    this.pool = new FairQuota("maxParkedCalls", limit);
  }

  /** The id to resume it by, or why there is no room. */
  park(running: Resumable): string | Failure {
    const { bytes, pool } = this;
    const callerId = running.call.host.caller.id;
    // Its request has had room made for it, unless it came as an answer, which may overfill the pool.
    const isExcess = running.bodyBytes > 0 && bytes.isOverfilledBy(callerId);
    const refusal = isExcess ? bytes.refuse() : pool.take(callerId);
    if (refusal) return failure("busy", `it asked a question while ${refusal.reason}`, { sent: true });
    bytes.hold(callerId, running.bodyBytes);
    const id = `${this.replica} ${randomUUID()}`;
    this.#calls.set(id, running);
    return id;
  }

  remove(id: string): void {
    const running = this.#calls.get(id);
    if (!running) return;
    this.#calls.delete(id);
    const callerId = running.call.host.caller.id;
    this.pool.giveBack(callerId);
    this.bytes.giveBack(callerId, running.bodyBytes);
    if (this.#calls.size === 0) for (const wake of this.#awaitingNone.splice(0)) wake();
  }

  /** Settles when no call is parked. */
  none(): Promise<void> {
    return this.#calls.size === 0 ? Promise.resolve() : new Promise((wake) => this.#awaitingNone.push(wake));
  }

  resume(id: string, call: Call): Promise<Outcome> {
    const reason = "Invalid requestState: it has been used already, or its call has ended";
    return this.#calls.get(id)?.resume(call) ?? Promise.resolve(failure("invalid_params", reason));
  }
}

export function replicaOfParked(id: string): string {
  return id.slice(0, id.indexOf(" "));
}
