import { cpuMicroseconds } from "../test/kit/machine.js";
import type { Measurable } from "./rig.js";
import type { Workload } from "./scenarios.js";
import type { Stage } from "./stage.js";

/** Two replicas on one core: hosts call one, and the other holds the upstream sessions. */
export async function startHandover(
  stage: Stage,
  workload: Workload,
  nodeFlags: readonly string[],
): Promise<Measurable> {
  const owner = await stage.startGateway(workload);
  await owner.send(owner.upstreams.length);
  const sessions = (): number => owner.upstreams.reduce((sum, each) => sum + each.requests("initialize"), 0);
  // Each replica has a listing session of its own with each upstream, which may still be opening.
  const maxSessions = sessions() + owner.upstreams.length;
  const front = await stage.startGateway(workload, nodeFlags);
  return {
    async measure(seconds) {
      const [cpuBefore, startedAt] = [cpuMicroseconds(owner.server.pid), performance.now()];
      const figures = await front.measure(seconds);
      if (sessions() > maxSessions)
        throw new Error(
          `there are ${sessions()} upstream sessions, not ${maxSessions}, so calls were not handed over`,
        );
      const ownerBusy =
        (cpuMicroseconds(owner.server.pid) - cpuBefore) / 1000 / (performance.now() - startedAt);
      const busy = figures.busy + ownerBusy;
      return { ...figures, busy, cpuMicrosecondsPerRequest: (busy * 1e6) / figures.requestsPerSecond };
    },
    stop: () => front.stop(),
  };
}
