import type { Limits, ServerConfig } from "../config/config.js";
import type { Call } from "../protocol/call.js";
import type { Cancellation } from "../protocol/cancellation.js";
import type { Clock } from "../util/clock.js";
import { Json } from "../json/json.js";
import { errorCode, type Answer } from "../protocol/jsonrpc.js";
import {
  FEATURES,
  listChangedMethod,
  mayAsk,
  UNSUPPORTED_VERSION,
  type Era,
  type Feature,
  type ListKind,
} from "../protocol/mcp.js";
import type { HostChange, Topic } from "../protocol/notice.js";
import { complete, type Complete, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";
import type { ForwardedHeaders } from "./forwarded-headers.js";
import type { ParkedCalls } from "./parked-calls.js";
import type { JsonRpcConnection } from "./json-rpc-connection.js";

/** One handshake with an upstream, behind which everything has the modern shape. */
export interface Adapter {
  readonly era: Era;
  readonly connection: JsonRpcConnection;
  call(call: Call): Promise<Outcome>;
  subscribe(topic: Topic): Promise<Outcome>;
  unsubscribe(topic: Topic): void;
  /** Asks something harmless, to learn whether the upstream still knows this handshake. */
  check(): Promise<Outcome>;
  /** What an outcome says of that. `isCheck` if it is the outcome of `check`. */
  signOfLoss(outcome: Outcome, isCheck?: boolean): SignOfLoss;
  /** Passes on what a host has changed outside any call, in an era that has a way to. */
  update?(change: HostChange): void;
  /** Stops what the adapter does of its own accord, and lets running calls finish. */
  retire(): void;
}

/** A request that was `turned_away` was not read. One that is `doubtful` may have failed for any other reason. */
export type SignOfLoss = "turned_away" | "doubtful" | undefined;

export interface AdapterEvents {
  listChanged(feature: Feature): void;
  /** `among` names the topics of the subscription that it came on, if that is known. */
  updated(topic: Topic, params: Json, among: ReadonlySet<string> | undefined): void;
  /** Announcements have stopped, perhaps for a known reason. */
  interrupted(failure: Failure | undefined): void;
  resumed(): void;
  /** A log line or a question that belongs to no call. */
  log(params: Json): void;
  question(method: string, params: Json, withdrawal: Cancellation): Promise<Answer> | undefined;
  closed(failure: Failure): void;
}

export interface AdapterSetup {
  readonly config: ServerConfig;
  readonly limits: Limits;
  readonly clock: Clock;
  readonly parked: ParkedCalls;
  readonly forwarding: ForwardedHeaders;
  /** What a legacy upstream is told that its client can do. */
  readonly profile: Profile;
  readonly events: AdapterEvents;
}

/** Whether an HTTP status says that the request was not understood, as happens in the wrong era or session. */
export function isMisunderstanding(status: number | undefined): boolean {
  return status === 400 || status === 404 || status === 405;
}

/** `ordinary` are the errors that a server may send under 400 or 404 while it still knows the handshake. */
export function wasTurnedAway(outcome: Outcome, ordinary: readonly (number | undefined)[]): boolean {
  if (outcome.kind === "failed") return !outcome.sent && isMisunderstanding(outcome.status);
  if (outcome.kind !== "error") return false;
  const code = errorCode(outcome.error);
  return code === UNSUPPORTED_VERSION || (isMisunderstanding(outcome.status) && !ordinary.includes(code));
}

/** How long a list is fresh when it comes with no hint, but a change to it would be announced. */
export const ANNOUNCED_TTL_MS = 300_000;

/** The list of a server that does not have the feature, and may not cope with being asked for it. */
export function emptyList({ field }: ListKind): Complete {
  return complete(Json.of({ [field]: [], ttlMs: ANNOUNCED_TTL_MS, cacheScope: "public" }));
}

/** Relays the announcements that both eras share, and says whether the message was one. */
export function relayAnnouncement(
  method: string,
  params: Json,
  events: AdapterEvents,
  among?: ReadonlySet<string>,
): boolean {
  const feature = FEATURES.find((each) => listChangedMethod(each) === method);
  if (feature) events.listChanged(feature);
  const uri = method === "notifications/resources/updated" ? params.get("uri")?.string : undefined;
  if (uri !== undefined) events.updated({ kind: "resource", name: uri }, params, among);
  return feature !== undefined || uri !== undefined;
}

/**
 * The token to send in place of the host's: the request's own id. Progress keeps a long call from timing out,
 * so it is asked for even if the host will not hear of it.
 */
export function progressToken(method: string, params: Json, id: number): number | undefined {
  return mayAsk(method) || params.get("_meta")?.get("progressToken") ? id : undefined;
}
