import type { Authority } from "../../catalog/authority.js";
import type { ServerConfig } from "../../config/config.js";
import { ignore, type Call, type Handler, type Host, type RoutedCall } from "../../protocol/call.js";
import type { Json } from "../../protocol/json.js";
import type { Era, Feature } from "../../protocol/mcp.js";
import {
  failedWatch,
  type HostChange,
  type Notice,
  type Owner,
  type Topic,
  type Watch,
  type Watcher,
} from "../../protocol/notice.js";
import { cancelled, failure, type Failure, type Outcome } from "../../protocol/outcome.js";
import type { Profile } from "../../protocol/profile.js";
import type { Thread, ThreadHandlers } from "../../store/threads.js";
import type { Log } from "../../telemetry/log.js";
import { SHARED_PLACE, type Backend, type LocalBackend } from "../backend.js";
import { replicaOfParked } from "../legacy/parked-calls.js";
import type { Outlet } from "../upstream.js";
import { NEWS, type Cluster, type Member } from "./cluster.js";
import { sendCall, sendWatch, type NotTaken } from "./errands.js";
import { FarQuestions, type FindHost } from "./far-questions.js";
import { Hosting } from "./hosting.js";
import { Mirrors } from "./mirrors.js";
import { Placement } from "./placement.js";
import { openHost, sealHost, writeCall } from "./wire.js";

/** Where this replica's hosts hear of an upstream. */
export interface Audience {
  notify(notice: Notice): void;
  readonly findHost: FindHost;
}

