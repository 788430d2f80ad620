import { resolve } from "node:path";
import { Command } from "commander";
import { positive } from "../test/kit/command.js";

export interface Options {
  /** The scenarios and measurements to run. */
  readonly names: readonly string[];
  readonly seconds: number;
  readonly rounds: number;
  readonly warmup: number;
  readonly node: string;
  readonly peers: boolean;
  /** The `dist` folder of another build of the gateway. */
  readonly against?: string;
  /** The path of a large OpenAPI description. */
  readonly description?: string;
  readonly json?: string;
  readonly markdown?: true;
  readonly profile?: true;
  readonly relayOnly?: true;
}

export function readOptions(all: readonly string[]): Options {
  const command = new Command("npm run bench --")
    .description(
      "Measures the gateway beside a bare relay and its peers. Needs Linux, taskset, two cores and redis-server.",
    )
    .argument("[words...]", "run the rows whose names contain any of these words (default: all)")
    .option("--seconds <n>", "length of each round", positive, 0.5)
    .option("--rounds <n>", "rounds for each server", positive, 3)
    .option("--warmup <n>", "seconds of load before the first round", positive, 1.5)
    .option("--node <path>", "the node binary that runs the servers", process.execPath)
    .option("--no-peers", "leave out the peers, which need nginx, npm and micromamba")
    .option("--against <dist>", "measure this build beside another, and nothing else", (path) =>
      resolve(path),
    )
    .option("--description <file>", "the OpenAPI description for openapi-load, in place of a made-up one")
    .option("--json <file>", "write the results, from which `node build/bench/chart.js FILE` draws a chart")
    .option("--markdown", "print Markdown tables at the end, and progress to stderr")
    .option("--profile", "write a CPU profile of the gateway for each scenario, which slows it")
    .option("--relay-only", "run the scenarios with the relay alone")
    .addHelpText("after", `\nRows (small-HOST-UPSTREAM names the two eras):\n  ${all.join("\n  ")}`)
    .parse();
  const words = command.args;
  const unknown = words.find((word) => !all.some((name) => name.includes(word)));
  if (unknown) command.error(`error: no row has "${unknown}" in its name; --help lists them`);
  const names = all.filter((name) => words.length === 0 || words.some((word) => name.includes(word)));
  return { ...command.opts<Omit<Options, "names">>(), names };
}
