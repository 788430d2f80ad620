import type { RateLimits } from "../../policy/rate-limits.js";
import type { Layer, RoutedCall } from "../../protocol/call.js";
import { isTaskMethod, namesUri } from "../../protocol/mcp.js";

/** Polling a task, or answering a running call's question, belongs to a call that has been counted. */
export function limitRate(limits: RateLimits): Layer<RoutedCall> {
  return (call, next) => {
    const { host, method, params, target, parked } = call;
    if (parked !== undefined || isTaskMethod(method)) return next(call);
    const verdict = limits.check(host.caller, target.server, target.name, namesUri(method, params));
    if (verdict instanceof Promise) return verdict.then((refusal) => refusal ?? next(call));
    return verdict ? Promise.resolve(verdict) : next(call);
  };
}
