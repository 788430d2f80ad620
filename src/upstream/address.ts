import type { ServerConfig } from "../config/config.js";
import type { Call } from "../protocol/call.js";
import type { Caller } from "../protocol/caller.js";
import { Cancellation } from "../protocol/cancellation.js";
import type { Clock, Timer } from "../util/clock.js";
import { isListing } from "../protocol/mcp.js";
import type { Notice } from "../protocol/notice.js";
import { failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { Backoff } from "../resilience/backoff.js";
import { CircuitGroup } from "../resilience/circuit-group.js";
import { isListOrRead } from "../resilience/resend.js";
import type { SessionPool } from "./session-pool.js";
import type { AddressStatus, UpstreamSignal } from "./upstream.js";

/** How long a probe may go unanswered before the address is taken to hang. */
const PROBE_MS = 5000;

/** A lower number is a better address for a call. */
export const HEALTH = { ready: 0, probing: 1, circuitOpen: 2, connecting: 3, down: 4 } as const;

/** Whether an outcome speaks against the address. A call that ran out of time comes back as cancelled. */
export function isTrouble(call: Call, { code, isolated }: Failure): boolean {
  if (code === "cancelled") return call.cancellation.reason === "timeout";
  return !isolated && (code === "unreachable" || code === "broken_reply" || code === "crashed");
}

/** One of a server's `urls`, and what is known of its health. Probes, not calls, find out whether it is up. */
export class Address {
  running = 0;
  readonly #circuits: CircuitGroup;
  readonly #backoff = new Backoff();
  /** Cancels the lists and reads in flight, which can go to another address if this one hangs. */
  readonly #recallable = new Set<Cancellation>();
  #probeFailure: Failure | undefined;
  #verifying: Promise<void> | undefined;
  #timer: Timer | undefined;
  #hasPassedProbe = false;
  #closed = false;

  constructor(
    /** Without its query. */
    readonly url: string,
    readonly pool: SessionPool,
    private readonly config: ServerConfig,
    private readonly clock: Clock,
    /** It has gone down, or come back. */
    private readonly changed: () => void,
  ) {
    this.#circuits = new CircuitGroup(config.breaker, clock);
  }

  get outage(): Failure | undefined {
    return this.#probeFailure ?? this.pool.outage;
  }

  healthFor(caller: Caller): number {
    if (this.outage) return HEALTH.down;
    if (!this.pool.era && !this.pool.isPersonal) return HEALTH.connecting;
    if (this.#circuits.waitMs(caller) > 0) return HEALTH.circuitOpen;
    return this.#verifying ? HEALTH.probing : HEALTH.ready;
  }

  get status(): AddressStatus {
    const { url, outage, running } = this;
    const hasAnswered = this.#hasPassedProbe || this.pool.era !== undefined;
    return { url, hasAnswered, outage, isOpen: this.#circuits.isOpen, running };
  }

  async send(call: Call): Promise<Outcome> {
    const circuits = this.#circuits;
    const { caller } = call.host;
    // An address may list well and fail every call, so lists do not close its circuit.
    const isJudged = !isListing(call.method);
    const isProbe = isJudged && circuits.waitMs(caller) === 0 && circuits.admit(caller);
    this.running++;
    try {
      const outcome = await (isListOrRead(call) ? this.#sendRecallably(call) : this.pool.call(call));
      if (outcome.kind !== "failed") {
        if (isJudged) circuits.succeed(caller, isProbe);
      } else if (isTrouble(call, outcome)) {
        if (isJudged) circuits.fail(caller, outcome, isProbe);
        void this.verify();
      } else if (isProbe) {
        circuits.releaseProbe(caller);
      }
      return outcome;
    } finally {
      this.running--;
    }
  }

  hear(notice: Notice): void {
    if (notice.kind !== "interrupted" && notice.kind !== "resumed") return;
    if (!notice.owner) this.changed();
    else if (notice.kind === "interrupted") void this.verify();
  }

  /** Settles once `outage` is up to date. */
  verify(): Promise<void> {
    if (this.#closed) return Promise.resolve();
    return (this.#verifying ??= new Promise((resolve) => {
      this.#timer?.cancel();
      this.#timer = this.clock.after(PROBE_MS, () => {
        this.#judge(failure("unreachable", `it did not answer within ${PROBE_MS} ms`));
        resolve();
      });
      void this.pool.probe().then((problem) => {
        this.#timer?.cancel();
        this.#verifying = undefined;
        this.#judge(problem);
        if (!problem) this.#backoff.reset();
        else if (!this.#closed)
          this.#timer = this.clock.after(this.#backoff.next(), () => void this.verify());
        resolve();
      });
    }));
  }

  /** Cancels its lists, reads and subscriptions, so that they move to another address. */
  vacate(): void {
    for (const cancellation of this.#recallable) cancellation.cancel("timeout");
    this.pool.abandonWatches();
  }

  signal(signal: UpstreamSignal): void {
    this.pool.signal(signal);
    if (signal.kind === "reset_circuits") this.#circuits.reset();
    if (signal.kind === "restart") void this.verify();
  }

  close(options: { readonly drain: boolean }): Promise<void> {
    this.#closed = true;
    return this.pool.close(options);
  }

  async #sendRecallably(call: Call): Promise<Outcome> {
    const cancellation = new Cancellation();
    call.cancellation.onCancel(() => cancellation.cancel(call.cancellation.reason!));
    const suspicion = this.clock.after(this.config.listTimeoutMs, () => void this.verify());
    this.#recallable.add(cancellation);
    try {
      const outcome = await this.pool.call({ ...call, cancellation });
      if (outcome.kind !== "failed" || !cancellation.reason || call.cancellation.reason) return outcome;
      return failure("unreachable", "it stopped answering", { sent: outcome.sent });
    } finally {
      suspicion.cancel();
      this.#recallable.delete(cancellation);
    }
  }

  #judge(problem: Failure | undefined): void {
    this.#hasPassedProbe ||= !problem;
    const isNews = !problem !== !this.#probeFailure;
    this.#probeFailure = problem && { ...problem, sent: false };
    if (!isNews || this.#closed) return;
    if (problem && !this.pool.outage) this.pool.log.warn(`unavailable: ${problem.reason}`);
    this.changed();
  }
}
