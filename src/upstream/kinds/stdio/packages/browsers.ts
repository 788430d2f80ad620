import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { knownServer, playwrightSetting } from "../../../known-servers.js";
import type { CommandLine, Env } from "./recipe.js";

/** Each library's variable, and where it downloads browsers under `~/.cache` without one. */
const FOLDERS = { PLAYWRIGHT_BROWSERS_PATH: "ms-playwright", PUPPETEER_CACHE_DIR: "puppeteer" };

/**
 * For processes with homes of their own, which would each download a browser. Those that the operator has
 * installed for Playwright stay in use, and the rest go with the package in `folder`.
 */
export function browserFolders(line: CommandLine, folder: string | undefined): Env {
  const cache = line.env.XDG_CACHE_HOME ?? join(line.env.HOME ?? homedir(), ".cache");
  const pairs = Object.entries(FOLDERS).flatMap(([name, own]) => {
    if (Object.hasOwn(line.env, name)) return [];
    const operators = join(cache, own);
    if (folder === undefined) return existsSync(operators) ? [[name, operators]] : [];
    return [[name, usesOperators(line, name, operators) ? operators : join(folder, "browsers", own)]];
  });
  return Object.fromEntries(pairs) as Env;
}

/** Puppeteer downloads as it is installed, and could not write there. */
function usesOperators(line: CommandLine, name: string, folder: string): boolean {
  return name === "PLAYWRIGHT_BROWSERS_PATH" && isPlaywright(line) && existsSync(folder);
}

function isPlaywright(line: CommandLine): boolean {
  return knownServer(line) === "playwright";
}

/** The browser that the Playwright server needs downloaded. Chrome and Edge are the machine's own. */
export function browserToDownload(line: CommandLine): string | undefined {
  const isGiven = ["executable-path", "cdp-endpoint"].some((option) => playwrightSetting(line, option));
  const browser = isPlaywright(line) && !isGiven ? playwrightSetting(line, "browser") : undefined;
  return ["chromium", "firefox", "webkit"].find((name) => name === browser);
}
