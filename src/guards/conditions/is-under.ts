import { posix } from "node:path";
import { unescape } from "node:querystring";

const MAX_LENGTH = 4_096;
/** A Windows drive, a URL's scheme and host, a slash, a home folder, a variable, or nothing. */
const ROOT = /^(?:[a-z]:\/|[a-z][a-z\d+.-]+:\/\/[^/]*\/?|[a-z][a-z\d+.-]*:|\/|[~$%][^/]*\/?|)/i;
const PLAIN = /^[\w./-]*$/;

/** What a server, or the system below it, may do to a path before it opens it. */
const READINGS: readonly ((path: string) => string)[] = [
  (path) => unescape(path),
  (path) => path.normalize("NFKC"),
  (path) => path.replace(/[\t\n\r]/g, "").trim(),
  (path) => path.replace(/^(["'])(.*)\1$/s, "$2"),
  (path) => path.split("\0")[0]!,
  (path) => (path.includes("://") ? path.split(/[?#]/)[0]! : path),
  (path) => path.replaceAll("\\", "/"),
];
const MAX_READINGS = 64;

/**
 * Whether `path` is `folder` or lies in it. It throws where that depends on how a server reads the path, so that
 * the guard applies whether the condition fences a folder in or out.
 */
export function isUnder(path: string, folder: string): boolean {
  if (path.length > MAX_LENGTH) throw new Error("the path is too long");
  const isWindows = /^[a-z]:[\\/]/i.test(folder);
  const spelt = (text: string): string => (isWindows ? text.replaceAll("\\", "/").toLowerCase() : text);
  const answers = new Set<boolean>();
  const readings = new Set([path]);
  for (const reading of readings) {
    const [inner, outer] = [spelt(reading), spelt(folder)];
    answers.add(contains(outer, inner)).add(contains(folded(outer), folded(inner)));
    if (answers.size > 1 || readings.size > MAX_READINGS) throw new Error("the path can be read in two ways");
    if (!PLAIN.test(reading)) for (const read of READINGS) readings.add(read(reading));
  }
  return answers.has(true);
}

/** As on a file system that ignores case and the composition of accents. */
function folded(path: string): string {
  return path.normalize("NFC").toLowerCase();
}

function contains(folder: string, path: string): boolean {
  const [outer, inner] = [resolved(folder), resolved(path)];
  if (outer.root !== inner.root) throw new Error("the path does not start where the folder does");
  return inner.rest.startsWith(outer.rest);
}

/** `rest` ends in a slash, so that a folder is no prefix of one with a longer name. */
function resolved(path: string): { root: string; rest: string } {
  const root = ROOT.exec(path)![0];
  const rest = posix.normalize(`${root === "/" ? "/" : "./"}${path.slice(root.length)}/`);
  if (rest.startsWith("../")) throw new Error("the path climbs above where it starts");
  return { root: root.replace(/(?<=.)\/$/, ""), rest: rest === "./" ? "" : rest };
}
