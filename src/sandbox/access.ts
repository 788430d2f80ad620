import { mkdirSync } from "node:fs";
import { basename, dirname, join, parse } from "node:path";
import { barriersAt, type Boundary } from "./boundary.js";
import { isReadOnlyVariable, namedPaths, type NamedPath } from "./named-paths.js";
import { attempt, entriesOf, isWithin, resolveLinks, statOf } from "./paths.js";
import type { Launch, Rule } from "./plan.js";
import { programPaths } from "./programs.js";
import { canReplace, CONNECT, LIST, READ, rightsAt, rulesFor, WRITE, type Barrier } from "./rules.js";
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
  readonly boundary: Boundary;
}

type Grant = readonly [path: string, access: number, barriers: readonly Barrier[]];

/** Landlock's rights for one process, by real path. Makes the folders that its settings name, if need be. */
export function accessFor(options: AccessOptions): Map<string, number> {
  const { launch, written, confinement, caller, own, sharesHome, boundary } = options;
  const named = namedPaths(written, boundary.home);
  const others = [...named.map(({ path }) => path), ...confinement.write].flatMap((path) =>
    otherCallersAround(path, caller, boundary),
  );
  const [strict, lenient] = [
    [...boundary.strict, ...others],
    [...boundary.lenient, ...others],
  ];
  const connect = confinement.network ? 0 : CONNECT;
  for (const path of confinement.write) if (!statOf(path)) makeFolder(path, lenient);

  const inherited = Object.entries(launch.env).filter(([name]) => isReadOnlyVariable(name));
  const started = namedPaths({ ...launch, env: Object.fromEntries(inherited) }, boundary.home);
  const code = started.filter(({ kind }) => kind === "code").map(({ path }) => path);
  const readable = [
    "/",
    ...programPaths(launch, code, boundary.isPrivate),
    ...(launch.readable ?? []),
    ...confinement.read,
  ];
  const grants: Grant[] = [
    ...(sharesHome ? [[boundary.home, WRITE, strict] as const] : []),
    ...confinement.write.map((path): Grant => [path, WRITE | connect, lenient]),
    ...named.flatMap((each): Grant[] => {
      if (each.kind === "code") return [];
      if (statOf(each.path)?.isSocket()) return [[each.path, connect, strict]];
      const path = writablePathFor(each, caller, boundary, strict);
      const isOurs = each.isCertain || (caller !== undefined && path.includes(caller));
      if (isOurs && !statOf(path) && (each.kind === "folder" || path !== each.path)) makeFolder(path, strict);
      return [[path, WRITE, strict]];
    }),
    ...readable.map((path): Grant => [path, READ, strict]),
  ];

  const ownRules = own.map((folder): Rule => [resolveLinks(folder).real, WRITE | CONNECT]);
  const resolved = grants.map(([path, access, barriers]) => {
    const { real, links } = resolveLinks(path);
    return { links, rules: rulesFor(real, access, barriers) };
  });
  const all = merged([...ownRules, ...resolved.flatMap(({ rules }) => rules)]);
  // An earlier process may have put a link where it can write, so that this one is given what that leads to.
  const trusted = resolved.filter(({ links }) => !links.some((link) => canReplace(all, link)));
  return merged([...systemRules(), ...ownRules, ...trusted.flatMap(({ rules }) => rules)]);
}

/** The files in an entry that its processes could not create, or replace by renaming another. */
export function filesWithoutFolder(written: Launch, caller: string, boundary: Boundary): NamedPath[] {
  return namedPaths(written, boundary.home).filter(
    (each) =>
      each.kind === "file" &&
      basename(each.path) !== caller &&
      writablePathFor(each, caller, boundary, boundary.strict) === each.path,
  );
}

/** Landlock lets a file be created or replaced only by opening its whole folder, which is not always safe. */
function writablePathFor(
  { path, kind }: NamedPath,
  caller: string | undefined,
  boundary: Boundary,
  barriers: readonly Barrier[],
): string {
  const stats = statOf(path);
  if (kind === "folder" || (stats && (!stats.isFile() || NOT_DATA.test(path)))) return path;
  const folder = resolveLinks(dirname(path)).real;
  const holdsBarrier = barriers.some((barrier) => isWithin(barrier.path, folder));
  if (holdsBarrier || rightsAt(folder, WRITE, barriers) !== WRITE) return path;
  // Naming one key in ~/.ssh must not give away the others.
  const stem = parse(path).name.split(caller ?? "\0")[0]!;
  const hasOthers =
    isWithin(folder, boundary.home) && entriesOf(folder).some(({ name }) => !name.includes(stem));
  return hasOthers ? path : dirname(path);
}

/** In `/srv/files/${caller}`, what lies beside this caller's folder is the other callers'. */
function otherCallersAround(path: string, caller: string | undefined, boundary: Boundary): Barrier[] {
  const at = caller === undefined ? -1 : `${path}/`.indexOf(`/${caller}/`);
  if (at <= 0) return [];
  const barriers = barriersAt(path.slice(0, at), { allows: 0, opens: "itself" });
  if (basename(path) === caller && !statOf(path)) makeFolder(path, boundary.strict);
  return barriers;
}

function makeFolder(path: string, barriers: readonly Barrier[]): void {
  const { real } = resolveLinks(path);
  if (rightsAt(real, WRITE, barriers) === WRITE) attempt(() => mkdirSync(real, { recursive: true }));
}

/** Of `/proc`, the process's own entry and what describes the machine. Others' arguments may hold secrets. */
function systemRules(): Rule[] {
  const machine = entriesOf("/proc").filter((entry) => !/^\d+$/.test(entry.name) && !entry.isSymbolicLink());
  return [
    ["/proc", LIST],
    ["/proc/self", READ],
    ...machine.flatMap(({ name }) => rulesFor(join("/proc", name), READ, [])),
    ...DEVICES.flatMap((path) => rulesFor(path, WRITE, [])),
  ];
}

function merged(rules: readonly Rule[]): Map<string, number> {
  const rights = new Map<string, number>();
  for (const [path, access] of rules) rights.set(path, (rights.get(path) ?? 0) | access);
  return rights;
}
