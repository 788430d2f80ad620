// Starts what a run needs, and runs the suite against it.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Child } from "../../kit/child.js";
import { executeAuthorizationRun } from "./authorization.mjs";
import { appendTo, startGateway } from "./gateway.mjs";
import { inspect } from "./inspector.mjs";
import { readResult } from "./results.mjs";
import { SUITE_COMMAND } from "./tools.mjs";
import { startBothErasFixture } from "../fixtures/both/start.mjs";
import { startLegacyFixture } from "../fixtures/legacy/start.mjs";
import { startModernFixture } from "../fixtures/modern/start.mjs";

const FIXTURES = { modern: startModernFixture, legacy: startLegacyFixture, both: startBothErasFixture };
const HOST = join(import.meta.dirname, "../host/main.mjs");

const runSuite = (args, output) =>
  new Child("suite", [process.execPath, SUITE_COMMAND, ...args, "--output-dir", output], {
    onLine: appendTo(join(output, "suite.log")),
  }).exited;

// Without --force, the suite skips an extension's scenario when it is given a revision.
const only = (scenario, run) => ["--scenario", scenario.name, "--spec-version", run.revision, "--force"];

/** Gives `use` the URL at which a host reaches the run's fixture. */
async function withFixture(run, output, use) {
  const fixture = await FIXTURES[run.upstream]();
  const era = run.upstream === "both" ? undefined : run.upstream;
  let gateway;
  try {
    if (!run.direct) gateway = await startGateway({ url: fixture.url, era, prefix: run.prefix }, output);
    return await use((gateway ?? fixture).url);
  } finally {
    // A graceful stop would wait for the calls that scenarios abandon.
    await gateway?.child.stop("SIGKILL");
    await fixture.stop();
  }
}

async function executeServerRun(run, output) {
  // One process for the whole set saves the suite's start-up time for every scenario.
  const selections =
    run.whole && !run.isUnlisted
      ? [["--requirements", run.revision]]
      : run.scenarios.map((s) => only(s, run));
  await withFixture(run, output, async (url) => {
    for (const selection of selections) await runSuite(["server", "--url", url, ...selection], output);
  });
  return run.scenarios.map((scenario) => readResult(scenario, output));
}

function executeInspectorRun(run, output) {
  return withFixture(run, output, (url) => Promise.all(run.scenarios.map((s) => inspect(s, url, output))));
}

// One at a time, because a scenario times the gateway's reconnection.
async function executeClientRun(run, output) {
  const route = run.direct ? "--direct" : `--output "${output}"`;
  const command = `"${process.execPath}" "${HOST}" --era ${run.upstream} ${route}`;
  const results = [];
  for (const scenario of run.scenarios) {
    await runSuite(["client", "--command", command, ...only(scenario, run)], output);
    results.push(readResult(scenario, output));
  }
  return results;
}

const EXECUTORS = {
  server: executeServerRun,
  client: executeClientRun,
  inspector: executeInspectorRun,
  authorization: executeAuthorizationRun,
};

export function execute(run, output) {
  mkdirSync(output);
  return EXECUTORS[run.side](run, output);
}
