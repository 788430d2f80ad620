import { setTimeout as delay } from "node:timers/promises";
import { residentBytes } from "../../test/kit/machine.js";
import { profiling } from "../compare.js";
import { median } from "../figures.js";
import type { Finding } from "../results.js";
import { SMALL_CALL } from "../scenarios.js";
import type { Stage } from "../stage.js";

export async function startUp(stage: Stage): Promise<Finding[]> {
  const times: number[] = [];
  const { options } = stage.context;
  for (let round = 0; round < options.rounds; round++) {
    const rig = await stage.startGateway({ ...SMALL_CALL, servers: 100 }, profiling(options, "start-100"));
    times.push(rig.startMs);
    await rig.stop();
  }
  return [
    { what: "from launch to a checked list of 10,000 tools", value: median(times), unit: "ms", atMost: 1000 },
  ];
}

export async function idleMemory(stage: Stage): Promise<Finding[]> {
  const { server } = await stage.startGateway(SMALL_CALL);
  await delay(stage.context.options.warmup * 1000);
  return [
    {
      what: "resident with ten upstreams, after one list",
      value: residentBytes(server.pid) / 1e6,
      unit: "MB",
      atMost: 120,
    },
  ];
}
