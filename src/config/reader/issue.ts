/** Something wrong in a config file. Its text may name keys and variables, but never shows a value. */
export interface ConfigIssue {
  readonly file: string;
  /** Counted from 1, as is `column`. */
  readonly line: number;
  readonly column: number;
  /** In a config that is an object, the keys that lead to it. */
  readonly keys?: string;
  readonly problem: string;
  readonly fix: string;
}

export function explain({ file, line, column, keys, problem, fix }: ConfigIssue): string {
  return `${keys ?? `${file}:${line}:${column}`}: ${problem}\n  fix: ${fix}`;
}

/** Every error of one config file, in the file's order. */
export class ConfigError extends Error {
  override readonly name = "ConfigError";
  readonly issues: readonly ConfigIssue[];

  constructor(issues: readonly ConfigIssue[]) {
    super(issues.map(explain).join("\n"));
    this.issues = issues;
  }
}
