import type { CredentialSource } from "../auth/credential.js";
import type { Authority } from "../catalog/authority.js";
import type { ServerConfig } from "../config/config.js";
import type { Call, Host } from "../protocol/call.js";
import type { Cancellation } from "../protocol/cancellation.js";
import type { Json } from "../protocol/json.js";
import type { Answer } from "../protocol/jsonrpc.js";
import type { Era, Feature } from "../protocol/mcp.js";
import {
  failedWatch,
  type HostChange,
  type Notice,
  type Owner,
  type Topic,
  type Watch,
  type Watcher,
} from "../protocol/notice.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";
import type { Log } from "../telemetry/log.js";
import { throttled } from "../telemetry/throttle.js";
import { SHARED_PLACE, type LocalBackend, type Place } from "./backend.js";
import type { Budget } from "./budget.js";
import { Dormancy } from "./dormancy.js";
import { Forwarding } from "./forwarding.js";
import type { ParkedCalls } from "./legacy/parked-calls.js";
import type { Link, LinkContext } from "./link.js";
import { Links } from "./links.js";
import { peerOpener, type TransportServices } from "./peers.js";
import { knock, probeConnection } from "./probe.js";
import { mayKeepFiles, Seat } from "./seat.js";
import { Sender } from "./sender.js";

/** What all upstreams share. */
export interface UpstreamServices extends TransportServices {
  readonly log: Log;
  readonly parked: ParkedCalls;
  readonly budgets: { readonly processes: Budget; readonly connections: Budget };
}

/** Where one upstream's words go when they belong to no call. */
export interface Outlet {
  notify(notice: Notice): void;
  /** Puts a question to a host of the connection's owner, if one can be asked. */
  ask(owner: Owner, method: string, params: Json, withdrawal: Cancellation): Promise<Answer> | undefined;
}

/** One server at one address. */
export class Upstream implements LocalBackend {
  readonly log: Log;
  readonly isPersonal: boolean;
  readonly mayKeepFiles: boolean;
  readonly #context: LinkContext;
  readonly #links: Links;
  readonly #sender: Sender;
  readonly #dormancy: Dormancy | undefined;

