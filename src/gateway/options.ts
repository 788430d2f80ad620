import { getLocation } from "jsonc-parser";
import type { GatewayOptions } from "../api/types.js";
import type { Config } from "../config/config.js";
import { loadConfig, type LoadedConfig, type LoadOptions } from "../config/load.js";
import { ConfigError, type ConfigIssue } from "../config/reader/issue.js";

/** Stands for the file of a config that is an object, as in the name of its data folder. */
const OBJECT_CONFIG = "createGateway";

export function checkOptions(options: GatewayOptions | undefined): void {
  const { config, layers = [], log, ...others } = options ?? { config: undefined };
  if (!config || (typeof config !== "string" && typeof config !== "object") || config instanceof URL)
    throw new TypeError('createGateway needs "config": an object, or the path of a file as a string');
  if (!Array.isArray(layers) || layers.some((layer) => typeof layer !== "function"))
    throw new TypeError('"layers" must be an array of functions');
  if (log !== undefined && typeof log?.write !== "function")
    throw new TypeError('"log" must be a writable stream, such as process.stdout');
  // A misspelt "layers", or an "auth" outside "config", would leave the gateway less guarded than was meant.
  const [unknown] = Object.keys(others);
  if (unknown) throw new TypeError(`createGateway takes "config", "layers" and "log", not "${unknown}"`);
  if (typeof config === "object" && "layers" in config)
    throw new TypeError('"layers" goes beside "config", not inside it');
}

export function configLoader(
  source: object | string,
  options: LoadOptions,
): (running?: Config) => LoadedConfig {
  const text = typeof source === "string" ? undefined : JSON.stringify(source, undefined, 2);
  let file = typeof source === "string" ? source : OBJECT_CONFIG;
  return (running) => {
    const all = { ...options, running };
    const loaded = text === undefined ? loadConfig(file, all) : loadObject(file, text, all);
    // The absolute path, since the program may change its working folder.
    file = loaded.config.file;
    return loaded;
  };
}

/** A program has no lines to look at, so each issue is placed by its keys. */
function loadObject(file: string, text: string, options: LoadOptions): LoadedConfig {
  const byKeys = (issue: ConfigIssue): ConfigIssue => {
    if (issue.file !== file) return issue;
    const offset = text.split("\n", issue.line - 1).join("\n").length + issue.column;
    return {
      ...issue,
      keys: ["config", ...getLocation(text, offset).path].filter((key) => key !== "").join("."),
    };
  };
  try {
    const { config, warnings } = loadConfig(file, { ...options, text });
    return { config, warnings: warnings.map(byKeys) };
  } catch (error) {
    throw error instanceof ConfigError && file === OBJECT_CONFIG
      ? new ConfigError(error.issues.map(byKeys))
      : error;
  }
}
