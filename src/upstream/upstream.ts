import type { Call, Host } from "../protocol/call.js";
import type { Cancellation } from "../protocol/cancellation.js";
import type { Json } from "../json/json.js";
import type { Answer } from "../protocol/jsonrpc.js";
import type { Era } from "../protocol/mcp.js";
import type { HostChange, Notice, Owner, Topic, Watch, Watcher } from "../protocol/notice.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";

/**
 * One configured server, as the rest of the gateway uses it. `SessionPool` is the one that reaches a server.
 * `LoadBalancer` and `OwnerForwarder` are layers around it.
 */
export interface Upstream {
  call(call: Call): Promise<Outcome>;
  watch(host: Host, topic: Topic, watcher: Watcher): Promise<Watch>;
  /** The key of the state that a host's calls need. It is a promise while the server's era is being found. */
  affinity(host: Host): AffinityKey | Promise<AffinityKey | Failure>;
  /** The session that a host's calls would travel on, or with `forEveryone`, a list that all callers may get. */
  sessionOf(host: Host, forEveryone?: boolean): SessionStatus;
  /** Always the same object, which stays up to date. */
  readonly status: UpstreamStatus;
  signal(signal: UpstreamSignal): void;
  /** Sends nothing more. With `drain`, each session ends only once the calls that it was sent have ended. */
  close(options: { readonly drain: boolean }): Promise<void>;
}

/** Names a process or a legacy session, alike on every replica. `undefined` for calls that need no state. */
export type AffinityKey = string | undefined;

/** The key of the one session of a server with `"isolation": "shared"`. */
export const SHARED_KEY = "shared";

export interface UpstreamStatus {
  readonly era: Era | undefined;
  /** Whether it is reached with each caller's own credential, so that nothing it says is shared. */
  readonly isPersonal: boolean;
  /** Why it is thought to be out of everyone's reach. */
  readonly outage: Failure | undefined;
  /** The same, as told by the replica that owns its shared session. */
  readonly remoteOutage?: Failure | undefined;
  /** Whether its listing processes were stopped for want of calls, so that a list would start one. */
  readonly isDormant: boolean;
  /** The capabilities of a host that can make a difference to its lists. */
  readonly listCapabilities: Profile;
  /** Empty unless it has several `urls`. */
  readonly addresses: readonly AddressStatus[];
  hasSession(key: string): boolean;
}

export interface AddressStatus {
  /** Without its query, which may hold a secret. */
  readonly url: string;
  /** Whether it has ever answered a handshake or a probe. */
  readonly hasAnswered: boolean;
  readonly outage: Failure | undefined;
  /** Whether its circuit is open. */
  readonly isOpen: boolean;
  readonly running: number;
}

export interface SessionStatus {
  /** Absent if the session is everyone's. */
  readonly owner: Owner | undefined;
  readonly isOpen: boolean;
  /** The access token that it last showed to the server. */
  readonly token: string | undefined;
}

/** What an upstream is told outside any call. Calls that are running on a session which this ends may finish. */
export type UpstreamSignal =
  | { readonly kind: "host_changed"; readonly host: Host; readonly change: HostChange }
  /** Ends the session that was that host session's alone. */
  | { readonly kind: "host_left"; readonly host: Host }
  /** Ends the caller's sessions, since their credential is now another. */
  | { readonly kind: "account_changed"; readonly callerId: string }
  | { readonly kind: "end_session"; readonly key: string }
  /** Ends every session. */
  | { readonly kind: "restart" }
  | { readonly kind: "reset_circuits" }
  /** The era that another replica found. It is ignored if the era is known here. */
  | { readonly kind: "era_found"; readonly era: Era };

/** Takes an upstream's notifications and questions that belong to no call. */
export interface UpstreamListener {
  notify(notice: Notice): void;
  /** Finds a host of the session's owner that can answer the question, and gives the way to ask it. */
  findHost(owner: Owner, method: string, params: Json): AskHost | undefined;
}

export type AskHost = (withdrawal: Cancellation) => Promise<Answer>;

/** The same upstream, with `call` replaced. */
export function withCalls(upstream: Upstream, call: Upstream["call"]): Upstream {
  return {
    call,
    status: upstream.status,
    watch: (host, topic, watcher) => upstream.watch(host, topic, watcher),
    affinity: (host) => upstream.affinity(host),
    sessionOf: (host, forEveryone) => upstream.sessionOf(host, forEveryone),
    signal: (signal) => upstream.signal(signal),
    close: (options) => upstream.close(options),
  };
}
