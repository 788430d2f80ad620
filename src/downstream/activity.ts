import type { Limits } from "../config/config.js";
import { Cancellation } from "../protocol/cancellation.js";
import type { Caller } from "../protocol/caller.js";
import { LONGEST_TIMER_MS, type Clock, type Timer } from "../util/clock.js";
import { failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { Bag, type BagEntry } from "../util/bag.js";
import { ByteQuota } from "../resilience/byte-quota.js";
import { FairQuota } from "../resilience/fair-quota.js";

/** A body or backlog up to this size costs no more than its connection's own buffers, so it is always taken. */
export const SMALL_BYTES = 16 * 1024;
/** Streams stay, and with no descriptor left the gateway could neither take a call nor refuse one. */
const STREAMS_PER_DESCRIPTOR = 3 / 4;
/** How far the answers of calls that were already running may overfill `bytes`. */
const MOST_OVERFILL = 2;

/** The calls and notification streams that are open, so that they can be bounded and, at the end, drained. */
export class Activity {
  readonly requests: FairQuota;
  /** Requests' bodies, and answers that hosts have not read. */
  readonly bytes: ByteQuota;
  /** For what lets running work end, such as answers and cancellations, while those two are full. */
  readonly reserveRequests: FairQuota;
  readonly reserveBytes: ByteQuota;
  readonly streams: FairQuota;
  readonly sessions: FairQuota;
  readonly subscriptions: FairQuota;
  /** Set by the endpoint that keeps sessions. */
  countSessions = (): number => 0;
  #draining = false;
  readonly #calls = new Bag<Cancellation>();
  /** By the function that ends each gracefully. */
  readonly #streams = new Map<() => void, { readonly caller: Caller; readonly expiry: Timer | undefined }>();
  readonly #onIdle: (() => void)[] = [];

  /** With `hasSuccessors`, other replicas take over from this one, which hosts may go on reaching for a moment. */
  constructor(
    private readonly limits: Limits,
    private readonly clock: Clock,
    private readonly hasSuccessors: boolean,
    private readonly descriptors: number,
  ) {
    this.requests = new FairQuota("maxCalls", limits.maxCalls);
    this.bytes = new ByteQuota(limits.maxBufferedBytes);
    this.reserveRequests = new FairQuota("maxCalls", limits.maxCalls + limits.maxParkedCalls);
    this.reserveBytes = new ByteQuota(limits.maxRequestBytes);
    this.streams = new FairQuota(
      "maxStreams",
      Math.min(limits.maxStreams, Math.floor(STREAMS_PER_DESCRIPTOR * descriptors)),
    );
    this.sessions = new FairQuota("maxSessions", limits.maxSessions);
    this.subscriptions = new FairQuota("maxSubscriptionBytes", limits.maxSubscriptionBytes);
  }

  get refusesCalls(): boolean {
    return this.#draining && !this.hasSuccessors;
  }

  get isDraining(): boolean {
    return this.#draining;
  }

  callStarted(call: Cancellation): BagEntry<Cancellation> {
    return this.#calls.add(call);
  }

  callEnded(entry: BagEntry<Cancellation>): void {
    this.#calls.remove(entry);
    if (this.#calls.size === 0 && this.#draining) for (const wake of this.#onIdle.splice(0)) wake();
  }

  /** Has a stop wait for work that is no call, such as spending a refresh token and saving the next. */
  finishBeforeStop<T>(work: Promise<T>): Promise<T> {
    const entry = this.callStarted(new Cancellation());
    return work.finally(() => this.callEnded(entry));
  }

  /** The outcome, unless it is large and its caller has left too much unread to be given more. */
  affordable(outcome: Outcome, caller: Caller): Outcome {
    const { bytes } = this;
    if (bytes.used <= MOST_OVERFILL * bytes.limit || !bytes.isCrowdedBy(caller.id)) return outcome;
    if (outcome.kind === "failed") return outcome;
    if ((outcome.kind === "error" ? outcome.error : outcome.result).byteLength <= SMALL_BYTES) return outcome;
    return failure("busy", `Its answer came while ${bytes.refuse().reason}`, { sent: true });
  }

  /** Counts the stream and ends it when its caller's token or key expires, or says why there is no room for it. */
  streamOpened(end: () => void, caller: Caller): Failure | undefined {
    if (this.#draining) return shuttingDown();
    const refusal = this.streams.take(caller.id);
    if (refusal && this.streams.limit < this.limits.maxStreams)
      return {
        ...refusal,
        reason: `${refusal.reason}. It is lowered, as the gateway may open only ${this.descriptors} files`,
      };
    if (refusal) return refusal;
    const expiresAt = caller.expiresAt ?? caller.user?.expiresAt;
    const leftMs =
      expiresAt === undefined ? undefined : Math.min(expiresAt - this.clock.now(), LONGEST_TIMER_MS);
    this.#streams.set(end, {
      caller,
      expiry: leftMs === undefined ? undefined : this.clock.after(leftMs, end),
    });
    return undefined;
  }

  streamClosed(end: () => void): void {
    const stream = this.#streams.get(end);
    if (!stream) return;
    stream.expiry?.cancel();
    this.streams.giveBack(stream.caller.id);
    this.#streams.delete(end);
  }

  endStreamsOf(isGone: (caller: Caller) => boolean): void {
    for (const [end, { caller }] of this.#streams) if (isGone(caller)) end();
  }

  startDraining(): void {
    this.#draining = true;
    this.endStreamsOf(() => true);
  }

  idle(): Promise<void> {
    return this.#calls.size === 0 ? Promise.resolve() : new Promise((resolve) => this.#onIdle.push(resolve));
  }

  cancelAll(): void {
    for (const call of this.#calls.members()) call.cancel("shutdown");
  }
}

export function shuttingDown(sent = false): Failure {
  return failure("shutting_down", "The gateway is shutting down", { sent, retryAfterMs: 1000 });
}
