import { grid } from "../kit/command.js";

const SHOWN_EXAMPLES = 3;

export interface Figure {
  readonly name: string;
  readonly value: string | number;
  /** Absent if the figure is only shown. */
  readonly holds?: boolean | undefined;
  readonly examples?: readonly unknown[];
}

/** A count of things that must not happen. */
export function none(name: string, found: readonly unknown[]): Figure {
  return { name, value: found.length, holds: found.length === 0, examples: found.slice(0, SHOWN_EXAMPLES) };
}

/** A count of things without which the run would prove nothing. */
export function some(name: string, count: number): Figure {
  return { name, value: count, holds: count > 0 };
}

export function isBreach({ holds }: Figure): boolean {
  return holds === false;
}

export function table(results: ReadonlyMap<string, readonly Figure[]>): string {
  const rows = [...results].flatMap(([scenario, figures]) =>
    figures.map(({ name, value, holds }) => [
      scenario,
      name,
      value.toLocaleString("en"),
      holds === undefined ? "" : holds ? "ok" : "BREACH",
    ]),
  );
  return grid(["Scenario", "Figure", "Value", "Verdict"], rows);
}
