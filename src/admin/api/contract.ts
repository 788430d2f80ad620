import type { DefinitionChange } from "../../catalog/definition-change.js";
import type { HomeUsage } from "../../sandbox/homes.js";
import type { FailureCause, RecentCall } from "../../telemetry/call-record.js";
import type { TrafficSample } from "../../telemetry/traffic-history.js";
import type { ServerLine } from "../../telemetry/server-logs.js";
import type { Status as GatewayStatus } from "../../telemetry/status.js";

// What `/admin/api` says, to the console and to the command line. A refusal is `{ error: string }`.
// A POST is `application/json`. `limit` is 100 by default, and at most 1000.

/** Which replicas an answer covers. */
export interface ReplicaCoverage {
  readonly answered: number;
  /** The names of those that did not answer in time. */
  readonly missing: readonly string[];
}

/** `GET status`: counts are of all replicas, and a server has the worst state that it has on any. */
export interface StatusResponse extends GatewayStatus {
  readonly replicas: ReplicaCoverage;
  /** The denials that match nothing which their servers list, each with its place in the config. */
  readonly unmatchedDenials: readonly string[];
}

/** `GET traffic`: one sample every `stepMs`, oldest first, by server. */
export interface Traffic {
  readonly stepMs: number;
  readonly endsAt: number;
  readonly servers: Readonly<Record<string, readonly TrafficSample[]>>;
}

export type { TrafficSample };

/** `GET servers/<name>/log`: its last log lines, stderr among them, redacted, oldest first. */
export interface ServerLog {
  readonly lines: readonly ServerLine[];
}

/** `GET namespace?key=`: the name that a server has if this is its key in the config. */
export interface NamespaceResponse {
  readonly name: string;
}

export type ServerAction = "refresh" | "restart" | "reset";

/** `POST servers/<name>/refresh`, `restart` and `reset`; `POST reload`. */
export interface ActionResponse {
  readonly notes: readonly string[];
}

/**
 * `GET catalog?kind=&server=&q=&offset=&limit=&as=&view=`. `kind` is `tools` by default. `as` may be repeated,
 * and each is `key:<name>`, `group:<name>`, `user:<name>` or `scope:<name>`.
 */
export interface CatalogResponse {
  /** Of all that match, not only this page. */
  readonly total: number;
  readonly totalTokens: number;
  /** With `as` or `view`: how many of them are allowed, and their tokens. */
  readonly allowed?: { readonly total: number; readonly tokens: number };
  readonly items: readonly CatalogItem[];
  /** Why the items or the decisions may not be the whole truth. */
  readonly notes?: readonly CatalogNote[] | undefined;
}

export interface CatalogNote {
  readonly text: string;
  /** The page on which the admin can connect an account, if that would help. */
  readonly connectAt?: string | undefined;
}

/** A guard whose `on` and `who` match. */
export interface GuardSummary {
  readonly name: string;
  readonly action: "deny" | "confirm" | "approve" | "redact" | "webhook";
  /** `file:line:column`. */
  readonly at: string;
  readonly when: string | undefined;
  readonly dryRun: boolean;
}

export interface CatalogItem {
  readonly server: string;
  /** The upstream's own name, URI or template. */
  readonly name: string;
  readonly exposed: string;
  /** Cut to a few hundred characters. */
  readonly description: string | undefined;
  /** An estimate. */
  readonly tokens: number;
  readonly isReadOnly: boolean;
  /** Withheld until its definition is approved. */
  readonly isPending: boolean;
  /** What is wrong with a tool's schemas, and the hosts that it breaks. */
  readonly problems: readonly string[];
  /** With `as` or `view`. `rule` is the `file:line:column` of what decided, if anything did. */
  readonly decision?: {
    readonly allowed: boolean;
    readonly rule: string | undefined;
    /** The rule would allow it, but for its `readOnly`. */
    readonly isReadOnlyRule?: true;
  };
  /** With `as` or `view`, of an allowed item: the guards that would judge a call, in order. */
  readonly guards?: readonly GuardSummary[] | undefined;
}

/** `GET definition?kind=&server=&name=`: the JSON text that hosts are given. */
export interface Definition {
  readonly json: string;
}

/** `POST call`: made as the admin, through the whole pipeline. JSON travels as text, to keep large numbers. */
export interface CallRequest {
  readonly name: string;
  readonly arguments: string;
}

export interface CallResponse {
  readonly isError: boolean;
  /** The result, or the JSON-RPC error. */
  readonly json: string;
  readonly ms: number;
  /** For an unknown name: the nearest known ones. */
  readonly suggestions?: readonly string[];
  /** For a call that waits for a person: its page. */
  readonly heldAt?: string | undefined;
}

