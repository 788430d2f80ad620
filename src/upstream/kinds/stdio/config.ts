import { existsSync } from "node:fs";
import type { Node } from "jsonc-parser";
import type { ServerConfig, StdioConfig } from "../../../config/config.js";
import type { SectionOf } from "../../../config/reader/section.js";
import type { SERVER } from "../../../config/sections.js";
import { callerSegment } from "../../../config/reader/slug.js";
import type { Template } from "../../../config/reader/variables.js";

type Server = SectionOf<typeof SERVER>;

export interface StdioSettings {
  readonly isolation: ServerConfig["isolation"];
  readonly baseline: ReadonlyMap<string, string>;
  readonly envFile: ReadonlyMap<string, Template>;
}

export function readStdio(server: Server, settings: StdioSettings): StdioConfig | undefined {
  const { secrets, variables } = server.context;
  const { isolation, baseline, envFile } = settings;
  const { own, removed } = readEnv(server, isolation);
  // Files written for mcp-remote use the server's own "env" in its arguments.
  const withOwnEnv = server.withVariables(variables.overriddenBy(own));
  const args = server.items("args").map((node) => readText(withOwnEnv, node, isolation) ?? []);

  for (const [name, value] of [...envFile, ...own]) secrets.addNamed(name, value);
  secrets.addArguments(args.flat());

  const inherited = [...baseline].map(([name, value]): [string, Template] => [name, [value]]);
  const env = [...inherited, ...envFile, ...own].filter(([name]) => !removed.has(name));
  const cwd = readCwd(server);
  const command = readCommand(server, cwd);
  if (command === undefined) return undefined;

  return {
    type: "stdio",
    command,
    cwd,
    launch(callerId) {
      const caller = callerSegment(callerId);
      return {
        args: args.map((arg) => arg.join(caller)),
        env: Object.fromEntries(env.map(([name, value]) => [name, value.join(caller)])),
      };
    },
  };
}

/** Only a warning, as one server must not stop the rest. Spawning would blame the command instead. */
function readCwd(server: Server): string {
  const { files, report } = server.context;
  const cwd = files.resolve(server.find("cwd") ?? ".", files.workspace);
  const isCreatedLater = server.at("cwd").value === "${dataDir}";
  if (!isCreatedLater && !existsSync(cwd)) {
    const fix = `create it, or correct the path; a relative path starts at ${files.workspace}`;
    report.warn(server.at("cwd"), 'the folder for "cwd" does not exist', fix);
  }
  return cwd;
}

/** A bare name is left for PATH. A relative path starts at `cwd`, as it does in a shell and in hosts. */
function readCommand(server: Server, cwd: string): string | undefined {
  const { files, report, secrets } = server.context;
  const command = server.require("command")?.trim();
  if (command === undefined) return undefined;
  if (command === "") report.error(server.at("command"), '"command" is blank', "name the program to run");

  const path = files.resolve(command, cwd);
  if (/\s/.test(command) && !server.has("args") && !existsSync(path)) {
    secrets.addArguments(command.split(/\s+/));
    const problem = '"command" has spaces, and is taken as the name of one program';
    report.warn(server.at("command"), problem, 'move its arguments to "args"');
    return command;
  }
  return /[\\/]/.test(command) ? path : command;
}

function readEnv(
  server: Server,
  isolation: ServerConfig["isolation"],
): { own: Map<string, Template>; removed: Set<string> } {
  const own = new Map<string, Template>();
  const removed = new Set<string>();
  for (const { name, key, value } of server.entries("env")) {
    if (name === "" || name.includes("=") || name.includes("\0")) {
      server.context.report.error(key, "this is not a variable's name", 'write "NAME": "value"');
    } else if (value.type === "null") {
      removed.add(name);
    } else {
      own.set(name, readText(server, value, isolation) ?? [""]);
    }
  }
  return { own, removed };
}

function readText(server: Server, node: Node, isolation: ServerConfig["isolation"]): Template | undefined {
  const { report } = server.context;
  const template = server.template(node);
  if (template && template.length > 1 && isolation === "shared") {
    const problem = '${caller} has no value when "isolation" is "shared": one process serves every caller';
    report.error(node, problem, 'remove ${caller}, or set "isolation": "caller"');
  }
  if (template?.some((piece) => piece.includes("\0"))) {
    report.error(node, "a program cannot be given a NUL character", "remove it");
  }
  return template;
}
