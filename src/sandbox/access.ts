import { mkdirSync } from "node:fs";
import { dirname, extname, join, parse } from "node:path";
import { attempt } from "../util/attempt.js";
import { barriersAt, type Boundary } from "./boundary.js";
import type { BrokeredFiles } from "./brokered-files.js";
import { isReadOnlyVariable, namedPaths, type NamedPath } from "./named-paths.js";
import type { OtherServers } from "./other-servers.js";
import { ancestorsOf, entriesOf, isWithin, resolveLinks, statOf, type ResolvedPath } from "./paths.js";
import type { Launch, LandlockRule } from "./plan.js";
import { programPaths } from "./programs.js";
import {
  canReplace,
  canWrite,
  CONNECT,
  LIST,
  READ,
  rightsAt,
  rulesFor,
  WRITE,
  type Barrier,
} from "./rules.js";
import type { Confinement } from "./settings.js";

const DEVICES = ["null", "zero", "full", "random", "urandom"].map((name) => `/dev/${name}`);
/** Keys and settings, which a server has no need to replace. */
const NOT_DATA = /\.(?:pem|key|crt|cer|p12|pfx|env|ya?ml|toml|ini|conf|cfg)$/;

export interface AccessOptions {
  /** What is started. */
  readonly launch: Launch;
  /** What the server's entry says, for this caller. Only this can make anything writable. */
  readonly written: Launch;
  readonly confinement: Confinement;
  /** What `${caller}` stands for, if the entry has it. */
  readonly caller: string | undefined;
  /** Folders that the gateway has made for this process. */
  readonly own: readonly string[];
  readonly sharesHome: boolean;
  readonly otherServers: OtherServers;
  readonly boundary: Boundary;
}

type PathGrant = readonly [path: string, access: number, barriers: readonly Barrier[]];

interface ResolvedGrant extends ResolvedPath {
  readonly path: string;
  readonly barriers: readonly Barrier[];
  readonly rules: readonly LandlockRule[];
}

/** What one process may reach. Makes the folders that its settings name, if need be. */
export function accessFor(options: AccessOptions): Omit<BrokeredFiles, "isHidden"> {
  const { launch, written, confinement, caller, own, sharesHome, otherServers, boundary } = options;
  const named = namedPaths(written, boundary.home);
  const others = [
    ...[...named.map(({ path }) => path), ...confinement.write].flatMap((path) =>
      otherCallersAround(path, caller, boundary),
    ),
    ...otherServers.barriers(),
  ];
  const [strict, lenient] = [
    [...boundary.strict, ...others],
    [...boundary.lenient, ...others],
  ];
  const connect = confinement.network ? 0 : CONNECT;
  for (const path of confinement.write) if (!statOf(path)) makeFolder(path, lenient);

  const files: string[] = [];
  const grants: PathGrant[] = [
    ...(sharesHome ? [[boundary.home, WRITE, strict] as const] : []),
    ...confinement.write.map((path): PathGrant => [path, WRITE | connect, lenient]),
    ...named.flatMap((each): PathGrant[] => {
      if (each.kind === "code") return [];
      if (statOf(each.path)?.isSocket()) return [[each.path, connect, strict]];
      const path = writablePathFor(each, boundary, strict);
      const isOurs = each.isCertain || (caller !== undefined && path.includes(caller));
      if (isOurs && !statOf(each.path))
        makeFolder(each.kind === "folder" ? path : dirname(each.path), strict);
      if (path === each.path && mayBeReplaced(each)) files.push(path);
      return [[path, WRITE, strict]];
    }),
  ];

  const ownRules = own.map((folder): LandlockRule => [resolveLinks(folder).real, WRITE | CONNECT]);
  const writes = grants.map(resolveGrant).filter((grant) => !otherServers.mayHaveRedirected(grant, boundary));
  const all = merged([...ownRules, ...writes.flatMap(({ rules }) => rules)]);

  const inherited = Object.entries(launch.env).filter(([name]) => isReadOnlyVariable(name));
  const started = namedPaths({ ...launch, env: Object.fromEntries(inherited) }, boundary.home);
  const code = started.filter(({ kind }) => kind === "code").map(({ path }) => path);
  const readable = [
    ...programPaths(launch, code, boundary.isPrivate, (path) => canWrite(all, path)),
    ...(launch.readable ?? []),
    ...confinement.read,
  ];
  const resolved = [...writes, ...readable.map((path) => resolveGrant([path, READ, strict]))];
  // An earlier process may have put a link where it can write, so that this one is given what that leads to.
  const trusted = resolved.filter(({ links }) => !links.some((link) => canReplace(all, link)));
  return {
    rights: merged([
      ...systemRules(),
      ...rulesFor("/", READ, strict),
      ...ownRules,
      ...trusted.flatMap(({ rules }) => rules),
    ]),
    folders: new Set(trusted.flatMap(({ real, barriers }) => unlistableIn(real, barriers))),
    files: trusted
      .filter(({ path, real }) => files.includes(path) && rightsAt(real, WRITE, strict) === WRITE)
      .filter(({ real }) => !canReplace(all, real))
      .map(({ path, real }) => ({ written: path, real })),
  };
}

