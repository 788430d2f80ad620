import http from "node:http";
import { createRequire } from "node:module";
import { setTimeout as delay } from "node:timers/promises";
import { KeepAliveHost, keyOf } from "../../kit/keep-alive-host.js";
import { quantile } from "../../kit/quantile.js";
import type { Stage } from "../../kit/stage.js";
import { range } from "../../kit/wait.js";
import { memoryOf } from "../memory.js";
import { none, type Figure } from "../report.js";

const MB = 1e6;
const SERVERS = range(5).map((index) => `memory${index}`);
const MEMORY_SERVER = createRequire(import.meta.url).resolve(
  "@modelcontextprotocol/server-memory/dist/index.js",
);
/** The last caller arrives this long after the first, which leaves them the rest of five minutes. */
const ARRIVALS_MS = 240_000;
const LIMIT_MS = 300_000;
const GATEWAY_BYTES = 150 * MB;

/** Each of many callers calls five stdio servers, with memory for only a part of their processes. */
export async function crowd(stage: Stage): Promise<Figure[]> {
  const callers = range(stage.scaled(300, 6)).map((index) => `caller-${index}`);
  const budget = stage.scaled(6000 * MB, 1500 * MB);
  const entryOf = (name: string): object => ({
    command: process.execPath,
    args: [MEMORY_SERVER],
    env: { MEMORY_FILE_PATH: `\${dataDir}/${name}-\${caller}.jsonl` },
    maxConcurrent: 1,
  });
  const gateway = await stage.startGateway("gateway", {
    auth: { keys: callers.map((name) => ({ name, key: keyOf(name) })) },
    // What the gateway works out for itself in a cgroup with that budget.
    limits: { maxProcessBytes: budget * 0.8 - GATEWAY_BYTES },
    mcpServers: Object.fromEntries(SERVERS.map((name) => [name, entryOf(name)])),
  });

  const agent = new http.Agent({ keepAlive: true });
  stage.defer(() => agent.destroy());
  let peak = 0;
  const measure = (): number => (peak = Math.max(peak, memoryOf(String(gateway.child.pid))));
  const sampler = setInterval(measure, 3000);
  stage.defer(() => clearInterval(sampler));
  const latencies: number[] = [];
  const failures: unknown[] = [];
  const startedAt = performance.now();
  await Promise.all(
    callers.map(async (caller, index) => {
      await delay((stage.scaled(ARRIVALS_MS, 1000) * index) / callers.length);
      const host = new KeepAliveHost(gateway.url, agent, "modern", caller);
      for (const server of SERVERS) {
        const entities = [{ name: caller, entityType: "person", observations: [] }];
        const sentAt = performance.now();
        const answer = await host.request("tools/call", {
          name: `${server}__create_entities`,
          arguments: { entities },
        });
        latencies.push(performance.now() - sentAt);
        if (!JSON.stringify(answer.result?.content ?? "").includes(caller)) failures.push(answer);
      }
    }),
  );
  const tookMs = performance.now() - startedAt;
  measure();
  return [
    { name: "Calls", value: latencies.length },
    none("Calls that failed", failures),
    {
      name: "Seconds for all",
      value: Math.round(tookMs / 1000),
      holds: stage.options.timing ? tookMs <= LIMIT_MS : undefined,
    },
    { name: "Median call, ms", value: Math.round(quantile(latencies, 0.5)) },
    { name: "Slowest call, ms", value: Math.round(Math.max(...latencies)) },
    { name: `Peak memory of ${budget / MB} MB`, value: Math.round(peak / MB), holds: peak <= budget },
  ];
}
