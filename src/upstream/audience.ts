import type { Call, Host } from "../protocol/call.js";
import type { Clock } from "../util/clock.js";
import { isListing } from "../protocol/mcp.js";
import { Bag, type BagEntry } from "../util/bag.js";

/** How long a server may be expected to go on with a call after being told to stop. */
const AFTERMATH_MS = 60_000;

type Party = Pick<Host, "session" | "name" | "address"> & { readonly callerId: string };

/** Hosts without a session can be told apart only by what they call themselves, and where they are. */
function isSameParty(party: Party, { caller, session, name, address }: Host): boolean {
  if (party.callerId !== caller.id || party.session !== session) return false;
  return session !== undefined || (party.name === name && party.address === address);
}

function partyOf({ caller, session, name, address }: Host): Party {
  return { callerId: caller.id, session, name, address };
}

/** The calls in flight on one connection, for telling whom a message that names no request is meant for. */
export class Audience<T extends { readonly call: Call }> {
  readonly #inFlight = new Bag<T>();
  /** The last few hosts whose calls ended without an answer, and until when the server may speak for them. */
  #aftermath: { readonly party: Party; readonly until: number }[] = [];

  constructor(private readonly clock: Clock) {}

  get isEmpty(): boolean {
    return this.#inFlight.size === 0;
  }

  /** Whether the server may still be working on a call that was given up. */
  get hasAftermath(): boolean {
    return this.#aftermath.some(({ until }) => until > this.clock.monotonic());
  }

  /** Listing is the gateway's own business, and draws no questions or logs for any host. */
  add(member: T): BagEntry<T> | undefined {
    return isListing(member.call.method) ? undefined : this.#inFlight.add(member);
  }

  /** `stillRunning` is true if the upstream may not have stopped. */
  remove(place: BagEntry<T> | undefined, stillRunning: boolean): void {
    if (place) this.#inFlight.remove(place);
    if (!place || !stillRunning) return;
    const { host } = place.member.call;
    const others = this.#aftermath.filter(({ party }) => !isSameParty(party, host));
    const ofCaller = others.filter(({ party }) => party.callerId === host.caller.id);
    const ofOtherCallers = others.filter(({ party }) => party.callerId !== host.caller.id);
    this.#aftermath = [
      ...ofOtherCallers.slice(-1),
      ...ofCaller.slice(-1),
      { party: partyOf(host), until: this.clock.monotonic() + AFTERMATH_MS },
    ];
  }

  /**
   * The calls in flight, if it does not matter which of them the message is for. Else none. It may also be for
   * a call that was given up, which matters if that was another caller's, or for a question another session's.
   */
  certain(isQuestion = false): T[] {
    const members = this.#inFlight.members();
    const host = members[0]?.call.host;
    if (!host) return [];
    const isAnyone = !host.caller.authenticated && host.session === undefined;
    if (
      members.length > 1 &&
      (isAnyone || members.some(({ call }) => !isSameParty(partyOf(call.host), host)))
    )
      return [];
    const now = this.clock.monotonic();
    const isAnothers = (party: Party): boolean =>
      isQuestion ? !isSameParty(party, host) : party.callerId !== host.caller.id;
    return this.#aftermath.some(({ party, until }) => until > now && isAnothers(party)) ? [] : members;
  }
}
