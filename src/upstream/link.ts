import type { Limits, ServerConfig } from "../config/config.js";
import type { Call } from "../protocol/call.js";
import type { Cancellation } from "../protocol/cancellation.js";
import { within, type Clock, type Timer } from "../protocol/clock.js";
import type { Json } from "../protocol/json.js";
import type { Answer } from "../protocol/jsonrpc.js";
import { isListing, type Feature } from "../protocol/mcp.js";
import type { Notice, Owner, Topic } from "../protocol/notice.js";
import { failure, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";
import type { Log } from "../telemetry/log.js";
import type { Adapter, AdapterEvents } from "./adapter.js";
import type { Budget, Occupant } from "./budget.js";
import { castsDoubtOnSession, Connection, wasTurnedAway } from "./connection.js";
import type { Forwarding } from "./forwarding.js";
import { Handshake, type Memory } from "./handshake.js";
import type { ParkedCalls } from "./legacy/parked-calls.js";
import { needsUrlVisit } from "./legacy/url-elicitations.js";
import type { Pass } from "./pass.js";
import type { OpenPeer } from "./peers.js";
import type { Seat } from "./seat.js";
import { Watchers } from "./watchers.js";

/** What the links to one upstream share. */
export interface LinkContext {
  readonly config: ServerConfig;
  readonly limits: Limits;
  readonly clock: Clock;
  readonly log: Log;
  readonly memory: Memory;
  readonly parked: ParkedCalls;
  readonly budget: Budget;
  readonly isPersonal: boolean;
  readonly forwarding: Forwarding;
  readonly openPeer: OpenPeer;
  seatAt(place: string): Seat | undefined;
  notify(notice: Notice): void;
  ask(owner: Owner, method: string, params: Json, withdrawal: Cancellation): Promise<Answer> | undefined;
}

export interface LinkRole {
  /** A caller, if the link is theirs. Otherwise what arrives on it concerns everyone. */
  readonly owner: Owner | undefined;
  readonly profile: Profile;
  /** Whether it is for the legacy side of a server of both eras. */
  readonly prefersLegacy: boolean;
  readonly pass: Pass;
  readonly seat: Seat | undefined;
  /** Removes a link that has gone idle. The primary link has none: it is kept for as long as the upstream. */
  readonly expire: (() => void) | undefined;
}

/** A connection in the service of one owner: what is watched on it, what it has said, and when it is idle. */
export class Link implements AdapterEvents, Occupant {
  readonly connection: Connection;
  readonly watchers: Watchers;
  /** The features whose lists have changed on this link, and so may differ from everyone else's. */
  readonly diverged = new Set<Feature>();
  readonly #log: Log;
  /** The topics that the upstream has agreed to, and that a new adapter must ask for again. */
  readonly #subscribed = new WeakSet<Topic>();
  #lastUsed: number;
  /** Until then a host may come back with what the user was asked for. */
  #awaitedUntil = -Infinity;
  /** Calls, and questions from outside any call. */
  #underWay = 0;
  #idleTimer: Timer | undefined;

  constructor(
    private readonly context: LinkContext,
    readonly role: LinkRole,
  ) {
    const { config, limits, clock, memory, parked, budget, forwarding } = context;
    const { owner, profile, prefersLegacy, pass, seat, expire } = role;
    const callerId = owner?.callerId ?? (config.isolation === "shared" ? "shared" : "gateway");
    this.#log = owner ? context.log.child({ caller: owner.callerId }) : context.log;
    this.connection = new Connection({
      clock,
      startsProcess: config.transport.type === "stdio",
      budget: expire && budget,
      occupant: this,
      seat,
      pass,
      handshake: () =>
        new Handshake(
          { config, limits, clock, parked, forwarding, profile, events: this },
          memory,
          prefersLegacy,
          (sse) => context.openPeer(callerId, pass, sse, seat?.name),
        ),
      isWanted: () => !expire || !this.watchers.isEmpty,
      restore: (adapter) => this.#resubscribe(adapter),
      up: (recovered) => this.#cameUp(recovered),
      down: (reason) => this.#wentDown(reason),
    });
    this.watchers = new Watchers({
      subscribe: (topic) => this.#subscribe(topic),
      unsubscribe: (topic) => this.connection.adapter?.unsubscribe(topic),
    });
    this.#lastUsed = clock.monotonic();
    if (expire) this.#expireWhenIdle(expire);
  }

  async send(adapter: Adapter, call: Call): Promise<Outcome> {
    this.#underWay++;
    let outcome: Outcome;
    try {
      outcome = await adapter.call(call);
    } finally {
      this.#underWay--;
    }
    const isProcess = this.context.config.transport.type === "stdio";
    if (this.role.expire || (isProcess && !isListing(call.method))) this.#touch(outcome);
    const { connection } = this;
    const { cancellation, failures } = call;
    if (isProcess && cancellation.reason && cancellation.reason !== "shutdown")
      void connection.endIfHung(adapter);
    if (wasTurnedAway(outcome, adapter.era)) {
      if (await cancellation.race(connection.isForgotten(adapter)))
        return failure("unreachable", "it forgets each session as soon as it has begun", {
          remedy: "new_session",
        });
    } else if (adapter.era === "legacy" && failures.length === 0 && castsDoubtOnSession(outcome)) {
      const { clock, config } = this.context;
      const isNew = await cancellation.race(
        within(clock, config.listTimeoutMs, connection.isForgotten(adapter)),
      );
      if (isNew && outcome.kind === "failed") return { ...outcome, remedy: "new_session" };
    }
    if (adapter === connection.adapter) connection.observe(outcome);
    return outcome;
  }

  get owner(): Owner | undefined {
    return this.role.owner;
  }

  get ownerId(): string | undefined {
    return this.role.owner?.callerId;
  }

  get neededAt(): number {
    return Math.max(this.#lastUsed, this.#awaitedUntil);
  }

  get isBusy(): boolean {
    const { adapter, isOpening } = this.connection;
    return isOpening || this.#underWay > 0 || !this.watchers.isEmpty || (adapter?.peer.hasCalls ?? false);
  }

  /** The least time until it will have been unused for `idleMs`. */
  get idleInMs(): number {
    const { clock, config } = this.context;
    return this.isBusy
      ? config.idleMs
      : Math.min(this.#lastUsed + config.idleMs - clock.monotonic(), config.idleMs);
  }

  evict(): void {
    if (this.owner)
      this.#log.info(`an idle connection was closed to stay within limits.${this.context.budget.setting}`);
    this.role.expire?.();
  }

  /** Calls that are running may finish. */
  retire(): void {
    this.connection.retire();
    this.#leave();
  }

  close(): Promise<void> {
    const closing = this.connection.close();
    this.#leave();
    return closing;
  }

  /** What was fetched with a credential is not kept once that credential is refused. */
  noteRefusal({ code }: Failure): void {
    if (code !== "needs_credentials" && code !== "needs_account") return;
    this.context.notify({
      kind: "credentials_refused",
      owner: this.context.isPersonal ? this.role.owner : undefined,
    });
  }

  listChanged(feature: Feature): void {
    this.diverged.add(feature);
    this.context.notify({ kind: "list_changed", feature, owner: this.role.owner });
  }

  updated(topic: Topic, params: Json, among: ReadonlySet<string> | undefined): void {
    if (topic.kind === "resource") this.context.notify({ kind: "resource_updated", uri: topic.name });
    this.watchers.deliver(topic, params, among);
  }

  interrupted(reason: Failure | undefined): void {
    this.context.notify({ kind: "interrupted", owner: this.role.owner });
    const { adapter } = this.connection;
    if (reason && adapter) void this.connection.verify(adapter);
  }

  resumed(): void {
    this.context.notify({ kind: "resumed", owner: this.role.owner });
  }

  log(params: Json): void {
    const { owner } = this.role;
    if (owner) this.context.notify({ kind: "log", params, owner });
  }

  question(method: string, params: Json, withdrawal: Cancellation): Promise<Answer> | undefined {
    const { owner } = this.role;
    const answer = owner && this.context.ask(owner, method, params, withdrawal);
    if (answer) this.#underWay++;
    return answer?.finally(() => {
      this.#underWay--;
      this.#lastUsed = Math.max(this.#lastUsed, this.context.clock.monotonic());
    });
  }

  closed(reason: Failure): void {
    this.connection.lost(reason);
    if (!this.connection.adapter) this.#converge();
  }

  #leave(): void {
    this.#idleTimer?.cancel();
    this.#converge();
    this.watchers.abandon();
  }

  /** With the connection gone, its owner's lists are everyone's again. */
  #converge(): void {
    const { owner } = this.role;
    const features = owner ? [...this.diverged] : [];
    this.diverged.clear();
    for (const feature of features) this.context.notify({ kind: "list_changed", feature, owner });
  }

  /** A task goes on inside the process after its call has ended, so it counts as use for a while. */
  #touch(outcome: Outcome): void {
    const { clock, config, limits } = this.context;
    const { kind } = outcome;
    const awaitsUser = kind === "input_required" ? outcome.parked === undefined : needsUrlVisit(outcome);
    if (awaitsUser) this.#awaitedUntil = clock.monotonic() + limits.inputTimeoutMs;
    this.#lastUsed = Math.max(
      this.#lastUsed,
      clock.monotonic() + (kind === "task" ? config.maxTimeoutMs : 0),
    );
  }

  async #subscribe(topic: Topic, mayRepeat = true): Promise<Outcome> {
    const adapter = await this.connection.open();
    if (!("peer" in adapter)) return adapter;
    const outcome = await adapter.subscribe(topic);
    if (outcome.kind === "complete") this.#subscribed.add(topic);
    const isLost =
      mayRepeat && wasTurnedAway(outcome, adapter.era) && (await this.connection.isForgotten(adapter));
    return isLost ? this.#subscribe(topic, false) : outcome;
  }

  #resubscribe(adapter: Adapter): Promise<unknown> {
    const topics = this.watchers.topics().filter((topic) => this.#subscribed.has(topic));
    const { clock, config } = this.context;
    return within(clock, config.listTimeoutMs, Promise.all(topics.map((topic) => adapter.subscribe(topic))));
  }

  #cameUp(recovered: boolean): void {
    if (!recovered) return;
    this.#log.info("connected");
    this.resumed();
  }

  #wentDown(reason: Failure): void {
    if (reason.code !== "needs_account") this.#log.warn(`unavailable: ${reason.reason}`);
    this.noteRefusal(reason);
    this.context.notify({ kind: "interrupted", owner: this.role.owner });
  }

  #expireWhenIdle(expire: () => void): void {
    const leftMs = this.idleInMs;
    if (leftMs <= 0) return expire();
    this.#idleTimer = this.context.clock.after(leftMs, () => this.#expireWhenIdle(expire));
  }
}
