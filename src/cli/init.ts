import { existsSync, lstatSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, parse, resolve } from "node:path";
import type { Command } from "commander";
import { defaultDataDir } from "../config/data-dir.js";
import { workspaceOf } from "../config/reader/files.js";
import { ConfigError, type ConfigIssue, explain } from "../config/reader/issue.js";
import { listenSchema } from "../downstream/http/config.js";
import { builtFile } from "../util/package.js";
import { PRIVATE } from "./edit/files.js";
import { OwnFiles } from "./edit/own-files.js";
import { envFileNameFor, SecretMover } from "./edit/secret-mover.js";
import { OFFLINE_OPTION } from "./edit/sign-in.js";
import { type FoundServer, readHostFile } from "./import/host-file.js";
import { hostFiles, type Machine } from "./import/locations.js";
import { mergeServers, type ImportVerdict } from "./import/merge.js";
import {
  collect,
  commandLine,
  type CommonOptions,
  CONFIG_OPTION,
  counted,
  JSON_OPTION,
  present,
  type CommandResult,
} from "./output.js";

interface InitOptions extends CommonOptions {
  readonly from?: readonly string[];
  readonly dryRun?: boolean;
  readonly offline?: boolean;
}

const SHIPPED_SCHEMA = builtFile("config.schema.json");
const ENV_HEADING = "# Variables for Manifold's config. Keep this file out of version control.";

export function addInitCommand(program: Command): void {
  program
    .command("init")
    .option(CONFIG_OPTION[0], "the config file to write", CONFIG_OPTION[2])
    .option("--from <file>", "a host's config file, in place of those found; may be repeated", collect)
    .option("--dry-run", "say what would be imported, without writing the config or contacting a server")
    .option(...OFFLINE_OPTION)
    .option(...JSON_OPTION)
    .action((options: InitOptions) => present(options, () => init(options)));
}

async function init({ config, from, dryRun = false, offline = false }: InitOptions): Promise<CommandResult> {
  const file = resolve(config);
  const folder = dirname(file);
  const envFile = join(folder, envFileNameFor(file));
  // A copy, since a path into this installation would mean nothing to others who share the config.
  const schemaFile = join(folder, `${parse(file).name}.schema.json`);
  const existing = [file, envFile].find((path) => lstatSync(path, { throwIfNoEntry: false }));
  if (existing)
    throw new Error(
      `${existing} exists already\n  fix: use "mcp-manifold add", or give --config another name`,
    );

  const { env, platform } = process;
  const machine = { platform, home: homedir(), cwd: process.cwd(), env };
  const { found, unreadable } = await (from ? readGiven(from, machine) : discover(machine));
  const madeFolder = mkdirSync(folder, { recursive: true });
  const mover = new SecretMover(env);
  const ownFiles = new OwnFiles({
    config: file,
    envFile,
    dataDir: defaultDataDir(file, machine.home, env),
    env,
  });
  const { servers, verdicts } = await mergeServers(found, {
    file,
    ownFiles,
    offline: offline || dryRun,
    mover,
    env,
  });
  const moved = dryRun ? [] : ownFiles.prepare([...servers.values()]);
  if (!dryRun) {
    const content = {
      $schema: `./${encodeURIComponent(basename(schemaFile))}`,
      envFile: basename(envFile),
      mcpServers: Object.fromEntries(servers),
    };
    if (!lstatSync(schemaFile, { throwIfNoEntry: false }))
      writeFileSync(schemaFile, readFileSync(SHIPPED_SCHEMA), { flag: "wx" });
    writeFileSync(envFile, `${[ENV_HEADING, ...mover.lines].join("\n")}\n`, { mode: PRIVATE, flag: "wx" });
    // A secret that was not recognised must be no easier to read here than where it came from.
    const mode = found.reduce((most, server) => most & (statSync(server.file).mode | PRIVATE), 0o666);
    writeFileSync(file, `${JSON.stringify(content, undefined, 2)}\n`, { mode, flag: "wx" });
  } else if (madeFolder) {
    rmSync(madeFolder, { recursive: true });
  }

  const variables = Object.keys(mover.values);
  const next = servers.size > 0 ? commandLine("serve", config) : `${commandLine("add", config)} NAME URL`;
  const { host, port } = listenSchema.parse({});
  const steps = [`Next: ${next}`, `Then give your hosts this one URL: http://${host}:${port}/mcp`];
  return {
    data: { file, envFile, written: !dryRun, servers: verdicts, variables, unreadable, next },
    lines: [
      ...unreadable.map((issue) => `Not read: ${explain(issue)}`),
      ...(found.length > 0 ? verdicts.flatMap(describe) : ["Found no host's servers. --from names a file."]),
      "",
      `${dryRun ? "Would write" : "Wrote"} ${counted(servers.size, "server")} to ${config}, and ` +
        `${counted(variables.length, "secret")} to ${basename(envFile)}. Keep the latter out of version control.`,
      ...moved,
      ...(dryRun ? [] : steps),
    ],
  };
}

interface Findings {
  readonly found: FoundServer[];
  readonly unreadable: ConfigIssue[];
}

/** A project's file lies in its folder, or in a hidden one such as `.vscode`. A user's belongs to none. */
async function readGiven(files: readonly string[], machine: Machine): Promise<Findings> {
  const found: FoundServer[] = [];
  for (const given of files) {
    const file = resolve(given);
    const cwd = hostFiles(machine).includes(file) ? machine.cwd : workspaceOf(dirname(file));
    const servers = await readHostFile(file, { ...machine, cwd });
    if (servers.length === 0)
      throw new Error(
        `${given} holds no servers\n  fix: give a file with "mcpServers", "servers", "mcp_servers", "context_servers" or "mcp"`,
      );
    found.push(...servers);
  }
  return { found, unreadable: [] };
}

/** One host's broken file must not keep the others' servers out. */
async function discover(machine: Machine): Promise<Findings> {
  const findings: Findings = { found: [], unreadable: [] };
  for (const file of hostFiles(machine).filter((each) => existsSync(each))) {
    try {
      findings.found.push(...(await readHostFile(file, machine)));
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      findings.unreadable.push(error.issues[0]!);
    }
  }
  return findings;
}

function describe(
  { name, from, status, as = name, notes }: ImportVerdict,
  index: number,
  all: readonly ImportVerdict[],
): string[] {
  const renamed = as === name ? "" : ` ${status === "merged" ? "with" : "as"} ${as}`;
  return [
    ...(from === all[index - 1]?.from ? [] : [from]),
    `  ${status.padEnd(8)}  ${name}${renamed}`,
    ...notes.map((note) => `${" ".repeat(12)}${note}`),
  ];
}
