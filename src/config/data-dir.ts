import { isAbsolute, join, parse } from "node:path";
import { fingerprint } from "../util/fingerprint.js";
import { slug } from "./reader/slug.js";

/** One folder per config file, so that two gateways of one user share no secret or state. */
export function defaultDataDir(configFile: string, home: string, env: NodeJS.ProcessEnv): string {
  const name = slug(`${parse(configFile).name} ${fingerprint(configFile, 12)}`);
  return join(stateFolder(home, env), "mcp-manifold", name);
}

function stateFolder(home: string, env: NodeJS.ProcessEnv): string {
  if (env.XDG_STATE_HOME && isAbsolute(env.XDG_STATE_HOME)) return env.XDG_STATE_HOME;
  switch (process.platform) {
    case "win32":
      return env.LOCALAPPDATA || join(home, "AppData", "Local");
    case "darwin":
      return join(home, "Library", "Application Support");
    default:
      return join(home, ".local", "state");
  }
}
