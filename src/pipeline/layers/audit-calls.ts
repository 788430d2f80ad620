import type { Call } from "../../protocol/call.js";
import { isListing } from "../../protocol/mcp.js";
import { type Outcome, resultBytesOf } from "../../protocol/outcome.js";
import type { TraceIds } from "../../telemetry/trace-context.js";
import type { Audit, AuditEntry } from "../../telemetry/audit.js";
import { summaryOf, type Observer } from "./observe.js";

function decisionOn({ trace }: Call, outcome: Outcome): AuditEntry["decision"] {
  if (outcome.kind === "input_required" && outcome.isOwn && trace.verdicts) return "held";
  if (outcome.kind !== "failed") return "allowed";
  if (outcome.denied || outcome.code === "refused") return "denied";
  if (outcome.code === "needs_confirmation" || outcome.code === "needs_approval") return "held";
  if (outcome.guard) return "denied";
  if (outcome.code === "rate_limited") return "rate_limited";
  // Without a target, the rules were never asked.
  return trace.target ? "allowed" : "unknown";
}

function nameAskedFor({ method, params }: Call): string | undefined {
  const holder = method === "completion/complete" ? params.get("ref") : params;
  return (holder?.get("name") ?? holder?.get("uri"))?.string;
}

/** Records every use of a server, and every attempt at one. Lists are not uses. */
export function auditCalls(audit: Audit, traceIds: TraceIds, withArguments: boolean): Observer {
  return (call, outcome, startedAt, endedAt) => {
    const { host, method, params, trace } = call;
    if (isListing(method)) return;
    const problem = outcome.kind === "failed" ? outcome : undefined;
    const target = trace.target ?? problem?.denied;
    audit.record({
      time: endedAt,
      caller: host.caller.id,
      user: host.caller.user?.name,
      groups: host.caller.groups,
      personalKey: host.caller.personalKey?.id,
      host: host.name,
      address: host.address,
      endpoint: host.endpoint ?? host.view,
      method,
      server: target?.server ?? problem?.server,
      name: target?.name ?? nameAskedFor(call),
      decision: decisionOn(call, outcome),
      outcome: summaryOf(outcome),
      guards: trace.verdicts,
      resultBytes: problem ? undefined : resultBytesOf(outcome),
      durationMs: endedAt - startedAt,
      traceId: traceIds.of(call),
      arguments: withArguments ? params.get("arguments")?.toString() : undefined,
    });
  };
}
