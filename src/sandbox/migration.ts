import { randomUUID } from "node:crypto";
import { cpSync, lstatSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import type { Log } from "../telemetry/log.js";
import { attempt } from "../util/attempt.js";
import { OWN_ENTRIES, ownPath } from "../util/own-entries.js";
import { escapeRegExp } from "../util/text.js";
import { ownDataPath, replaceDataPaths } from "./data-paths.js";
import type { Homes } from "./homes.js";
import { entriesOf, isWithin, resolveLinks } from "./paths.js";
import { CALLER, type Program } from "./settings.js";

/** All that `${caller}` can expand to. */
const SEGMENT = "(?:key-[a-z0-9-]{1,48}|anonymous|gateway|[a-z0-9-]{0,40}_[0-9a-f]{20})";
/** SQLite's and DuckDB's, which hold the latest writes. */
const COMPANIONS = ["-wal", "-shm", "-journal", ".wal"];
const DRAFT = ".copying-";

interface Move {
  readonly from: string;
  readonly to: string;
}

export interface MigrationOptions {
  readonly dataDir: string;
  readonly homes: Homes;
  /** The gateway's files and folders, which stay where they are. */
  readonly kept: readonly string[];
  readonly log: Log;
}

/**
 * Moves what servers name directly under `dataDir` to their own folders. A file that several name is copied for
 * all but the last. Each step ends in a rename and the original goes last, so an interrupted run is taken up again.
 */
export function moveDataFiles(programs: readonly Program[], options: MigrationOptions): void {
  const { dataDir, kept, log } = options;
  const own = [...OWN_ENTRIES.map((name) => join(dataDir, name)), ...kept];
  const isMovable = ({ from }: Move): boolean =>
    !/^secret\..*\.tmp$/.test(basename(from)) && !own.some((path) => overlap(path, from));
  const named = programs.flatMap((program) =>
    restsOf(program).flatMap((rest) => (isWhole(rest) ? [] : movesFor(program, rest, options))),
  );
  // A server that was given the whole folder gets what no other names, unless the folder is the config's too.
  const isSharedWithConfig = kept.some(
    (path) => dirname(path) === dataDir && !OWN_ENTRIES.some((name) => name === basename(path)),
  );
  const unnamed = programs
    .filter((program) => !isSharedWithConfig && restsOf(program).some(isWhole))
    .flatMap((program) =>
      entriesOf(dataDir).map(({ name }) => ({
        from: join(dataDir, name),
        to: join(options.homes.serverData(program.server), name),
      })),
    )
    .filter(({ from }) => !named.some((move) => overlap(move.from, from)));
  const moves = [...new Map([...named, ...unnamed].map((move) => [move.to, move])).values()]
    .filter(isMovable)
    // What is inside a folder, or is a file's companion, comes before it.
    .sort((a, b) => b.from.length - a.from.length);

  const failed: string[] = [];
  for (const [index, { from, to }] of moves.entries()) {
    const later = moves.slice(index + 1).filter((move) => isWithin(from, move.from));
    if (!exists(from) || later.some((move) => join(move.to, from.slice(move.from.length)) === to)) continue;
    const isStillNeeded = later.length > 0 || failed.some((path) => isWithin(path, from));
    try {
      if (!exists(to)) transfer(from, to, isStillNeeded, dataDir);
      else if (!isStillNeeded) log.warn(`${from} is left where it is, as ${to} is in use in its place`);
    } catch (error) {
      failed.push(from);
      log.error(`${from} cannot be moved to ${to}: ${(error as Error).message}`);
    }
  }
}

function transfer(from: string, to: string, keepsOriginal: boolean, dataDir: string): void {
  mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
  if (lstatSync(from).isSymbolicLink()) {
    // A relative link would lead elsewhere from its new place.
    symlinkSync(resolveLinks(from).real, to);
    if (!keepsOriginal) rmSync(from);
    return;
  }
  if (!keepsOriginal) return renameSync(from, to);
  const drafts = ownPath(dataDir, "servers");
  for (const { name } of entriesOf(drafts))
    if (name.startsWith(DRAFT)) rmSync(join(drafts, name), { recursive: true, force: true });
  const draft = join(drafts, DRAFT + randomUUID());
  cpSync(from, draft, { recursive: true, preserveTimestamps: true, verbatimSymlinks: true });
  renameSync(draft, to);
}

function restsOf({ dataTexts, dataDir }: Program): string[] {
  const rests: string[] = [];
  for (const text of dataTexts) replaceDataPaths(text, dataDir, (rest) => (rests.push(rest), rest));
  return rests;
}

function movesFor(program: Program, rest: string, { dataDir, homes }: MigrationOptions): Move[] {
  const names = rest.split(sep).filter(Boolean);
  const at = names.findIndex((name) => name.includes(CALLER));
  const segments = at < 0 ? [""] : segmentsIn(join(dataDir, ...names.slice(0, at)), names[at]!);
  // Beneath a folder of one caller's, everything is theirs.
  const path = join(...(at < 0 ? names : names.slice(0, at + 1)));
  return segments
    .flatMap((segment) =>
      ["", ...COMPANIONS].map((suffix) => ({
        from: join(dataDir, path.replaceAll(CALLER, segment) + suffix),
        to: ownDataPath(homes, program, path + suffix, segment),
      })),
    )
    .filter(({ from }) => exists(from));
}

function segmentsIn(folder: string, name: string): string[] {
  const pattern = new RegExp(`^${name.split(CALLER).map(escapeRegExp).join(`(${SEGMENT})`)}$`);
  return entriesOf(folder).flatMap((entry) => pattern.exec(entry.name)?.[1] ?? []);
}

function isWhole(rest: string): boolean {
  return rest === "." || rest === `.${sep}`;
}

function overlap(one: string, other: string): boolean {
  return isWithin(one, other) || isWithin(other, one);
}

function exists(path: string): boolean {
  return attempt(() => lstatSync(path)) !== undefined;
}
