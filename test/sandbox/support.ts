import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { Child } from "../kit/child.js";
import { tempFolder, writeConfig } from "../kit/gateway.js";
import { CLI, ROOT } from "../kit/paths.js";
import { needsFeature } from "../kit/programs.js";
import { connect } from "../kit/raw-host.js";

export const EVALUATOR = join(import.meta.dirname, "fixtures/evaluator.mjs");

export function evaluator({ args = [], ...rest }: { args?: string[]; [key: string]: unknown } = {}) {
  return { command: process.execPath, args: [EVALUATOR, ...args], ...rest };
}

export function reference(name: "memory" | "filesystem", ...args: string[]) {
  const script = join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
  return { command: "node", args: [script, ...args] };
}

/** A folder with these files, and a way to name what is in it. */
export function folderWith(files: Record<string, string> = {}) {
  const folder = realpathSync(tempFolder());
  const path = (name = "") => join(folder, name);
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
  return path;
}

export function hostOf(url: string, name: string) {
  return connect(url, "legacy", { key: `${name}-key` });
}

/** One caller's process of an evaluator. Each method gives a value, `"done"`, or an error's code. */
export async function processOf(url: string, name: string, server = "s") {
  const host = await hostOf(url, name);
  const run = async (code: string): Promise<any> => {
    const result = await host.call(`${server}__run`, { code });
    if (result.isError) throw new Error(result.content[0].text);
    return JSON.parse(result.content[0].text);
  };
  const fs = (method: string, ...args: unknown[]) =>
    run(`return fs.${method}Sync(...${JSON.stringify(args)})`);
  return {
    run,
    fs,
    read: (path: string) => fs("readFile", path, "utf8"),
    write: (path: string, text = "changed") => fs("writeFile", path, text),
    env: (): Promise<Record<string, string>> => run("return process.env"),
  };
}

/** One that has exited counts as gone, even if nothing has reaped it. */
export function isRunning(pid: number): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

const NOBODY = 65534;

export function restricted(lack: "no-landlock" | "no-namespaces"): string[] {
  return [process.execPath, join(import.meta.dirname, "fixtures/restricted.mjs"), lack];
}

/** The built gateway, in a folder that is its user's, where user namespaces are denied. It is killed when the test ends. */
export async function serveAs(user: "this user" | "nobody", folder: string, config: object, cli = CLI) {
  const file = writeConfig(config, folder);
  const become =
    user === "nobody" ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : [];
  if (user === "nobody") {
    needsFeature("root");
    execFileSync("chown", ["-R", `${NOBODY}:${NOBODY}`, folder]);
  }
  const env = ["env", `HOME=${join(folder, "home")}`, "GATEWAY_ONLY=hunter2"];
  const serve = [process.execPath, cli, "serve", "--config", file, "--port", "0"];
  const child = new Child("gateway", [...restricted("no-namespaces"), ...become, ...env, ...serve]);
  onTestFinished(async () => {
    await child.stop();
  });
  const port = /listening on \S+:(\d+)/.exec(await child.says("listening on"))![1];
  return { child, file, url: `http://127.0.0.1:${port}/mcp` };
}
