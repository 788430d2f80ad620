import type { ServerConfig } from "../config/config.js";
import type { Call, Host } from "../protocol/call.js";
import type { Era } from "../protocol/mcp.js";
import { failedWatch, type Notice, type Topic, type Watch, type Watcher } from "../protocol/notice.js";
import { cancelled, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";
import { isSafeToResend } from "../resilience/resend.js";
import { Address, isTrouble, HEALTH } from "./address.js";
import type { TransportConfig } from "./kinds/kind.js";
import { SessionPool, type UpstreamOptions } from "./session-pool.js";
import {
  SHARED_KEY,
  type AddressStatus,
  type AffinityKey,
  type SessionStatus,
  type Upstream,
  type UpstreamSignal,
  type UpstreamStatus,
} from "./upstream.js";

/**
 * A `list` is everyone's, and comes from the first address that works, so that it holds still while addresses
 * differ. A `continuation` belongs to a task or question that a modern address began.
 */
type Need = "call" | "list" | "continuation";

/** One server at several addresses. Each has its own `SessionPool`, and this decides which gets a request. */
export class LoadBalancer implements Upstream, UpstreamStatus {
  readonly status: UpstreamStatus = this;
  readonly isDormant = false;
  readonly isPersonal: boolean;
  readonly #addresses: readonly Address[];
  readonly #isShared: boolean;
  /** With `"isolation": "shared"`, where everyone's one legacy session is. */
  #sharedHome: Address | undefined;
  #turn = 0;
  #hasStarted = false;
  #wasOut = false;

  constructor(
    private readonly options: UpstreamOptions,
    addresses: NonNullable<TransportConfig["addresses"]>,
  ) {
    this.#addresses = addresses.map(({ url, transport }) =>
      this.#newAddress(new URL(url), { ...options.config, transport }),
    );
    this.#isShared = options.config.isolation === "shared";
    this.isPersonal = this.#addresses[0]!.pool.isPersonal;
  }

  /** While any address may hold state, the whole server is treated as holding it. */
  get era(): Era | undefined {
    return (this.#speaking("legacy") ?? this.#speaking("modern"))?.era;
  }

  get outage(): Failure | undefined {
    return this.#addresses.every(({ outage }) => outage) ? this.#addresses[0]!.outage : undefined;
  }

  /** A modern address tells the most capabilities apart. */
  get listCapabilities(): Profile {
    return (this.#speaking("modern") ?? this.#speaking("legacy") ?? this.#addresses[0]!.pool)
      .listCapabilities;
  }

  get addresses(): AddressStatus[] {
    return this.#addresses.map(({ status }) => status);
  }

  hasSession(key: string): boolean {
    return this.#addresses.some(({ pool }) => pool.hasSession(key));
  }

  async call(call: Call): Promise<Outcome> {
    const { host, cancellation } = call;
    const finding = this.#findEra();
    const refusal = finding && (await cancellation.race(finding));
    if (refusal ?? cancellation.reason) return refusal ?? cancelled(false);
    const tried = call.failures.flatMap(({ addressIndex }) => this.#addresses[addressIndex ?? -1] ?? []);
    const address = this.#choose(host, this.#needOf(call), this.#hasOtherFor(host, tried) ? tried : []);
    const outcome = await address.send(call);
    if (outcome.kind !== "failed" || outcome.remedy || !isTrouble(call, outcome)) return outcome;
    // A session is given up only once its address is known to be down.
    if (isSafeToResend(call, outcome) && this.#hasSessionAt(address, host))
      await cancellation.race(address.verify());
    tried.push(address);
    const works = (each: Address): boolean => each.healthFor(host.caller) < HEALTH.circuitOpen;
    return {
      ...outcome,
      addressIndex: this.#addresses.indexOf(address),
      remedy: this.#hasOtherFor(host, tried) ? "other_address" : undefined,
      isolated: this.#addresses.some((each) => !tried.includes(each) && works(each)),
    };
  }

  async watch(host: Host, topic: Topic, watcher: Watcher): Promise<Watch> {
    const refusal = await this.#findEra();
    if (refusal) return failedWatch(refusal);
    return this.#choose(host, topic.kind === "task" ? "continuation" : "call").pool.watch(
      host,
      topic,
      watcher,
    );
  }

  affinity(host: Host): AffinityKey | Promise<AffinityKey | Failure> {
    const finding = this.#findEra();
    if (finding) return finding.then((problem) => problem ?? this.affinity(host));
    const { pool } = this.#choose(host, "list");
    const key = (): AffinityKey => this.#strictestFor(host).sharing.affinityOf(host);
    const found = pool.era && pool.affinity(host);
    return found instanceof Promise ? found.then(key) : key();
  }

  sessionOf(host: Host, forEveryone = false): SessionStatus {
    const own = forEveryone ? undefined : this.#homeOf(host)?.pool;
    return (own ?? this.#strictestFor(host)).sessionOf(host, forEveryone);
  }

  signal(signal: UpstreamSignal): void {
    if (signal.kind === "end_session" && signal.key === SHARED_KEY)
      return this.#sharedHome?.pool.signal(signal);
    // Another replica found the era of just one address, so it is used only where no address can be probed.
    if (signal.kind === "era_found" && (!this.isPersonal || this.era)) return;
    for (const address of this.#addresses) address.signal(signal);
  }

  async close(options: { readonly drain: boolean }): Promise<void> {
    await Promise.all(this.#addresses.map((address) => address.close(options)));
  }

  #newAddress({ origin, pathname }: URL, config: ServerConfig): Address {
    const { listener, log, services } = this.options;
    const url = origin + pathname;
    const notify = (notice: Notice): void => {
      listener.notify(notice);
      address.hear(notice);
    };
    const own = { config, log: log.child({ address: url }), listener: { ...listener, notify } };
    const pool = new SessionPool({ ...this.options, ...own });
    const address = new Address(url, pool, config, services.clock, () => this.#review());
    return address;
  }

  /** Waits for the first address that answers, so that one which hangs holds nothing up. */
  #findEra(): Promise<Failure | undefined> | undefined {
    if (!this.#hasStarted) for (const address of this.#addresses) void address.verify();
    this.#hasStarted = true;
    if (this.era || this.isPersonal) return undefined;
    return new Promise((resolve) => {
      const probes = this.#addresses.map(({ pool }) => pool.probe());
      for (const probe of probes) void probe.then((problem) => problem ?? resolve(undefined));
      void Promise.all(probes).then(([first]) => resolve(first));
    });
  }

  #speaking(era: Era): SessionPool | undefined {
    for (const { pool } of this.#addresses) if (pool.era === era) return pool;
    return undefined;
  }

  #strictestFor(host: Host): SessionPool {
    const holdsState = ({ pool }: Address): boolean =>
      pool.era !== undefined && pool.sharing.affinityOf(host) !== undefined;
    return this.#addresses.find(holdsState)?.pool ?? this.#speaking("modern") ?? this.#addresses[0]!.pool;
  }

  #needOf({ method, params, forEveryone }: Call): Need {
    if (forEveryone) return this.#isShared ? "call" : "list";
    const isMixed = this.#speaking("legacy") && this.#speaking("modern");
    return isMixed && (method.startsWith("tasks/") || params.get("requestState")) ? "continuation" : "call";
  }

  /** The address at which a host has a session of its own, or shares one that holds state. */
  #homeOf(host: Host): Address | undefined {
    if (this.#isShared) return this.#sharedHome?.pool.era === "legacy" ? this.#sharedHome : undefined;
    return this.#addresses.find(({ pool }) => pool.relatedSessionOf(host));
  }

  #hasSessionAt(address: Address, host: Host): boolean {
    return (
      address === this.#homeOf(host) && (this.#isShared || address.pool.relatedSessionOf(host)!.isLegacy)
    );
  }

  /** Whether a request that has failed at these addresses could go to another. */
  #hasOtherFor(host: Host, tried: readonly Address[]): boolean {
    if (tried.some((each) => !each.outage && this.#hasSessionAt(each, host))) return false;
    return this.#addresses.some((each) => !tried.includes(each) && !each.outage);
  }

  #choose(host: Host, need: Need, tried: readonly Address[] = []): Address {
    const untried =
      tried.length > 0 ? this.#addresses.filter((each) => !tried.includes(each)) : this.#addresses;
    if (need === "list") return this.#best(host, untried, true)!;
    if (need === "continuation" && !this.isPersonal) {
      const modern = this.#best(
        host,
        untried.filter(({ pool }) => pool.era === "modern"),
      );
      if (modern && !modern.outage) return modern;
    }
    const home = this.#homeOf(host);
    if (home && !home.outage && untried.includes(home)) return home;
    const best = this.#best(host, untried)!;
    if (home && best.outage) return home;
    const key = home?.pool.relatedSessionOf(host)?.owner?.affinity;
    if (key !== undefined) home!.pool.signal({ kind: "end_session", key });
    if (this.#isShared) this.#sharedHome = best;
    return best;
  }

  /** Of the healthiest, the first if `inOrder`, or else the least busy. Equals take turns. */
  #best({ caller }: Host, candidates: readonly Address[], inOrder = false): Address | undefined {
    const addresses = this.#addresses;
    let best: Address | undefined;
    for (let step = 0; step < addresses.length; step++) {
      const each = addresses[((inOrder ? 0 : this.#turn) + step) % addresses.length]!;
      if (!candidates.includes(each)) continue;
      const lead = best ? best.healthFor(caller) - each.healthFor(caller) : 1;
      if (lead > 0 || (lead === 0 && !inOrder && each.running < best!.running)) best = each;
    }
    if (best && !inOrder) this.#turn = addresses.indexOf(best) + 1;
    return best;
  }

  /** An address has gone down or come back. */
  #review(): void {
    const [wasOut, isOut] = [this.#wasOut, this.outage !== undefined];
    this.#wasOut = isOut;
    if (isOut) return;
    for (const address of this.#addresses) if (address.outage) address.vacate();
    if (wasOut) this.options.listener.notify({ kind: "resumed", owner: undefined });
  }
}
