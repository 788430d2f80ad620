import { LISTS, PROMPTS, RESOURCES, TEMPLATES, TOOLS, VERSION, type ListKind } from "../protocol/mcp.js";
import type { FairQuota } from "../resilience/fair-quota.js";
import type { PoolStatus, ServerStatus, Status } from "../telemetry/status.js";
import type { ProcessQuota } from "../upstream/process-quota.js";
import type { Runtime } from "./runtime.js";
import { healthOf } from "./health.js";
import type { ConfiguredServer } from "./configured-server.js";

/** The one account of the gateway's state, from which the metrics and every other view of it are made. */
export function statusOf({ services, generation }: Runtime): Status {
  const { activity, connectionQuotas, cache, clock, gatewayStats, parked, secrets, store } = services;
  const now = clock.monotonic();
  return {
    version: VERSION,
    at: clock.now(),
    startedAt: gatewayStats.startedAt,
    isDraining: activity.isDraining,
    store: { isShared: store.isShared, isAvailable: store.isWritable },
    reloads: { ...gatewayStats.reloads },
    pools: {
      calls: poolStatus(activity.requests),
      bufferedBytes: poolStatus(activity.bytes),
      sessions: { ...poolStatus(activity.sessions), used: activity.countSessions() },
      streams: poolStatus(activity.streams),
      subscriptionBytes: poolStatus(activity.subscriptions),
      ...connectionQuotas.processes.pools(),
      connections: poolStatus(connectionQuotas.connections),
      parkedCalls: poolStatus(parked.pool),
    },
    cacheBytes: cache.calculatedSize,
    unrouted: gatewayStats.unrouted.totals(),
    verdicts: gatewayStats.verdicts.totals(),
    audit: generation.audit?.status() ?? [],
    servers: [...generation.servers.values()].map((server) =>
      serverStatus(server, connectionQuotas.processes, now, secrets.redact),
    ),
  };
}

function poolStatus({ setting, limit, used, refused }: FairQuota): PoolStatus {
  return { setting, limit, used, shed: refused };
}

function serverStatus(
  server: ConfiguredServer,
  quota: ProcessQuota,
  now: number,
  redact: (text: string) => string,
): ServerStatus {
  const { config, upstream, serverCatalog } = server;
  const { breaker, cap, calls, lastError } = server.stats;
  const processes = config.transport.traits.startsProcess ? quota.figuresFor(config.name) : undefined;
  const { state, reason } = healthOf(server, processes, now);
  const count = (list: ListKind): number => serverCatalog.list(list).base?.entries.length ?? 0;
  const lookups = (kind: "hits" | "misses"): number =>
    LISTS.reduce(
      (sum, list) => sum + serverCatalog.list(list).counts[kind],
      serverCatalog.description.counts[kind],
    );
  return {
    name: config.name,
    file: config.file,
    transport: config.transport.type,
    state,
    reason: reason && redact(reason),
    era: upstream.status.era,
    lastError: lastError && {
      code: lastError.failure.code,
      reason: redact(lastError.failure.reason),
      at: lastError.at,
    },
    heardAt:
      Math.max(server.stats.answeredAt, ...LISTS.map((list) => serverCatalog.list(list).fetchedAt)) ||
      undefined,
    withheld: withheldOf(server),
    circuit: breaker.state(),
    openCircuits: breaker.openCircuits().map(redact),
    addresses: upstream.status.addresses.map(({ url, hasAnswered, outage, isOpen, running }) => ({
      url: redact(url),
      isUp: hasAnswered && !outage && !isOpen,
      reason: outage ? redact(outage.reason) : isOpen ? "its circuit is open" : undefined,
      running,
    })),
    running: cap.running(),
    queued: cap.queued(),
    processes,
    items: {
      tools: count(TOOLS),
      prompts: count(PROMPTS),
      resources: count(RESOURCES),
      templates: count(TEMPLATES),
    },
    cache: {
      lists: { hits: lookups("hits"), misses: lookups("misses") },
      reads: { ...serverCatalog.reads.counts },
    },
    calls: calls.totals(),
  };
}

function withheldOf({ serverCatalog }: ConfiguredServer): number {
  const { pinFilter } = serverCatalog;
  if (!pinFilter) return 0;
  return serverCatalog.list(TOOLS).base?.entries.filter((entry) => pinFilter.withholds(entry)).length ?? 0;
}
