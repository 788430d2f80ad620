import { join } from "node:path";
import { residentBytes } from "../../test/kit/machine.js";
import { profiling } from "../compare.js";
import { median } from "../figures.js";
import { Audience } from "../load/audience.js";
import type { Finding } from "../results.js";
import type { Rig } from "../rig.js";
import { SMALL_CALL } from "../scenarios.js";
import { relay } from "../servers/relay.js";
import type { Subject } from "../servers/subject.js";
import type { Stage } from "../stage.js";
import { changeOneUpstream } from "./change.js";
import { probe, PROBE_FLAGS } from "./probe.js";

const STREAMS = 10_000;
const WORKLOAD = { ...SMALL_CALL, announces: true };
const FLAGS = ["--expose-gc", ...PROBE_FLAGS];

const plain: Subject = {
  ...relay,
  name: "plain",
  prepare: ({ port }) => [join(import.meta.dirname, "plain-streams.js"), String(port)],
};

/** One server after the other, so that this process needs only 10,000 sockets. */
export async function fanOut(stage: Stage): Promise<Finding[]> {
  const { options } = stage.context;
  const bareRig = await stage.start(plain, WORKLOAD, FLAGS);
  const bare = await measure(bareRig, options.rounds, (audience) =>
    audience.time(() => bareRig.server.signal("SIGHUP")),
  );
  const ownRig = await stage.startGateway(WORKLOAD, [...FLAGS, ...profiling(options, "fan-out-10000")]);
  const own = await measure(ownRig, options.rounds, async (audience) => {
    const elapsedMs = await changeOneUpstream(ownRig, audience);
    await ownRig.list();
    return elapsedMs;
  });
  return [
    { what: "resident memory per stream, plain node:http", value: bare.kilobytes, unit: "KB" },
    { what: "resident memory per stream", value: own.kilobytes, unit: "KB", atMost: 30 },
    { what: "one change to reach all, plain node:http", value: bare.ms, unit: "ms" },
    { what: "one change to reach all", value: own.ms, unit: "ms" },
    { what: "time against plain node:http", value: own.ms / bare.ms, unit: "x", atMost: 2 },
  ];
}

async function measure(
  { server, host, port }: Rig,
  rounds: number,
  change: (audience: Audience) => Promise<number>,
): Promise<{ kilobytes: number; ms: number }> {
  const afterCollection = (): Promise<number> => probe(server).then(() => residentBytes(server.pid));
  const audience = new Audience();
  try {
    const before = await afterCollection();
    await audience.grow(host, port, STREAMS);
    const kilobytes = ((await afterCollection()) - before) / STREAMS / 1000;
    const times: number[] = [];
    for (let round = 0; round < rounds; round++) times.push(await change(audience));
    return { kilobytes, ms: median(times) };
  } finally {
    audience.close();
    await server.stop();
  }
}
