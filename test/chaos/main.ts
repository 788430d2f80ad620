import { Argument } from "commander";
import { describeMachine } from "../kit/machine.js";
import { positive, stageCommand, type Options } from "../kit/command.js";
import { isBreach, table, type Figure } from "./report.js";
import { onStage, type Stage } from "../kit/stage.js";
import { within } from "../kit/wait.js";
import { collector } from "./scenarios/collector.js";
import { crowd } from "./scenarios/crowd.js";
import { descriptions } from "./scenarios/descriptions.js";
import { endurance } from "./scenarios/endurance.js";
import { faults } from "./scenarios/faults.js";
import { guards } from "./scenarios/guards.js";
import { neighbours } from "./scenarios/neighbours.js";
import { npx } from "./scenarios/npx.js";
import { reloads } from "./scenarios/reloads.js";
import { replicas } from "./scenarios/replicas.js";
import { scripts } from "./scenarios/scripts.js";
import { signIns } from "./scenarios/sign-ins.js";
import { teams } from "./scenarios/teams.js";

const SCENARIOS: Record<string, (stage: Stage) => Promise<Figure[]>> = {
  reloads,
  teams,
  descriptions,
  collector,
  replicas,
  guards,
  "sign-ins": signIns,
  faults: (stage) => faults(stage, options.seed),
  neighbours,
  scripts,
  crowd,
  npx,
  endurance,
};
const SCENARIO_LIMIT_MS = 600_000;

const names = Object.keys(SCENARIOS);
const command = stageCommand(
  "chaos",
  "Breaks things under load and checks every reply. Needs Linux, redis-server and nginx.",
)
  .addArgument(new Argument("[scenarios...]", "which to run (default: all)").choices(names))
  .option("--seed <n>", "decides the order of the faults", positive, 1)
  .parse();
const options = command.opts<Options & { readonly seed: number }>();

function run(name: string): Promise<Figure[]> {
  return onStage(options, async (stage) => {
    const startedAt = performance.now();
    const figures = await within(
      SCENARIO_LIMIT_MS * Math.max(1, options.scale),
      SCENARIOS[name]!(stage),
    ).catch((error: Error): Figure[] => [
      { name: "Ran to its end", value: "no", holds: false, examples: [error.message] },
    ]);
    const breaches = figures.filter(isBreach);
    for (const { name: what, value, examples = [] } of breaches)
      console.error(`${what}: ${value}`, ...examples);
    if (breaches.length > 0) console.error(stage.output);
    return [...figures, { name: "Seconds", value: Math.round((performance.now() - startedAt) / 1000) }];
  });
}

console.log(`${describeMachine(process.execPath)}; scale ${options.scale}, seed ${options.seed}`);
const results = new Map<string, Figure[]>();
for (const name of command.args.length > 0 ? command.args : names) {
  console.log(`Running ${name}`);
  results.set(name, await run(name));
}
console.log(`\n${table(results)}`);
process.exit([...results.values()].flat().some(isBreach) ? 1 : 0);
