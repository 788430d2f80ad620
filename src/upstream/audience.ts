import type { Call, Host } from "../protocol/call.js";
import { recipientIdOf } from "../protocol/caller.js";
import type { Clock } from "../util/clock.js";
import { isListing } from "../protocol/mcp.js";
import { Bag, type BagEntry } from "../util/bag.js";

/** How long a server may be expected to go on with a call after being told to stop. */
const ABANDONED_CALL_MS = 60_000;

type HostIdentity = Pick<Host, "session" | "name" | "address"> & { readonly recipientId: string };

/** Hosts without a session can be told apart only by what they call themselves, and where they are. */
function isSameHost(identity: HostIdentity, { caller, session, name, address }: Host): boolean {
  if (identity.recipientId !== recipientIdOf(caller) || identity.session !== session) return false;
  return session !== undefined || (identity.name === name && identity.address === address);
}

function identityOf({ caller, session, name, address }: Host): HostIdentity {
  return { recipientId: recipientIdOf(caller), session, name, address };
}

/** The calls in flight on one connection. It finds the host for a log line or question that names no request. */
export class Audience<T extends { readonly call: Call }> {
  readonly #inFlight = new Bag<T>();
  /** The last few hosts whose calls ended without an answer, and until when the server may still run them. */
  #abandoned: { readonly identity: HostIdentity; readonly until: number }[] = [];

  constructor(private readonly clock: Clock) {}

  get isEmpty(): boolean {
    return this.#inFlight.size === 0;
  }

  /** Whether the server may still be working on a call that was given up. */
  get hasAbandonedCalls(): boolean {
    return this.#abandoned.some(({ until }) => until > this.clock.monotonic());
  }

  /** Listing is the gateway's own business, and draws no questions or logs for any host. */
  add(member: T): BagEntry<T> | undefined {
    return isListing(member.call.method) ? undefined : this.#inFlight.add(member);
  }

  /** `stillRunning` is true if the upstream may not have stopped. */
  remove(entry: BagEntry<T> | undefined, stillRunning: boolean): void {
    if (entry) this.#inFlight.remove(entry);
    if (!entry || !stillRunning) return;
    const { host } = entry.member.call;
    const others = this.#abandoned.filter(({ identity }) => !isSameHost(identity, host));
    const ofCaller = others.filter(({ identity }) => identity.recipientId === recipientIdOf(host.caller));
    const ofOtherCallers = others.filter(
      ({ identity }) => identity.recipientId !== recipientIdOf(host.caller),
    );
    this.#abandoned = [
      ...ofOtherCallers.slice(-1),
      ...ofCaller.slice(-1),
      { identity: identityOf(host), until: this.clock.monotonic() + ABANDONED_CALL_MS },
    ];
  }

  /**
   * The calls in flight if they are all one host's, and otherwise none. The message could also belong to an
   * abandoned call, so there are none while another caller has one, or for a question, while another host has.
   */
  recipients(isQuestion = false): T[] {
    const members = this.#inFlight.members();
    const host = members[0]?.call.host;
    if (!host) return [];
    const isAnonymous = !host.caller.authenticated && host.session === undefined;
    if (
      members.length > 1 &&
      (isAnonymous || members.some(({ call }) => !isSameHost(identityOf(call.host), host)))
    )
      return [];
    const now = this.clock.monotonic();
    const isAnothers = (identity: HostIdentity): boolean =>
      isQuestion ? !isSameHost(identity, host) : identity.recipientId !== recipientIdOf(host.caller);
    return this.#abandoned.some(({ identity, until }) => until > now && isAnothers(identity)) ? [] : members;
  }
}
