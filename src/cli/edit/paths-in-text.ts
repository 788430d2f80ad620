import { sep } from "node:path";
import { escapeRegExp } from "../../util/text.js";

/** Where a path can begin: at a word, or right after a short option or a sign, as in `-v/a` and `@/a`. */
const PATH_START = /(?<=^|[\s|(<>@+]|(?:^|\s)-[A-Za-z]+)(?:[A-Za-z]:)?[\\/.~]/g;
const PATH_END = /[\s|)<>]|$/g;
/** The most words that one path is taken to have. */
const MAX_WORDS = 8;
/** Alone these are prose or a wildcard for something else, as in "and / or" and `--origins *`. */
const NOT_A_PATH = /^(?:[\\/]|\*+)$/;

/** The text, and each stretch of it that a program might read as a path. A path may hold spaces. */
export function pathsIn(text: string): string[] {
  const ends = Array.from(text.matchAll(PATH_END), ({ index }) => index);
  const parts = Array.from(text.matchAll(PATH_START), ({ index: start }) =>
    ends
      .filter((end) => end > start)
      .slice(0, MAX_WORDS)
      .map((end) => text.slice(start, end))
      .filter((part) => !NOT_A_PATH.test(part) || /\S/.test(text[start - 1] ?? "")),
  );
  return [...(/^\*+$/.test(text) ? [] : [text]), ...parts.flat()];
}

/** Whether an absolute path or glob covers `target` or a folder above it. In doubt, it does. */
export function reaches(glob: string, target: string): boolean {
  const namesOf = (path: string): string[] =>
    (process.platform === "win32" ? path.toLowerCase() : path).split(sep).filter(Boolean);
  const names = namesOf(target);
  const patterns = namesOf(glob);
  const everything = patterns.findIndex((pattern, at) => pattern === "**" && at <= names.length);
  return patterns
    .slice(0, everything < 0 ? undefined : everything)
    .every((pattern, at) => at < names.length && matches(pattern, names[at]!));
}

function matches(pattern: string, name: string): boolean {
  const literals = pattern.split(/(?:[*?]|\{.*\}|\[.*\])+/);
  const source = literals.map(escapeRegExp).join(".*");
  return pattern === name || new RegExp(`^${source}$`).test(name);
}
