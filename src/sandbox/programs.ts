import { closeSync, openSync, readSync } from "node:fs";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { attempt } from "../util/attempt.js";
import { ancestorsOf, isWithin, resolveLinks, statOf } from "./paths.js";
import type { Launch } from "./plan.js";

const SCRIPT = /\.(?:[cm]?[jt]sx?|py[cz]?|rb|php|pl|sh|jar|dll|wasm)$/;
/** What an install keeps beside its `bin`. The rest stays closed, as `~/.cargo` holds credentials too. */
const BESIDE_BIN = ["lib", "lib64", "libexec", "include", "ssl", "conf", "pyvenv.cfg"];
/** What pyenv, rbenv, asdf and the like keep beside their `shims`. */
const BESIDE_SHIMS = ["bin", "libexec", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"];
const PROJECT_FILES = ["package.json", "pyproject.toml"];

export function isScript(path: string): boolean {
  return SCRIPT.test(path);
}

export function pathFolders(path: string | undefined, cwd: string): string[] {
  return (path ?? "").split(delimiter).flatMap((folder) => (folder ? resolve(cwd, folder) : []));
}

/**
 * What has to be readable for a launch's command, its `scripts` and the programs in its PATH to run.
 * `isPrivate` tells the folders that are never opened whole on a guess, such as the operator's home.
 * A program that `isWritable` may have been pointed anywhere, so it is followed only to an install's `bin`.
 */
export function programPaths(
  { command, env, cwd }: Launch,
  scripts: readonly string[],
  isPrivate: (folder: string) => boolean,
  isWritable: (path: string) => boolean,
): string[] {
  const folders = pathFolders(env.PATH, cwd);
  const find = (name: string): string | undefined =>
    (name.includes("/") ? [resolve(cwd, name)] : folders.map((folder) => join(folder, name))).find((path) =>
      statOf(path)?.isFile(),
    );
  const paths = new Set(folders.flatMap(installAround));
  const add = (program: string | undefined): void => {
    if (program === undefined || paths.has(program)) return;
    const { real, links } = resolveLinks(program);
    const interpreter = interpreterOf(real);
    const found = [program, ...links, real].map((path) => dirname(path)).filter(isBin);
    const isInProject =
      !links.some(isWritable) && (isScript(real) || (interpreter !== undefined && !isBin(dirname(real))));
    const around = [...found.flatMap(installAround), ...(isInProject ? projectAround(real, isPrivate) : [])];
    for (const path of [program, ...around]) paths.add(path);
    const next = interpreter && find(interpreter);
    if (next && (isBin(dirname(next)) || ![...links, real].some(isWritable))) add(next);
  };
  for (const program of [find(command), ...scripts]) add(program);
  return [...paths].filter((path) => !isPrivate(resolveLinks(path).real));
}

function isBin(folder: string): boolean {
  return ["bin", "sbin", "shims", ".bin"].includes(basename(folder));
}

function installAround(folder: string): string[] {
  if (basename(folder) === ".bin") return [dirname(folder)];
  const beside = basename(folder) === "shims" ? BESIDE_SHIMS : isBin(folder) ? BESIDE_BIN : [];
  return [folder, ...beside.map((name) => join(dirname(folder), name))];
}

/** A script's project, or else its folder, and each `node_modules` that Node would look in. */
function projectAround(script: string, isPrivate: (folder: string) => boolean): string[] {
  const folders = ancestorsOf(script);
  const closed = folders.find(isPrivate);
  const project = folders.find(
    (folder) =>
      !(closed && isWithin(closed, folder)) && PROJECT_FILES.some((name) => statOf(join(folder, name))),
  );
  return [project ?? dirname(script), ...folders.map((folder) => join(folder, "node_modules"))];
}

/** The program in a file's `#!` line. */
function interpreterOf(file: string): string | undefined {
  const fd = statOf(file)?.isFile() ? attempt(() => openSync(file, "r")) : undefined;
  if (fd === undefined) return undefined;
  const start = Buffer.alloc(256);
  attempt(() => readSync(fd, start));
  closeSync(fd);
  return /^#! *(?:\S*\/env +(?:-\S+ +)*)?([^\s\0]+)/.exec(start.toString())?.[1];
}
