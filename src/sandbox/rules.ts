import { basename, dirname, join } from "node:path";
import { ancestorsOf, entriesOf, isWithin, statOf } from "./paths.js";
import type { LandlockRule } from "./plan.js";
import { ABI } from "./support.js";

const [EXECUTE, WRITE_FILE, READ_FILE, READ_DIR] = [1, 1 << 1, 1 << 2, 1 << 3];
const [MAKE_CHAR, MAKE_BLOCK, TRUNCATE, IOCTL_DEV, RESOLVE_UNIX] = [
  1 << 6,
  1 << 11,
  1 << 14,
  1 << 15,
  1 << 16,
];
const ALL = (1 << 17) - 1;
const FOR_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX;

export const READ = EXECUTE | READ_FILE | READ_DIR;
export const LIST = READ_DIR;
export const WRITE = ALL & ~(MAKE_CHAR | MAKE_BLOCK | RESOLVE_UNIX);
/** Connecting to a Unix socket that was made outside the sandbox. */
export const CONNECT = RESOLVE_UNIX;

export function handledRights(abi: number): number {
  const before = (version: number, right: number): number => (abi < version ? right : 0);
  const unknown =
    before(ABI.truncation, TRUNCATE) |
    before(ABI.deviceControl, IOCTL_DEV) |
    before(ABI.unixSockets, RESOLVE_UNIX);
  return ALL & ~unknown;
}

/** A real path that keeps some of the rights to a folder above it from reaching it. */
export interface Barrier {
  readonly path: string;
  /** The rights that pass. */
  readonly allows: number;
  /** What may be opened by naming it: this path and all beneath it, only what is beneath it, or nothing. */
  readonly opens: "itself" | "contents" | "nothing";
  /** Whether it is a file, whose name gives nothing away. */
  readonly isFile?: boolean;
  /** The other entries of its folder that it stands for. */
  readonly names?: RegExp;
}

/** The rights to a path that are left once the barriers around it have had their say. */
export function rightsAt(path: string, access: number, barriers: readonly Barrier[]): number {
  return barriers
    .filter(({ path: own, opens }) =>
      opens === "nothing" ? isWithin(path, own) : opens === "contents" && path === own,
    )
    .reduce((left, { allows }) => left & allows, access);
}

/**
 * Landlock can only allow, and a rule covers all that is beneath it. So a folder that holds a barrier gets no
 * more than passes that barrier, and each of its other entries gets a rule of its own. An entry that appears
 * later has none, which is why a file that an editor has replaced stays closed.
 */
export function rulesFor(path: string, access: number, barriers: readonly Barrier[]): LandlockRule[] {
  const stats = statOf(path);
  const beneath = barriers.filter((barrier) => barrier.path !== path && isWithin(barrier.path, path));
  return stats ? spread(path, stats.isDirectory(), rightsAt(path, access, barriers), beneath) : [];
}

function spread(
  path: string,
  isFolder: boolean,
  access: number,
  barriers: readonly Barrier[],
): LandlockRule[] {
  if (access === 0) return [];
  if (!isFolder) return access & FOR_FILES ? [[path, access & FOR_FILES]] : [];
  const whole = barriers.reduce((left, { allows, isFile }) => left & (allows | (isFile ? LIST : 0)), access);
  const own: LandlockRule[] = whole === 0 ? [] : [[path, whole]];
  if (whole === access) return own;

  const here = barriers.filter((barrier) => dirname(barrier.path) === path);
  const entries = entriesOf(path).flatMap((entry) => {
    // What a link leads to is judged where it is.
    if (entry.isSymbolicLink()) return [];
    const child = join(path, entry.name);
    const left = here
      .filter(
        (barrier) =>
          barrier.path === child ||
          barrier.names?.test(entry.name) ||
          (entry.isFile() && isCopyOf(entry.name, barrier)),
      )
      .reduce((rights, { allows }) => rights & allows, access);
    const beneath = barriers.filter((barrier) => barrier.path !== child && isWithin(barrier.path, child));
    return left === whole ? [] : spread(child, entry.isDirectory(), left, beneath);
  });
  return [...own, ...entries];
}

/** An editor's backup or draft, such as `.env~`, `.env.bak` or `.config.json.swp`. */
export function isCopyOf(name: string, { path, isFile }: Barrier): boolean {
  const bare = (text: string): string => text.replace(/^[.#]+/, "");
  const [own, other] = [bare(basename(path)), bare(name)];
  const isHiddenAlike = name.startsWith(".") || !basename(path).startsWith(".");
  return (
    isFile === true && isHiddenAlike && other.startsWith(own) && /^(?:$|\W)/.test(other.slice(own.length))
  );
}

/** Whether rules let a process replace what is at `path`. */
export function canReplace(rules: ReadonlyMap<string, number>, path: string): boolean {
  return ancestorsOf(path).some((folder) => (rules.get(folder) ?? 0) & WRITE_FILE);
}

export function canWrite(rules: ReadonlyMap<string, number>, path: string): boolean {
  return hasRight(rules, path, WRITE_FILE);
}

export function canRead(rules: ReadonlyMap<string, number>, path: string): boolean {
  return hasRight(rules, path, READ_FILE);
}

export function canConnect(rules: ReadonlyMap<string, number>, path: string): boolean {
  return hasRight(rules, path, CONNECT);
}

function hasRight(rules: ReadonlyMap<string, number>, path: string, right: number): boolean {
  return [path, ...ancestorsOf(path)].some((each) => (rules.get(each) ?? 0) & right);
}
