import { lstatSync, readdirSync, readlinkSync, statSync, type Dirent, type Stats } from "node:fs";
import { dirname, isAbsolute, join, sep } from "node:path";
import { attempt } from "../util/attempt.js";

const MAX_LINKS = 40;

/** Whether `path` is `folder` or lies beneath it. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** The folder that holds `path`, and each one above that. */
export function ancestorsOf(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...ancestorsOf(parent)];
}

export interface ResolvedPath {
  /** With links followed as far as the path exists. */
  readonly real: string;
  /** Where each of those links is. Whoever can replace one decides where the path leads. */
  readonly links: readonly string[];
}

export function resolveLinks(path: string): ResolvedPath {
  const links: string[] = [];
  const rest = path.split("/");
  let real = "/";
  while (rest.length > 0) {
    const next = join(real, rest.shift()!);
    const target = links.length < MAX_LINKS ? targetOf(next) : undefined;
    if (target === undefined) {
      real = next;
      continue;
    }
    links.push(next);
    rest.unshift(...target.split("/"));
    if (isAbsolute(target)) real = "/";
  }
  return { real, links };
}

/** Asks first, since the error for what is not a link costs far more. */
function targetOf(path: string): string | undefined {
  return attempt(() =>
    lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined,
  );
}

export function statOf(path: string): Stats | undefined {
  return attempt(() => statSync(path, { throwIfNoEntry: false }));
}

/** Names a file whatever its path. */
export function inodeOf(path: string): string | undefined {
  const stats = statOf(path);
  return stats?.isFile() ? `${stats.dev} ${stats.ino}` : undefined;
}

export function entriesOf(folder: string): Dirent[] {
  return attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];
}