  constructor(
    readonly config: ServerConfig,
    private readonly services: UpstreamServices,
    credentials: CredentialSource | undefined,
    outlet: Outlet,
  ) {
    const { limits, clock, parked, budgets } = services;
    const forwarding = new Forwarding(config);
    this.log = services.log.child({ server: config.name });
    this.isPersonal = (credentials?.isPerCaller ?? false) || forwarding.identifies;
    this.mayKeepFiles = mayKeepFiles(config);
    this.#context = {
      config,
      limits,
      clock,
      parked,
      forwarding,
      isPersonal: this.isPersonal,
      log: throttled(this.log, clock),
      memory: { dialect: undefined },
      budget: config.transport.type === "stdio" ? budgets.processes : budgets.connections,
      openPeer: peerOpener(config, services, this.log),
      seatAt: (place) => this.seatAt(place),
      notify: (notice) => outlet.notify(notice),
      ask: (...question) => outlet.ask(...question),
    };
    const links = (this.#links = new Links(this.#context, credentials));
    this.#sender = new Sender(config, links);
    if (config.transport.type === "stdio" && !this.isPersonal) {
      this.#dormancy = new Dormancy(config.idleMs, clock, {
        // One that is down goes on being restarted, and reported.
        neededForMs: () => (links.primary.connection.adapter ? links.primary.idleInMs : config.idleMs),
        sleep: () => this.#sleep(),
      });
    }
  }

  get isDormant(): boolean {
    return this.#dormancy?.isDormant ?? false;
  }

  get era(): Era | undefined {
    return this.#links.era;
  }

  get outage(): Failure | undefined {
    return this.#links.primary.connection.outage;
  }

  profileFor(profile: Profile): Profile {
    return this.#links.profileFor(profile);
  }

  ownerFor(host: Host): Owner | undefined {
    return this.#links.ownerFor(host);
  }

  authorityOf(host: Host): Authority {
    return this.#links.authorityOf(host);
  }

  listOwnerFor(host: Host, feature: Feature | undefined): Owner | undefined {
    if (this.isPersonal) return this.#links.forCalls(host).owner;
    if (!feature) return undefined;
    const link = this.linkOf(host);
    return link?.connection.adapter && link.diverged.has(feature) ? link.owner : undefined;
  }

  listProfileFor(profile: Profile): Profile {
    return this.#links.listProfileFor(profile);
  }

  mustStartFor(host: Host, owner: Owner | undefined): boolean {
    return this.config.transport.type === "stdio" && !this.#links.forLists(host, owner).connection.adapter;
  }

  call(call: Call): Promise<Outcome> {
    if (call.parked !== undefined) return this.services.parked.resume(call.parked, call);
    this.#wake();
    return this.#sender.send(call, () => this.#links.forCalls(call.host));
  }

  list(call: Call, owner: Owner | undefined): Promise<Outcome> {
    if (!owner) this.#dormancy?.listed();
    return this.#sender.send(call, () => this.#links.forLists(call.host, owner));
  }

  async watch(host: Host, topic: Topic, watcher: Watcher): Promise<Watch> {
    this.#wake();
    const refusal =
      (await this.prepare(host)) ?? (await this.#links.forCalls(host).role.pass.renew(host.caller));
    return refusal ? failedWatch(refusal) : this.#links.forCalls(host).watchers.watch(topic, watcher);
  }

  update(host: Host, change: HostChange): void {
    this.linkOf(host)?.connection.adapter?.update?.(change);
  }

  endSession(host: Host): void {
    this.#links.endSession(host);
  }

  resetCaller(callerId: string): void {
    for (const [key, { owner }] of this.#links.others) if (owner?.callerId === callerId) this.vacate(key);
  }

  prepare(host: Host): Promise<Failure | undefined> | undefined {
    const links = this.#links;
    const chooseEra = (): Promise<undefined> | undefined => links.chooseEraFor(host)?.then(() => undefined);
    if (!links.needsPrimary) return chooseEra();
    return links.primary.connection.open().then((opened) => ("peer" in opened ? chooseEra() : opened));
  }

  learn(era: Era): void {
    this.#context.memory.dialect ??= era;
  }

  placeOf(host: Host): string | undefined {
    return this.#links.placeOf(host);
  }

  places(): Iterable<Place> {
    return this.#links.others.values();
  }

  place(key: string): Place | undefined {
    return this.#links.at(key);
  }

  seatAt(place: string): Seat | undefined {
    return this.mayKeepFiles ? new Seat(`${this.config.name} ${place}`, this.services) : undefined;
  }

  vacate(key: string): void {
    this.#links.vacate(key);
  }

  /** The link that is this host's own, if it has one. */
  linkOf(host: Host): Link | undefined {
    return this.#links.ownedBy(host);
  }

  /** Asks something harmless, and says why that failed if it did. */
  probe(): Promise<Failure | undefined> {
    return this.isPersonal ? knock(this.#context) : probeConnection(this.#links.primary.connection);
  }

  /** Has every subscription made anew. */
  abandonWatches(): void {
    for (const link of [this.#links.primary, ...this.#links.others.values()]) link.watchers.move();
  }

  restart(): void {
    for (const key of [SHARED_PLACE, ...this.#links.others.keys()]) this.vacate(key);
    // A shared connection is opened by the replica that owns it, when it is next listed.
    if (!this.isPersonal && this.config.isolation !== "shared") void this.#links.primary.connection.open();
  }

  retire(): void {
    for (const link of this.#removeAll()) link.retire();
  }

  async close(): Promise<void> {
    await Promise.all(this.#removeAll().map((link) => link.close()));
  }

  /** Its lists may have changed while it slept. */
  #wake(): void {
    if (this.#dormancy?.called()) this.#context.notify({ kind: "resumed", owner: undefined });
  }

  #sleep(): void {
    this.log.debug("dormant: its listing processes have been stopped");
    this.vacate(SHARED_PLACE);
    for (const [key, { owner }] of this.#links.others) if (!owner) this.vacate(key);
  }

  #removeAll(): Link[] {
    this.#dormancy?.close();
    return this.#links.removeAll();
  }
}
