import { setTimeout as delay } from "node:timers/promises";
import { CALLERS, KEYS } from "../../kit/keep-alive-host.js";
import { ERAS } from "../../kit/messages.js";
import { quantile } from "../../kit/quantile.js";
import type { Stage } from "../../kit/stage.js";
import { waitFor } from "../../kit/wait.js";
import type { Attempt } from "../attempt.js";
import { CallCounter, integrity } from "../call-counter.js";
import { Host } from "../host.js";
import { underLoad } from "../load.js";
import { none, some, type Figure } from "../report.js";
import { entriesOf, KINDS, readRuns, UpstreamProcess } from "../upstream.js";

const BYSTANDERS = 47;
/** Those of them who use the stdio server, each in a process of their own. The rest share the other two. */
const STDIO_USERS = 6;
const PHASE_MS = 20_000;
const WORK_MS = 20;
const MAX_P99_RATIO = 2;
/** More than the default `maxConcurrent`. */
const HELD_CALLS = 300;
/** Bad calls go out together, so that the others' successes do not come between them. */
const BAD_CALLS_AT_ONCE = 10;
/** Like the shipped memory server, with a timeout that a short run reaches. */
const FILE_KEEPER = { isolation: "caller", maxConcurrent: 1, timeoutMs: 3000 };

export async function neighbours(stage: Stage): Promise<Figure[]> {
  const mcpServers = entriesOf(await Promise.all(KINDS.map((kind) => UpstreamProcess.launch(stage, kind))));
  const { env } = mcpServers.stdio as { env: object };
  mcpServers.stdio = { ...mcpServers.stdio, ...FILE_KEEPER, env: { ...env, FILE: "${caller}" } };
  const { port } = await stage.startGateway("gateway", { auth: { keys: KEYS }, mcpServers });
  const bystanders = await Host.crowd(port, BYSTANDERS);
  const hostsOf = (neighbour: number, count: number): Host[] =>
    Array.from({ length: count }, () => new Host(port, "modern", CALLERS[BYSTANDERS + neighbour]!));
  const [spared, broken, held, hung] = [
    new CallCounter(),
    new CallCounter(),
    new CallCounter(),
    new CallCounter(),
  ];
  const hanger = hostsOf(2, 1)[0]!;
  const phaseMs = stage.scaled(PHASE_MS, 1000);
  const stdioUsers = bystanders.slice(0, STDIO_USERS);

  /** The bystanders' p99 while `work` lasts. */
  async function p99During(work: () => Promise<unknown>): Promise<number> {
    const latencies: number[] = [];
    const record = (each: Attempt): number => latencies.push(spared.add(each).ms);
    // Each keeps to one server, so that a wait for one does not hide what happens at another.
    const loads = bystanders.map((host, index) => {
      const server = index < STDIO_USERS ? "stdio" : ERAS[Math.floor(index / 2) % 2]!;
      return { hosts: [host], servers: [server], workMs: WORK_MS, record };
    });
    await underLoad(stage, loads, work);
    return quantile(latencies, 0.99);
  }

  /** Repeats `work` for a phase, and at least this many times on a slow machine. */
  async function repeat(least: number, work: () => Promise<unknown>): Promise<void> {
    const endsAt = performance.now() + phaseMs;
    for (let turn = 0; (turn < least || performance.now() < endsAt) && !stage.isClosed; turn++) {
      await work();
      await delay(2 * WORK_MS);
    }
  }

  function sendBadArguments(server: string): Promise<void> {
    const hosts = hostsOf(0, BAD_CALLS_AT_ONCE);
    return repeat(3, () =>
      Promise.all(hosts.map(async (host) => broken.add(await host.call(server, 0, "break")))),
    );
  }

  async function holdCallsDuring<T>(work: () => Promise<T>): Promise<T> {
    const hosts = hostsOf(1, HELD_CALLS);
    let isOver = false;
    const holding = hosts.map(async (host) => {
      while (!isOver && !stage.isClosed) held.add(await host.call("modern", 0, "hold"));
    });
    try {
      // So that they have their slots before the others come.
      await delay(1000);
      return await work();
    } finally {
      isOver = true;
      for (const host of hosts) host.hangUp();
      await Promise.all(holding);
    }
  }

  const hangOwnProcess = (): Promise<void> =>
    repeat(1, async () => hung.add(await hanger.call("stdio", 0, "freeze")));

  // On a busy machine a process can take longer to start than the short timeout.
  for (const host of [...stdioUsers, hanger])
    await waitFor("a process to start", async () => (await host.call("stdio")).verdict === "right");
  await p99During(() => delay(phaseMs / 4));
  const calm = await p99During(() => delay(phaseMs));
  const troubled = await holdCallsDuring(() =>
    p99During(() => Promise.all([...ERAS.map(sendBadArguments), hangOwnProcess()])),
  );
  const ratio = troubled / calm;
  const saying = ({ misses }: CallCounter, text: string): number =>
    misses.filter(({ detail }) => detail?.includes(text)).length;

  return [
    some("Bad calls that drew HTTP 500", saying(broken, "HTTP 500")),
    some("Bad calls refused by a circuit", saying(broken, "breaker_open")),
    some("Calls held open until their host hung up", held.with("unanswered").length),
    some("Calls to a hung process that timed out", saying(hung, "timeoutMs")),
    ...integrity(readRuns(stage), spared, broken, held, hung),
    some(`Calls of the other ${BYSTANDERS}`, spared.calls),
    ...KINDS.map((kind) =>
      none(
        `Of those, failed on the ${kind} server`,
        spared.misses.filter(({ server }) => server === kind),
      ),
    ),
    {
      name: "Their p99 in ms: calm, with bad neighbours",
      value: `${calm.toFixed(1)}, ${troubled.toFixed(1)} (${ratio.toFixed(2)}x)`,
      holds: stage.options.timing ? ratio <= MAX_P99_RATIO : undefined,
    },
  ];
}
