import { FAILING_MS } from "../pipeline/server-stats.js";
import { TOOLS } from "../protocol/mcp.js";
import type { ProcessFigures, ServerState } from "../telemetry/status.js";
import type { ConfiguredServer } from "./configured-server.js";

/** How long a server may go without listing its tools before that is a problem. */
const STARTING_MS = 30_000;

export interface Health {
  readonly state: ServerState;
  readonly reason?: string;
}

/** The worst that is known of a server decides. `now` is a monotonic reading. */
export function healthOf(
  { upstream: { status }, serverCatalog, stats }: ConfiguredServer,
  processes: ProcessFigures | undefined,
  now: number,
): Health {
  const { breaker, lastError, isFailing, failedAt, since } = stats;
  const { isPersonal, outage = status.remoteOutage } = status;
  if (stats.restarts > 0 && !outage) return { state: "starting" };
  if (outage?.code === "needs_credentials" || outage?.code === "needs_account") {
    if (!isPersonal) return { state: "needs_credentials", reason: outage.reason };
  } else if (outage) {
    return { state: "down", reason: outage.reason };
  }
  const circuit = breaker.state();
  if (circuit === "open") return { state: "down", reason: "its circuit breaker is open" };
  if (circuit === "half_open") return degraded("its circuit breaker is waiting for a call to succeed");

  const failure = isFailing && now - failedAt < FAILING_MS ? lastError?.failure : undefined;
  if (failure?.code === "needs_credentials") {
    if (!isPersonal) return { state: "needs_credentials", reason: failure.reason };
  } else if (failure) {
    return degraded(failure.reason);
  }
  if (processes?.isShortOfRoom) return degraded(shortage(processes, status.isPersonal));
  if (breaker.hasOpenTools()) return degraded("some of its tools keep failing");
  if (status.addresses.some((each) => each.outage ?? each.isOpen))
    return degraded("some of its urls are down");
  if (isPersonal) return { state: "per_caller" };
  if (status.isDormant) return { state: "idle" };
  const tools = serverCatalog.list(TOOLS);
  if (status.era !== undefined && tools.base)
    return tools.failure ? degraded(`it cannot be listed: ${tools.failure.reason}`) : { state: "up" };
  return now - since < STARTING_MS ? { state: "starting" } : degraded("it has not listed its tools");
}

function shortage({ running, waiting, bytesEach }: ProcessFigures, isPersonal: boolean): string {
  const size = bytesEach === undefined ? "" : ` of ${Math.round(bytesEach / 2 ** 20)} MiB each`;
  // Callers with their own credentials cannot share one.
  const sharing = isPersonal ? "" : ', or set "isolation": "shared" if callers may share one process';
  return `it is short of room for processes (${running} running${size}, ${waiting} waiting): give the gateway more memory${sharing}`;
}

function degraded(reason: string): Health {
  return { state: "degraded", reason };
}
