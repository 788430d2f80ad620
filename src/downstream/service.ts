import type { HostListeners } from "../catalog/listeners.js";
import type { OpenSessions } from "../cluster/open-sessions.js";
import type { Limits } from "../config/config.js";
import type { Subscriber } from "../pipeline/subscription.js";
import type { Caller } from "../protocol/caller.js";
import type { Handler, Host } from "../protocol/call.js";
import type { Clock } from "../util/clock.js";
import type { Json } from "../json/json.js";
import type { JsonReader } from "../json/reader.js";
import type { Feature } from "../protocol/mcp.js";
import type { HostChange, Topic, Watch } from "../protocol/notice.js";
import type { Activity } from "./activity.js";

export type WatchReason = "asked" | "restored";

/** The rest of the gateway, as the side that faces hosts sees it. */
export interface GatewayService {
  readonly limits: Limits;
  readonly reader: JsonReader;
  readonly clock: Clock;
  readonly listeners: HostListeners;
  readonly openSessions: OpenSessions;
  readonly activity: Activity;
  readonly handle: Handler;
  /** For the gateway's own words to hosts, which may quote an upstream or a system error. */
  readonly redact: (text: string) => string;
  /** Whether a caller that was identified earlier would still be let in. */
  admits(caller: Caller): boolean;
  /** What `/mcp/<name>` is to this caller. A server that they may not use is none. */
  endpointKind(name: string, caller: Caller): "server" | "view" | undefined;
  /** The lists that the host's endpoint is known to have, or may have. */
  featuresFor(host: Host): readonly Feature[];
  /**
   * Goes on trying until it is stopped, even if `started` says that the first try failed. Only the first try of
   * one that the host has just `asked` for counts towards rate limits.
   */
  watch(subscriber: Subscriber, topic: Topic, deliver: (params: Json) => void, why: WatchReason): Watch;
  update(host: Host, change: HostChange): void;
  endSession(host: Host): void;
}

/** The way back to a host for one request, or for a stream that it has opened. */
export interface Reply {
  /** Sends a message ahead of the answer, and says whether it could. */
  send(message: Json): boolean;
  /** Ends with the answer, or with none. `status` matters only over HTTP, before anything has been sent. */
  end(message: Json | undefined, status?: number): void;
  /** Makes it a stream of notifications, from which a host that stops reading is dropped. */
  stream(): boolean;
  /** Called if the host goes away before the end. */
  onHangUp: (() => void) | undefined;
}