/** `GET calls?server=&caller=&name=&outcome=&id=&before=&limit=`: newest first. `outcome` may be `failed` or `denied`. */
export interface CallsResponse {
  readonly calls: readonly RecentCall[];
  /** Whether older calls match too. Ask for them with the last one's `id` as `before`. */
  readonly hasMore: boolean;
  /** Every call since then was searched. Of earlier ones, only each caller's last failures are sure to be. */
  readonly completeSince: number;
  /** False if the store could not be read. */
  readonly hasSavedFailures: boolean;
  readonly replicas: ReplicaCoverage;
}

export type { FailureCause, RecentCall };

/** `GET changes?server=&state=&offset=&limit=`: those that wait for approval first, then the newest. */
export interface Changes {
  readonly total: number;
  readonly pending: number;
  readonly changes: readonly DefinitionChange[];
}

/** `POST approve`, answered with `Approved`, and `POST withdraw`, answered with `Withdrawn`. */
export interface Approval {
  readonly changes: readonly Pick<DefinitionChange, "server" | "tool" | "digest">[];
}

export interface Approved extends ActionResponse {
  readonly approved: number;
}

export interface Withdrawn extends ActionResponse {
  readonly withdrawn: number;
}

/** `GET homes`: the largest first. While `isComplete` is false they are still being measured, so ask again. */
export interface HomesResponse {
  readonly homes: readonly HomeUsage[];
  readonly isComplete: boolean;
}

export type { HomeUsage };

/** `POST homes/remove`: a caller's home for one server, or for all. */
export interface HomeRemoval {
  readonly caller: string;
  readonly server?: string | undefined;
}

/** A host's sign-in at the gateway, or a personal key. */
export interface SignInSummary {
  readonly id: string;
  readonly kind: "host" | "key";
  readonly callerId: string;
  /** As a rule would name them. */
  readonly person: string;
  readonly name: string;
  /** The one endpoint that a host signed in for. */
  readonly endpoint?: string | undefined;
  /** The view that a key is narrowed to. */
  readonly view?: string | undefined;
  readonly readOnly: boolean;
  readonly createdAt: number;
  /** To within 15 minutes. */
  readonly lastUsedAt: number | undefined;
  readonly expiresAt: number;
}

/** `GET sign-ins?person=&q=&offset=&limit=`: the last used first. */
export interface SignInList {
  readonly total: number;
  readonly signIns: readonly SignInSummary[];
}

/** The answer to `POST sign-ins/end` with `{ id }`, and to `POST sign-ins/end-all` with `{ person }`. */
export interface EndedSignIns extends ActionResponse {
  readonly ended: readonly SignInSummary[];
}

/** `GET config`: what "view as" can offer. */
export interface ConfigSummary {
  readonly url: string;
  readonly hasAuth: boolean;
  readonly views: readonly string[];
  readonly keys: readonly string[];
  readonly groups: readonly string[];
  readonly pinned: readonly string[];
}

/** A call that a `confirm` or `approve` guard holds. Hidden characters in its texts are written as `\uXXXX`. */
export interface HeldCall {
  readonly id: string;
  readonly caller: string;
  readonly host: string | undefined;
  readonly method: string;
  readonly server: string;
  readonly name: string;
  /** The guards' own messages. */
  readonly messages: readonly string[];
  readonly state: "needs_confirmation" | "needs_approval" | "approved" | "denied" | "ran";
  readonly approvedBy: readonly string[];
  readonly deniedBy: string | undefined;
  /** For each guard that still lacks a yes, who may give it. */
  readonly waitsFor: readonly (readonly string[])[];
  readonly createdAt: number;
  readonly expiresAt: number;
  /** How the same call ended when it was last asked for. */
  readonly earlier: { readonly outcome: "ran" | "denied"; readonly at: number } | undefined;
  /** Whether the reader made the call. */
  readonly isOwn: boolean;
  readonly mayAllow: boolean;
  readonly mayDeny: boolean;
}

/** `GET approvals`: the reader's own calls and those that they may approve, the oldest first. */
export interface HeldCalls {
  readonly approvals: readonly HeldCall[];
  readonly hasAuth: boolean;
}

/** `GET approvals/:id`. `POST approvals/:id/allow` and `deny`, which may have a `reason`, give a `HeldCall`. */
export interface HeldCallDetails extends HeldCall {
  /** JSON text. */
  readonly arguments: string;
}
