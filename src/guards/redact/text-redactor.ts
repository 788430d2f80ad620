import type { Guard } from "../config.js";
import { KNOWN_KINDS, patternFinder, SHORTEST_KNOWN, type Finder, type HiddenSpan } from "./finders.js";

export type RedactionRule = Pick<Guard<"redact">, "find" | "patterns">;

const ESCAPE = /\\(?:u[\dA-Fa-f]{4}|["\\/bfnrt])/g;
const ESCAPED: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
/** A result's text often holds JSON, whose strings may hold JSON in their turn. */
const MAX_NESTING = 3;

/** Finds what one guard hides in a text, however often it has been escaped as JSON. */
export class TextRedactor {
  /** A text with fewer characters holds nothing to find. */
  readonly shortest: number;
  readonly findsSecrets: boolean;
  readonly #known: readonly Finder[];
  readonly #patterns: readonly Finder[];

  constructor({ find, patterns }: RedactionRule) {
    this.shortest = patterns.length > 0 ? 1 : SHORTEST_KNOWN;
    this.findsSecrets = find.includes("secrets");
    this.#known = find.map((kind) => KNOWN_KINDS[kind]);
    this.#patterns = patterns.map(patternFinder);
  }

  text(text: string): string {
    return hide(text, this.#find(text, 0));
  }

  /** For what stands between the quotes of a JSON string. All that is not hidden keeps its spelling. */
  spelling(written: string): string {
    if (!written.includes("\\")) return this.text(written);
    return hide(written, placedIn(written, this.#find(JSON.parse(`"${written}"`) as string, 0)));
  }

  /** In order, and without overlaps. */
  #find(text: string, depth: number): HiddenSpan[] {
    const inner = depth < MAX_NESTING && text.includes("\\") ? text.replace(ESCAPE, unescaped) : text;
    const isInnermost = inner.length === text.length;
    const findings = isInnermost ? [] : placedIn(text, this.#find(inner, depth + 1));
    // An operator's pattern may be written for the text at any depth.
    for (const find of this.#patterns) find(text, findings);
    if (isInnermost) for (const find of this.#known) find(text, findings);
    return findings.length > 1 ? merged(findings) : findings;
  }
}

function unescaped(escape: string): string {
  if (escape.length > 2) return String.fromCharCode(Number.parseInt(escape.slice(2), 16));
  return ESCAPED[escape[1]!] ?? escape[1]!;
}

/** Moves findings from a text with its escapes undone to their places in `written`. */
function placedIn(written: string, findings: HiddenSpan[]): HiddenSpan[] {
  if (findings.length === 0) return findings;
  const escapes = written.matchAll(ESCAPE);
  let next = escapes.next().value;
  let shift = 0;
  const place = (index: number): number => {
    for (; next && next.index < index + shift; next = escapes.next().value) shift += next[0].length - 1;
    return index + shift;
  };
  return findings.map(({ start, end, mark }) => ({ start: place(start), end: place(end), mark }));
}

function merged(findings: HiddenSpan[]): HiddenSpan[] {
  const apart: HiddenSpan[] = [];
  for (const finding of findings.sort((a, b) => a.start - b.start)) {
    const last = apart.at(-1);
    if (!last || finding.start >= last.end) apart.push(finding);
    else apart[apart.length - 1] = { ...last, end: Math.max(last.end, finding.end) };
  }
  return apart;
}

function hide(text: string, findings: readonly HiddenSpan[]): string {
  let result = "";
  let copiedTo = 0;
  for (const { start, end, mark } of findings) {
    result += text.slice(copiedTo, start) + mark;
    copiedTo = end;
  }
  return result + text.slice(copiedTo);
}
