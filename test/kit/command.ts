import { resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { DIST } from "./paths.js";

export interface Options {
  readonly scale: number;
  /** Whether times are judged as well as shown. */
  readonly timing: boolean;
  readonly dist: string;
}

/** A command with the options that every run on a stage has. */
export function stageCommand(script: string, description: string): Command {
  return new Command(`npm run ${script} --`)
    .description(description)
    .option("--scale <n>", "the share of the full counts and durations to run", positive, 1)
    .option("--no-timing", "leave speed unjudged, for a busy machine")
    .option("--dist <folder>", "the build to run", (path) => resolve(path), DIST);
}

export function positive(text: string): number {
  const value = Number(text);
  if (value > 0 && Number.isFinite(value)) return value;
  throw new InvalidArgumentError("It must be a number above 0.");
}

export function grid(head: readonly string[], rows: readonly (readonly string[])[]): string {
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => row[column]!.length)));
  return [head, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`)
    .join("\n");
}
