import type { Call, Host } from "../protocol/call.js";
import { Cancellation } from "../protocol/cancellation.js";
import { sleep, within, type Timer } from "../util/clock.js";
import type { Json } from "../json/json.js";
import type { Answer } from "../protocol/jsonrpc.js";
import { isListing, type Feature } from "../protocol/mcp.js";
import {
  failedWatch,
  type HostChange,
  type Owner,
  type Topic,
  type Watch,
  type Watcher,
} from "../protocol/notice.js";
import { cancelled, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { Backoff, STEADY_MS } from "../resilience/backoff.js";
import type { Log } from "../telemetry/log.js";
import type { Adapter, AdapterEvents, SignOfLoss } from "./adapter.js";
import type { QuotaHolder } from "./connection-quota.js";
import { AdapterOpener } from "./adapter-opener.js";
import { closedFailure, type SessionContext, type SessionRole } from "./session-context.js";
import type { SessionCredentials } from "./session-credentials.js";
import { SessionUse } from "./session-use.js";
import type { SessionStatus } from "./upstream.js";
import { Watchers } from "./watchers.js";

/** A restart that is due this soon is waited for, rather than failing the call. */
const SHORT_WAIT_MS = 1000;

export interface UpstreamSessionRole extends SessionRole {
  /** Removes a session that has gone idle. The primary one has none: it is kept for as long as the server. */
  readonly expire: ((session: UpstreamSession, wasEvicted: boolean) => void) | undefined;
}

/** One owner's process or conversation with a server. It connects on demand, notices a loss, and reconnects. */
export class UpstreamSession implements SessionStatus, AdapterEvents, QuotaHolder {
  owner: Owner | undefined;
  readonly watchers: Watchers;
  /** Why the server is thought to be out of reach. */
  outage: Failure | undefined;
  readonly #log: Log;
  /** The features whose lists have changed on it. */
  readonly #changed = new Set<Feature>();
  readonly #backoff = new Backoff();
  readonly #closing = new Cancellation();
  readonly #opener: AdapterOpener;
  readonly #use: SessionUse;
  #adapter: Adapter | undefined;
  #opening: Promise<Failure | undefined> | undefined;
  #checking: Promise<Outcome | undefined> | undefined;
  #recovery: Timer | undefined;
  #idleTimer: Timer | undefined;
  #restartAt = -Infinity;
  #openedAt: number | undefined;
  /** Calls, and questions from outside any call. */
  #underWay = 0;
  /** Requests that wait for it to open. */
  #waiting = 0;

  constructor(
    private readonly context: SessionContext,
    private readonly role: UpstreamSessionRole,
  ) {
    const { owner, expire } = role;
    this.owner = owner;
    this.#log = owner ? context.log.child({ caller: owner.callerId }) : context.log;
    this.watchers = new Watchers({
      subscribe: (topic) => this.#subscribe(topic),
      unsubscribe: (topic) => this.#adapter?.unsubscribe(topic),
    });
    this.#opener = new AdapterOpener(context, role, this, this.#closing);
    this.#use = new SessionUse(context, expire !== undefined);
    if (expire) this.#expireWhenIdle();
  }

  get isOpen(): boolean {
    return this.#adapter !== undefined;
  }

  get isLegacy(): boolean {
    return this.#adapter?.era === "legacy";
  }

  get token(): string | undefined {
    return this.role.credentials.credential?.token;
  }

  get neededAt(): number {
    return this.#use.neededAt;
  }

  get server(): string {
    return this.context.config.name;
  }

  get pid(): number | undefined {
    return this.#adapter?.connection.transport.pid;
  }

  get isEvictable(): boolean {
    return this.role.expire !== undefined;
  }

  get isWorking(): boolean {
    return this.#hasWork || this.neededAt > this.context.clock.monotonic();
  }

  get isWatched(): boolean {
    return !this.watchers.isEmpty;
  }

  get isWanted(): boolean {
    return !this.#closing.reason && (this.#waiting > 0 || this.isWatched);
  }

  get #hasWork(): boolean {
    return this.#underWay > 0 || this.#opening !== undefined || (this.#adapter?.connection.hasCalls ?? false);
  }

  /** The least time until it will have been unused for `idleMs`. */
  get idleInMs(): number {
    return this.context.config.idleMs - (this.#hasWork || this.isWatched ? 0 : this.#use.unusedMs);
  }

  /** Makes one try. A session that was not open is only opened, and gives `undefined` unless that fails. */
  async send(call: Call): Promise<Outcome | undefined> {
    const { host, cancellation } = call;
    const { credentials } = this.role;
    const renewal = credentials.renew(host.caller);
    const refusal = renewal instanceof Promise ? await cancellation.race(renewal) : renewal;
    if (refusal) return this.#reported(refusal);
    const adapter = this.#adapter;
    if (!adapter) {
      const problem = await this.#waitToOpen(cancellation);
      if (cancellation.reason) return this.#reported(cancelled(false));
      // One that was ended while it opened may have a successor.
      return problem && !this.#closing.reason ? this.#reported(problem) : undefined;
    }
    const { credential } = credentials;
    let outcome: Outcome;
    this.#underWay++;
    try {
      outcome = await adapter.call(call);
    } finally {
      this.#underWay--;
    }
    if (outcome.kind === "failed" && outcome.unquoted && this.context.isPersonal)
      outcome = { ...outcome, isPersonal: true };
    this.#use.noteCall(call, outcome);
    if (outcome.kind === "failed" || outcome.kind === "error")
      return this.#mend(adapter, call, outcome, credential);
    // Some servers list for anyone, so a list says nothing of the credential.
    if (credential?.onAccepted && !isListing(call.method)) credential.onAccepted();
    if (adapter === this.#adapter) this.#learnFrom(outcome);
    return outcome;
  }

  async watch(host: Host, topic: Topic, watcher: Watcher): Promise<Watch> {
    const refusal = await this.role.credentials.renew(host.caller);
    if (refusal ?? this.#closing.reason) return failedWatch(refusal ?? closedFailure());
    return this.watchers.watch(topic, watcher);
  }

  update(change: HostChange): void {
    this.#adapter?.update?.(change);
  }

  /** Says why it cannot be opened, if it cannot. All who wait share one handshake. */
  open(): Promise<Failure | undefined> {
    if (this.#adapter) return Promise.resolve(undefined);
    return (this.#opening ??= this.#connect().finally(() => (this.#opening = undefined)));
  }

  /** Says why it does not work at this moment, if it does not. */
  async probe(): Promise<Failure | undefined> {
    if (this.#adapter) await this.#verify(this.#adapter);
    return (await this.open()) ?? this.outage;
  }

  evict(purpose: string): void {
    if (this.owner) this.#log.info(`an idle connection was closed to ${purpose}`);
    this.role.expire?.(this, true);
  }

  /** Moves to another host session of the same caller, with its state and whatever has changed in its lists. */
  transferTo(owner: Owner): void {
    const changed = [...this.#changed];
    this.#notifyOwner("session_closed");
    this.owner = owner;
    for (const feature of changed) this.listChanged(feature);
  }

  /** With `drain`, calls that are running may finish. */
  async close(drain: boolean): Promise<void> {
    const closing = drain ? undefined : this.#adapter?.connection.close();
    this.#closing.cancel("shutdown");
    this.#recovery?.cancel();
    this.#idleTimer?.cancel();
    this.#opener.abort();
    this.watchers.abandon();
    this.#drop();
    this.context.quota.dismiss(this);
    this.#notifyOwner("session_closed");
    await Promise.all([closing, this.#opening]);
  }

  // What the adapter reports.

  listChanged(feature: Feature): void {
    if (this.#closing.reason) return;
    this.#changed.add(feature);
    this.context.listener.notify({ kind: "list_changed", feature, owner: this.owner });
  }

  updated(topic: Topic, params: Json, among: ReadonlySet<string> | undefined): void {
    if (topic.kind === "resource")
      this.context.listener.notify({ kind: "resource_updated", uri: topic.name });
    this.watchers.deliver(topic, params, among);
  }

  interrupted(reason: Failure | undefined): void {
    this.context.listener.notify({ kind: "interrupted", owner: this.owner });
    if (reason && this.#adapter) void this.#verify(this.#adapter);
  }

  resumed(): void {
    this.context.listener.notify({ kind: "resumed", owner: this.owner });
  }

  log(params: Json): void {
    if (this.owner) this.context.listener.notify({ kind: "log", params, owner: this.owner });
  }

  question(method: string, params: Json, withdrawal: Cancellation): Promise<Answer> | undefined {
    const ask = this.owner && this.context.listener.findHost(this.owner, method, params);
    if (!ask) return undefined;
    this.#underWay++;
    return ask(withdrawal).finally(() => {
      this.#underWay--;
      this.#use.noteAnswer();
    });
  }

  closed(reason: Failure): void {
    if (!this.#adapter?.connection.ended) return;
    if (this.context.clock.monotonic() - this.#openedAt! >= STEADY_MS) this.#backoff.reset();
    this.#drop();
    this.#wentDown(reason);
  }

  // After a request.

  /** Looks for the cause of a failure in the session, the process and the credential, and mends what it finds. */
  async #mend(
    adapter: Adapter,
    call: Call,
    outcome: Outcome,
    shown: SessionCredentials["credential"],
  ): Promise<Outcome> {
    const { clock, config, startsProcess } = this.context;
    const { cancellation, failures } = call;
    if (startsProcess && cancellation.reason && cancellation.reason !== "shutdown")
      void adapter.connection.endIfHung(() => adapter.check());
    const sign = adapter.signOfLoss(outcome);
    if (sign === "turned_away" && (await cancellation.race(this.#isForgotten(adapter, sign))))
      return failure("unreachable", "it forgets each session as soon as it has begun", {
        remedy: "new_session",
      });
    if (sign === "doubtful" && failures.length === 0) {
      const isNew = await cancellation.race(
        within(clock, config.listTimeoutMs, this.#isForgotten(adapter, sign)),
      );
      if (isNew && outcome.kind === "failed") return { ...outcome, remedy: "new_session" };
    }
    if (adapter === this.#adapter) this.#learnFrom(outcome);
    if (outcome.kind !== "failed") return outcome;
    const wasRefused = outcome.code === "needs_credentials" && !outcome.sent;
    if (!wasRefused || failures.some(({ remedy }) => remedy === "new_credential"))
      return this.#reported(outcome);
    const lasting = await cancellation.race(this.role.credentials.replace(shown, outcome));
    if (lasting) return this.#reported(lasting);
    return cancellation.reason ? cancelled(false) : { ...outcome, remedy: "new_credential" };
  }

  #reported(reason: Failure): Failure {
    this.#noteRefusal(reason);
    const isOwnProcess = this.owner !== undefined && this.context.startsProcess;
    // A call that timed out while running counts against its tool, whoever's process it ran in.
    const isolated = reason.isolated ?? (isOwnProcess && !(reason.code === "cancelled" && reason.sent));
    return { ...reason, isolated };
  }

  /** What was fetched with a credential is not kept once that credential is refused. */
  #noteRefusal({ code }: Failure): void {
    if (code !== "needs_credentials" && code !== "needs_account") return;
    const { listener, isPersonal } = this.context;
    listener.notify({ kind: "credentials_refused", owner: isPersonal ? this.owner : undefined });
  }

  #learnFrom(outcome: Outcome): void {
    if (outcome.kind !== "failed") {
      this.#backoff.reset();
      if (this.outage && this.#adapter) this.#cameUp(true);
    } else if (outcome.code === "unreachable" && outcome.status === undefined) {
      this.#wentDown(outcome);
    }
  }

  async #subscribe(topic: Topic, mayRepeat = true): Promise<Outcome> {
    const problem = await this.#waitToOpen();
    const adapter = this.#adapter;
    if (!adapter) return problem ?? closedFailure();
    const outcome = await adapter.subscribe(topic);
    const sign = mayRepeat ? adapter.signOfLoss(outcome) : undefined;
    const isLost = sign && (await this.#isForgotten(adapter, sign));
    return isLost ? this.#subscribe(topic, false) : outcome;
  }

  // Connecting.

  async #waitToOpen(withdrawal = new Cancellation()): Promise<Failure | undefined> {
    this.#waiting++;
    const problem = await withdrawal.race(this.open());
    this.#waiting--;
    return problem;
  }

  async #connect(): Promise<Failure | undefined> {
    const { clock, config, quota, startsProcess } = this.context;
    const waitMs = startsProcess ? this.#restartAt - clock.monotonic() : 0;
    if (waitMs > SHORT_WAIT_MS) return { ...this.outage!, code: "unreachable", retryAfterMs: waitMs };
    if (waitMs > 0) await sleep(clock, waitMs);
    // Less than the call's own time, so that it fails with the cause.
    const admission = this.#closing.reason ? closedFailure() : quota.admit(this, config.timeoutMs * 0.9);
    const refusal = admission instanceof Promise ? await admission : admission;
    if (refusal) {
      this.#recoverIn(this.#backoff.next());
      return refusal;
    }
    // Its last owner may have been a replica that died before it could announce this.
    this.#notifyOwner("session_reset");
    const adapter = await this.#opener.open(true);
    if ("connection" in adapter) {
      this.#adopt(adapter);
      return undefined;
    }
    quota.dismiss(this);
    this.#wentDown(adapter);
    return adapter;
  }

  #adopt(adapter: Adapter): void {
    const isRecovery = this.#openedAt !== undefined || this.outage !== undefined;
    this.#adapter = adapter;
    this.#openedAt = this.context.clock.monotonic();
    this.#cameUp(isRecovery);
  }

  #drop(): void {
    if (!this.#adapter) return;
    this.#adapter.retire();
    this.#adapter = undefined;
    this.context.quota.dismiss(this);
    if (!this.#closing.reason) this.#notifyOwner("session_reset");
  }

  #notifyOwner(kind: "session_reset" | "session_closed"): void {
    this.#changed.clear();
    if (this.owner) this.context.listener.notify({ kind, owner: this.owner });
  }

  #expireWhenIdle(): void {
    const leftMs = this.idleInMs;
    if (leftMs <= 0) return this.role.expire?.(this, false);
    this.#idleTimer = this.context.clock.after(leftMs, () => this.#expireWhenIdle());
  }

  // Checking and recovering.

  /** Says whether the server has forgotten this adapter's handshake, and if so gives the adapter up. */
  async #isForgotten(adapter: Adapter, cause: SignOfLoss): Promise<boolean> {
    return (await this.#checkOnce(adapter, cause)) === undefined;
  }

  /** The same, outside any call, where a check that fails is an outage. */
  async #verify(adapter: Adapter): Promise<void> {
    const outcome = await this.#checkOnce(adapter);
    if (outcome?.kind === "failed") this.#wentDown(outcome);
    else if (outcome) this.#learnFrom(outcome);
  }

  /** How the check ended, or `undefined` if the adapter has been given up. All who wait share one check. */
  #checkOnce(adapter: Adapter, cause?: SignOfLoss): Promise<Outcome | undefined> {
    if (adapter !== this.#adapter) return Promise.resolve(undefined);
    return (this.#checking ??= this.#check(adapter, cause).finally(() => (this.#checking = undefined)));
  }

  async #check(adapter: Adapter, cause: SignOfLoss): Promise<Outcome | undefined> {
    const outcome = (await this.role.credentials.renew()) ?? (await adapter.check());
    const sign = adapter === this.#adapter ? adapter.signOfLoss(outcome, true) : undefined;
    if (sign === "turned_away" && cause !== "doubtful") {
      this.#drop();
      this.#recoverIn(this.#backoff.next());
    } else if (sign) {
      await this.#replaceAdapter(adapter);
    }
    return adapter === this.#adapter ? outcome : undefined;
  }

  /** If a new session fares no better, the fault is the server's or the credential's, and the old one is kept. */
  async #replaceAdapter(old: Adapter): Promise<void> {
    const fresh = await this.#opener.open(false);
    if (!("connection" in fresh)) return;
    const isNoBetter = fresh.signOfLoss(await fresh.check(), true) !== undefined;
    if (isNoBetter || old !== this.#adapter || fresh.connection.ended) return void fresh.connection.close();
    old.retire();
    this.#adopt(fresh);
  }

  /** `isRecovery` if something may have been missed since it last worked or was first tried. */
  #cameUp(isRecovery: boolean): void {
    this.outage = undefined;
    this.#recovery?.cancel();
    this.#recovery = undefined;
    if (!isRecovery) return;
    this.#log.info("connected");
    this.resumed();
  }

  #wentDown(reason: Failure): void {
    if (this.#closing.reason) return;
    const isNews = this.outage?.reason !== reason.reason;
    this.outage = { ...reason, sent: false };
    if (isNews) {
      if (reason.code !== "needs_account") this.#log.warn(`unavailable: ${reason.reason}`);
      this.#noteRefusal(reason);
      this.interrupted(undefined);
    }
    if (this.#recovery) return;
    const delayMs = this.#backoff.next();
    this.#restartAt = this.context.clock.monotonic() + delayMs;
    this.#recoverIn(delayMs);
  }

  /** A caller's session waits for their next call instead, unless something is watched on it. */
  #recoverIn(delayMs: number): void {
    if (this.#closing.reason) return;
    this.#recovery ??= this.context.clock.after(delayMs, () => {
      this.#recovery = undefined;
      if (!this.role.expire || !this.watchers.isEmpty) void this.probe();
    });
  }
}
