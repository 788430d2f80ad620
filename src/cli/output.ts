import { ConfigError } from "../config/reader/issue.js";
import { Json } from "../json/json.js";
import { escapeControls } from "../telemetry/scrub.js";

export const EXIT_FAILED = 1;
export const EXIT_BAD_CONFIG = 2;
export const EXIT_UNHEALTHY = 3;

export const CONFIG_OPTION = ["-c, --config <file>", "the config file", "gateway.config.json"] as const;
export const JSON_OPTION = ["--json", "print the result, or the error, as JSON"] as const;

export interface CommonOptions {
  readonly config: string;
  readonly json?: boolean;
}

/** What a command has to say, for programs and for people. */
export interface CommandResult {
  readonly data: object;
  readonly lines: readonly string[];
  readonly exitCode?: number;
}

/** Runs a command and prints its result. An error goes on to `main`, which prints it on standard error. */
export async function present(
  { json }: CommonOptions,
  run: () => CommandResult | Promise<CommandResult>,
): Promise<void> {
  const { stdout } = process;
  try {
    const { data, lines, exitCode = 0 } = await run();
    process.exitCode = exitCode;
    await print(stdout, json ? jsonOf({ ok: exitCode === 0, ...data }) : lines.join("\n"));
  } catch (error) {
    const errors = error instanceof ConfigError ? error.issues : [{ problem: (error as Error).message }];
    if (json) await print(stdout, jsonOf({ ok: false, errors }));
    throw error;
  }
}

/** A `Json` among the data keeps its numbers as they were written. */
function jsonOf(data: object): string {
  return Json.of(data).toString();
}

/**
 * Prints a line with nothing in it that a terminal would obey. The process exits next, so this waits until a
 * pipe has taken everything, or its reader has left.
 */
export function print(stream: NodeJS.WriteStream, text: string): Promise<void> {
  return new Promise((resolve) =>
    stream.on("error", resolve).write(`${escapeControls(text)}\n`, () => resolve()),
  );
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** A command to type next, on the same config. */
export function commandLine(command: string, config: string): string {
  if (config === CONFIG_OPTION[2]) return `mcp-manifold ${command}`;
  return `mcp-manifold ${command} --config ${/^[\w./:\\-]+$/.test(config) ? config : quoted(config)}`;
}

function quoted(text: string): string {
  return process.platform === "win32" ? `"${text}"` : `'${text.replaceAll("'", "'\\''")}'`;
}

/** For an option that may be repeated. */
export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}
