import type { ServerLog, Traffic } from "../../admin/api/contract.js";
import type { ReplicaAnswer, SurveyResult } from "../../cluster/replica-survey.js";
import type { CallTotals } from "../../telemetry/call-stats.js";
import type { CircuitState, ServerState, ServerStatus, Status } from "../../telemetry/status.js";
import type { TrafficSample } from "../../telemetry/traffic-history.js";

const STATES_WORST_FIRST: readonly ServerState[] = [
  "down",
  "needs_credentials",
  "degraded",
  "starting",
  "up",
  "per_caller",
  "idle",
];
const CIRCUITS_WORST_FIRST: readonly CircuitState[] = ["open", "half_open", "closed"];
const MAX_LOG_LINES = 100;

/** Counts are added up, and the worst state of a server stands for it. The rest is the first replica's. */
export function mergeStatus(answers: SurveyResult<Status>["answers"]): Status {
  const [{ answer: own }] = answers;
  if (answers.length === 1) return own;
  const all = answers.map(({ answer }) => answer);
  const servers = answers.flatMap(({ replica, answer }) =>
    answer.servers.map((each) => ({ replica, answer: each })),
  );
  const verdicts = all.flatMap((status) => status.verdicts);
  const stale = answers.find(({ answer }) => answer.reloads.error !== undefined);
  return {
    ...own,
    reloads: {
      ...own.reloads,
      error: own.reloads.error ?? (stale && `On ${stale.replica}: ${stale.answer.reloads.error}`),
    },
    pools: added(all.map(({ pools }) => pools)),
    cacheBytes: added(all.map(({ cacheBytes }) => cacheBytes)),
    unrouted: addedCalls(all.map(({ unrouted }) => unrouted)),
    verdicts: grouped(verdicts, ({ guard, verdict, dryRun }) => `${guard} ${verdict} ${dryRun}`).map(added),
    servers: grouped(servers, ({ answer }) => answer.name).map(mergeServer),
  };
}

function mergeServer(answers: readonly ReplicaAnswer<ServerStatus>[]): ServerStatus {
  const all = answers.map(({ answer }) => answer);
  const rank = ({ answer }: ReplicaAnswer<ServerStatus>): number => STATES_WORST_FIRST.indexOf(answer.state);
  const { replica, answer: worst } = answers.reduce((a, b) => (rank(b) < rank(a) ? b : a));
  const isEverywhere = all.every(({ state }) => state === worst.state);
  const processes = all.flatMap((each) => each.processes ?? []);
  return {
    ...worst,
    ...added(all.map(({ running, queued, cache }) => ({ running, queued, cache }))),
    reason: isEverywhere ? worst.reason : worst.reason && `${worst.reason} (on ${replica})`,
    era: worst.era ?? all.find(({ era }) => era)?.era,
    items: all.map(({ items }) => items).reduce((a, b) => (b.tools > a.tools ? b : a)),
    lastError: all.flatMap(({ lastError }) => lastError ?? []).sort((a, b) => b.at - a.at)[0],
    heardAt: Math.max(...all.map(({ heardAt }) => heardAt ?? 0)) || undefined,
    withheld: Math.max(...all.map(({ withheld }) => withheld)),
    circuit: CIRCUITS_WORST_FIRST.find((state) => all.some(({ circuit }) => circuit === state))!,
    openCircuits: [...new Set(all.flatMap(({ openCircuits }) => openCircuits))],
    addresses: grouped(
      all.flatMap(({ addresses }) => addresses),
      ({ url }) => url,
    ).map((same) => ({
      ...(same.find(({ reason }) => reason) ?? same.find(({ isUp }) => isUp) ?? same[0]!),
      running: added(same.map(({ running }) => running)),
    })),
    processes: worst.processes && {
      ...added(processes),
      bytesEach: processes.find(({ bytesEach }) => bytesEach)?.bytesEach,
      isShortOfRoom: processes.some(({ isShortOfRoom }) => isShortOfRoom),
    },
    calls: addedCalls(all.map(({ calls }) => calls)),
  };
}

/** Each replica begins its steps at a moment of its own, so a call may show one step early or late. */
export function mergeTraffic(answers: SurveyResult<Traffic>["answers"]): Traffic {
  if (answers.length === 1) return answers[0].answer;
  const series = answers.flatMap(({ answer }) => Object.entries(answer.servers));
  const servers = grouped(series, ([name]) => name).map((same) => {
    const [name, first] = same[0]!;
    return [name, first.map((_, step) => mergeSamples(same.map(([, samples]) => samples[step]!)))] as const;
  });
  return { ...answers[0].answer, servers: Object.fromEntries(servers) };
}

function mergeSamples(samples: readonly TrafficSample[]): TrafficSample {
  const busy = samples.filter(({ calls }) => calls > 0);
  if (busy.length <= 1) return busy[0] ?? samples[0]!;
  const { calls, failures } = added(busy);
  const sumMs = added(busy.map((each) => each.calls * each.meanMs!));
  const p95Ms = Math.max(...busy.map((each) => each.p95Ms!));
  return { calls, failures, meanMs: Math.round((10 * sumMs) / calls) / 10, p95Ms };
}

/** A process writes its stderr on the one replica that runs it. */
export function mergeLogs(answers: SurveyResult<ServerLog>["answers"]): ServerLog {
  const lines = answers.flatMap(({ answer }) => answer.lines);
  return { lines: answers.length === 1 ? lines : lines.sort((a, b) => a.at - b.at).slice(-MAX_LOG_LINES) };
}

function addedCalls(all: readonly CallTotals[]): CallTotals {
  const latency = all[0]!.latency.map(({ upToMs }, bucket) => ({
    upToMs,
    count: added(all.map((each) => each.latency[bucket]!.count)),
  }));
  return { ...added(all.map(({ total, byOutcome, sumMs }) => ({ total, byOutcome, sumMs }))), latency };
}

/** Adds up numbers, and the numbers in objects of one shape. Of anything else it gives the first. */
function added<T>(values: readonly T[]): T {
  const [first] = values;
  if (typeof first === "number") return values.reduce((sum, each) => sum + (each as number), 0) as T;
  if (typeof first !== "object" || first === null) return first as T;
  const members = values
    .flatMap((each) => Object.entries(each as object))
    .filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    grouped(members, ([key]) => key).map((same) => [
      same[0]![0],
      added(same.map(([, value]) => value as unknown)),
    ]),
  ) as T;
}

/** In the order in which the keys first come. */
function grouped<T>(items: readonly T[], keyOf: (item: T) => string): T[][] {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups.values()];
}
