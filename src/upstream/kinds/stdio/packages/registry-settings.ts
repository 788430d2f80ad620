import type { Env } from "./recipe.js";

const REGISTRY_SETTING = /^(?:npm_config_|uv_|(?:npm_|npm_auth_|node_auth_)token$|netrc$)/i;
const NAMES_CREDENTIAL = /_auth$|token|password|username|[:_]key$|^key$/i;
const URL_WITH_USER = /(?<=:\/\/)[^\s/@]+(?=@)/g;

/** Whether a variable is meant for npm or uv. */
export function isRegistrySetting(name: string): boolean {
  return REGISTRY_SETTING.test(name);
}

/** Whether a registry setting, of a variable or a file, would let its reader sign in. */
export function isCredential(name: string, value: string): boolean {
  return NAMES_CREDENTIAL.test(name) || usersIn(value).length > 0;
}

export function isRegistryCredential(name: string, value: string): boolean {
  return isRegistrySetting(name) && isCredential(name, value);
}

/** The `user:password` of each URL. */
export function usersIn(text: string): string[] {
  return text.match(URL_WITH_USER) ?? [];
}

export function withoutUsers(text: string): string {
  return usersIn(text).reduce((rest, user) => rest.replace(`${user}@`, ""), text);
}

export function credentialsIn(settings: Env): string[] {
  return Object.entries(settings).flatMap(([name, value]) =>
    NAMES_CREDENTIAL.test(name) ? [value] : usersIn(value),
  );
}

export function withoutCredentials(settings: Env): Env {
  const kept = Object.entries(filterEnv(settings, (name) => !NAMES_CREDENTIAL.test(name)));
  return Object.fromEntries(kept.map(([name, value]) => [name, withoutUsers(value)]));
}

export function filterEnv(env: NodeJS.Dict<string>, keeps: (name: string, value: string) => boolean): Env {
  return Object.fromEntries(
    Object.entries(env).filter(
      (pair): pair is [string, string] => pair[1] !== undefined && keeps(pair[0], pair[1]),
    ),
  );
}
