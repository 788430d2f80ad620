import type { CredentialSource } from "../auth/credential.js";
import type { Authority } from "../catalog/authority.js";
import type { HttpConfig, ServerConfig } from "../config/config.js";
import type { Call, Host } from "../protocol/call.js";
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
import { cancelled, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";
import { isSafeToResend } from "../resilience/resend.js";
import type { Log } from "../telemetry/log.js";
import { Address, isTrouble, STANDING, type Send } from "./address.js";
import { SHARED_PLACE, type AddressStatus, type LocalBackend, type Place } from "./backend.js";
import { Balancer, type Need } from "./balancer.js";
import { Upstream, type Outlet, type UpstreamServices } from "./upstream.js";

const sendCall: Send = (upstream, call) => upstream.call(call);

/** A server at one address is an `Upstream`, with nothing around it. */
export function localBackend(
  config: ServerConfig,
  services: UpstreamServices,
  credentials: CredentialSource | undefined,
  outlet: Outlet,
): LocalBackend {
  const { transport } = config;
  if (transport.type === "stdio" || !transport.urls)
    return new Upstream(config, services, credentials, outlet);
  const transports = transport.urls.map((url) => ({ ...transport, url }));
  return new Pool(config, transports, services, credentials, outlet);
}

/** One server at several addresses. Each has an `Upstream`, which keeps callers apart as its own era needs. */
class Pool implements LocalBackend {
  readonly log: Log;
  readonly isPersonal: boolean;
  readonly #addresses: readonly Address[];
  readonly #balancer: Balancer;
  #hasStarted = false;
  #wasOut = false;

  constructor(
    readonly config: ServerConfig,
    transports: readonly HttpConfig[],
    private readonly services: UpstreamServices,
    credentials: CredentialSource | undefined,
    private readonly outlet: Outlet,
  ) {
    this.log = services.log.child({ server: config.name });
    this.#addresses = transports.map((transport) => {
      const { origin, pathname } = new URL(transport.url);
      const url = origin + pathname;
      const notify = (notice: Notice): void => {
        outlet.notify(notice);
        address.hear(notice);
      };
      const own = { ...services, log: services.log.child({ address: url }) };
      const upstream = new Upstream({ ...config, transport }, own, credentials, {
        notify,
        ask: (...question) => outlet.ask(...question),
      });
      const address = new Address(url, upstream, services.clock, () => this.#review());
      return address;
    });
    this.isPersonal = this.#addresses[0]!.upstream.isPersonal;
    this.#balancer = new Balancer(this.#addresses, config.isolation === "shared");
  }

  get era(): Era | undefined {
    return this.#strictest.era;
  }

  get outage(): Failure | undefined {
    return this.#addresses.every(({ outage }) => outage) ? this.#addresses[0]!.outage : undefined;
  }

  addresses(): AddressStatus[] {
    return this.#addresses.map(({ status }) => status);
  }

  resetAddressCircuits(): void {
    for (const address of this.#addresses) address.resetCircuit();
  }

  profileFor(profile: Profile): Profile {
    return this.#strictest.profileFor(profile);
  }

  /** A modern address tells the most profiles apart. */
  listProfileFor(profile: Profile): Profile {
    return (this.#speaking("modern") ?? this.#strictest).listProfileFor(profile);
  }

  ownerFor(host: Host): Owner | undefined {
    return this.#strictestFor(host).ownerFor(host);
  }

  authorityOf(host: Host): Authority {
    return (this.#balancer.homeOf(host)?.upstream ?? this.#strictest).authorityOf(host);
  }

  listOwnerFor(host: Host, feature: Feature | undefined): Owner | undefined {
    const address = this.isPersonal ? this.#balancer.choose(host, "call") : this.#balancer.homeOf(host);
    return address?.upstream.listOwnerFor(host, feature);
  }

  mustStartFor(): boolean {
    return false;
  }

  call(call: Call): Promise<Outcome> {
    if (call.parked !== undefined) return this.services.parked.resume(call.parked, call);
    const isSequel = this.#isMixed && (call.method.startsWith("tasks/") || call.params.get("requestState"));
    return this.#send(call, isSequel ? "sequel" : "call", sendCall);
  }

  list(call: Call, owner: Owner | undefined): Promise<Outcome> {
    const need = owner || this.config.isolation === "shared" ? "call" : "list";
    return this.#send(call, need, (upstream, each) => upstream.list(each, owner));
  }

  async watch(host: Host, topic: Topic, watcher: Watcher): Promise<Watch> {
    const refusal = await this.prepare(host);
    if (refusal) return failedWatch(refusal);
    const { upstream } = this.#balancer.choose(host, topic.kind === "task" ? "sequel" : "call")!;
    return upstream.watch(host, topic, watcher);
  }

  update(host: Host, change: HostChange): void {
    for (const { upstream } of this.#addresses) upstream.update(host, change);
  }

  endSession(host: Host): void {
    for (const { upstream } of this.#addresses) upstream.endSession(host);
  }

  resetCaller(callerId: string): void {
    for (const { upstream } of this.#addresses) upstream.resetCaller(callerId);
  }

  prepare(host: Host): Promise<Failure | undefined> | undefined {
    const chooseEra = (): Promise<Failure | undefined> | undefined => {
      const { upstream } = this.#balancer.choose(host, "list")!;
      return upstream.era ? upstream.prepare(host) : undefined;
    };
    return this.#findEra()?.then((refusal) => refusal ?? chooseEra()) ?? chooseEra();
  }

  /** Waits for the first address that answers, so that one which hangs holds nothing up. */
  #findEra(): Promise<Failure | undefined> | undefined {
    if (!this.#hasStarted) for (const address of this.#addresses) void address.verify();
    this.#hasStarted = true;
    if (this.era || this.isPersonal) return undefined;
    return new Promise((resolve) => {
      const probes = this.#addresses.map(({ upstream }) => upstream.probe());
      for (const probe of probes) void probe.then((problem) => problem ?? resolve(undefined));
      void Promise.all(probes).then(([first]) => resolve(first && { ...first, server: this.config.name }));
    });
  }

  /** Another replica's word is of one address, so it is taken only where none can be asked. */
  learn(era: Era): void {
    if (this.isPersonal && !this.era) for (const { upstream } of this.#addresses) upstream.learn(era);
  }

  placeOf(host: Host): string | undefined {
    return this.#strictestFor(host).placeOf(host);
  }

  places(): Iterable<Place> {
    return this.#addresses.flatMap(({ upstream }) => [...upstream.places()]);
  }

  place(key: string): Place | undefined {
    return this.#addresses.find(({ upstream }) => upstream.place(key))?.upstream.place(key);
  }

  vacate(key: string): void {
    if (key === SHARED_PLACE) this.#balancer.sharedHome?.upstream.vacate(key);
    else for (const { upstream } of this.#addresses) upstream.vacate(key);
  }

  restart(): void {
    for (const { upstream } of this.#addresses) upstream.restart();
    for (const address of this.#addresses) void address.verify();
  }

  retire(): void {
    for (const address of this.#addresses) address.close();
    for (const { upstream } of this.#addresses) upstream.retire();
  }

  async close(): Promise<void> {
    for (const address of this.#addresses) address.close();
    await Promise.all(this.#addresses.map(({ upstream }) => upstream.close()));
  }

  /** While any address may hold state, the whole server is treated as holding it. */
  get #strictest(): Upstream {
    return this.#speaking("legacy") ?? this.#speaking("modern") ?? this.#addresses[0]!.upstream;
  }

  #strictestFor(host: Host): Upstream {
    const holdsState = ({ upstream }: Address): boolean =>
      upstream.era !== undefined && upstream.placeOf(host) !== undefined;
    return this.#addresses.find(holdsState)?.upstream ?? this.#strictest;
  }

  get #isMixed(): boolean {
    return this.#speaking("legacy") !== undefined && this.#speaking("modern") !== undefined;
  }

  #speaking(era: Era): Upstream | undefined {
    for (const { upstream } of this.#addresses) if (upstream.era === era) return upstream;
    return undefined;
  }

  async #send(call: Call, need: Need, send: Send): Promise<Outcome> {
    const { host, cancellation } = call;
    const preparing = this.#findEra();
    const refusal = preparing && (await cancellation.race(preparing));
    if (refusal ?? cancellation.reason) return refusal ?? cancelled(false);
    const balancer = this.#balancer;
    const tried = call.failures.flatMap(({ addressIndex }) => this.#addresses[addressIndex ?? -1] ?? []);
    const address = (tried.length > 0 && balancer.choose(host, need, tried)) || balancer.choose(host, need)!;
    const outcome = await address.send(call, send);
    if (outcome.kind !== "failed" || outcome.remedy || !isTrouble(call, outcome)) return outcome;
    // A session is given up only once its address is known to be down.
    if (isSafeToResend(call, outcome) && balancer.hasSessionAt(address, host))
      await cancellation.race(address.verify());
    tried.push(address);
    return {
      ...outcome,
      addressIndex: this.#addresses.indexOf(address),
      remedy: balancer.hasOtherFor(host, tried) ? "other_address" : undefined,
      isolated: this.#worksBesides(tried, host),
    };
  }

  #worksBesides(tried: readonly Address[], { caller }: Host): boolean {
    return this.#addresses.some(
      (each) => !tried.includes(each) && each.standingFor(caller) < STANDING.rested,
    );
  }

  #review(): void {
    const [wasOut, isOut] = [this.#wasOut, this.outage !== undefined];
    this.#wasOut = isOut;
    if (isOut) return;
    for (const address of this.#addresses) if (address.outage) address.vacate();
    if (wasOut) this.outlet.notify({ kind: "resumed", owner: undefined });
  }
}
