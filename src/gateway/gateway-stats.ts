import { CallStats } from "../telemetry/call-stats.js";
import { VerdictCounts } from "../telemetry/verdict-counts.js";
import type { RecentCalls } from "../telemetry/recent-calls.js";

/** What has happened to the gateway as a whole since it started. */
export class GatewayStats {
  /** Of lists, and calls that found no route. */
  readonly unrouted = new CallStats();
  readonly verdicts = new VerdictCounts();
  readonly auditLosses = { files: 0, stdout: 0, collector: 0 };
  readonly reloads = { applied: 0, failed: 0, error: undefined as string | undefined };

  constructor(
    readonly startedAt: number,
    readonly recentCalls: RecentCalls,
  ) {}

  reloadApplied(): void {
    this.reloads.applied++;
    this.reloads.error = undefined;
  }

  reloadFailed(error: string): void {
    this.reloads.failed++;
    this.reloads.error = error;
  }
}
