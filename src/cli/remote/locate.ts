import { existsSync } from "node:fs";
import { CONFIG_OPTION } from "../output.js";

/** The URL that was given, or else the one that the config leads to. */
export async function locateGateway(given: string | undefined, configFile: string): Promise<URL> {
  if (!given) {
    const { DEFAULT_URL, listenUrlIn } = await import("./listen-url.js");
    const hasNoConfig = configFile === CONFIG_OPTION[2] && !existsSync(configFile);
    return new URL(hasNoConfig ? DEFAULT_URL : await listenUrlIn(configFile, process.env));
  }
  const url = URL.parse(given);
  if ((url?.protocol === "http:" || url?.protocol === "https:") && !url.username && !url.password) return url;
  throw new Error(
    "the gateway's URL is not valid\n  fix: write it as http://127.0.0.1:8420, with no user name",
  );
}
