import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { GatewayProcess } from "../../kit/gateway-process.js";
import { KEYS } from "../../kit/keep-alive-host.js";
import { ERAS } from "../../kit/messages.js";
import { startRedis } from "../../kit/redis.js";
import type { Stage } from "../../kit/stage.js";
import type { Attempt } from "../attempt.js";
import { CallCounter, integrity } from "../call-counter.js";
import { Host } from "../host.js";
import { underLoad } from "../load.js";
import { startNginx } from "../nginx.js";
import { none, some, type Figure } from "../report.js";
import { entriesOf, readRuns, UpstreamProcess } from "../upstream.js";

const REPLICAS = ["replica-1", "replica-2", "replica-3"];
const RESTART_ROUNDS = 2;
const SETTLE_MS = 500;
const STATELESS = "modern";

export async function replicas(stage: Stage): Promise<Figure[]> {
  const upstreams = await Promise.all(ERAS.map((era) => UpstreamProcess.launch(stage, era)));
  const redis = await startRedis({ config: { appendonly: "no" } });
  stage.defer(() => redis.close());
  const config = {
    auth: { keys: KEYS },
    mcpServers: entriesOf(upstreams),
    store: redis.url,
    secret: randomUUID(),
  };
  const gateways = await Promise.all(REPLICAS.map((name) => stage.startGateway(name, config)));
  const port = await startNginx(
    stage,
    gateways.map((gateway) => gateway.port),
  );
  const hosts = await Host.crowd(port, 18);
  const [restarts, kill] = [new CallCounter(), new CallCounter()];

  /** Stateless calls have hosts of their own, so that they go on while a stateful call waits. */
  function during<T>(counter: CallCounter, work: () => Promise<T>): Promise<T> {
    const load = { workMs: 20, record: (attempt: Attempt) => counter.add(attempt) };
    const loads = [
      { ...load, hosts: hosts.slice(0, 12), servers: [STATELESS] },
      { ...load, hosts: hosts.slice(12), servers: ["legacy"] },
    ];
    return underLoad(stage, loads, () => delay(SETTLE_MS).then(work));
  }

  const exitCodes = await during(restarts, () => restartInTurn(gateways, stage.scaled(RESTART_ROUNDS, 1)));
  const victim = gateways[0]!;
  const deadAt = await during(kill, async () => {
    await victim.child.stop("SIGKILL");
    const now = performance.now();
    await delay(4 * SETTLE_MS);
    await victim.start();
    await delay(SETTLE_MS);
    return now;
  });
  // A stateful call may have been handed to the victim by the replica that took it. A stream that was cut names none.
  const wasHeld = ({ startedAt, server, replica = victim.port }: Attempt): boolean =>
    startedAt < deadAt && (server !== STATELESS || replica === victim.port);
  const questions = await askInEveryPairing(hosts.slice(0, ERAS.length));

  return [
    { name: "Restarts", value: exitCodes.length },
    none(
      "Unclean exits",
      exitCodes.filter((code) => code !== 0),
    ),
    some("Calls during restarts", restarts.calls),
    none(
      "Failed, to the stateless upstream",
      restarts.misses.filter(({ server }) => server === STATELESS),
    ),
    {
      name: "Failed, to the stateful upstream",
      value: restarts.misses.filter(({ server }) => server !== STATELESS).length,
    },
    some("Calls around the kill", kill.calls),
    { name: "Failed, held by the killed replica", value: kill.misses.filter(wasHeld).length },
    none(
      "Failed, not held by it",
      kill.misses.filter((miss) => !wasHeld(miss)),
    ),
    none("Calls that found their session lost", [...restarts.with("lost"), ...kill.with("lost")]),
    { name: "Elicitations across replicas", value: questions.length },
    none(
      "Failed elicitations",
      questions.filter((problem) => problem !== undefined),
    ),
    ...integrity(readRuns(stage), restarts, kill),
  ];
}

async function restartInTurn(
  gateways: readonly GatewayProcess[],
  rounds: number,
): Promise<(number | null)[]> {
  const exitCodes = [];
  for (let round = 0; round < rounds; round++) {
    for (const gateway of gateways) {
      exitCodes.push(await gateway.child.stop("SIGTERM"));
      await gateway.start();
      await delay(SETTLE_MS);
    }
  }
  return exitCodes;
}

/** With no other traffic and two requests to each, a pairing's calls begin once at every replica. */
async function askInEveryPairing(hosts: readonly Host[]): Promise<(string | undefined)[]> {
  const problems = [];
  for (const host of hosts) {
    for (const server of ERAS) {
      for (const _ of REPLICAS) {
        const problem = await host.elicit(server);
        problems.push(problem && `${host.era} host, ${server} upstream: ${problem}`);
      }
    }
  }
  return problems;
}
