import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { claimCores, describeMachine } from "../test/kit/machine.js";
import { DIST } from "../test/kit/paths.js";
import { Comparer, PROFILE_FOLDER } from "./compare.js";
import { MEASUREMENTS } from "./measurements/measurements.js";
import { readOptions } from "./options.js";
import { markdown } from "./report/markdown.js";
import { TABLE_HEAD, tableRows } from "./report/text.js";
import type { Result } from "./results.js";
import { allScenarios } from "./scenarios.js";
import { gatewayIn } from "./servers/gateway.js";
import { installPeers } from "./servers/peers/peers.js";
import { OTHER_BUILD, Stage, type BenchContext } from "./stage.js";
import { startTokenIssuer } from "./tokens.js";

function notesOn({ options, cores }: BenchContext): string[] {
  return [
    `${describeMachine(options.node)}.`,
    `Server on core ${cores.server}; hosts, upstreams and Redis on core ${cores.load}. Every reply is checked.`,
    `Medians of ${options.rounds} x ${options.seconds} s at full load, after ${options.warmup} s of warm-up.`,
    "CPU is the server's own, per request. Where it is not busy, the other core limits req/s.",
    "relay: a node:http server piped to a keep-alive node:http client. In the rows of lists it carries a small call.",
    "lean relay: a node:http server that buffers each message and sends it by undici's dispatch.",
  ];
}

async function main(): Promise<void> {
  const all = allScenarios();
  const options = readOptions([...all.map(({ name }) => name), ...Object.keys(MEASUREMENTS)]);
  const print = options.markdown ? console.error : console.log;
  const scenarios = all.filter(({ name }) => options.names.includes(name));
  const peers = installPeers(
    options.peers && !options.relayOnly && !options.against
      ? scenarios.flatMap(({ peers = [] }) => peers)
      : [],
  );
  const cores = claimCores();
  const scratch = mkdtempSync(join(tmpdir(), "manifold-bench-"));
  process.setMaxListeners(Infinity).on("exit", () => rmSync(scratch, { recursive: true, force: true }));
  // By default a signal skips the "exit" listeners, which stop the servers.
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  }

  const context = {
    options,
    gateway: gatewayIn(DIST, "gateway"),
    cores,
    scratch,
    identity: await startTokenIssuer(),
  };
  const notes = [...notesOn(context), ...Object.entries(peers).map(([name, { note }]) => `${name}: ${note}`)];
  const results: Result[] = [];
  print(`${notes.join("\n")}\n\n${TABLE_HEAD}`);

  async function run(name: string, work: (stage: Stage) => Promise<Result>): Promise<void> {
    const stage = new Stage(context);
    const result = await work(stage).catch((error: Error) => ({
      name,
      runs: [],
      findings: [],
      problem: error.message,
    }));
    await stage.clear();
    results.push(result);
    print(tableRows(result));
    if (options.json) writeFileSync(options.json, `${JSON.stringify({ notes, results }, undefined, 2)}\n`);
    if (result.problem) process.exitCode = 1;
  }

  const lasting = new Stage(context);
  const comparer = new Comparer(lasting, peers);
  for (const scenario of scenarios) await run(scenario.name, (stage) => comparer.compare(scenario, stage));
  await lasting.clear();
  for (const [name, measure] of Object.entries(MEASUREMENTS)) {
    if (options.relayOnly || !options.names.includes(name)) continue;
    await run(name, async (stage) => ({ name, runs: [], findings: await measure(stage) }));
    const { against } = options;
    if (!against) continue;
    const title = `${name}, ${OTHER_BUILD}`;
    await run(title, async (stage) => ({
      name: title,
      runs: [],
      findings: await measure(stage.forOtherBuild(against)),
    }));
  }

  print(`\nThe run took ${process.uptime().toFixed(0)} s.`);
  if (options.profile) print(`Profiles are in ${PROFILE_FOLDER}`);
  if (options.markdown) console.log(markdown({ notes, results }));
}

await main().catch((error: Error) => {
  console.error(`\n${error.message}`);
  process.exit(1);
});
