import { readFileSync } from "node:fs";
import type { CustomLayer } from "../api/types.js";
import { createCache, type Cache } from "../catalog/cache.js";
import type { FirstList } from "../catalog/startup-timer.js";
import { createLinkCache, type LinkCache } from "../catalog/uri-resolver.js";
import { OpenSessions } from "../cluster/open-sessions.js";
import type { Config } from "../config/config.js";
import { Activity } from "../downstream/activity.js";
import { Outbound } from "../net/outbound.js";
import type { Clock } from "../util/clock.js";
import { JsonReader } from "../json/reader.js";
import { TraceIds } from "../telemetry/trace-context.js";
import { ByteQuota } from "../resilience/byte-quota.js";
import { Pacer } from "../resilience/pacer.js";
import { Sandbox } from "../sandbox/sandbox.js";
import { Bus } from "../store/bus.js";
import { DataLossCheck } from "../store/data-loss-check.js";
import { openDataDir } from "../store/data-dir.js";
import { FailureHistory } from "../store/failure-history.js";
import { openStore } from "../store/open.js";
import { Presence } from "../store/presence.js";
import { Sealer } from "../store/sealer.js";
import type { Store } from "../store/store.js";
import type { Log } from "../telemetry/log.js";
import { RecentCalls } from "../telemetry/recent-calls.js";
import type { KnownSecrets } from "../telemetry/redact.js";
import { ServerLogs } from "../telemetry/server-logs.js";
import { startTracing } from "../telemetry/start-tracing.js";
import type { Tracing } from "../telemetry/tracing.js";
import { ConnectionQuota } from "../upstream/connection-quota.js";
import { ParkedCalls } from "../upstream/parked-calls.js";
import { ProcessLocks } from "../upstream/process-lock.js";
import { ProcessQuota } from "../upstream/process-quota.js";
import { Processes } from "../upstream/kinds/stdio/process-tree.js";
import type { UpstreamServices } from "../upstream/session-pool.js";
import { GatewayStats } from "./gateway-stats.js";

/** What the gateway is given from outside. */
export interface ProcessOptions {
  readonly clock: Clock;
  readonly log: Log;
  /** What `log` redacts by. */
  readonly secrets: KnownSecrets;
  readonly env: NodeJS.ProcessEnv;
  readonly layers: readonly CustomLayer[];
  /** For `audit.stdout`. Absent: the process's own. */
  readonly stdout?: NodeJS.WritableStream | undefined;
}

/** The services that no reload replaces. */
export interface ProcessServices extends ProcessOptions, UpstreamServices {
  readonly sealer: Sealer;
  readonly store: Store;
  readonly bus: Bus;
  readonly presence: Presence;
  readonly openSessions: OpenSessions;
  readonly cache: Cache;
  readonly firstList: FirstList;
  readonly pacer: Pacer;
  readonly links: LinkCache;
  readonly activity: Activity;
  readonly traceIds: TraceIds;
  readonly tracing: Tracing | undefined;
  readonly gatewayStats: GatewayStats;
  readonly failureHistory: FailureHistory;
  readonly serverLogs: ServerLogs;
}

export async function startProcessServices(
  config: Config,
  options: ProcessOptions,
): Promise<ProcessServices> {
  const { clock, secrets, env } = options;
  const serverLogs = new ServerLogs(clock, secrets.redact);
  const log = serverLogs.tap(options.log);
  const { limits, dataDir } = config;
  const continuity = new DataLossCheck({
    dataDir,
    url: config.store,
    isSecretSet: config.secret !== undefined,
    log,
  });
  const { secret } = openDataDir(dataDir);
  const sealer = new Sealer(config.secret ?? secret);
  const store = await openStore({ dataDir, url: config.store, clock, log });
  const bus = new Bus(store, clock, log);
  const traceIds = new TraceIds();
  const failureHistory = new FailureHistory({
    store,
    sealer,
    clock,
    replica: bus.replica,
    redact: secrets.redact,
  });
  const recentCalls = new RecentCalls(traceIds, bus.replica, (callerId, call) =>
    failureHistory.add(callerId, call),
  );
  const gatewayStats = new GatewayStats(clock.now(), recentCalls);
  const presence = new Presence({ store, sealer, bus, clock, log });
  await presence.start().catch(async (error: unknown) => {
    await store.close();
    throw error;
  });
  await continuity.watch(store, sealer);
  const activity = new Activity(limits, clock, store.isShared, descriptorLimit());
  return {
    ...options,
    log,
    serverLogs,
    limits,
    store,
    bus,
    presence,
    gatewayStats,
    failureHistory,
    sealer,
    // An upstream's stray byte is replaced: it would make a strict host drop a stream that other upstreams share.
    reader: new JsonReader(limits.maxDepth, false),
    upstreamBytes: new ByteQuota(limits.maxBufferedBytes),
    outbound: new Outbound(env),
    processes: new Processes(new Sandbox(dataDir, env, log)),
    parked: new ParkedCalls(limits.maxParkedCalls, activity.bytes, bus.replica),
    locks: new ProcessLocks(clock, limits.shutdownMs),
    openSessions: new OpenSessions(bus, clock),
    connectionQuotas: {
      processes: new ProcessQuota(limits, clock),
      connections: new ConnectionQuota("maxConnections", limits.maxConnections, clock),
    },
    cache: createCache(limits.cacheBytes),
    firstList: { isServed: false },
    links: createLinkCache(),
    pacer: new Pacer(),
    activity,
    traceIds,
    tracing: await startTracing(options),
  };
}

/** How many files and sockets this process may hold. Only Linux says so cheaply; elsewhere none is assumed. */
function descriptorLimit(): number {
  try {
    return Number(
      /^Max open files\s*(\d+)/m.exec(readFileSync("/proc/self/limits", "utf8"))?.[1] ?? Infinity,
    );
  } catch {
    return Infinity;
  }
}