function resolveGrant([path, access, barriers]: PathGrant): ResolvedGrant {
  const { real, links } = resolveLinks(path);
  return { path, real, links, barriers, rules: rulesFor(real, access, barriers) };
}

/** The folders from a given one down to each closed one. Landlock could let them be listed only with all beneath. */
function unlistableIn(given: string, barriers: readonly Barrier[]): string[] {
  if (!(rightsAt(given, LIST, barriers) & LIST)) return [];
  const closed = barriers
    .filter(
      ({ path, allows, isFile }) => !(allows & LIST) && !isFile && path !== given && isWithin(path, given),
    )
    .map(({ path }) => path);
  return closed
    .flatMap(ancestorsOf)
    .filter((folder) => isWithin(folder, given) && !closed.some((path) => isWithin(folder, path)));
}

function mayBeReplaced({ path, kind, isCertain }: NamedPath): boolean {
  const stats = statOf(path);
  return (
    kind === "file" && (stats ? stats.isFile() && !NOT_DATA.test(path) : isCertain || extname(path) !== "")
  );
}

/** Landlock lets a file be created or replaced only by opening its whole folder, which is not always safe. */
function writablePathFor(
  { path, kind }: NamedPath,
  boundary: Boundary,
  barriers: readonly Barrier[],
): string {
  const stats = statOf(path);
  if (kind === "folder" || (stats && (!stats.isFile() || NOT_DATA.test(path)))) return path;
  const folder = resolveLinks(dirname(path)).real;
  const holdsBarrier = barriers.some((barrier) => isWithin(barrier.path, folder));
  if (holdsBarrier || rightsAt(folder, WRITE, barriers) !== WRITE) return path;
  // Naming one key in ~/.ssh must not give away the others.
  const stem = parse(path).name;
  const hasOthers =
    isWithin(folder, boundary.home) && entriesOf(folder).some(({ name }) => !name.includes(stem));
  return hasOthers ? path : dirname(path);
}

/** In `/srv/files/${caller}` or `/srv/notes/${caller}.json`, what lies beside this caller's is the others'. */
function otherCallersAround(path: string, caller: string | undefined, boundary: Boundary): Barrier[] {
  const at = caller === undefined ? -1 : path.indexOf(caller);
  const folder = path.slice(0, path.lastIndexOf("/", at));
  if (at < 0 || folder === "") return [];
  if (dirname(path) === folder && !extname(path) && !statOf(path)) makeFolder(path, boundary.strict);
  return barriersAt(folder, { allows: 0, opens: "itself" });
}

function makeFolder(path: string, barriers: readonly Barrier[]): void {
  const { real } = resolveLinks(path);
  if (rightsAt(real, WRITE, barriers) === WRITE) attempt(() => mkdirSync(real, { recursive: true }));
}

/** Of `/proc`, the process's own entry and what describes the machine. Others' arguments may hold secrets. */
function systemRules(): LandlockRule[] {
  const machine = entriesOf("/proc").filter((entry) => !/^\d+$/.test(entry.name) && !entry.isSymbolicLink());
  return [
    ["/proc", LIST],
    ["/proc/self", READ],
    ...machine.flatMap(({ name }) => rulesFor(join("/proc", name), READ, [])),
    ...DEVICES.flatMap((path) => rulesFor(path, WRITE, [])),
  ];
}

function merged(rules: readonly LandlockRule[]): Map<string, number> {
  const rights = new Map<string, number>();
  for (const [path, access] of rules) rights.set(path, (rights.get(path) ?? 0) | access);
  return rights;
}
