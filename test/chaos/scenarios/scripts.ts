import http from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { CALLERS, KeepAliveHost, KEYS } from "../../kit/keep-alive-host.js";
import { quantile } from "../../kit/quantile.js";
import type { Stage } from "../../kit/stage.js";
import type { Attempt } from "../attempt.js";
import { CallCounter } from "../call-counter.js";
import { Host } from "../host.js";
import { underLoad } from "../load.js";
import { none, some, type Figure } from "../report.js";
import { entriesOf, UpstreamProcess } from "../upstream.js";

const BYSTANDERS = 40;
const PHASE_MS = 20_000;
const WORK_MS = 20;
const MAX_P99_RATIO = 2;

/** Each script, and what its error must say. */
const RUNAWAYS: Readonly<Record<string, readonly [code: string, cause: string]>> = {
  loop: ["for (;;);", "of CPU"],
  "sit in a built-in": [`/(a+)+$/.test("a".repeat(60) + "!")`, "of CPU"],
  recurse: ["const f = () => f() + 1; f()", "stack"],
  allocate: ["const all = []; for (;;) all.push(new Uint8Array(1e5).fill(1))", "of memory"],
  "flood calls": [
    `for (;;) await Promise.allSettled(Array.from({ length: 50 }, () => call("modern__echo", { query: "flood" })))`,
    "calls",
  ],
};

export async function scripts(stage: Stage): Promise<Figure[]> {
  const mcpServers = entriesOf([await UpstreamProcess.launch(stage, "modern")]);
  const config = { auth: { keys: KEYS }, mcpServers, views: { lean: { scripts: true } } };
  const { port, origin } = await stage.startGateway("gateway", config);
  const hosts = await Host.crowd(port, BYSTANDERS);
  const spared = new CallCounter();
  const phaseMs = stage.scaled(PHASE_MS, 1000);

  async function p99During(work: () => Promise<unknown>): Promise<number> {
    const latencies: number[] = [];
    const record = (each: Attempt): number => latencies.push(spared.add(each).ms);
    await underLoad(stage, [{ hosts, servers: ["modern"], workMs: WORK_MS, record }], work);
    return quantile(latencies, 0.99);
  }

  const figures: Figure[] = [];
  async function runAway(
    [what, [code, cause]]: [string, readonly [string, string]],
    index: number,
  ): Promise<void> {
    const host = new KeepAliveHost(
      `${origin}/mcp/lean`,
      new http.Agent(),
      "modern",
      CALLERS[BYSTANDERS + index]!,
    );
    const errors: string[] = [];
    const endsAt = performance.now() + phaseMs;
    while (performance.now() < endsAt && !stage.isClosed) {
      const { result } = await host.request("tools/call", { name: "run_script", arguments: { code } });
      errors.push(result?.content?.[0]?.text?.split("\n")[0] ?? "");
    }
    // On busy cores a script may run out of time before it has had its CPU.
    const stopped = errors.filter(
      (error) => error.includes(cause) || error.includes("took more than"),
    ).length;
    figures.push({
      name: `Scripts that ${what}: stopped, run`,
      value: `${stopped}, ${errors.length}`,
      holds: stopped > 0 && stopped === errors.length,
    });
  }

  await p99During(() => delay(phaseMs / 4));
  const calm = await p99During(() => delay(phaseMs));
  const troubled = await p99During(() => Promise.all(Object.entries(RUNAWAYS).map(runAway)));
  return [
    ...figures,
    some(`Calls of the other ${BYSTANDERS}`, spared.calls),
    none("Of those, failed", spared.misses),
    {
      name: "Their p99 in ms: calm, beside the scripts",
      value: `${calm.toFixed(1)}, ${troubled.toFixed(1)} (${(troubled / calm).toFixed(2)}x)`,
      holds: stage.options.timing ? troubled / calm <= MAX_P99_RATIO : undefined,
    },
  ];
}