/** A backend among replicas: work that needs a stateful connection goes to the one replica that owns it. */
export class Handover implements Backend, Member {
  readonly config: ServerConfig;
  readonly log: Log;
  readonly isPersonal: boolean;
  readonly addresses: Backend["addresses"];
  farOutage: Failure | undefined;
  readonly #local: LocalBackend;
  readonly #placement: Placement;
  readonly #hosting: Hosting;
  readonly #mirrors: Mirrors;
  readonly #questions: FarQuestions;
  #handler: Handler<RoutedCall> | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly audience: Audience,
    build: (outlet: Outlet) => LocalBackend,
  ) {
    const local = build({
      notify: (notice) => this.#spread(notice),
      ask: (...question) => this.#questions.ask(...question),
    });
    ({ config: this.config, log: this.log, isPersonal: this.isPersonal } = local);
    this.#local = local;
    this.addresses = local.addresses?.bind(local);
    this.#placement = new Placement(cluster, local);
    this.#hosting = new Hosting(cluster, local, this.#placement, (call) => this.#handler!(call));
    this.#mirrors = new Mirrors(local);
    this.#questions = new FarQuestions(cluster, local.config.name, audience.findHost);
  }

  get era(): Era | undefined {
    return this.#local.era;
  }

  get outage(): Failure | undefined {
    return this.#local.outage;
  }

  /** A shared server's process may be awake on its owner. */
  get isDormant(): boolean | undefined {
    return this.config.isolation !== "shared" && this.#local.isDormant;
  }

  /** `guarded` runs on the owner, so that its breakers and its cap see every call on the connection. */
  around(guarded: Handler<RoutedCall>): Handler<RoutedCall> {
    const { holds } = this.cluster;
    const handler: Handler<RoutedCall> = async (call) => {
      const outcome = await guarded(call);
      if (call.parked !== undefined) holds.end(call.parked);
      if (outcome.kind === "input_required" && outcome.parked !== undefined)
        holds.add(outcome.parked, call.cancellation);
      return outcome;
    };
    this.#handler = handler;
    return (call) => {
      if (call.parked !== undefined) return this.#resume(call, handler);
      const isKnown = this.era !== undefined && !this.#local.prepare(call.host);
      const isStateless = isKnown && this.#local.placeOf(call.host) === undefined;
      return isStateless ? guarded(call) : this.#dispatch(call, {}, () => handler(call));
    };
  }

  call(call: Call): Promise<Outcome> {
    return this.#local.call(call);
  }

  list(call: Call, owner: Owner | undefined): Promise<Outcome> {
    const here = (): Promise<Outcome> => this.#local.list(call, owner);
    return owner || this.config.isolation === "shared" ? this.#dispatch(call, { list: true }, here) : here();
  }

  async watch(host: Host, topic: Topic, watcher: Watcher): Promise<Watch> {
    // It would start another process here, and so keep the place from the other replicas.
    if (this.#local.mayKeepFiles && this.cluster.isDraining())
      return failedWatch(failure("shutting_down", "its replica is shutting down"));
    const result = await this.#atPlace(
      host,
      () => this.#local.watch(host, topic, watcher),
      (replica, request) => sendWatch(this.cluster, replica, { ...request, topic }, watcher),
    );
    return "kind" in result ? failedWatch(result) : result;
  }

  profileFor(profile: Profile): Profile {
    return this.#local.profileFor(profile);
  }

  listProfileFor(profile: Profile): Profile {
    return this.#local.listProfileFor(profile);
  }

  ownerFor(host: Host): Owner | undefined {
    return this.#local.ownerFor(host);
  }

  authorityOf(host: Host): Authority {
    return this.#local.authorityOf(host);
  }

  listOwnerFor(host: Host, feature: Feature | undefined): Owner | undefined {
    const own = this.#local.listOwnerFor(host, feature);
    return (
      own ??
      (feature && !this.#mirrors.isEmpty
        ? this.#mirrors.ownerOf(this.#local.placeOf(host), feature)
        : undefined)
    );
  }

  mustStartFor(host: Host, owner: Owner | undefined): boolean {
    const isElsewhere = owner ? !this.isPersonal : this.config.isolation === "shared";
    return !isElsewhere && this.#local.mustStartFor(host, owner);
  }

  update(host: Host, change: HostChange): void {
    this.#local.update(host, change);
    if (this.#local.placeOf(host) !== undefined) this.#tell({ host: this.#seal(host), change });
  }

  endSession(host: Host): void {
    this.#local.endSession(host);
    if (this.config.isolation === "session") this.#tell({ host: this.#seal(host) });
  }

  resetCaller(callerId: string): void {
    this.#local.resetCaller(callerId);
  }

  resetAddressCircuits(): void {
    this.#local.resetAddressCircuits?.();
  }

  restart(): void {
    this.#local.restart();
  }

  retire(): void {
    this.#local.retire();
  }

  close(): Promise<void> {
    return this.#local.close();
  }

  hasPlace(key: string): boolean {
    return this.#local.place(key) !== undefined || (this.#local.seatAt?.(key)?.isTaken ?? false);
  }

  vacate(key: string): void {
    this.#local.vacate(key);
  }

  accept(request: Json, thread: Thread): ThreadHandlers {
    const offer = request.get("offer")?.string;
    return offer === undefined
      ? this.#hosting.accept(request, thread)
      : this.#questions.acceptOffer(offer, thread);
  }

  hear(news: Json, from: string): void {
    const health = news.get("health")?.decode() as { outage?: Failure } | undefined;
    if (health) this.farOutage = health.outage;
    if (news.get("notice")) return this.audience.notify(this.#mirrors.read(news));
    if (news.get("question")) return this.#questions.hear(news, from);
    const host = openHost(this.cluster.sealer, this.config, news.get("host"));
    const change = news.get("change")?.decode() as HostChange | undefined;
    if (host && change) this.#local.update(host, change);
    else if (host) this.#local.endSession(host);
  }

  greet(replica: string): void {
    for (const { owner, diverged } of this.#local.places()) {
      if (!owner || diverged.size === 0) continue;
      const news = { server: this.config.name, ...this.#mirrors.write({ kind: "interrupted", owner }) };
      this.cluster.bus.send(replica, NEWS, news).catch(ignore);
    }
  }

  catchUp(): void {
    this.audience.notify({ kind: "resumed", owner: undefined });
  }

  /** What is heard on a connection that every replica has for itself needs no telling. */
  #spread(notice: Notice): void {
    this.audience.notify(notice);
    const isOwned = "owner" in notice && notice.owner !== undefined;
    if (
      notice.kind === "resource_updated" ||
      (isOwned ? this.#isOnAPlace(notice.owner!) : this.#placement.holds(SHARED_PLACE))
    ) {
      const health = !isOwned && this.#placement.holds(SHARED_PLACE) ? { outage: this.outage } : undefined;
      this.#tell({ ...this.#mirrors.write(notice), health });
    }
  }

  #isOnAPlace({ key }: Owner): boolean {
    return this.#placement.holds(key) || !this.isPersonal;
  }

  #tell(news: object): void {
    this.cluster.bus.broadcast(NEWS, { server: this.config.name, ...news });
  }

  #seal(host: Host): string {
    return sealHost(this.cluster.sealer, this.config, host);
  }

  #send(replica: string, request: object, call: Call): Promise<Outcome | NotTaken> {
    if (call.cancellation.reason) return Promise.resolve(cancelled(false));
    return sendCall(this.cluster, replica, { ...request, call: writeCall(call) }, call, (era) =>
      this.#local.learn(era),
    );
  }

  async #dispatch(call: Call, kind: object, here: () => Promise<Outcome>): Promise<Outcome> {
    const outcome = await this.#atPlace(call.host, here, (replica, request) =>
      this.#send(replica, { ...request, ...kind }, call),
    );
    if (outcome.kind !== "failed") this.farOutage = undefined;
    return outcome;
  }

  async #resume(call: RoutedCall, handler: Handler<RoutedCall>): Promise<Outcome> {
    const replica = replicaOfParked(call.parked!);
    if (replica === this.cluster.bus.replica) return handler(call);
    const outcome = await this.#send(
      replica,
      { server: this.config.name, host: this.#seal(call.host) },
      call,
    );
    if (typeof outcome !== "string") return outcome;
    return failure("crashed", "the replica on which the call was waiting has stopped", { sent: true });
  }

  async #atPlace<T extends object>(
    host: Host,
    here: () => Promise<T>,
    there: (replica: string, request: object) => Promise<T | NotTaken>,
  ): Promise<T | Failure> {
    const unknown = await this.#local.prepare(host);
    if (unknown) return unknown;
    const place = this.#local.placeOf(host);
    if (place === undefined) return here();
    return this.#placement.run(
      place,
      () => {
        for (const notice of this.#mirrors.forget(place)) this.#spread(notice);
        return here();
      },
      (replica) =>
        there(replica, {
          server: this.config.name,
          place,
          sharing: this.#placement.sharing,
          host: this.#seal(host),
        }),
    );
  }
}
