import type { Call, Layer } from "../../protocol/call.js";
import { displayName } from "../../protocol/caller.js";
import type { Clock } from "../../util/clock.js";
import { failure, reasonForAdmins, type Outcome } from "../../protocol/outcome.js";
import type { TraceIds } from "../../telemetry/trace-context.js";
import type { Log } from "../../telemetry/log.js";
import { throttled } from "../../telemetry/throttle.js";

/** Is told of each call once it has ended. */
export type Observer = (call: Call, outcome: Outcome, startedAt: number, endedAt: number) => void;

/** Tells the observers how each call ended, and turns a fault of the gateway's own into an answer. */
export function observe(observers: readonly Observer[], log: Log, clock: Clock): Layer {
  const faults = throttled(log, clock);
  return async (call, next) => {
    const began = clock.monotonic();
    let outcome: Outcome;
    try {
      outcome = await next(call);
    } catch (error) {
      faults.error("a call failed inside the gateway", { method: call.method, error });
      outcome = failure("internal", "The gateway failed; its log says why", { sent: true });
    }
    report(observers, call, outcome, began, clock);
    return outcome;
  };
}

/** `began` is a monotonic reading. The start is dated back from the end, as the date may have been set between. */
export function report(
  observers: readonly Observer[],
  call: Call,
  outcome: Outcome,
  began: number,
  clock: Clock,
): void {
  const endedAt = clock.now();
  const startedAt = endedAt - (clock.monotonic() - began);
  for (const observer of observers) observer(call, outcome, startedAt, endedAt);
}

/** One word for how a call ended. */
export function summaryOf(outcome: Outcome): string {
  if (outcome.kind === "failed") return outcome.code;
  if (outcome.kind !== "complete") return outcome.kind;
  return outcome.result.get("isError")?.boolean ? "tool_error" : "ok";
}

export function logCalls(log: Log, clock: Clock, traceIds: TraceIds, logsEveryCall: boolean): Observer {
  const problems = throttled(log, clock);
  return (call, outcome, startedAt, endedAt) => {
    const isProblem =
      outcome.kind === "failed" &&
      outcome.blame !== "downstream" &&
      outcome.code !== "needs_account" &&
      outcome.code !== "refused" &&
      outcome.guard === undefined;
    if (!isProblem && !logsEveryCall) return;
    const fields = {
      requestId: traceIds.of(call),
      caller: displayName(call.host.caller),
      method: call.method,
      name: call.params.get("name")?.string,
      outcome: summaryOf(outcome),
      ms: endedAt - startedAt,
    };
    if (isProblem)
      problems.warn(`call failed: ${reasonForAdmins(outcome)}`, { server: outcome.server, ...fields });
    else log.debug("call", fields);
  };
}
