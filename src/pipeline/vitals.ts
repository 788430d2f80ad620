import type { Clock } from "../protocol/clock.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import type { Breaker } from "../resilience/breaker.js";
import type { Cap } from "../resilience/cap.js";
import { CallStats } from "../telemetry/call-stats.js";
import type { RecentCalls } from "../telemetry/recent-calls.js";
import { Samples } from "../telemetry/samples.js";
import { summaryOf, type Observer } from "./observe.js";

/** What the calls to one server have shown of it. It lasts as long as the server's backend. */
export class Vitals {
  readonly calls = new CallStats();
  readonly samples = new Samples(this.calls);
  /** The restarts that an admin has asked for and that have not ended. */
  restarts = 0;
  lastError: { readonly failure: Failure; readonly at: number } | undefined;
  /** Whether the server has answered no call since its last error. */
  isFailing = false;
  /** This and `since` are monotonic readings. */
  failedAt = 0;
  readonly since: number;

  constructor(
    readonly breaker: Breaker,
    readonly cap: Cap,
    private readonly clock: Clock,
  ) {
    this.since = clock.monotonic();
  }

  record(outcome: Outcome, summary: string, startedAt: number, endedAt: number): void {
    const now = this.clock.monotonic();
    this.samples.advance(now);
    this.calls.add(summary, endedAt - startedAt);
    if (outcome.kind !== "failed") {
      this.isFailing = false;
    } else if (outcome.blame === "upstream") {
      this.lastError = { failure: outcome, at: endedAt };
      this.isFailing = true;
      this.failedAt = now;
    }
  }
}

export function countCalls(
  servers: ReadonlyMap<string, { readonly vitals: Vitals }>,
  { unrouted, recentCalls }: { readonly unrouted: CallStats; readonly recentCalls: RecentCalls },
): Observer {
  return (call, outcome, startedAt, endedAt) => {
    const server = call.trail.target?.server ?? (outcome.kind === "failed" ? outcome.server : undefined);
    const found = server === undefined ? undefined : servers.get(server)?.vitals;
    const summary = summaryOf(outcome);
    if (found) found.record(outcome, summary, startedAt, endedAt);
    else unrouted.add(summary, endedAt - startedAt);
    recentCalls.add(call, outcome, summary, startedAt, endedAt);
  };
}
