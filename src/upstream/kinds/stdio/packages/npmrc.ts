import { existsSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { ancestorsOf } from "../../../../sandbox/paths.js";
import { attempt } from "../../../../util/attempt.js";
import { findCommand, type CommandLine, type Env } from "./recipe.js";

const VARIABLE = /(?<!\\)\$\{([^${}?]+)\??\}/g;

type Place = Pick<CommandLine, "cwd" | "env">;

/** The folder that npm takes for the project, when it starts in `cwd`. */
export function projectAround(cwd: string): string {
  const isProject = (folder: string): boolean =>
    ["package.json", "node_modules"].some((name) => existsSync(join(folder, name)));
  return [cwd, ...ancestorsOf(cwd)].find(isProject) ?? cwd;
}

export function npmVariable(env: Env, key: string): string | undefined {
  return Object.entries(env).findLast(([name]) => name.toLowerCase() === `npm_config_${key}`)?.[1];
}

/** The global file, the user's and the project's. Each overrides those before it. */
export function npmrcFiles({ cwd, env }: Place): string[] {
  const node = findCommand("node", { cwd, env }) ?? process.execPath;
  const prefix = npmVariable(env, "prefix") ?? dirname(dirname(realpathSync(node)));
  const global = npmVariable(env, "globalconfig") ?? join(prefix, "etc", "npmrc");
  const user = npmVariable(env, "userconfig") ?? join(env.HOME ?? homedir(), ".npmrc");
  return [resolve(cwd, global), resolve(cwd, user), join(projectAround(cwd), ".npmrc")].filter((file) =>
    existsSync(file),
  );
}

/** The `key=value` lines of such files, as they are written. */
export function npmrcLines(files: readonly string[]): [key: string, value: string][] {
  return files
    .flatMap((file) => attempt(() => readFileSync(file, "utf8").split(/\r?\n/)) ?? [])
    .flatMap((line) => {
      const [, key, value = "true"] = /^\s*([^\s#;=][^=]*?)\s*(?:=\s*(.*?)\s*)?$/.exec(line) ?? [];
      return key === undefined ? [] : [[key, value]];
    });
}

export function variablesIn(text: string): string[] {
  return Array.from(text.matchAll(VARIABLE), ([, name]) => name!);
}

export function expand(text: string, env: Env): string {
  return text.replace(VARIABLE, (_, name: string) => env[name] ?? "");
}
