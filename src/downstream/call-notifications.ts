import type { CallEvent, Host } from "../protocol/call.js";
import type { Json } from "../json/json.js";
import * as rpc from "../protocol/jsonrpc.js";
import type { LogWish } from "../protocol/mcp.js";
import { logNotification } from "./messages.js";

/** Too small a part of the last value to show, and large enough to survive any parser's rounding. */
const LEAST_RISE = 1e-6;

/** Turns one request's events into notifications, in either era. */
export class CallNotifications {
  #progress = -Infinity;

  constructor(
    private readonly request: rpc.Request,
    private readonly host: Host,
  ) {}

  /** `undefined` if the host did not ask for such. */
  of(event: CallEvent, logs: LogWish): Json | undefined {
    switch (event.kind) {
      case "progress":
        return this.#progressed(event.params);
      case "log":
        return logNotification(event.params, logs);
      case "notification":
        return this.host.endpoint === undefined ? undefined : rpc.notification(event.method, event.params);
      default:
        return undefined;
    }
  }

  /**
   * Progress must rise, but a server starts again in each round and each try. Such a report is nudged past
   * the last and not dropped, since hosts take any as a sign of life.
   */
  #progressed(params: Json): Json | undefined {
    const progressToken = this.request.params.get("_meta")?.get("progressToken");
    const given = params.get("progress");
    const value = given?.number ?? NaN;
    if (!Number.isFinite(value) || !(progressToken?.isString || progressToken?.isNumber)) return undefined;
    const last = this.#progress;
    this.#progress = value > last ? value : last + Math.max(1, Math.abs(last)) * LEAST_RISE;
    const progress = value > last ? given : this.#progress;
    return rpc.notification("notifications/progress", params.with({ progressToken, progress }));
  }
}
