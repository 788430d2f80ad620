import type { ServerConfig } from "../config/config.js";
import { ignore, type Call, type Host } from "../protocol/call.js";
import type { Json } from "../json/json.js";
import {
  failedWatch,
  type HostChange,
  type Notice,
  type Topic,
  type Watch,
  type Watcher,
} from "../protocol/notice.js";
import { cancelled, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { replicaOfParked } from "../upstream/parked-calls.js";
import type { UpstreamOptions } from "../upstream/session-pool.js";
import {
  SHARED_KEY,
  type AffinityKey,
  type SessionStatus,
  type Upstream,
  type UpstreamListener,
  type UpstreamSignal,
  type UpstreamStatus,
} from "../upstream/upstream.js";
import { NEWS, type Cluster, type ClusterMember } from "./cluster.js";
import { ForwardedCallHandler } from "./forwarded-call-handler.js";
import { forwardCall, forwardWatch, type NotTaken } from "./forwarded-calls.js";
import { Ownership } from "./ownership.js";
import { RemoteQuestions } from "./remote-questions.js";
import type { ReplicaStream, StreamListener } from "./replica-streams.js";
import { openHost, readPlain, sealHost, writeCall } from "./wire.js";

/** An upstream among replicas: work that needs a process or legacy session goes to the replica that owns it. */
export class OwnerForwarder implements Upstream, ClusterMember {
  readonly status: UpstreamStatus;
  readonly #config: ServerConfig;
  readonly #listener: UpstreamListener;
  readonly #local: Upstream;
  readonly #ownership: Ownership;
  readonly #handler: ForwardedCallHandler;
  readonly #questions: RemoteQuestions;
  /** What has changed on each caller's session here, by its key and the feature, for replicas that join later. */
  readonly #listChanges = new Map<string, Map<string, Notice>>();
  /** Subscriptions that another replica may carry, where closing the local upstream would not end them. */
  readonly #remoteWatchers = new Set<Watcher>();
  #remoteOutage: Failure | undefined;

  /** `newLocal` includes the breakers and the cap, so that those on the owner see every call on a session. */
  constructor(
    private readonly cluster: Cluster,
    { config, listener, services, log }: UpstreamOptions,
    newLocal: (listener: UpstreamListener) => Upstream,
  ) {
    this.#config = config;
    this.#listener = listener;
    this.#questions = new RemoteQuestions(cluster, config.name, listener);
    const local = (this.#local = newLocal({
      notify: (notice) => this.#publishNotice(notice),
      findHost: (...question) => this.#questions.findHost(...question),
    }));
    this.#ownership = new Ownership(cluster, config, local, services.locks);
    this.#handler = new ForwardedCallHandler(cluster, config, local, this.#ownership, log);
    this.status = statusAmongReplicas(local.status, config, () => this.#remoteOutage);
  }

  call(call: Call): Promise<Outcome> {
    if (call.parked !== undefined) return this.#resume(call, replicaOfParked(call.parked));
    // Each replica lists for itself, unless that would take a second process of a shared server.
    const key = call.forEveryone && !this.#isShared ? undefined : this.affinity(call.host);
    return key === undefined ? this.#local.call(call) : this.#callAtOwner(key, call);
  }

  async watch(host: Host, topic: Topic, watcher: Watcher): Promise<Watch> {
    const key = await this.affinity(host);
    if (key === undefined) return this.#local.watch(host, topic, watcher);
    if (typeof key === "object") return failedWatch(key);
    // It could start a process here, and so keep the key from the other replicas.
    if (this.cluster.isDraining())
      return failedWatch(failure("shutting_down", "its replica is shutting down"));
    const watch = await this.#ownership.atOwner(
      key,
      () => this.#local.watch(host, topic, watcher),
      (replica) => forwardWatch(this.cluster, replica, { ...this.#requestFor(host, key), topic }, watcher),
    );
    if ("kind" in watch) return failedWatch(watch);
    this.#remoteWatchers.add(watcher);
    const stop = (): void => {
      this.#remoteWatchers.delete(watcher);
      watch.stop();
    };
    return { started: watch.started, stop };
  }

  affinity(host: Host): AffinityKey | Promise<AffinityKey | Failure> {
    return this.#local.affinity(host);
  }

  /** A shared session may be open on its owner. */
  sessionOf(host: Host, forEveryone?: boolean): SessionStatus {
    const session = this.#local.sessionOf(host, forEveryone);
    return this.#isShared ? { owner: undefined, token: session.token, isOpen: true } : session;
  }

  signal(signal: UpstreamSignal): void {
    this.#local.signal(signal);
    if (signal.kind === "host_changed" && this.sessionOf(signal.host).owner)
      this.#tell({ host: this.#seal(signal.host), change: signal.change });
    if (signal.kind === "host_left" && this.#config.isolation === "session")
      this.#tell({ host: this.#seal(signal.host) });
  }

  close(options: { readonly drain: boolean }): Promise<void> {
    for (const watcher of this.#remoteWatchers) watcher.lost();
    return this.#local.close(options);
  }

  hasState(key: string): boolean {
    return this.#ownership.hasState(key);
  }

  lose(key: string): void {
    this.#local.signal({ kind: "end_session", key });
  }

  accept(request: Json, stream: ReplicaStream): StreamListener {
    const offer = request.get("offer")?.string;
    return offer === undefined
      ? this.#handler.accept(request, stream)
      : this.#questions.acceptOffer(offer, stream);
  }

  hear(news: Json, from: string): void {
    const health = news.get("health")?.decode() as { outage?: Failure } | undefined;
    if (health) this.#remoteOutage = health.outage;
    const notice = news.get("notice");
    if (notice) return this.#listener.notify(readPlain<Notice>(notice));
    if (news.get("question")) return this.#questions.hear(news, from);
    const host = openHost(this.cluster.sealer, this.#config, news.get("host"));
    const change = news.get("change")?.decode() as HostChange | undefined;
    if (host)
      this.#local.signal(change ? { kind: "host_changed", host, change } : { kind: "host_left", host });
  }

  greet(replica: string): void {
    for (const notice of [...this.#listChanges.values()].flatMap((each) => [...each.values()]))
      this.cluster.bus.send(replica, NEWS, { server: this.#config.name, notice }).catch(ignore);
  }

  catchUp(): void {
    this.#listener.notify({ kind: "resumed", owner: undefined });
  }

  get #isShared(): boolean {
    return this.#config.isolation === "shared";
  }

  async #callAtOwner(finding: string | Promise<AffinityKey | Failure>, call: Call): Promise<Outcome> {
    const key = await finding;
    if (key === undefined) return this.#local.call(call);
    if (typeof key === "object") return key;
    const outcome = await this.#ownership.atOwner(
      key,
      () => this.#local.call(call),
      (replica) => this.#forward(replica, call, key),
    );
    if (outcome.kind !== "failed") this.#remoteOutage = undefined;
    return outcome;
  }

  async #resume(call: Call, replica: string): Promise<Outcome> {
    if (replica === this.cluster.bus.replica) return this.#local.call(call);
    const outcome = await this.#forward(replica, call, undefined);
    if (typeof outcome !== "string") return outcome;
    return failure("crashed", "the replica on which the call was waiting has stopped", { sent: true });
  }

  #forward(replica: string, call: Call, key: AffinityKey): Promise<Outcome | NotTaken> {
    if (call.cancellation.reason) return Promise.resolve(cancelled(false));
    const request = { ...this.#requestFor(call.host, key), call: writeCall(call) };
    return forwardCall(this.cluster, replica, request, call, (era) =>
      this.#local.signal({ kind: "era_found", era }),
    );
  }

  #requestFor(host: Host, key: AffinityKey): object {
    return {
      server: this.#config.name,
      place: key, // the affinity key, under the name that released versions read
      sharing: this.#ownership.sharing,
      host: this.#seal(host),
    };
  }

  /** Broadcasts a notice, unless it came on a session that every replica has for itself. */
  #publishNotice(notice: Notice): void {
    this.#listener.notify(notice);
    const owner = "owner" in notice ? notice.owner : undefined;
    if (!owner) {
      const ownsShared = this.#ownership.holds(SHARED_KEY);
      const health = ownsShared ? { outage: this.status.outage } : undefined;
      if (ownsShared || notice.kind === "resource_updated") this.#tell({ notice, health });
      return;
    }
    if (notice.kind === "session_reset" || notice.kind === "session_closed")
      this.#listChanges.delete(owner.key);
    if (this.status.isPersonal && !this.#ownership.holds(owner.affinity)) return;
    if (notice.kind === "list_changed")
      this.#listChanges.set(
        owner.key,
        (this.#listChanges.get(owner.key) ?? new Map()).set(notice.feature, notice),
      );
    this.#tell({ notice });
  }

  #tell(news: object): void {
    this.cluster.bus.broadcast(NEWS, { server: this.#config.name, ...news });
  }

  #seal(host: Host): string {
    return sealHost(this.cluster.sealer, this.#config, host);
  }
}

function statusAmongReplicas(
  local: UpstreamStatus,
  { isolation }: ServerConfig,
  remoteOutage: () => Failure | undefined,
): UpstreamStatus {
  return {
    isPersonal: local.isPersonal,
    hasSession: (key) => local.hasSession(key),
    get era() {
      return local.era;
    },
    get outage() {
      return local.outage;
    },
    get remoteOutage() {
      return remoteOutage();
    },
    // A shared server's process may be running on its owner.
    get isDormant() {
      return isolation !== "shared" && local.isDormant;
    },
    get listCapabilities() {
      return local.listCapabilities;
    },
    get addresses() {
      return local.addresses;
    },
  };
}
