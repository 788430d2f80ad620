import { AggregatorRegistry, collectDefaultMetrics, Registry } from "prom-client";
import {
  type Status,
  CIRCUIT_STATES,
  SERVER_STATES,
  type PoolStatus,
  type ProcessFigures,
  type ServerStatus,
} from "./status.js";
import type { CallTotals } from "./call-stats.js";

/** Writes Prometheus text. The gateway's series are made anew each time, so none outlasts its server. */
export class Metrics {
  readonly #process = new Registry();
  readonly contentType: string = this.#process.contentType;

  constructor() {
    collectDefaultMetrics({ register: this.#process });
  }

  async render(status: Status): Promise<string> {
    // This is how prom-client takes values that were counted elsewhere.
    const own = AggregatorRegistry.aggregate([familiesOf(status)]);
    return `${await own.metrics()}\n${await this.#process.metrics()}`;
  }
}

type Labels = Readonly<Record<string, string | number>>;

interface MetricSample {
  readonly value: number;
  readonly labels: Labels;
  readonly metricName?: string;
}

/** A metric in prom-client's JSON form. */
interface MetricFamily {
  readonly name: string;
  readonly help: string;
  readonly type: "counter" | "gauge" | "histogram";
  readonly aggregator: "first";
  readonly values: readonly MetricSample[];
}

const PREFIX = "manifold_";
const DURATION = "call_duration_seconds";

/** Every label's value is a configured server's or guard's name, or one of a closed set. */
function familiesOf(status: Status): MetricFamily[] {
  return [
    ...ofCalls(status),
    ...ofServers(status.servers),
    ...ofProcesses(status.servers),
    ...ofGateway(status),
    ...ofAudit(status),
  ];
}

function ofCalls({ servers, unrouted, verdicts }: Status): MetricFamily[] {
  const all = [...servers, { name: "", calls: unrouted }];
  const outcomes = all.flatMap(({ name, calls }) =>
    Object.entries({ ok: 0, ...calls.byOutcome }).map(([outcome, count]) =>
      sample(count, { server: name, outcome }),
    ),
  );
  const durations = all.flatMap(({ name, calls }) => histogram(name, calls));
  const judged = verdicts.map(({ guard, action, verdict, dryRun, count }) =>
    sample(count, { guard, action, verdict, dry_run: String(dryRun ?? false) }),
  );
  return [
    family("counter", "guard_verdicts_total", "What guards did, or in a dry run would have done.", judged),
    family("counter", "calls_total", "Calls that have ended.", outcomes),
    family("histogram", DURATION, "Time from a call's arrival to its outcome.", durations),
  ];
}

function ofServers(servers: readonly ServerStatus[]): MetricFamily[] {
  const each = (read: (server: ServerStatus) => number | boolean): MetricSample[] =>
    servers.map((server) => sample(read(server), { server: server.name }));
  const by = <K extends string>(
    label: string,
    keys: readonly K[],
    read: (server: ServerStatus, key: K) => number | boolean,
  ): MetricSample[] =>
    servers.flatMap((server) =>
      keys.map((key) => sample(read(server, key), { server: server.name, [label]: key })),
    );
  const lookups = (kind: "hits" | "misses"): MetricSample[] =>
    by("cache", ["lists", "reads"], ({ cache }, key) => cache[key][kind]);

  const states = by("state", SERVER_STATES, ({ state }, key) => state === key);
  const circuits = by("state", CIRCUIT_STATES, ({ circuit }, key) => circuit === key);
  const items = by(
    "kind",
    ["tools", "prompts", "resources", "templates"],
    (server, key) => server.items[key],
  );
  const openTools = each(({ openCircuits }) => openCircuits.length);
  const [running, queued] = [each((server) => server.running), each((server) => server.queued)];
  const infos = servers.map(({ name, transport, era }) =>
    sample(1, { server: name, transport, era: era ?? "" }),
  );
  return [
    family("gauge", "server_info", "A server's transport and era.", infos),
    family("gauge", "server_state", "1 for the state that a server is in.", states),
    family("gauge", "server_circuit", "1 for the state of a server's circuit.", circuits),
    family(
      "gauge",
      "server_open_tool_circuits",
      "Open circuits of tools, prompts, resources and single callers.",
      openTools,
    ),
    family("gauge", "server_running_calls", "Calls in flight to a server.", running),
    family("gauge", "server_queued_calls", "Calls waiting for a slot.", queued),
    family("gauge", "server_items", "Items in a server's shared lists.", items),
    family("counter", "cache_hits_total", "Lookups answered from the cache.", lookups("hits")),
    family("counter", "cache_misses_total", "Lookups that found nothing fresh.", lookups("misses")),
  ];
}

function ofProcesses(servers: readonly ServerStatus[]): MetricFamily[] {
  const each = (key: keyof ProcessFigures): MetricSample[] =>
    servers.flatMap(({ name, processes }) =>
      processes ? sample(processes[key] ?? 0, { server: name }) : [],
    );
  return [
    family("gauge", "server_processes", "A server's running processes.", each("running")),
    family("gauge", "server_process_bytes", "The mean memory of one of them.", each("bytesEach")),
    family("gauge", "server_waiting_processes", "Processes that wait for room.", each("waiting")),
    family("counter", "server_evictions_total", "Processes ended to make room.", each("evictions")),
    family("gauge", "server_short_of_room", "1 if one has lately waited or made way.", each("isShortOfRoom")),
  ];
}

function ofGateway({ version, pools, cacheBytes, store, reloads, isDraining }: Status): MetricFamily[] {
  const ofPools = (key: Exclude<keyof PoolStatus, "setting">): MetricSample[] =>
    Object.values(pools).map((pool) => sample(pool[key], { pool: pool.setting }));
  const results = (["applied", "failed"] as const).map((result) => sample(reloads[result], { result }));
  return [
    family("gauge", "build_info", "The gateway's version.", [sample(1, { version })]),
    family("gauge", "pool_used", "How much of a limit is in use.", ofPools("used")),
    family("gauge", "pool_limit", "The limit itself.", ofPools("limit")),
    family("counter", "shed_total", "Refusals by a limit.", ofPools("shed")),
    family("gauge", "cache_bytes", "Size of the cached lists and reads.", [sample(cacheBytes)]),
    family("gauge", "store_available", "1 while the store can be reached and has room.", [
      sample(store.isAvailable),
    ]),
    family("counter", "reloads_total", "Reloads of the config.", results),
    family("gauge", "config_stale", "1 if the last reload failed.", [sample(reloads.error !== undefined)]),
    family("gauge", "draining", "1 while shutting down.", [sample(isDraining)]),
  ];
}

function ofAudit({ audit }: Status): MetricFamily[] {
  const losses = audit.map(({ output, lost }) => sample(lost, { output }));
  const delays = audit.map(({ output, delayMs }) => sample(delayMs / 1000, { output }));
  return [
    family("counter", "audit_lost_total", "Audit entries that an output will never get.", losses),
    family("gauge", "audit_delay_seconds", "How long an output's oldest waiting entry has waited.", delays),
  ];
}

function histogram(server: string, { latency, total, sumMs }: CallTotals): MetricSample[] {
  const series = (suffix: string, value: number, labels?: Labels): MetricSample => ({
    ...sample(value, { server, ...labels }),
    metricName: `${PREFIX}${DURATION}_${suffix}`,
  });
  return [
    ...latency.map(({ upToMs, count }) => series("bucket", count, { le: upToMs / 1000 })),
    series("bucket", total, { le: "+Inf" }),
    series("sum", sumMs / 1000),
    series("count", total),
  ];
}

function family(
  type: MetricFamily["type"],
  name: string,
  help: string,
  values: MetricSample[],
): MetricFamily {
  return { name: PREFIX + name, help, type, aggregator: "first", values };
}

function sample(value: number | boolean, labels: Labels = {}): MetricSample {
  return { value: Number(value), labels };
}
