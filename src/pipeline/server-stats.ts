import type { Caller } from "../protocol/caller.js";
import type { Clock } from "../util/clock.js";
import { reasonForAdmins, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Breaker } from "../resilience/breaker.js";
import type { Cap } from "../resilience/cap.js";
import { SEVERAL_CALLERS } from "../resilience/circuit.js";
import { isConnectFailure } from "../resilience/circuit-group.js";
import { CallStats } from "../telemetry/call-stats.js";
import type { CallExplainer, RecentCalls } from "../telemetry/recent-calls.js";
import { TrafficHistory } from "../telemetry/traffic-history.js";
import type { VerdictCounts } from "../telemetry/verdict-counts.js";
import { summaryOf, type Observer } from "./layers/observe.js";

/** How long a failed call counts against a server that has answered none since. */
export const FAILING_MS = 60_000;

/** A 403 may be for one call's arguments, but other refusals are of the credential itself. */
function isEveryones(failure: Failure): boolean {
  if (failure.code === "needs_credentials") return failure.status !== 403;
  return isConnectFailure(failure) && !failure.isolated;
}

/** What the calls to one server have shown of it. It lasts as long as the server's settings. */
export class ServerStats {
  readonly calls = new CallStats();
  readonly samples = new TrafficHistory(this.calls);
  /** The restarts that an admin has asked for and that have not ended. */
  restarts = 0;
  /** When it last answered a call, as a date. */
  answeredAt = 0;
  lastError: { readonly failure: Failure; readonly at: number } | undefined;
  /** Whether the server has answered no call since errors that are more than one caller's trouble. */
  isFailing = false;
  /** This and `since` are monotonic readings. */
  failedAt = 0;
  readonly since: number;
  /** Those who have had an error since the last answer, up to several. */
  readonly #failedCallers = new Set<string>();

  constructor(
    readonly breaker: Breaker,
    readonly cap: Cap,
    private readonly clock: Clock,
  ) {
    this.since = clock.monotonic();
  }

  record(caller: Caller, outcome: Outcome, summary: string, startedAt: number, endedAt: number): void {
    const now = this.clock.monotonic();
    this.samples.advance(now);
    this.calls.add(summary, endedAt - startedAt);
    if (outcome.kind !== "failed") {
      this.isFailing = false;
      if (this.#failedCallers.size > 0) this.#failedCallers.clear();
    } else if (outcome.blame === "upstream") {
      this.lastError = { failure: { ...outcome, reason: reasonForAdmins(outcome) }, at: endedAt };
      if (now - this.failedAt >= FAILING_MS) this.#failedCallers.clear();
      if (this.#failedCallers.size < SEVERAL_CALLERS) this.#failedCallers.add(caller.id);
      this.isFailing =
        !caller.authenticated || isEveryones(outcome) || this.#failedCallers.size >= SEVERAL_CALLERS;
      this.failedAt = now;
    }
  }
}

export function countCalls(
  servers: ReadonlyMap<string, { readonly stats: ServerStats }>,
  {
    unrouted,
    recentCalls,
    verdicts,
  }: { readonly unrouted: CallStats; readonly recentCalls: RecentCalls; readonly verdicts: VerdictCounts },
  explainer: CallExplainer,
): Observer {
  return (call, outcome, startedAt, endedAt) => {
    const server = call.trace.target?.server ?? (outcome.kind === "failed" ? outcome.server : undefined);
    const found = server === undefined ? undefined : servers.get(server)?.stats;
    const summary = summaryOf(outcome);
    if (found) found.record(call.host.caller, outcome, summary, startedAt, endedAt);
    else unrouted.add(summary, endedAt - startedAt);
    // A read may have been answered from the cache.
    if (found && outcome.kind !== "failed" && call.method !== "resources/read") found.answeredAt = endedAt;
    if (call.trace.verdicts) verdicts.add(call.trace.verdicts);
    recentCalls.add(call, outcome, summary, startedAt, endedAt, explainer);
  };
}
