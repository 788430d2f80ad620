import type { Command } from "commander";
import { explain } from "../config/reader/issue.js";
import { loadConfig } from "../config/load.js";
import {
  type CommonOptions,
  CONFIG_OPTION,
  counted,
  EXIT_BAD_CONFIG,
  JSON_OPTION,
  present,
  type CommandResult,
} from "./output.js";

interface CheckOptions extends CommonOptions {
  readonly strict?: boolean;
  readonly secrets: boolean;
}

export function addCheckCommand(program: Command): void {
  program
    .command("check")
    .option(...CONFIG_OPTION)
    .option("--strict", "fail on warnings too")
    .option("--no-secrets", "let variables and files be missing, as in CI")
    .option(...JSON_OPTION)
    .action((options: CheckOptions) => present(options, () => check(options)));
}

function check({ config: file, strict, secrets }: CheckOptions): CommandResult {
  const { config, warnings } = loadConfig(file, { env: process.env, noSecrets: !secrets, isCheck: true });
  const servers = config.servers.map(({ name }) => name);
  const errors = config.included?.errors ?? [];
  const fails = errors.length > 0 || (strict && warnings.length > 0);
  const verdict = errors.length > 0 ? "includes files with errors" : fails ? "fails --strict" : "is valid";
  const counts = `${counted(servers.length, "server")}, ${counted(warnings.length, "warning")}`;
  const included = [...(config.included?.files.keys() ?? [])].map((path) => ({
    file: path,
    servers: config.servers.filter((server) => server.file === path).map(({ name }) => name),
  }));
  return {
    data: { file: config.file, servers, warnings, ...(config.included && { included, errors }) },
    lines: [
      ...[...errors, ...warnings].map(explain),
      ...included.map((each) => `${each.file}: ${each.servers.join(", ") || "no servers"}`),
      `${file} ${verdict}: ${counts}`,
    ],
    exitCode: fails ? EXIT_BAD_CONFIG : 0,
  };
}
