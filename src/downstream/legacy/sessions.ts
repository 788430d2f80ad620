import { isDeepStrictEqual } from "node:util";
import { newHost, type RequestContext } from "../../protocol/call.js";
import { recipientIdOf } from "../../protocol/caller.js";
import type { Timer } from "../../util/clock.js";
import type { Json } from "../../json/json.js";
import { FEATURES } from "../../protocol/mcp.js";
import type { Failure } from "../../protocol/outcome.js";
import type { Bus } from "../../store/bus.js";
import type { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import type { GatewayService } from "../service.js";
import { OpenQuestions } from "./open-questions.js";
import { openSessionId, pathNameOf, sealSessionId, claimsOf, type SessionClaims } from "./session-ids.js";
import { SessionRecords } from "./session-records.js";
import { SessionSharing } from "./session-sharing.js";
import { Session } from "./session.js";

const IDLE_MS = 30 * 60_000;
const SWEEP_MS = 60_000;
/** How many sessions are compared for the longest idle one. */
const EVICTION_TRIES = 100;

export interface SessionStorage {
  readonly sealer: Sealer;
  readonly store: Store;
  readonly bus: Bus;
}

interface Started {
  readonly sealedId: string;
  readonly session: Session;
}

/** `undefined` if the id is not one of this caller's at this endpoint, or its session has been ended. */
type Found = Session | Failure | undefined;

/** Legacy hosts' sessions over HTTP. An id is sealed and never expires; what is held for it comes and goes. */
export class Sessions {
  readonly #live = new Map<string, Session>();
  /** The sealed ids of those that are live, by the ids inside them. */
  readonly #sealedIds = new Map<string, string>();
  readonly #rebuilding = new Map<string, Promise<Found>>();
  /** Those whose records may have changed unseen, because the store was unavailable. */
  readonly #incomplete = new Set<Session>();
  readonly #sealer: Sealer;
  /** An id is opened only once, but needs its secret for as long as it is used. */
  readonly #withOldSecret = new WeakSet<Session>();
  readonly #sharing: SessionSharing;
  readonly #questions: OpenQuestions;
  #sweeper: Timer;

  constructor(
    private readonly service: GatewayService,
    { sealer, store, bus }: SessionStorage,
  ) {
    this.#sealer = sealer;
    this.#sharing = new SessionSharing(new SessionRecords(store, sealer), bus, {
      withId: async (id) => {
        await this.#rebuilding.get(id);
        return this.#live.get(this.#sealedIds.get(id) ?? "");
      },
      drop: (session) => this.#drop(session),
    });
    store.onAvailability((isAvailable) => {
      if (isAvailable) void this.#catchUp();
      // On one node nobody else changes a record, and a live session is ahead of one that could not be written.
      else if (store.isShared) for (const session of this.#live.values()) this.#incomplete.add(session);
    });
    this.#questions = new OpenQuestions(service.clock, service.limits);
    this.#sweeper = service.clock.after(SWEEP_MS, () => this.#sweep());
  }

  get size(): number {
    return this.#live.size;
  }

  start(context: RequestContext, initializeParams: Json): Started | Failure {
    const claims = claimsOf(initializeParams);
    const sealedId = sealSessionId(this.#sealer, context, claims);
    const session = this.#build(context, sealedId, claims);
    return session instanceof Session ? { sealedId, session } : session;
  }

  /** The session's host takes on this request's token and groups. */
  find(context: RequestContext, sealedId: string): Found | Promise<Found> {
    const live = this.#live.get(sealedId);
    if (!live) return this.#rebuild(context, sealedId);
    const { host } = live;
    if (
      recipientIdOf(host.caller) !== recipientIdOf(context.caller) ||
      pathNameOf(host) !== pathNameOf(context)
    )
      return undefined;
    live.host = newHost(context, host.session, host.profile, host.name, "legacy");
    live.lastUsed = this.service.clock.monotonic();
    if (this.#withOldSecret.has(live)) this.#sealer.oldSecretUses++;
    if (host.caller !== context.caller && !isDeepStrictEqual(rightsOf(host), rightsOf(context)))
      for (const feature of FEATURES) live.listChanged(feature);
    return live;
  }

  /** Says whether there was such a session. Needs no room for it, so it works when there is none. */
  async end(context: RequestContext, sealedId: string): Promise<boolean | Failure> {
    const claims = openSessionId(this.#sealer, context, sealedId);
    if (!claims) return false;
    const [id, , profile] = claims;
    await this.#rebuilding.get(id);
    if (!this.#live.has(sealedId) && (await this.#sharing.read(id))?.ended) return false;
    const sharing = this.#sharing.share(id, context.caller.id, { ended: true });
    const live = this.#live.get(sealedId);
    if (live) this.#drop(live);
    this.service.openSessions.ended(id);
    this.service.endSession(newHost(context, id, profile, undefined, "legacy"));
    return (await sharing) ?? true;
  }

  close(): void {
    this.#sweeper.cancel();
    for (const session of this.#live.values()) this.#drop(session);
  }

  async #rebuild(context: RequestContext, sealedId: string): Promise<Found> {
    const claims = openSessionId(this.#sealer, context, sealedId);
    if (!claims) return undefined;
    const [id] = claims;
    const rebuilding =
      this.#rebuilding.get(id) ??
      this.#restore(context, sealedId, claims).finally(() => this.#rebuilding.delete(id));
    this.#rebuilding.set(id, rebuilding);
    const found = await rebuilding;
    if (!(found instanceof Session)) return found;
    if (this.#sealer.stateOf(sealedId) === "old") this.#withOldSecret.add(found);
    return this.find(context, sealedId);
  }

  async #restore(context: RequestContext, sealedId: string, claims: SessionClaims): Promise<Found> {
    const record = await this.#sharing.read(claims[0]);
    if (record?.ended) return undefined;
    const session = this.#build(context, sealedId, claims);
    if (!(session instanceof Session)) return session;
    if (record) session.restore(record);
    else this.#incomplete.add(session);
    // Nothing listened for this host meanwhile, and a restart may have brought another config.
    for (const feature of FEATURES) session.listChanged(feature);
    return session;
  }

  /** One at a time, since there may be more of them than the store takes at once. */
  async #catchUp(): Promise<void> {
    await this.#sharing.catchUp();
    for (const session of this.#incomplete) await this.#complete(session);
  }

  async #complete(session: Session): Promise<void> {
    const record = await this.#sharing.read(session.host.session);
    if (!record || !this.#incomplete.delete(session)) return;
    if (record.ended) this.#drop(session);
    else session.restore(record);
  }

  #build(
    context: RequestContext,
    sealedId: string,
    [id, version, profile, name]: SessionClaims,
  ): Session | Failure {
    const { sessions } = this.service.activity;
    if (!sessions.hasRoom(context.caller.id) && !this.#evictOne()) return sessions.refuse();
    sessions.hold(context.caller.id);
    const host = newHost(context, id, profile, name ?? undefined, "legacy");
    const session = new Session(this.service, this.#questions, host, version, this.#sharing);
    this.#live.set(sealedId, session);
    this.#sealedIds.set(id, sealedId);
    return session;
  }

  #drop(session: Session): void {
    const id = session.host.session;
    if (this.#live.delete(this.#sealedIds.get(id) ?? ""))
      this.service.activity.sessions.giveBack(session.host.caller.id);
    this.#sealedIds.delete(id);
    this.#incomplete.delete(session);
    session.close();
  }

  /** Drops the longest idle of a sample. Those looked at go to the back, so that the next sample is another. */
  #evictOne(): boolean {
    let tries = Math.min(EVICTION_TRIES, this.#live.size);
    let idlest: Session | undefined;
    for (const [sealedId, session] of this.#live) {
      if (tries-- === 0) break;
      if (!session.isBusy && session.lastUsed < (idlest?.lastUsed ?? Infinity)) idlest = session;
      this.#live.delete(sealedId);
      this.#live.set(sealedId, session);
    }
    idlest ??= this.#anyIdle();
    if (idlest) this.#drop(idlest);
    return idlest !== undefined;
  }

  /** The oldest sessions are often all busy, being those of hosts that have stayed and hold a stream. */
  #anyIdle(): Session | undefined {
    for (const session of this.#live.values()) if (!session.isBusy) return session;
    return undefined;
  }

  #sweep(): void {
    const { clock } = this.service;
    const now = clock.monotonic();
    for (const session of this.#live.values()) {
      if (session.isBusy) session.lastUsed = now;
      else if (now - session.lastUsed >= IDLE_MS) this.#drop(session);
    }
    this.#sweeper = clock.after(SWEEP_MS, () => this.#sweep());
  }
}

/** What rules read of a token. A key's groups change only by a reload, which tells hosts itself. */
function rightsOf({ caller: { groups, user } }: RequestContext): unknown {
  return user && [groups, user.scopes, user.name];
}
