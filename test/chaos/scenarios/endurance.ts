import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { Child } from "../../kit/child.js";
import { CALLERS, KEYS } from "../../kit/keep-alive-host.js";
import type { Stage } from "../../kit/stage.js";
import { CallCounter } from "../call-counter.js";
import { Host } from "../host.js";
import { none, some, type Figure } from "../report.js";
import { UpstreamProcess, type Kind } from "../upstream.js";

const CALLS = 1_000_000;
const SESSIONS = 100_000;
const WAVES = 4;
/** Fewer than a wave brings, so the first fills the table and the rest must replace what is there. */
const MAX_SESSIONS = 10_000;
/** What an abandoned session holds upstream is freed by `idleMs`, whose default is longer than the run. */
const PER_SESSION = { isolation: "session", idleMs: 500 };
/** One session in this many leaves an upstream session behind. */
const CONNECTION_EVERY = 25;
const PROCESSES_PER_WAVE = 25;
/** Longer than the gateway keeps an unused socket, so that what is counted is what stays. */
const SETTLE_MS = 5000;
const MIB = 2 ** 20;
/** What the last two waves may add: at full scale, 4 bytes a call or 42 a session. The listing process comes and goes. */
const SLACK: Footprint = { heapBytes: 2 * MIB, descriptors: 4, processes: 1 };

const PROBE_FLAGS = ["--expose-gc", "--import", new URL("../probe.js", import.meta.url).href];

interface Footprint {
  /** The JavaScript heap and the buffers that it holds, after a collection. */
  readonly heapBytes: number;
  readonly descriptors: number;
  readonly processes: number;
}

async function footprintOf(child: Child): Promise<Footprint> {
  const { pid } = child;
  const line = child.says('{"probe":');
  child.signal("SIGUSR2");
  const { heapUsed, external }: NodeJS.MemoryUsage = JSON.parse(await line).probe;
  return {
    heapBytes: heapUsed + external,
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
    processes: readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g)?.length ?? 0,
  };
}

export async function endurance(stage: Stage): Promise<Figure[]> {
  const launch = (kind: Kind, name: string = kind): Promise<UpstreamProcess> =>
    UpstreamProcess.launch(stage, kind, { name, keepsJournal: false });
  const [modern, legacy, perSession, stdio] = await Promise.all([
    launch("modern"),
    launch("legacy"),
    launch("legacy", "per-session"),
    launch("stdio"),
  ]);
  const limits = { maxSessions: stage.scaled(MAX_SESSIONS, 100) };
  const gateway = await stage.startGateway(
    "gateway",
    {
      auth: { keys: KEYS },
      limits,
      mcpServers: {
        modern: modern.entry(),
        legacy: { ...legacy.entry(), isolation: "shared" },
        "per-session": { ...perSession.entry(), ...PER_SESSION },
        stdio: { ...stdio.entry(), ...PER_SESSION },
      },
    },
    PROBE_FLAGS,
  );
  const callers = await Host.crowd(gateway.port, 24);
  const leavers = CALLERS.slice(24, 40).map((caller) => new Host(gateway.port, "legacy", caller));
  const counter = new CallCounter();
  let sessions = 0;

  async function abandon(host: Host, server: string | undefined): Promise<void> {
    await host.open();
    sessions++;
    if (server) counter.add(await host.call(server));
  }

  const footprints: Footprint[] = [];
  for (let wave = 1; wave <= WAVES; wave++) {
    await share(callers, stage.scaled(CALLS / WAVES, 1000), async (host, turn) => {
      counter.add(await host.call(turn % 4 === 0 ? "legacy" : "modern"));
    });
    await share(leavers, stage.scaled(SESSIONS / WAVES, 500), (host, turn) =>
      abandon(host, turn % CONNECTION_EVERY === 0 ? "per-session" : undefined),
    );
    await share(leavers.slice(0, 2), stage.scaled(PROCESSES_PER_WAVE, 4), (host) => abandon(host, "stdio"));
    await delay(SETTLE_MS);
    footprints.push(await footprintOf(gateway.child));
  }

  function level(name: string, key: keyof Footprint, show: (value: number) => string = String): Figure {
    const values = footprints.map((footprint) => footprint[key]);
    const holds = values.at(-1)! <= Math.max(...values.slice(0, WAVES / 2)) + SLACK[key];
    return { name: `${name} after each wave`, value: values.map((value) => show(value)).join(", "), holds };
  }

  return [
    some("Calls", counter.calls),
    some("Abandoned sessions", sessions),
    none("Failed calls", counter.misses),
    { name: "limits.maxSessions", value: limits.maxSessions },
    level("Heap in MiB", "heapBytes", (bytes) => (bytes / MIB).toFixed(1)),
    level("Descriptors", "descriptors"),
    level("Processes", "processes"),
  ];
}

/** Has the hosts take `count` turns between them. */
async function share(
  hosts: readonly Host[],
  count: number,
  take: (host: Host, turn: number) => Promise<void>,
): Promise<void> {
  let next = 0;
  await Promise.all(
    hosts.map(async (host) => {
      while (next < count) await take(host, next++);
      host.hangUp();
    }),
  );
}
