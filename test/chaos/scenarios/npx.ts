import http from "node:http";
import { join } from "node:path";
import { KeepAliveHost, keyOf } from "../../kit/keep-alive-host.js";
import { ROOT } from "../../kit/paths.js";
import { quantile } from "../../kit/quantile.js";
import type { Stage } from "../../kit/stage.js";
import { range } from "../../kit/wait.js";
import { childrenOf, memoryOf } from "../memory.js";
import { none, type Figure } from "../report.js";

const PACKAGE = "@modelcontextprotocol/server-memory";
const [MAX_MEMORY_RATIO, MAX_LATER_MS] = [1.2, 100];

/** What a new caller's process costs when it is confined and behind `npx`, beside the bare server. */
export async function npx(stage: Stage): Promise<Figure[]> {
  const callers = range(stage.scaled(20, 3)).map((index) => `caller-${index}`);
  const env = { MEMORY_FILE_PATH: "${dataDir}/memory-${caller}.jsonl" };
  const script = join(ROOT, "node_modules", PACKAGE, "dist/index.js");
  const gateway = await stage.startGateway("gateway", {
    auth: { keys: callers.map((name) => ({ name, key: keyOf(name) })) },
    mcpServers: {
      bare: { command: "node", args: [script], env, sandbox: false },
      // This folder has the package, which is started as a fetched one is, so no registry is needed.
      npx: { command: "npx", args: ["-y", PACKAGE], env, cwd: ROOT },
    },
  });
  const agent = new http.Agent({ keepAlive: true });
  stage.defer(() => agent.destroy());
  const pid = String(gateway.child.pid);
  const hostOf = (caller: string): KeepAliveHost => new KeepAliveHost(gateway.url, agent, "modern", caller);
  await hostOf(callers[0]!).request("tools/list", {});

  const failures: unknown[] = [];
  const starts: { server: string; ms: number; pids: string[] }[] = [];
  for (const caller of callers) {
    for (const server of ["bare", "npx"]) {
      const [before, sentAt] = [childrenOf(pid), performance.now()];
      const answer = await hostOf(caller).request("tools/call", {
        name: `${server}__read_graph`,
        arguments: {},
      });
      const ms = performance.now() - sentAt;
      const pids = childrenOf(pid).filter((each) => !before.includes(each));
      if (!answer.result?.content || answer.result.isError || pids.length === 0) failures.push(answer);
      starts.push({ server, ms, pids });
    }
  }
  const medians = (of: (start: (typeof starts)[number]) => number): number[] =>
    ["bare", "npx"].map((name) => quantile(starts.filter(({ server }) => server === name).map(of), 0.5));
  const [bareMs = 0, npxMs = 0] = medians(({ ms }) => Math.round(ms));
  const [bareMb = 0, npxMb = 0] = medians(
    ({ pids }) => pids.reduce((sum, each) => sum + memoryOf(each), 0) / 1e6,
  );
  return [
    none("First calls that failed or started no process", failures),
    {
      name: "Median MB of a process, bare and behind npx",
      value: `${bareMb.toFixed(1)}; ${npxMb.toFixed(1)}`,
      holds: npxMb <= bareMb * MAX_MEMORY_RATIO,
    },
    {
      name: "Median ms of a first call, bare and behind npx",
      value: `${bareMs}; ${npxMs}`,
      holds: stage.options.timing ? npxMs - bareMs <= MAX_LATER_MS : undefined,
    },
  ];
}
