import { basename } from "node:path";
import { CALLER } from "../../../../sandbox/settings.js";
import { npmrcFiles, npmrcLines, variablesIn } from "./npmrc.js";
import { npxRecipe } from "./npx.js";
import type { CommandLine, Env, Recipe } from "./recipe.js";
import { filterEnv, isCredential, isRegistryCredential, isRegistrySetting } from "./registry-settings.js";
import { uvxRecipe } from "./uvx.js";

/** A package that is started without its launcher. */
export interface PackageConfig {
  readonly recipe: Recipe;
  readonly line: CommandLine;
  /** The variables that only the fetch gets. */
  readonly credentials: readonly string[];
}

/** `undefined` if the command is to run as it is written. `fallback` gives what its own variables do not. */
export function readPackage(written: CommandLine, fallback: NodeJS.ProcessEnv): PackageConfig | undefined {
  if (process.platform === "win32" || !/^(?:npx|npm|uvx|uv)$/.test(basename(written.command)))
    return undefined;
  const own = filterEnv(written.env, (_, value) => !value.includes(CALLER));
  const env = { ...filterEnv(fallback, isRegistrySetting), ...own };
  const referred = npmrcLines(npmrcFiles({ cwd: written.cwd, env }))
    .flat()
    .flatMap(variablesIn);
  const line = { ...written, env };
  const recipe =
    npxRecipe(line, { ...filterEnv(fallback, (name) => referred.includes(name)), ...env }) ?? uvxRecipe(line);
  const isSameForAll = !written.args.slice(0, recipe?.argsStart).some((arg) => arg.includes(CALLER));
  // npm itself reads no NPM_TOKEN, so one that no file refers to is meant for the server.
  const isUsed = (name: string): boolean =>
    !/^(?:npm|npm_auth|node_auth)_token$/i.test(name) || referred.includes(name);
  const credentials = Object.keys(filterEnv(own, isRegistryCredential)).filter(isUsed);
  return recipe && isSameForAll ? { recipe, line, credentials } : undefined;
}

/** The names in `env` that sign in to a registry, by their own look or through an `.npmrc`. */
export function registryCredentials(env: Env, place: Pick<CommandLine, "cwd" | "env">): string[] {
  if (Object.keys(env).length === 0) return [];
  const referred = npmrcLines(npmrcFiles(place))
    .filter(([key, value]) => isCredential(key, value))
    .flatMap(([, value]) => variablesIn(value));
  return Object.keys(
    filterEnv(env, (name, value) => isRegistryCredential(name, value) || referred.includes(name)),
  );
}

/** Whether the command fetches a package as it starts. */
export function isLauncher({ command, args }: Pick<CommandLine, "command" | "args">): boolean {
  return /^(?:npx|uvx|npm (?:exec|x)|uv tool run)(?: |$)/.test([basename(command), ...args].join(" "));
}
