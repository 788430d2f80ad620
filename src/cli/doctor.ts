import { type Command, InvalidArgumentError } from "commander";
import { explain } from "../config/reader/issue.js";
import { loadConfig } from "../config/load.js";
import { namespaceOf } from "../config/reader/slug.js";
import type { DoctorReport } from "./doctor/report.js";
import {
  type CommonOptions,
  CONFIG_OPTION,
  counted,
  EXIT_UNHEALTHY,
  JSON_OPTION,
  present,
  type CommandResult,
} from "./output.js";
import { unknownServer } from "./unknown-server.js";

interface DoctorOptions extends CommonOptions {
  readonly timeout: number;
}

const WAITING_NOTICE_MS = 5000;
const MAX_TIMEOUT_SECONDS = 3600;

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .argument("[servers...]", "the servers to try; all by default")
    .option(...CONFIG_OPTION)
    .option("--timeout <seconds>", "how long each server may take to answer", parseSeconds, 60)
    .option(...JSON_OPTION)
    .action((names: string[], options: DoctorOptions) => present(options, () => doctor(names, options)));
}

function parseSeconds(text: string): number {
  if (Number(text) > 0 && Number(text) <= MAX_TIMEOUT_SECONDS) return Number(text);
  throw new InvalidArgumentError(`It must be a number of seconds, up to ${MAX_TIMEOUT_SECONDS}.`);
}

async function doctor(
  names: readonly string[],
  { config: file, timeout }: DoctorOptions,
): Promise<CommandResult> {
  const { config, warnings } = loadConfig(file, { env: process.env });
  const known = config.servers.map(({ name }) => name);
  const unknown = names.find((name) => !known.includes(namespaceOf(name)));
  if (unknown !== undefined) throw unknownServer(unknown, known);
  const chosen = known.filter((name) => names.length === 0 || names.map(namespaceOf).includes(name));

  const progress = (line: string): void => void process.stderr.write(`${line}\n`);
  const waiting = new Set(chosen);
  progress(`Connecting to ${counted(chosen.length, "server")}...`);
  // This also holds the process, which the clock's timers do not.
  const notices = setInterval(() => {
    if (waiting.size > 0) progress(`  waiting for ${[...waiting].join(", ")}`);
  }, WAITING_NOTICE_MS);
  const { examine } = await import("./doctor/examine.js");
  const { servers, gateway } = await examine(config, chosen, timeout * 1000, ({ name, status }) => {
    waiting.delete(name);
    progress(`  [${chosen.length - waiting.size}/${chosen.length}] ${name}: ${status}`);
  }).finally(() => clearInterval(notices));

  const failed = servers.filter(({ status }) => status === "failed").length;
  const fileOf = (name: string): string | undefined =>
    config.servers.find((each) => each.name === name)?.file;
  const reports = servers.map((report) => ({ ...report, file: fileOf(report.name) }));
  const errors = names.length === 0 ? config.included?.errors : undefined;
  return {
    data: { servers: reports, gateway, warnings, errors },
    lines: [
      ...[...(errors ?? []), ...warnings].map(explain),
      ...reports.flatMap(describe),
      ...(gateway.status === "ok" ? [] : describe(gateway)),
      "",
      `${failed} of ${counted(servers.length, "server")} failed.`,
    ],
    exitCode: failed > 0 || errors?.length || gateway.status === "failed" ? EXIT_UNHEALTHY : 0,
  };
}

function describe({
  name,
  status,
  era,
  tools,
  findings,
  file,
}: DoctorReport & { file?: string | undefined }): string[] {
  const facts = tools === undefined ? "" : ` (${era}, ${counted(tools, "tool")})`;
  return [
    "",
    `${name}: ${status}${facts}${file ? `, from ${file}` : ""}`,
    ...findings.flatMap(({ problem, stderr = [], fix }) => [
      `  ${problem.replaceAll("\n", " ")}`,
      ...stderr.map((line) => `    | ${line}`),
      `    fix: ${fix}`,
    ]),
  ];
}
