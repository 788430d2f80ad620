import { once } from "node:events";
import { statSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { Json } from "../../src/json/json.js";
import { localContext, newCall, newHost } from "../../src/protocol/call.js";
import type { Caller } from "../../src/protocol/caller.js";
import { complete } from "../../src/protocol/outcome.js";
import { openStore } from "../../src/store/open.js";
import type { Log } from "../../src/telemetry/log.js";
import { UsageBatch } from "../../src/usage/batch.js";
import { UsageCounter } from "../../src/usage/counter.js";
import type { Counts } from "../../src/usage/counts.js";
import { UsageRecords } from "../../src/usage/records.js";
import * as tables from "../../src/usage/tables.js";
import { systemClock } from "../../src/util/clock.js";
import { serversOf, TOOLS } from "../data/catalog.js";
import { median } from "../figures.js";
import type { Finding } from "../results.js";
import { SMALL_CALL } from "../scenarios.js";
import type { Launch } from "../servers/subject.js";
import type { Stage } from "../stage.js";
import { probe, PROBE_FLAGS } from "./probe.js";

const FLEET = { ...SMALL_CALL, servers: 2000 / TOOLS.length };
const TARGETS = serversOf(FLEET).flatMap((server) => TOOLS.map(({ name }) => ({ server, name })));
const GROUPS = Array.from({ length: 30 }, (_, index) => `team-${index}`);
const HOSTS = ["claude-code", "cursor", "vscode", "codex", "zed"];
const CALLERS = Array.from({ length: 300 }, (_, index): Caller => ({
  id: `key:first.last-${index}@example.com`,
  groups: [0, 7, 13].map((step) => GROUPS[(index + step) % GROUPS.length]!),
  authenticated: true,
}));
const REPEATS = 5;

/** In this process, since 2 µs is lost in the noise of a whole call. It includes moving the counts to a batch. */
export function usageCounting(): Promise<Finding[]> {
  const calls = Array.from({ length: 20_000 }, (_, index) => {
    const host = newHost(localContext(CALLERS[index % CALLERS.length]!), undefined, 0, HOSTS[index % 7]);
    const call = newCall(host, "tools/call", Json.EMPTY);
    call.trace.target = TARGETS[(index * 7919) % TARGETS.length];
    return call;
  });
  const result = Json.parse(Buffer.from('{"content":[{"type":"text","text":"done"}]}'), 10);
  const outcome = complete(result.with({ resultType: "complete" }));
  const counter = new UsageCounter(0);
  const passes = 25;
  const rounds = Array.from({ length: REPEATS }, () => {
    const before = process.cpuUsage();
    for (let pass = 0; pass < passes; pass++) for (const call of calls) counter.count(call, outcome, pass);
    counter.moveTo(new UsageBatch("bench", 1), (text) => text);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / (passes * calls.length);
  });
  return Promise.resolve([
    { what: "counting a call of 300 callers to 2,000 tools", value: median(rounds), unit: "µs", atMost: 2 },
  ]);
}

/** Every caller and every tool is busy on each of 400 days, and every group calls every tool. */
async function fill(dataDir: string, url: string | undefined): Promise<void> {
  const store = await openStore({ dataDir, url, clock: systemClock, log: console as unknown as Log });
  const records = new UsageRecords(store, systemClock);
  const today = tables.dayOf(Date.now());
  const tools = TARGETS.map(({ server, name }) => tables.toolRowOf(server, name));
  const names = {
    caller: CALLERS.map(({ id }) => id),
    group: GROUPS,
    server: serversOf(FLEET),
    tool: tools,
    host: HOSTS,
  };
  const countsOf = (calls: number): Counts => [
    calls,
    calls >> 5,
    calls * 431,
    calls * 5273,
    2000 + calls,
    40_000 + calls,
  ];
  for (let day = today - tables.KEPT_DAYS; day <= today; day++) {
    const batch = new UsageBatch("bench", day);
    batch.add(tables.TOTAL, day, tables.ALL, countsOf(300_000));
    for (const [by, table] of Object.entries(tables.COUNTS))
      for (const [index, name] of names[by as keyof typeof names].entries())
        batch.add(table, day, name, countsOf(1 + ((day * index) % 300)));
    if (day % tables.BLOCK_DAYS === 0 || day === today - tables.KEPT_DAYS)
      for (const tool of tools) batch.add(tables.LISTED, day, tool, 2 ** tables.BLOCK_DAYS - 1);
    if (day === today || day === today - tables.KEPT_DAYS)
      for (const table of GROUPS.map(tables.lastUseBy))
        for (const tool of tools) batch.add(table, day, tool, day);
    await records.add(batch);
  }
  await store.close();
}

async function redisBytes(url: string): Promise<number> {
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  socket.write("INFO memory\r\n");
  const [reply] = (await once(socket, "data")) as [Buffer];
  socket.destroy();
  return Number(/used_memory:(\d+)/.exec(reply.toString())![1]);
}

export async function usageYear(stage: Stage, redis?: "alone"): Promise<Finding[]> {
  const { gateway } = stage.context;
  let launched!: Launch;
  const subject = { ...gateway, prepare: (launch: Launch) => gateway.prepare((launched = launch)) };
  const rig = await stage.start(subject, { ...FLEET, searchView: true, redis }, PROBE_FLAGS);
  const { store, folder } = launched;
  await fill(join(folder, "data"), store);
  const bytes = store ? await redisBytes(store) : statSync(join(folder, "data/store.mdb")).size;
  const findings: Finding[] = [
    { what: "the store after 400 days", value: bytes / 1e6, unit: "MB", atMost: 200 },
  ];

  // The period with the most records to read begins just after a block does.
  const days = tables.KEPT_DAYS - 1 - tables.BLOCK_DAYS + (tables.dayOf(Date.now()) % tables.BLOCK_DAYS);
  const pages: [what: string, path: string, holds: string][] = [
    ["by day", "?", '"calls":300000'],
    ["by caller", "?by=caller&", CALLERS.at(-1)!.id],
    ["by tool", "?by=tool&", TARGETS.at(-1)!.server],
    ["of one tool", `?by=tool&name=${TARGETS[9]!.server}/${TARGETS[9]!.name}&`, TARGETS[9]!.name],
    ["of unused tools", "/unused?", '"unused":[],"undecided":[]'],
    ["of views, with an offer", `/views?group=${GROUPS[0]}&`, '"notes":[],"tools":2000'],
  ];
  await rig.send(100);
  await probe(rig.server);
  for (const [what, path, holds] of pages) {
    const times: number[] = [];
    while (times.length < REPEATS) {
      await rig.send(1);
      const start = performance.now();
      const text = await (
        await fetch(`http://127.0.0.1:${rig.port}/admin/api/usage${path}since=${days}d`)
      ).text();
      times.push(performance.now() - start);
      if (!text.includes(holds)) throw new Error(`usage${path} lacks ${holds}: ${text.slice(0, 300)}`);
    }
    findings.push({ what: `a year ${what}`, value: median(times), unit: "ms", atMost: 200 });
  }
  return [
    ...findings,
    { what: "the longest stall meanwhile", value: await probe(rig.server), unit: "ms", atMost: 50 },
  ];
}
