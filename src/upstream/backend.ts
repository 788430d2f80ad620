import type { Source } from "../catalog/source.js";
import type { Call, Host } from "../protocol/call.js";
import type { Era, Feature } from "../protocol/mcp.js";
import type { HostChange, Owner, Topic, Watch, Watcher } from "../protocol/notice.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import type { Seat } from "./seat.js";

/** One registered server, as the rest of the gateway uses it. */
export interface Backend extends Source {
  readonly era: Era | undefined;
  /** What the replica that owns its shared connection last said was wrong with it. */
  readonly farOutage?: Failure | undefined;
  /** For a server with several `urls`. */
  addresses?(): AddressStatus[];
  resetAddressCircuits?(): void;
  call(call: Call): Promise<Outcome>;
  watch(host: Host, topic: Topic, watcher: Watcher): Promise<Watch>;
  /** Passes on what a host has changed, if it has a connection. */
  update(host: Host, change: HostChange): void;
  /** Closes what belonged to a host's session alone. */
  endSession(host: Host): void;
  /** Gives up a caller's connections, as their credential is now another. */
  resetCaller(callerId: string): void;
  /** Gives up every connection and process once the calls on it have ended. New calls get new ones. */
  restart(): void;
  /** Closes each connection once the calls on it have ended. */
  retire(): void;
  close(): Promise<void>;
}

export interface AddressStatus {
  /** Without its query, which may hold a secret. */
  readonly url: string;
  readonly era: Era | undefined;
  readonly outage: Failure | undefined;
  /** Of its circuit. */
  readonly isOpen: boolean;
  readonly running: number;
}

/** A backend whose connections are all in this process. A place is a connection that holds state. */
export interface LocalBackend extends Backend {
  /** If so, each of its places has a seat. */
  readonly mayKeepFiles?: boolean;
  seatAt?(place: string): Seat | undefined;
  /** Finds out the era, if `placeOf` depends on it and it is not known. */
  prepare(host: Host): Promise<Failure | undefined> | undefined;
  /** Takes another replica's word for the era, unless it is known here. */
  learn(era: Era): void;
  /** The place that a host's calls need, named alike on every replica; `undefined` if they need none. */
  placeOf(host: Host): string | undefined;
  /** The places that callers have here, with the features whose lists have changed on each. */
  places(): Iterable<Place>;
  place(key: string): Place | undefined;
  vacate(key: string): void;
}

export interface Place {
  readonly owner: Owner | undefined;
  readonly diverged: ReadonlySet<Feature>;
}

/** The one place of a server with `"isolation": "shared"`. */
export const SHARED_PLACE = "shared";
