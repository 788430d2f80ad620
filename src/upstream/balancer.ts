import type { Host } from "../protocol/call.js";
import { STANDING, type Address } from "./address.js";

/**
 * A `list` is everyone's, and comes from the first address that works, so that it holds still while addresses
 * differ. A `sequel` goes on with something that a modern address began.
 */
export type Need = "call" | "list" | "sequel";

/** Decides which of a server's addresses a request goes to. */
export class Balancer {
  /** With `"isolation": "shared"`, where everyone's one legacy session is. */
  sharedHome: Address | undefined;
  #turn = 0;

  constructor(
    private readonly addresses: readonly Address[],
    private readonly isShared: boolean,
  ) {}

  /** The address at which a host has a connection of its own, or shares one that holds state. */
  homeOf(host: Host): Address | undefined {
    if (this.isShared) return this.sharedHome?.upstream.era === "legacy" ? this.sharedHome : undefined;
    return this.addresses.find(({ upstream }) => upstream.linkOf(host));
  }

  hasSessionAt(address: Address, host: Host): boolean {
    if (address !== this.homeOf(host)) return false;
    return this.isShared || address.upstream.linkOf(host)?.connection.adapter?.era === "legacy";
  }

  /** Whether a request that has failed at these addresses could go to another. */
  hasOtherFor(host: Host, tried: readonly Address[]): boolean {
    if (tried.some((each) => !each.outage && this.hasSessionAt(each, host))) return false;
    return this.addresses.some((each) => !tried.includes(each) && !each.outage);
  }

  /** There is always a first choice. A later one, after `tried`, is never an address that is down. */
  choose(host: Host, need: Need, tried?: readonly Address[]): Address | undefined {
    const modern = need === "sequel" ? this.#best(host, false, tried, true) : undefined;
    if (modern && !modern.outage && !modern.upstream.isPersonal) return modern;
    if (need === "list") return this.#best(host, true, tried);
    const home = this.homeOf(host);
    if (home && !home.outage) {
      if (!tried?.includes(home)) return home;
      if (this.hasSessionAt(home, host)) return undefined;
    }
    const best = this.#best(host, false, tried);
    if (!best || (home && best.outage)) return best && home;
    const key = home?.upstream.linkOf(host)?.owner?.key;
    if (key !== undefined) home!.upstream.vacate(key);
    if (this.isShared) this.sharedHome = best;
    return best;
  }

  /** Of those in the best standing, the first, or else the least busy. Equals take turns. */
  #best(
    { caller }: Host,
    inOrder: boolean,
    tried: readonly Address[] | undefined,
    modernOnly = false,
  ): Address | undefined {
    const { addresses } = this;
    const start = inOrder ? 0 : this.#turn;
    let best: Address | undefined;
    for (let step = 0; step < addresses.length; step++) {
      const each = addresses[(start + step) % addresses.length]!;
      if (tried && (tried.includes(each) || each.standingFor(caller) === STANDING.down)) continue;
      if (modernOnly && each.upstream.era !== "modern") continue;
      const lead = best ? best.standingFor(caller) - each.standingFor(caller) : 1;
      if (lead > 0 || (lead === 0 && !inOrder && each.running < best!.running)) best = each;
    }
    if (best && !inOrder) this.#turn = addresses.indexOf(best) + 1;
    return best;
  }
}
