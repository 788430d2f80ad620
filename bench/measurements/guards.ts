import { SERVERS } from "../data/catalog.js";
import { denseJson, prose } from "../data/large-values.js";
import { median } from "../figures.js";
import type { Finding } from "../results.js";
import type { Rig } from "../rig.js";
import { CONDITION, SMALL_CALL, type Workload } from "../scenarios.js";
import type { Stage } from "../stage.js";
import { probe, PROBE_FLAGS } from "./probe.js";

/** The CPU time that a setting adds to a request, in µs. Rounds alternate, so that drift falls on both alike. */
export async function addedBy(stage: Stage, workload: Workload, setting: Partial<Workload>): Promise<number> {
  const { warmup, seconds, rounds } = stage.context.options;
  const [plain, guarded] = [
    await stage.startGateway(workload),
    await stage.startGateway({ ...workload, ...setting }),
  ];
  const cpu = async (rig: Rig, time: number): Promise<number> =>
    (await rig.measure(time)).cpuMicrosecondsPerRequest;
  for (const rig of [plain, guarded]) await cpu(rig, warmup);
  const differences: number[] = [];
  for (let round = 0; round < rounds; round++)
    differences.push((await cpu(guarded, seconds)) - (await cpu(plain, seconds)));
  return median(differences);
}

export async function unmatchedGuards(stage: Stage): Promise<Finding[]> {
  const guards = Array.from({ length: 100 }, (_, index) => ({
    on: [`${SERVERS[index % SERVERS.length]}/purge_${index}`],
    when: "args.limit > 100",
    action: "deny",
  }));
  const value = await addedBy(stage, SMALL_CALL, { guards });
  return [{ what: "added by 100 guards that do not match", value, unit: "µs", atMost: 2 }];
}

export async function oneCondition(stage: Stage): Promise<Finding[]> {
  const value = await addedBy(stage, SMALL_CALL, { guards: [CONDITION] });
  return [{ what: "added by one condition", value, unit: "µs", atMost: 15 }];
}

export async function redaction(stage: Stage): Promise<Finding[]> {
  const { warmup, seconds } = stage.context.options;
  const guards = [{ on: ["*"], action: "redact", find: ["secrets", "cards", "emails"] }];
  const findings: Finding[] = [];
  for (const [name, result] of Object.entries({ text: prose(), "dense JSON": denseJson() })) {
    const workload = { ...SMALL_CALL, result, connections: 1 };
    const value = (await addedBy(stage, workload, { guards })) / 1000;
    const probed = await stage.startGateway({ ...workload, guards }, PROBE_FLAGS);
    await probed.measure(warmup);
    await probe(probed.server);
    await probed.measure(seconds);
    findings.push(
      { what: `added by searching 1 MB of ${name}`, value, unit: "ms", atMost: 30 },
      { what: "the longest stall meanwhile", value: await probe(probed.server), unit: "ms", atMost: 20 },
    );
  }
  return findings;
}
