import { existsSync } from "node:fs";
import { dirname } from "node:path";
import type { Node } from "jsonc-parser";
import { z } from "zod";
import { scalar, text } from "../../../config/reader/fields.js";
import type { Section } from "../../../config/reader/section.js";
import { callerSegment } from "../../../config/reader/slug.js";
import type { Template } from "../../../config/reader/variables.js";
import {
  readSandboxSettings,
  SANDBOX_KEYS,
  warnOfConfinement,
  type SandboxSettings,
} from "../../../sandbox/config.js";
import { CALLER, type Program } from "../../../sandbox/settings.js";
import type { EntryOptions, KindDefaults } from "../kind.js";
import { baselineEnv } from "./baseline-env.js";
import { readKnownServer, type KnownConfig } from "./known-config.js";
import { MEMORY_VARIABLE } from "../../known-servers.js";
import { isLauncher, readPackage, registryCredentials, type PackageConfig } from "./packages/config.js";
import { findCommand } from "./packages/recipe.js";
import { filterEnv, isRegistrySetting } from "./packages/registry-settings.js";

/** The keys that `defaults` may set for every program. */
const DEFAULT_KEYS = {
  env: z
    .record(z.string(), scalar.nullable())
    .optional()
    .describe("Environment variables for every program."),
  ...SANDBOX_KEYS,
};

export const STDIO_KEYS = {
  command: text.optional().describe("The program to run."),
  args: z.array(scalar).optional().describe("The program's arguments."),
  env: z.record(z.string(), scalar.nullable()).optional().describe("The program's environment variables."),
  cwd: text.optional().describe("The program's working folder. Absent: the config file's folder."),
  ...SANDBOX_KEYS,
};

type Entry = Section<typeof STDIO_KEYS>;
type Isolation = EntryOptions["isolation"];

/** What every program starts from. */
export interface StdioDefaults {
  readonly baseline: ReadonlyMap<string, string>;
  /** `defaults.env`, and those of its values that hold `${dataDir}`. */
  readonly env: Readonly<Record<string, string>>;
  readonly dataTexts: readonly string[];
  /** Where a fetch finds the registry settings that the config does not give. */
  readonly gatewayEnv: NodeJS.ProcessEnv;
  readonly sandbox: SandboxSettings;
}

export interface StdioConfig {
  readonly command: string;
  readonly cwd: string;
  readonly program: Program;
  readonly hasAuth: boolean;
  readonly package: PackageConfig | undefined;
  readonly known: KnownConfig | undefined;
  /** What `defaults.env` gives to the fetch alone. */
  readonly fetchEnv: Readonly<Record<string, string>> | undefined;
  /** Arguments and the whole environment, with `${caller}` standing for the given caller id. */
  launch(callerId: string): { readonly args: string[]; readonly env: Record<string, string> };
}

export const STDIO_DEFAULTS: KindDefaults<StdioDefaults, typeof DEFAULT_KEYS> = {
  keys: DEFAULT_KEYS,
  read(defaults, env) {
    const baseline = baselineEnv(env);
    for (const [name, value] of baseline) {
      if (/_proxy$/i.test(name))
        defaults.context.secrets.addUrl(value.includes("://") ? value : `http://${value}`);
    }
    const { own, removed } = readEnv(defaults, undefined);
    for (const name of removed) baseline.delete(name);
    for (const [name, value] of own) defaults.context.secrets.addNamed(name, value);
    const dataTexts = [...own]
      .filter(([name]) => String(defaults.at("env", name).value).includes("${dataDir}"))
      .map(([, value]) => value.join(CALLER));
    return {
      baseline,
      env: withMarks(own),
      dataTexts,
      gatewayEnv: env,
      sandbox: readSandboxSettings(defaults),
    };
  },
};

