import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { ancestorsOf, attempt } from "../../../../sandbox/paths.js";
import type { CommandLine, Env } from "./recipe.js";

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

/** The user's file and the project's, which overrides it. */
export function npmrcFiles({ cwd, env }: Place): string[] {
  const user = npmVariable(env, "userconfig") ?? join(env.HOME ?? homedir(), ".npmrc");
  return [resolve(cwd, user), join(projectAround(cwd), ".npmrc")].filter((file) => existsSync(file));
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
