import { createHash } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { KEYS } from "../../kit/keep-alive-host.js";
import { ERAS } from "../../kit/messages.js";
import { quantile } from "../../kit/quantile.js";
import type { Stage } from "../../kit/stage.js";
import { waitFor } from "../../kit/wait.js";
import type { Attempt } from "../attempt.js";
import { CallCounter, integrity } from "../call-counter.js";
import { Host } from "../host.js";
import { underLoad } from "../load.js";
import { none, some, type Figure } from "../report.js";
import { entriesOf, FAULTS, KINDS, readRuns, UpstreamProcess } from "../upstream.js";

/** In each, every faulty upstream suffers every fault once. */
const ROUNDS = 4;
const QUIET_MS = 6000;
const HEALTHY_WORK_MS = 5;
const MAX_P99_RATIO = 2;
/** Short enough that a hang outlasts the timeout, and that a circuit closes again between faults. */
const IMPATIENT = { timeoutMs: 500, breaker: { resetMs: 200 } };

export async function faults(stage: Stage, seed: number): Promise<Figure[]> {
  const healthy = await Promise.all(ERAS.map((era) => UpstreamProcess.launch(stage, era)));
  const faulty = await Promise.all(
    KINDS.map((kind) => UpstreamProcess.launch(stage, kind, { name: `faulty-${kind}`, isFaulty: true })),
  );
  const mcpServers = entriesOf(healthy);
  for (const upstream of faulty) mcpServers[upstream.name] = { ...upstream.entry(), ...IMPATIENT };
  const { port } = await stage.startGateway("gateway", { auth: { keys: KEYS }, mcpServers });
  const [bystanders, sufferers] = [await Host.crowd(port, 8), await Host.crowd(port, 12, 8)];
  const [spared, struck] = [new CallCounter(), new CallCounter()];
  const lastRightAt = new Map<string, number>();

  /** The healthy upstreams' p99 while `work` lasts. */
  async function p99During(work: () => Promise<unknown>): Promise<number> {
    const latencies: number[] = [];
    const recordStruck = (attempt: Attempt): void => {
      if (struck.add(attempt).verdict === "right") lastRightAt.set(attempt.server, attempt.startedAt);
    };
    const loads = [
      {
        hosts: bystanders,
        servers: ERAS,
        workMs: HEALTHY_WORK_MS,
        record: (each: Attempt) => latencies.push(spared.add(each).ms),
      },
      ...faulty.map(({ name }, index) => ({
        hosts: sufferers.slice(4 * index, 4 * index + 4),
        servers: [name],
        workMs: 40,
        record: recordStruck,
      })),
    ];
    await underLoad(stage, loads, work);
    return quantile(latencies, 0.99);
  }

  async function torment(upstream: UpstreamProcess): Promise<void> {
    const random = seeded(`${seed} ${upstream.name}`);
    for (let round = 0; round < rounds; round++) {
      const shuffled = FAULTS.map((kind) => ({ kind, rank: random() })).sort((a, b) => a.rank - b.rank);
      for (const { kind } of shuffled) {
        await upstream.suffer(kind, 600 + 600 * random());
        const endedAt = performance.now();
        await waitFor(
          `${upstream.name} to be served after a ${kind}`,
          () => (lastRightAt.get(upstream.name) ?? 0) > endedAt,
        );
        await delay(300 * random());
      }
    }
  }

  const rounds = stage.scaled(ROUNDS, 1);
  const quietMs = stage.scaled(QUIET_MS, 1000);
  await p99During(() => delay(quietMs / 2));
  const quiet = await p99During(() => delay(quietMs));
  const stormy = await p99During(() => Promise.all(faulty.map(torment)));
  const ratio = stormy / quiet;

  return [
    { name: "Faults, each recovered from", value: rounds * FAULTS.length * faulty.length },
    some("Calls to faulty upstreams", struck.calls),
    some("Answered with an error", struck.with("failed").length),
    some("Flooded notifications that reached hosts", struck.notices),
    none("Unanswered", struck.with("unanswered", "lost")),
    ...integrity(readRuns(stage), spared, struck),
    some("Calls to healthy upstreams", spared.calls),
    none("Failed calls to healthy upstreams", spared.misses),
    {
      name: "Their p99 in ms: quiet, with faults",
      value: `${quiet.toFixed(1)}, ${stormy.toFixed(1)} (${ratio.toFixed(2)}x)`,
      holds: stage.options.timing ? ratio <= MAX_P99_RATIO : undefined,
    },
  ];
}

/** Numbers from 0 up to 1 that depend on the seed alone. */
function seeded(seed: string): () => number {
  let count = 0;
  return () => createHash("sha256").update(`${seed} ${count++}`).digest().readUInt32BE() / 2 ** 32;
}
