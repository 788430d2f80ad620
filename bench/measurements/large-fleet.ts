import { setTimeout as delay } from "node:timers/promises";
import { cpuMicroseconds, residentBytes } from "../../test/kit/machine.js";
import { profiling } from "../compare.js";
import { median } from "../figures.js";
import { Audience } from "../load/audience.js";
import type { Finding } from "../results.js";
import type { Rig } from "../rig.js";
import { SMALL_CALL } from "../scenarios.js";
import type { Stage } from "../stage.js";
import { changeOneUpstream } from "./change.js";
import { probe, PROBE_FLAGS } from "./probe.js";

const CALLERS = 10_000;
const MAX_STALL_MS = 50;
const LOOK_MS = 1000;
const MAX_LOOKS = 60;
const QUIET_LOOKS = 3;
const QUIET_MICROSECONDS = 50_000;

/** 500 upstreams, 50,000 tools and 10,000 callers with JWTs, beside one upstream and one such caller. */
export async function largeFleet(stage: Stage): Promise<Finding[]> {
  const { options } = stage.context;
  const workload = { ...SMALL_CALL, announces: true };
  const small = await stage.startGateway({ ...workload, servers: 1, callers: 1 }, PROBE_FLAGS);
  const large = await stage.startGateway({ ...workload, servers: 500, callers: CALLERS }, [
    ...PROBE_FLAGS,
    ...profiling(options, "fleet-500"),
  ]);
  const stall = async (when: string, atMost?: number): Promise<Finding> => ({
    what: `longest stall ${when}`,
    value: await probe(large.server),
    unit: "ms",
    atMost,
  });

  const atStart = await stall("from launch to the first list, loading code included");
  const afterwardsMs = await untilQuiet(large);
  const afterStart = await stall("while definitions are recorded after the first list", MAX_STALL_MS);
  // Each caller's token is checked once, before the rounds.
  for (const rig of [small, large]) {
    await rig.send(CALLERS);
    await rig.measure(options.warmup);
  }
  const ratios: number[] = [];
  for (let round = 0; round < options.rounds; round++) {
    const [one, many] = [await small.measure(options.seconds), await large.measure(options.seconds)];
    ratios.push(many.cpuMicrosecondsPerRequest / one.cpuMicrosecondsPerRequest);
  }
  return [
    { what: "from launch to a checked list of 50,000 tools", value: large.startMs, unit: "ms" },
    atStart,
    { what: "CPU spent recording definitions after the first list", value: afterwardsMs, unit: "ms" },
    afterStart,
    {
      what: "CPU of a call against one upstream and one caller",
      value: median(ratios),
      unit: "x",
      atMost: 1.3,
    },
    await stall("during calls", MAX_STALL_MS),
    ...(await costOfChange(stage, large)),
    await stall("during changes and lists", MAX_STALL_MS),
    { what: "resident memory", value: residentBytes(large.server.pid) / 1e6, unit: "MB", atMost: 500 },
  ];
}

/** Waits for the work that follows start-up to end, and gives its CPU time. */
async function untilQuiet({ server }: Rig): Promise<number> {
  const start = cpuMicroseconds(server.pid);
  for (let looks = 0, quiet = 0; looks < MAX_LOOKS && quiet < QUIET_LOOKS; looks++) {
    const before = cpuMicroseconds(server.pid);
    await delay(LOOK_MS);
    quiet = cpuMicroseconds(server.pid) - before < QUIET_MICROSECONDS ? quiet + 1 : 0;
  }
  return (cpuMicroseconds(server.pid) - start) / 1000;
}

async function costOfChange(stage: Stage, rig: Rig): Promise<Finding[]> {
  const audience = new Audience();
  stage.defer(() => audience.close());
  await audience.grow(rig.host, rig.port, 1);
  const othersLists = (): number =>
    rig.upstreams.slice(1).reduce((sum, each) => sum + each.requests("tools/list"), 0);
  async function cpuMs(work: () => Promise<unknown>): Promise<number> {
    const before = cpuMicroseconds(rig.server.pid);
    await work();
    return (cpuMicroseconds(rig.server.pid) - before) / 1000;
  }

  const listsBefore = othersLists();
  const [unchanged, changed]: [number[], number[]] = [[], []];
  for (let round = 0; round < stage.context.options.rounds; round++) {
    unchanged.push(await cpuMs(() => rig.list()));
    changed.push(await cpuMs(() => changeOneUpstream(rig, audience).then(() => rig.list())));
  }
  return [
    { what: "CPU of a full list", value: median(unchanged), unit: "ms" },
    {
      what: "CPU of one upstream's change, a quiet second before it and the full list after",
      value: median(changed),
      unit: "ms",
    },
    {
      what: "lists fetched again from the other 499",
      value: othersLists() - listsBefore,
      unit: "",
      atMost: 0,
    },
  ];
}