export function readStdio(server: Entry, options: EntryOptions<StdioDefaults>): StdioConfig | undefined {
  const { files, report, secrets, variables } = server.context;
  const { isolation, defaults, envFile } = options;
  const { own, removed } = readEnv(server, isolation);
  // Files written for mcp-remote use the server's own "env" in its arguments.
  const withOwnEnv = server.withVariables(variables.overriddenBy(own));
  const args = server.items("args").map((node) => readText(withOwnEnv, node, isolation) ?? []);

  for (const [name, value] of [...envFile, ...own]) secrets.addNamed(name, value);
  secrets.addArguments(args.flat());

  const cwd = readCwd(server);
  const command = readCommand(server, cwd);
  if (command === undefined) return undefined;
  const dataDir = variables.expand("${dataDir}", server.at("command"))!;

  const isKept = (name: string): boolean => !removed.has(name);
  const inherited = filterEnv(Object.fromEntries(defaults.baseline), isKept);
  const common = filterEnv(defaults.env, isKept);
  const named = filterEnv(withMarks([...envFile, ...own]), isKept);
  const line = {
    command,
    cwd,
    args: args.map((arg) => arg.join(CALLER)),
    env: { ...inherited, ...common, ...named },
  };
  const found = readPackage(line, defaults.gatewayEnv);
  const known = readKnownServer(server, line, options, dataDir);
  // The operator's home is closed already, unless a server is meant to have it.
  for (const file of found?.recipe.privateFiles ?? [])
    if (dirname(file) !== files.home) files.paths.add(file);
  if (!found && options.hasAuth && isLauncher(line) && findCommand(command, line)) {
    const problem =
      "this form of the command runs as it is written, so each caller fetches the package again";
    report.warn(
      server.at("command"),
      problem,
      "see docs/local-servers.md for the forms that are fetched once",
    );
  }

  const withheld = registryCredentials(common, found?.line ?? line);
  const given = filterEnv(common, (name) => !withheld.includes(name));
  const placed = known?.memoryFile === undefined ? {} : { [MEMORY_VARIABLE]: known.memoryFile };
  const env = { ...inherited, ...given, ...named, ...placed };
  // A process may write what its settings name, which must not be where packages come from.
  const isForProcess = (name: string): boolean => !isRegistrySetting(name) || (!found && name in named);
  const program: Program = {
    server: options.name,
    command,
    args: line.args.slice(found?.recipe.argsStart),
    env: filterEnv({ ...given, ...named, ...placed }, isForProcess),
    cwd,
    hasCwd: server.has("cwd"),
    dataDir,
    dataTexts: [...defaults.dataTexts, ...textsWithDataDir(server, args, own, cwd), ...Object.values(placed)],
    ...readSandboxSettings(server, defaults.sandbox),
  };
  warnOfConfinement(server, server.at("command"), program, options.hasAuth);

  return {
    command,
    cwd,
    program,
    hasAuth: options.hasAuth,
    package: found,
    known,
    fetchEnv: found && withheld.length > 0 ? filterEnv(common, (name) => withheld.includes(name)) : undefined,
    launch(callerId) {
      const caller = callerSegment(callerId);
      const fill = (value: string): string => value.replaceAll(CALLER, caller);
      return {
        args: line.args.map(fill),
        env: Object.fromEntries(Object.entries(env).map(([name, value]) => [name, fill(value)])),
      };
    },
  };
}

function withMarks(variables: Iterable<readonly [string, Template]>): Record<string, string> {
  return Object.fromEntries([...variables].map(([name, value]) => [name, value.join(CALLER)]));
}

/** A path that is written out stays where it is, even if it leads into the data folder. */
function textsWithDataDir(
  server: Entry,
  args: readonly Template[],
  env: ReadonlyMap<string, Template>,
  cwd: string,
): string[] {
  const refersTo = (node: Node, names: readonly string[]): boolean =>
    [...String(node.value).matchAll(/\$\{?(?:env:)?(\w+)/g)].some(([, name]) => names.includes(name!));
  const variables = [...env.keys()].filter((name) => refersTo(server.at("env", name), ["dataDir"]));
  return [
    ...variables.map((name) => env.get(name)!),
    ...args.filter((_, index) => refersTo(server.at("args", index), ["dataDir", ...variables])),
    ...(refersTo(server.at("cwd"), ["dataDir"]) ? [[cwd]] : []),
  ].map((template) => template.join(CALLER));
}

/** Only a warning, as one server must not stop the rest. Spawning would blame the command instead. */
function readCwd(server: Entry): string {
  const { files, report } = server.context;
  const cwd = files.resolve(server.find("cwd") ?? ".", files.workspace);
  const isCreatedLater = server.at("cwd").value === "${dataDir}";
  if (!isCreatedLater && !existsSync(cwd)) {
    const fix = `create it, or correct the path; a relative path starts at ${files.workspace}`;
    report.warn(server.at("cwd"), `the folder for "cwd" does not exist: ${cwd}`, fix);
  }
  return cwd;
}

/** A bare name is left for PATH. A relative path starts at `cwd`, as it does in a shell and in hosts. */
function readCommand(server: Entry, cwd: string): string | undefined {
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
  server: Section<typeof DEFAULT_KEYS>,
  isolation: Isolation | undefined,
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

function readText(
  server: Section<typeof DEFAULT_KEYS>,
  node: Node,
  isolation: Isolation | undefined,
): Template | undefined {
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
