import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { tempFolder } from "../kit/gateway.js";
import { CLI } from "../kit/paths.js";

export const CONFIG = "gateway.config.json";

/** A folder to run commands in, whose `home` is the user's. Objects are saved as JSON. */
export function sandbox(files: Record<string, string | object> = {}) {
  const folder = realpathSync(tempFolder());
  const path = (name: string) => join(folder, name);
  const env = { PATH: process.env.PATH, HOME: path("home"), USERPROFILE: path("home") };
  const write = (name: string, content: string | object) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), typeof content === "string" ? content : JSON.stringify(content));
  };
  for (const [name, content] of Object.entries(files)) write(name, content);

  function start(...args: string[]) {
    const child = spawn(process.execPath, [CLI, ...args], { cwd: folder, env });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const)
      child[name].setEncoding("utf8").on("data", (data) => (output[name] += data));
    const ended = once(child, "close").then(([code]) => ({ code, ...output }));
    onTestFinished(async () => {
      child.kill();
      await ended;
    });
    return { input: child.stdin, output, ended };
  }
  const read = (name: string) => readFileSync(path(name), "utf8");
  return { folder, env, path, write, read, start, run: (...args: string[]) => start(...args).ended };
}
