import type { Store } from "../store/store.js";
import { CallStats } from "../telemetry/call-stats.js";
import type { RecentCalls } from "../telemetry/recent-calls.js";

/** What has happened to the gateway as a whole since it started. */
export class GatewayStats {
  /** Of lists, and calls that found no route. */
  readonly unrouted = new CallStats();
  readonly reloads = { applied: 0, failed: 0, error: undefined as string | undefined };
  isStoreAvailable = true;

  constructor(
    readonly startedAt: number,
    readonly recentCalls: RecentCalls,
  ) {}

  async watch(store: Store): Promise<void> {
    const note = (isAvailable: boolean): void => void (this.isStoreAvailable = isAvailable);
    store.onAvailability(note);
    // A store that has been away from the start has no change to announce.
    if (store.isShared) await store.get("availability").catch(() => note(false));
  }

  reloadApplied(): void {
    this.reloads.applied++;
    this.reloads.error = undefined;
  }

  reloadFailed(error: string): void {
    this.reloads.failed++;
    this.reloads.error = error;
  }
}
