import type { CredentialSource } from "../auth/credential.js";
import type { ServerConfig } from "../config/config.js";
import type { Call, Host } from "../protocol/call.js";
import { GATEWAY } from "../protocol/caller.js";
import { isListing, type Era } from "../protocol/mcp.js";
import { failedWatch, type Owner, type Topic, type Watch, type Watcher } from "../protocol/notice.js";
import { cancelled, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { NO_CAPABILITIES, type Profile } from "../protocol/profile.js";
import type { Log } from "../telemetry/log.js";
import { throttled } from "../telemetry/throttle.js";
import type { ConnectionQuota } from "./connection-quota.js";
import { IdleShutdown } from "./idle-shutdown.js";
import { fixedSecretsOf, type FixedSecrets } from "./fixed-secrets.js";
import { ForwardedHeaders } from "./forwarded-headers.js";
import { probeLegacySide, probeReachability } from "./handshake.js";
import type { TransportServices } from "./kinds/transport.js";
import { LegacySide } from "./legacy-side.js";
import type { ParkedCalls } from "./parked-calls.js";
import { SessionCredentials } from "./session-credentials.js";
import { connectionOpener } from "./connection-opener.js";
import type { ProcessQuota } from "./process-quota.js";
import type { ProcessLocks } from "./process-lock.js";
import { closedFailure, type SessionContext } from "./session-context.js";
import { UpstreamSession } from "./session.js";
import { SessionTable } from "./session-table.js";
import { Sharing } from "./sharing.js";
import {
  SHARED_KEY,
  type AffinityKey,
  type SessionStatus,
  type Upstream,
  type UpstreamListener,
  type UpstreamSignal,
  type UpstreamStatus,
} from "./upstream.js";

/** Opening the primary session and then the caller's, each once more after a change of era, and sending. */
const MAX_STEPS = 5;

/** What all upstreams share. */
export interface UpstreamServices extends TransportServices {
  readonly parked: ParkedCalls;
  readonly locks: ProcessLocks;
  readonly openSessions: { isOpen(hostSession: string): boolean };
  readonly connectionQuotas: { readonly processes: ProcessQuota; readonly connections: ConnectionQuota };
}

export interface UpstreamOptions {
  readonly config: ServerConfig;
  readonly services: UpstreamServices;
  readonly credentials: CredentialSource | undefined;
  readonly listener: UpstreamListener;
  readonly log: Log;
}

/** The sessions with one server at one address. It puts each request on the right one, opening that if need be. */
export class SessionPool implements Upstream, UpstreamStatus {
  readonly status: UpstreamStatus = this;
  readonly addresses = [];
  readonly isPersonal: boolean;
  readonly sharing: Sharing;
  readonly log: Log;
  readonly #context: SessionContext;
  readonly #fixedSecrets: FixedSecrets;
  readonly #idleShutdown: IdleShutdown | undefined;
  /** Lists and listens for everyone. It also carries the calls of a stateless or `shared` server. */
  #primary: UpstreamSession;
  /** Callers' own sessions, and those that list for hosts with other capabilities. */
  readonly #others: SessionTable;
  #isClosed = false;

  constructor(private readonly options: UpstreamOptions) {
    const { config, services, credentials, listener, log } = options;
    const { limits, clock, parked, connectionQuotas } = services;
    const { startsProcess } = config.transport.traits;
    const forwarding = new ForwardedHeaders(config);
    const isPersonal = (this.isPersonal = (credentials?.isPerCaller ?? false) || forwarding.identifies);
    // Nothing is opened for everyone, so a first call would otherwise look for an owner that it does not need.
    const era = isPersonal && config.era === "modern" ? config.era : undefined;
    const detected = { era, usesFallback: false, legacySide: new LegacySide(clock) };
    this.sharing = new Sharing(config, isPersonal, detected, forwarding);
    this.log = log;
    this.#others = new SessionTable((id) => services.openSessions.isOpen(id));
    this.#fixedSecrets = fixedSecretsOf(config);
    this.#context = {
      config,
      limits,
      clock,
      parked,
      forwarding,
      detected,
      listener,
      isPersonal,
      startsProcess,
      log: throttled(log, clock),
      quota: startsProcess ? connectionQuotas.processes : connectionQuotas.connections,
      openConnection: connectionOpener(config, services, log),
    };
    this.#primary = this.#newPrimary();
    if (startsProcess && !isPersonal) {
      this.#idleShutdown = new IdleShutdown(config.idleMs, clock, {
        // One that is down goes on being restarted, and reported.
        neededForMs: () => (this.#primary.isOpen ? this.#primary.idleInMs : config.idleMs),
        stop: () => this.#stopListingSessions(),
      });
    }
  }

  get era(): Era | undefined {
    return this.#context.detected.era;
  }

  get outage(): Failure | undefined {
    return this.#primary.outage;
  }

  get isDormant(): boolean {
    return this.#idleShutdown?.isDormant ?? false;
  }

  get listCapabilities(): Profile {
    return this.sharing.listCapabilities;
  }

  hasSession(key: string): boolean {
    return key === SHARED_KEY || this.#others.under(key).length > 0;
  }

  /** The session is chosen anew once it has opened, since its handshake can show the era to be another. */
  async call(call: Call): Promise<Outcome> {
    const { host, cancellation, forEveryone } = call;
    const isList = isListing(call.method);
    if (!isList) this.#noteCall();
    else if (forEveryone) this.#idleShutdown?.listed();
    for (let step = 0; step < MAX_STEPS; step++) {
      const finding = isList ? undefined : this.#findLegacySide(host);
      if (finding) await cancellation.race(finding);
      if (cancellation.reason) return cancelled(false);
      if (this.#isClosed) return closedFailure();
      const session = this.#sessionFor(host, forEveryone);
      const outcome = await session.send(call);
      if (outcome)
        return call.method === "tools/call" ? this.#others.withEvictionNote(session, outcome) : outcome;
      // Its handshake showed that the host belongs on another.
      if (session.owner && session !== this.ownSessionOf(host) && !session.isWorking) this.#end(session);
    }
    return failure("unreachable", "each connection to it ends as soon as it has begun");
  }

  async watch(host: Host, topic: Topic, watcher: Watcher): Promise<Watch> {
    this.#noteCall();
    const key = await this.affinity(host);
    if (typeof key === "object") return failedWatch(key);
    return this.#isClosed
      ? failedWatch(closedFailure())
      : this.#sessionFor(host, false).watch(host, topic, watcher);
  }

  affinity(host: Host): AffinityKey | Promise<AffinityKey | Failure> {
    if (this.sharing.dependsOnUnknownEra)
      return this.#primary.open().then((problem) => problem ?? this.affinity(host));
    return (
      this.#findLegacySide(host)?.then(() => this.sharing.affinityOf(host)) ?? this.sharing.affinityOf(host)
    );
  }

  sessionOf(host: Host, forEveryone = false): SessionStatus {
    const key = this.#keyOf(host, forEveryone);
    if (key === undefined) return this.#primary;
    const owner = (): Owner | undefined => (forEveryone ? undefined : this.sharing.ownerOf(host, key));
    return this.#others.get(key) ?? { owner: owner(), isOpen: false, token: undefined };
  }

  /** The session that is this host's own, if it has one. */
  ownSessionOf(host: Host): UpstreamSession | undefined {
    return this.#others.isEmpty ? undefined : this.#others.get(this.sharing.ownKeyOf(host) ?? SHARED_KEY);
  }

  /** The host's own session, or else another of its caller's that it might take over. */
  relatedSessionOf(host: Host): UpstreamSession | undefined {
    if (this.#others.isEmpty || this.sharing.ownKeyOf(host) === undefined) return undefined;
    return this.ownSessionOf(host) ?? this.#others.under(this.sharing.groupOf(host))[0];
  }

  signal(signal: UpstreamSignal): void {
    switch (signal.kind) {
      case "host_changed":
        return this.ownSessionOf(signal.host)?.update(signal.change);
      case "host_left": {
        const session =
          this.options.config.isolation === "session" ? this.ownSessionOf(signal.host) : undefined;
        return session?.owner?.session ? this.#end(session, false) : undefined;
      }
      case "account_changed":
        return this.#endEach(({ owner }) => owner?.callerId === signal.callerId);
      case "end_session":
        if (signal.key === SHARED_KEY) return this.#end(this.#primary);
        return this.#endEach(({ owner }) => owner?.affinity === signal.key);
      case "restart":
        this.#end(this.#primary);
        this.#endEach(() => true);
        // A shared session is opened by the replica that owns it, when it is next listed.
        if (!this.isPersonal && this.options.config.isolation !== "shared") void this.#primary.open();
        return;
      case "era_found":
        this.#context.detected.era ??= signal.era;
        return;
      case "reset_circuits":
        return;
    }
  }

  /** Sends a health check, and gives its failure if it has one. */
  probe(): Promise<Failure | undefined> {
    if (!this.isPersonal) return this.#primary.probe();
    const { openConnection, config } = this.#context;
    return probeReachability(
      () => openConnection(GATEWAY.id, new SessionCredentials(undefined, GATEWAY, {}), false),
      config,
    );
  }

  /** Drops every subscription, so that its watchers subscribe again. */
  abandonWatches(): void {
    for (const session of [this.#primary, ...this.#others.all()]) session.watchers.abandon();
  }

  async close({ drain }: { readonly drain: boolean }): Promise<void> {
    const sessions = [this.#primary, ...this.#others.all()];
    this.#isClosed = true;
    for (const session of sessions) this.#others.delete(session);
    this.#idleShutdown?.close();
    await Promise.all(sessions.map((session) => session.close(drain)));
  }

  #keyOf(host: Host, forEveryone: boolean): string | undefined {
    if (!forEveryone) return this.sharing.ownKeyOf(host);
    const profile = this.sharing.listingProfileOf(host);
    return profile === NO_CAPABILITIES ? undefined : `${profile}`;
  }

  #sessionFor(host: Host, forEveryone: boolean): UpstreamSession {
    const key = this.sharing.dependsOnUnknownEra ? undefined : this.#keyOf(host, forEveryone);
    if (key === undefined) return this.#primary;
    const known = this.#others.get(key);
    if (known) return known;
    const owner = forEveryone ? undefined : this.sharing.ownerOf(host, key);
    const left = owner?.session && this.sharing.reusesSessions ? this.#others.takeOver(owner) : undefined;
    return left ?? this.#others.add(key, this.#newSession(key, host, owner));
  }

  /** Without an owner, it lists for everyone whose host has this one's capabilities. */
  #newSession(key: string, host: Host, owner: Owner | undefined): UpstreamSession {
    const { sharing } = this;
    const { config, services } = this.options;
    return new UpstreamSession(this.#context, {
      owner,
      profile: owner ? sharing.profileOf(host) : sharing.listingProfileOf(host),
      prefersLegacy: owner !== undefined && sharing.prefersLegacy(host),
      credentials: this.#credentialsFor(owner && host),
      lock: owner && services.locks.lockFor(config, key),
      expire: (session, wasEvicted) => {
        if (wasEvicted && session.owner) this.#others.noteEviction(session.owner);
        this.#end(session);
      },
    });
  }

  #newPrimary(): UpstreamSession {
    const { config, services } = this.options;
    return new UpstreamSession(this.#context, {
      owner: undefined,
      profile: this.sharing.primaryProfile,
      prefersLegacy: false,
      credentials: this.#credentialsFor(undefined),
      lock: config.isolation === "shared" ? services.locks.lockFor(config, SHARED_KEY) : undefined,
      expire: undefined,
    });
  }

  #credentialsFor(host: Host | undefined): SessionCredentials {
    const own = this.isPersonal ? host : undefined;
    const forwarded = own ? this.#context.forwarding.forConnection(own) : {};
    return new SessionCredentials(
      this.options.credentials,
      own?.caller ?? GATEWAY,
      forwarded,
      this.#fixedSecrets,
    );
  }

  /** Something to wait for, if it is not yet known in which era this host is to be served. */
  #findLegacySide(host: Host): Promise<void> | undefined {
    if (!this.sharing.mayPreferLegacy(host)) return undefined;
    const { detected, openConnection } = this.#context;
    return detected.legacySide.findOut(async () => {
      const credentials = this.#credentialsFor(host);
      return (
        (await credentials.renew()) ??
        probeLegacySide(() => openConnection(GATEWAY.id, credentials, false), this.#context)
      );
    });
  }

  #end(session: UpstreamSession, drain = true): void {
    if (this.#isClosed) return;
    if (session === this.#primary) this.#primary = this.#newPrimary();
    else this.#others.delete(session);
    void session.close(drain);
  }

  #endEach(isToEnd: (session: UpstreamSession) => boolean): void {
    for (const session of this.#others.all()) if (isToEnd(session)) this.#end(session);
  }

  /** Its lists may have changed while it was dormant. */
  #noteCall(): void {
    if (this.#idleShutdown?.called()) this.options.listener.notify({ kind: "resumed", owner: undefined });
  }

  #stopListingSessions(): void {
    this.log.debug("dormant: its listing processes have been stopped");
    this.#end(this.#primary);
    this.#endEach(({ owner }) => !owner);
  }
}
