import type { ReplicaCoverage, ServerLog, Traffic } from "../../admin/api/contract.js";
import { ReplicaSurvey } from "../../cluster/replica-survey.js";
import type { Status } from "../../telemetry/status.js";
import { STEP_MS } from "../../telemetry/traffic-history.js";
import type { Runtime } from "../runtime.js";
import { statusOf } from "../status.js";
import { mergeLogs, mergeStatus, mergeTraffic } from "./merge-replicas.js";

/** The servers' states, traffic and logs, over every replica. */
export class UpstreamReports {
  readonly #status: ReplicaSurvey<undefined, Status>;
  readonly #traffic: ReplicaSurvey<undefined, Traffic>;
  readonly #log: ReplicaSurvey<string, ServerLog>;

  constructor(runtime: Runtime) {
    const { services } = runtime;
    const { clock, serverLogs } = services;
    this.#status = new ReplicaSurvey(services, "status", () => statusOf(runtime));
    this.#traffic = new ReplicaSurvey(services, "traffic", () => {
      const samples = [...runtime.generation.servers].map(
        ([name, { stats }]) => [name, stats.samples.upTo(clock.monotonic())] as const,
      );
      return { stepMs: STEP_MS, endsAt: clock.now(), servers: Object.fromEntries(samples) };
    });
    this.#log = new ReplicaSurvey(services, "log", (server) => ({ lines: serverLogs.linesOf(server) }));
  }

  async status(): Promise<Status & { readonly replicas: ReplicaCoverage }> {
    const { answers, missing } = await this.#status.ask(undefined);
    return { ...mergeStatus(answers), replicas: { answered: answers.length, missing } };
  }

  async traffic(): Promise<Traffic> {
    return mergeTraffic((await this.#traffic.ask(undefined)).answers);
  }

  async log(server: string): Promise<ServerLog> {
    return mergeLogs((await this.#log.ask(server)).answers);
  }
}
