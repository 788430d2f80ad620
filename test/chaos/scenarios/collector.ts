import { readdirSync } from "node:fs";
import { join } from "node:path";
import { startCollector } from "../../kit/collector.js";
import { KEYS } from "../../kit/keep-alive-host.js";
import type { Stage } from "../../kit/stage.js";
import { waitFor } from "../../kit/wait.js";
import { CallCounter, integrity } from "../call-counter.js";
import { Host } from "../host.js";
import { underLoad } from "../load.js";
import { none, some, type Figure } from "../report.js";
import { entriesOf, KINDS, readRuns, UpstreamProcess } from "../upstream.js";

const OUTAGES = [{ status: 503 }, "reset", "hang"] as const;
const CATCH_UP_MS = 90_000;

/** The audit trail's collector fails in each way, through rotations, reloads and restarts, and then comes back. */
export async function collector(stage: Stage): Promise<Figure[]> {
  const upstreams = await Promise.all(KINDS.map((kind) => UpstreamProcess.launch(stage, kind)));
  const sink = await startCollector();
  stage.defer(sink.close);
  const dir = join(stage.folder, "audit");
  const configWith = (maxFiles: number): object => ({
    mcpServers: entriesOf(upstreams),
    auth: { keys: KEYS },
    audit: { dir, arguments: true, maxFileBytes: 20_000, maxFiles, collector: { url: sink.url } },
  });
  let maxFiles = 100_000;
  const gateway = await stage.startGateway("gateway", configWith(maxFiles));
  const counter = new CallCounter();
  const until = (what: string, isSo: () => boolean): Promise<void> =>
    waitFor(what, isSo, { limitMs: CATCH_UP_MS });

  // The same hosts throughout, as new ones would use the same words again.
  const hosts = await Host.crowd(gateway.port, 12);
  for (const outage of OUTAGES) {
    await underLoad(
      stage,
      [{ hosts, servers: KINDS, workMs: 10, record: (each) => counter.add(each) }],
      async () => {
        const taken = sink.entries.length;
        sink.answer = () => ({ status: 200 });
        await until("some entries", () => sink.entries.length > taken);
        sink.answer = () => outage;
        const [requests, calls] = [sink.requests.length, counter.calls + stage.scaled(3_000, 200)];
        await until("calls in the outage", () => sink.requests.length > requests && counter.calls > calls);
        await gateway.reload(configWith(++maxFiles), "signal");
      },
    );
    await gateway.child.stop("SIGTERM");
    await gateway.start();
  }

  const runs = readRuns(stage);
  const missing = (): string[] => {
    const sent = new Set(sink.entries.map((entry) => entry.arguments?.query));
    return runs.filter((query) => !sent.has(query));
  };
  const owed = missing().length;
  sink.answer = () => ({ status: 200 });
  await until("the outage to be made up", () => missing().length === 0).catch(() => undefined);
  return [
    some("Calls", counter.calls),
    some("Rotations", readdirSync(dir).length - 2),
    some("Entries owed when the outage ended", owed),
    none("Failed calls", counter.misses),
    none("Calls that the collector never got", missing()),
    {
      name: "Entries sent twice",
      value: sink.entries.length - new Set(sink.entries.map(({ id }) => id)).size,
    },
    ...integrity(runs, counter),
  ];
}
