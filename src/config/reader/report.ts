import type { ConfigIssue } from "./issue.js";

/** A spot in the config's text. Every node of the syntax tree is one. */
export interface ConfigLocation {
  readonly offset: number;
}

/** Collects issues instead of stopping at the first, so that one run shows them all. */
export class Report {
  readonly #file: string;
  readonly #lineStarts: readonly number[];
  readonly #errors: ConfigIssue[] = [];
  readonly #errorOffsets: number[] = [];
  readonly #excused = new Set<number>();
  readonly #warnings: ConfigIssue[] = [];

  constructor(file: string, text: string) {
    this.#file = file;
    this.#lineStarts = [0, ...Array.from(text.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length)];
  }

  get errors(): ConfigIssue[] {
    return inFileOrder(this.#errors);
  }

  get warnings(): ConfigIssue[] {
    return inFileOrder(this.#warnings);
  }

  /** The value here is only a stand-in, so nothing more is said of it. */
  excuse(at: ConfigLocation): void {
    this.#excused.add(at.offset);
  }

  error(at: ConfigLocation, problem: string, fix: string): void {
    if (this.#excused.has(at.offset)) return;
    this.#errors.push(this.#issue(at, problem, fix));
    this.#errorOffsets.push(at.offset);
  }

  errorsWithin({ offset, length }: ConfigLocation & { readonly length: number }): number {
    return this.#errorOffsets.filter((each) => each >= offset && each < offset + length).length;
  }

  warn(at: ConfigLocation, problem: string, fix: string): void {
    if (!this.#excused.has(at.offset)) this.#warnings.push(this.#issue(at, problem, fix));
  }

  lineOf({ offset }: ConfigLocation): number {
    // By halves, as a file may have an error on each of its lines.
    let [low, high] = [0, this.#lineStarts.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#lineStarts[middle]! <= offset) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** `file:line:column`. */
  locate(at: ConfigLocation): string {
    return `${this.#file}:${this.lineOf(at)}:${this.#columnOf(at)}`;
  }

  #columnOf(at: ConfigLocation): number {
    return at.offset - (this.#lineStarts[this.lineOf(at) - 1] ?? 0) + 1;
  }

  #issue(at: ConfigLocation, problem: string, fix: string): ConfigIssue {
    return { file: this.#file, line: this.lineOf(at), column: this.#columnOf(at), problem, fix };
  }
}

function inFileOrder(issues: readonly ConfigIssue[]): ConfigIssue[] {
  return issues.toSorted((a, b) => a.line - b.line || a.column - b.column);
}
