import type { Node } from "jsonc-parser";
import { Glob } from "../../util/pattern.js";
import type { Refusal } from "../reader/keys.js";
import type { VariableGrants } from "../reader/variables.js";
import { SERVER } from "../schema.js";

/** What the main config lets one included file do, beyond what every file may. */
export interface FileGrants {
  readonly variables: readonly string[];
  readonly allow: readonly string[];
}

/** What takes nothing from anyone else. A key that is not listed here needs a grant, so a new key is safe. */
export const FREE_KEYS: readonly string[] = [
  "type",
  "url",
  "openapi",
  "headers",
  "disabled",
  "enabled",
  "timeoutMs",
  "maxTimeoutMs",
  "connectTimeoutMs",
  "listTimeoutMs",
  "includeTools",
  "excludeTools",
  "disabledTools",
  "includeTags",
  "excludeTags",
  "includeMethods",
  "slashArguments",
];
const WITH_COMMAND = ["args", "env", "cwd"];
const READ_FILES = "file";
export const LOCAL_ADDRESSES = "localAddresses";
export const GRANTABLE = [...Object.keys(SERVER.shape), READ_FILES, LOCAL_ADDRESSES];

/** A server's entry, as a file with these grants may write it. `listTimeoutMs` is the one in `defaults`. */
export function serverKindFor({ allow }: FileGrants, listTimeoutMs: number): typeof SERVER {
  const refusal = (key: string, value: Node): Refusal | undefined => {
    const needs = (problem: string, grant = key): Refusal | undefined =>
      allow.includes(grant)
        ? undefined
        : [problem, `change that, or have "${grant}" added to this file's "allow" in the main config`];

    // Every host's list waits for it.
    if (key === "listTimeoutMs" && !(Number(value.value) <= listTimeoutMs))
      return needs(`this file may not set "${key}" above ${listTimeoutMs}`);
    if (key === "openapi" && !/^https?:\/\//i.test(String(value.value)))
      return needs('in this file, "openapi" must start with http:// or https://', READ_FILES);
    if (FREE_KEYS.includes(key) || (key === "prefix" && value.value === true)) return undefined;
    if (!WITH_COMMAND.includes(key)) return needs(`this file may not set "${key}"`);
    // Hosts write empty ones on every server.
    return value.children?.length === 0 ? undefined : needs(`this file may not set "${key}"`, "command");
  };
  return Object.assign({ refusal }, SERVER);
}

export function variableGrantsOf({ variables, allow }: FileGrants): VariableGrants {
  const globs = variables.map((pattern) => new Glob(pattern));
  return {
    hasName: (name) => globs.some((glob) => glob.matches(name)),
    hasPaths: allow.includes("command") || allow.includes(READ_FILES),
    hasFiles: allow.includes(READ_FILES),
  };
}
