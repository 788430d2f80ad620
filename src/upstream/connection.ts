import { Cancellation } from "../protocol/cancellation.js";
import { sleep, type Clock, type Timer } from "../protocol/clock.js";
import { errorCode, INVALID_PARAMS, METHOD_NOT_FOUND } from "../protocol/jsonrpc.js";
import { HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION, type Era } from "../protocol/mcp.js";
import { failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { Backoff } from "../resilience/backoff.js";
import type { Adapter } from "./adapter.js";
import type { Budget, Occupant } from "./budget.js";
import { isMisunderstanding, type Handshake } from "./handshake.js";
import type { Pass } from "./pass.js";
import type { Seat } from "./seat.js";
import { STEADY_MS } from "./transports/standing-stream.js";

/** A restart that is due this soon is waited for, rather than failing the call. */
const SHORT_WAIT_MS = 1000;
/** Errors that a server of each era may send under 400 or 404 while it still knows the handshake. */
const ORDINARY_ERRORS: Readonly<Record<Era, ReadonlySet<number | undefined>>> = {
  modern: new Set([INVALID_PARAMS, METHOD_NOT_FOUND, HEADER_MISMATCH, MISSING_CAPABILITY]),
  legacy: new Set([METHOD_NOT_FOUND]),
};

export interface ConnectionSetup {
  readonly clock: Clock;
  /** Whether connecting means starting a process, which is too dear to do for every call while it fails. */
  readonly startsProcess: boolean;
  /** What the connection counts against while it is open. */
  readonly budget: Budget | undefined;
  readonly occupant: Occupant;
  readonly seat: Seat | undefined;
  handshake(): Handshake;
  readonly pass: Pass;
  /** Whether it should be brought back without waiting for a call. */
  isWanted(): boolean;
  /** Runs before any call is sent on a new adapter. */
  restore(adapter: Adapter): Promise<unknown>;
  /** `recovered` if something may have been missed since it last worked or was first tried. */
  up(recovered: boolean): void;
  down(reason: Failure): void;
}

/** Whether the upstream turned a request away unread, as it would after forgetting the session or the era. */
export function wasTurnedAway(outcome: Outcome, era: Era): boolean {
  if (outcome.kind === "failed") return !outcome.sent && isMisunderstanding(outcome.status);
  if (outcome.kind !== "error") return false;
  const code = errorCode(outcome.error);
  return (
    code === UNSUPPORTED_VERSION || (isMisunderstanding(outcome.status) && !ORDINARY_ERRORS[era].has(code))
  );
}

/** Whether a server that has lost a legacy session might answer so. Real ones use almost any status. */
export function castsDoubtOnSession(outcome: Outcome): boolean {
  if (outcome.kind !== "failed" && outcome.kind !== "error") return false;
  const { status = 0 } = outcome;
  if (outcome.kind === "failed") return status >= 400 && outcome.code !== "throttled";
  if (errorCode(outcome.error) === METHOD_NOT_FOUND || status === 0) return false;
  return status >= 400 || /session|initiali[sz]/i.test(outcome.error.get("message")?.string ?? "");
}

/** A place for one adapter: it connects on demand, notices when that is lost, and reconnects with backoff. */
export class Connection {
  adapter: Adapter | undefined;
  /** Why the upstream is thought to be out of reach. */
  outage: Failure | undefined;
  readonly #backoff = new Backoff();
  #handshake: Handshake | undefined;
  #opening: Promise<Adapter | Failure> | undefined;
  #checking: Promise<Outcome | undefined> | undefined;
  #recovery: Timer | undefined;
  #restartAt = -Infinity;
  #openedAt: number | undefined;
  #isCheckingForHang = false;
  readonly #closing = new Cancellation();

  constructor(private readonly setup: ConnectionSetup) {}

  get isOpening(): boolean {
    return this.#opening !== undefined;
  }

  /** All who wait share one handshake. */
  open(): Promise<Adapter | Failure> {
    if (this.adapter) return Promise.resolve(this.adapter);
    return (this.#opening ??= this.#connect().finally(() => (this.#opening = undefined)));
  }

  /** Learns from how a request ended. */
  observe(outcome: Outcome): void {
    if (outcome.kind !== "failed") {
      this.#backoff.reset();
      if (this.outage && this.adapter) this.#cameUp(true);
    } else if (outcome.code === "unreachable") {
      this.#wentDown(outcome);
    }
  }

  /** Says whether the upstream has forgotten this adapter's handshake, and if so gives the adapter up. */
  async isForgotten(adapter: Adapter): Promise<boolean> {
    return (await this.#checkOnce(adapter)) === undefined;
  }

  /** The same, outside any call, where a check that fails is an outage. */
  async verify(adapter: Adapter): Promise<void> {
    const outcome = await this.#checkOnce(adapter);
    if (outcome?.kind === "failed") this.#wentDown(outcome);
    else if (outcome) this.observe(outcome);
  }

  /** The adapter's transport has ended by itself. */
  lost(reason: Failure): void {
    if (!this.adapter?.peer.ended) return;
    if (this.setup.clock.monotonic() - this.#openedAt! >= STEADY_MS) this.#backoff.reset();
    this.#drop();
    this.#wentDown(reason);
  }

  /** Ends the adapter's transport if a check goes unanswered and nothing else comes meanwhile. */
  async endIfHung(adapter: Adapter): Promise<void> {
    if (this.#isCheckingForHang) return;
    const { peer } = adapter;
    const before = peer.signsOfLife;
    this.#isCheckingForHang = true;
    await adapter.check();
    this.#isCheckingForHang = false;
    if (peer.signsOfLife === before)
      peer.giveUp(failure("crashed", "its process stopped answering, and was ended"));
  }

  /** Calls that are running may finish. */
  retire(): void {
    this.#closing.cancel("shutdown");
    this.#recovery?.cancel();
    this.#handshake?.abort();
    this.#drop();
  }

  async close(): Promise<void> {
    const closing = this.adapter?.peer.close();
    this.retire();
    await Promise.all([closing, this.#opening]);
  }

  get #closed(): boolean {
    return this.#closing.reason !== undefined;
  }

  async #connect(): Promise<Adapter | Failure> {
    const { clock, startsProcess, budget } = this.setup;
    const waitMs = startsProcess ? this.#restartAt - clock.monotonic() : 0;
    if (waitMs > SHORT_WAIT_MS) return { ...this.outage!, code: "unreachable", retryAfterMs: waitMs };
    if (waitMs > 0) await sleep(clock, waitMs);
    const refusal = this.#closed ? closedFailure() : budget?.admit(this.setup.occupant);
    if (refusal) {
      this.#recoverIn(this.#backoff.next());
      return refusal;
    }
    const result = await this.#shakeHands();
    if ("peer" in result) await this.setup.restore(result);
    const adapter = "peer" in result && !this.#closed ? (result.peer.ended ?? result) : result;
    if ("peer" in adapter && !this.#closed) return this.#adopt(adapter);
    budget?.dismiss(this.setup.occupant);
    if ("peer" in result) void result.peer.close();
    const reason = "peer" in adapter || this.#closed ? closedFailure() : asConnectFailure(adapter);
    this.#wentDown(reason);
    return reason;
  }

  async #shakeHands(mayRepeat = true): Promise<Adapter | Failure> {
    const { pass, seat } = this.setup;
    const refusal = await pass.renew();
    // Nothing is awaited between the last look at the seat and the start of the process.
    if (seat && !refusal) while (seat.isTaken && !this.#closed) await seat.demand(this.#closing);
    if (refusal ?? this.#closed) return refusal ?? closedFailure();
    const { credential } = pass;
    this.#handshake = this.setup.handshake();
    const result = await this.#handshake.run();
    if ("peer" in result || result.code !== "needs_credentials" || !mayRepeat) return result;
    return (await pass.replace(credential, result)) ?? this.#shakeHands(false);
  }

  #adopt(adapter: Adapter): Adapter {
    const recovered = this.#openedAt !== undefined || this.outage !== undefined;
    this.adapter = adapter;
    this.#openedAt = this.setup.clock.monotonic();
    this.#cameUp(recovered);
    return adapter;
  }

  /** How the check ended, or `undefined` if the adapter has been given up. All who wait share one check. */
  #checkOnce(adapter: Adapter): Promise<Outcome | undefined> {
    if (adapter !== this.adapter) return Promise.resolve(undefined);
    return (this.#checking ??= this.#check(adapter).finally(() => (this.#checking = undefined)));
  }

  async #check(adapter: Adapter): Promise<Outcome | undefined> {
    const outcome = (await this.setup.pass.renew()) ?? (await adapter.check());
    if (adapter !== this.adapter) return undefined;
    if (wasTurnedAway(outcome, adapter.era) || (outcome.kind === "error" && adapter.era === "modern")) {
      this.#drop();
      this.#recoverIn(this.#backoff.next());
    } else if (adapter.era === "legacy" && castsDoubtOnSession(outcome)) {
      await this.#beginAgain(adapter);
    }
    return adapter === this.adapter ? outcome : undefined;
  }

  /** If no new session can begin either, the fault is the server's or the credential's, and the old one is kept. */
  async #beginAgain(old: Adapter): Promise<void> {
    const fresh = await this.#shakeHands(false);
    if (!("peer" in fresh)) return;
    await this.setup.restore(fresh);
    if (old !== this.adapter || fresh.peer.ended) return void fresh.peer.close();
    old.retire();
    this.#adopt(fresh);
  }

  #drop(): void {
    if (!this.adapter) return;
    this.adapter.retire();
    this.adapter = undefined;
    this.setup.budget?.dismiss(this.setup.occupant);
  }

  #cameUp(recovered: boolean): void {
    this.outage = undefined;
    this.#recovery?.cancel();
    this.#recovery = undefined;
    this.setup.up(recovered);
  }

  #wentDown(reason: Failure): void {
    if (this.#closed) return;
    const isNews = this.outage?.reason !== reason.reason;
    this.outage = { ...reason, sent: false };
    if (isNews) this.setup.down(reason);
    if (this.#recovery) return;
    const delayMs = this.#backoff.next();
    this.#restartAt = this.setup.clock.monotonic() + delayMs;
    this.#recoverIn(delayMs);
  }

  #recoverIn(delayMs: number): void {
    if (this.#closed) return;
    this.#recovery ??= this.setup.clock.after(delayMs, () => {
      this.#recovery = undefined;
      if (this.setup.isWanted()) void this.#recover();
    });
  }

  async #recover(): Promise<void> {
    if (this.adapter) await this.verify(this.adapter);
    await this.open();
  }
}

function closedFailure(): Failure {
  return failure("shutting_down", "the connection to it was closed");
}

/** However a handshake fails, the call was not sent, and the fault is the upstream's as a whole. */
function asConnectFailure(reason: Failure): Failure {
  const keepsItsCode =
    reason.blame === "gateway"
      ? reason.code !== "too_large"
      : reason.code === "needs_credentials" || reason.code === "throttled";
  return keepsItsCode
    ? { ...reason, sent: false, status: undefined }
    : failure("unreachable", reason.reason, {
        isolated: reason.isolated,
        handshakeFailed: reason.code !== "unreachable",
      });
}
