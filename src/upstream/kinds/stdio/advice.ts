import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { Failure } from "../../../protocol/outcome.js";
import { WAYS_OUT } from "../../../sandbox/support.js";
import type { Advice } from "../kind.js";
import type { StdioConfig } from "./config.js";

const RUNNERS: ReadonlyMap<string, string> = new Map([
  ["npx", "Node.js"],
  ["uvx", "uv"],
  ["docker", "Docker"],
]);

export function adviseOnProgram({ command, cwd }: StdioConfig, { reason }: Failure): Advice | undefined {
  if (reason.includes("cannot be confined")) return ["cannot_confine", WAYS_OUT];
  if (!existsSync(cwd)) return ["wrong_path", `create the folder ${cwd}, or correct "cwd"`];
  if (reason.includes("was not found")) {
    if (isAbsolute(command)) return ["wrong_path", 'correct "command"; a relative path starts at "cwd"'];
    if (/\s/.test(command))
      return ["command_not_found", 'keep only the program in "command", and the rest in "args"'];
    return [
      "command_not_found",
      `install ${RUNNERS.get(command) ?? "it"}, add its folder to PATH, or give its full path in "command"`,
    ];
  }
  if (reason.includes("cannot be started"))
    return ["cannot_start", 'make "command" a file that this user may execute'];
  if (reason.includes("its process"))
    return [
      "exited",
      'check the paths in "args", and put each variable that it needs in "env": it inherits few',
    ];
  return undefined;
}
