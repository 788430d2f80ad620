import { readFileSync } from "node:fs";
import { Command } from "commander";
import { barChart } from "./report/svg.js";
import type { Result, Results } from "./results.js";

const command = new Command("node build/bench/chart.js")
  .description("Prints an SVG bar chart of what `npm run bench -- --json FILE` wrote.")
  .argument("<file>")
  .argument("[words...]", "draw the rows whose names contain any of these words (default: those with peers)")
  .parse();
const [file, ...words] = command.args as [string, ...string[]];

function isWanted({ name, runs }: Result): boolean {
  if (words.length > 0) return runs.length > 0 && words.some((word) => name.includes(word));
  return runs.some(({ subject }) => !/^(relay|gateway)/.test(subject));
}

try {
  const { results }: Results = JSON.parse(readFileSync(file, "utf8"));
  console.log(barChart(results.filter(isWanted)));
} catch (error) {
  command.error(`error: ${(error as Error).message}`);
}
