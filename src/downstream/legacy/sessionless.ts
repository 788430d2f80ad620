import { ignore, newHost, type RequestContext } from "../../protocol/call.js";
import type { Clock } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { complete, failure } from "../../protocol/outcome.js";
import { NO_CAPABILITIES } from "../../protocol/profile.js";
import type { Log } from "../../telemetry/log.js";
import { RunningRequests } from "../running-requests.js";
import type { LegacyHost } from "./session.js";

/** What the specification has a server assume when no header and no session says. */
const DEFAULT_VERSION = "2025-03-26";
const LOG_GAP_MS = 10 * 60_000;
const NO_SESSION = "the host did not send the Mcp-Session-Id that initialize gave it";

const WITHOUT_STATE = {
  logs: "default",
  features: [],
  questions: { hasRoom: () => true },
  send: () => false,
  answered: ignore,
  cancel: ignore,
  askOn: () => ({
    answer: Promise.resolve(rpc.refusal(rpc.INTERNAL_ERROR, `Nobody can be asked: ${NO_SESSION}`)),
    withdraw: ignore,
  }),
  subscribe: () =>
    Promise.resolve(failure("invalid_params", `A subscription needs a session, and ${NO_SESSION}`)),
  // Hosts set a log level as they connect, and some give up if that fails.
  change: () => Promise.resolve(complete(Json.EMPTY)),
} satisfies Partial<LegacyHost>;

/** Legacy hosts that do not send their session id back. Each request stands alone, with no capabilities. */
export class SessionlessHosts {
  #loggedAt = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  hostFor(context: RequestContext, version: string = DEFAULT_VERSION): LegacyHost {
    const now = this.clock.monotonic();
    if (now - this.#loggedAt >= LOG_GAP_MS) {
      this.#loggedAt = now;
      this.log.warn(
        "a host sends no Mcp-Session-Id, so it is served without questions, subscriptions or cancellation",
        { caller: context.caller.id, userAgent: context.headers?.["user-agent"] },
      );
    }
    const host = newHost(context, undefined, NO_CAPABILITIES);
    return { ...WITHOUT_STATE, host, version, requests: new RunningRequests() };
  }
}
