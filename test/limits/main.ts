import { grid, positive, stageCommand } from "../kit/command.js";
import { describeMachine } from "../kit/machine.js";
import { times } from "../kit/wait.js";
import { judge, type LimitOptions } from "./judge.js";
import { titleOf, type Limit } from "./limit.js";
import { LIMITS } from "./rows/all.js";

const HEAD = ["Limit", "Stated", "Tried", "Seconds", "CPU seconds", "Peak MiB", "Verdict"];
/** Rows run side by side only while their speed is not judged. */
const UNTIMED_AT_ONCE = 3;

const command = stageCommand("limits", "Tries each stated limit and one past it, under caps. Needs Linux.")
  .argument("[words...]", "run the rows whose names hold one of these (default: all)")
  .option("--wait <seconds>", "the longest time limit to wait out", positive, 60)
  .parse();
const options = command.opts<LimitOptions>();
const words = command.args.length > 0 ? command.args : [""];
for (const word of words)
  if (!LIMITS.some((limit) => titleOf(limit).includes(word))) command.error(`No row's name holds "${word}"`);

function cell(value: number | undefined, maximumFractionDigits = 0): string {
  return value?.toLocaleString("en", { maximumFractionDigits }) ?? "";
}

async function rowOf(limit: Limit): Promise<string[]> {
  console.log(`Trying ${titleOf(limit)}`);
  const { size, seconds, cost, breach } = await judge(limit, options);
  if (breach) process.exitCode = 1;
  const verdict = breach
    ? `BREACH: ${breach.split("\n")[0]!.slice(0, 80)}`
    : size
      ? "ok"
      : "left out: see --wait";
  const figures = [cell(seconds, 1), cell(cost && cost.cpuMs / 1000, 1), cell(cost?.peakMiB)];
  return [titleOf(limit), cell(limit.stated), cell(size), ...figures, verdict];
}

// A row that has failed leaves requests behind, which fail in turn.
process.on("unhandledRejection", () => {});
console.log(`${describeMachine(process.execPath)}; scale ${options.scale}`);
const chosen = LIMITS.filter((limit) => words.some((word) => titleOf(limit).includes(word)));
const rows = await times(
  chosen.length,
  (index) => rowOf(chosen[index]!),
  options.timing ? 1 : UNTIMED_AT_ONCE,
);
console.log(`\n${grid(HEAD, rows)}`);
process.exit();
