import { basename } from "node:path";
import { GATEWAY } from "../../../../protocol/caller.js";
import type { Launch } from "../../../../sandbox/plan.js";
import type { Program } from "../../../../sandbox/settings.js";
import type { Timer } from "../../../../util/clock.js";
import type { TransportContext } from "../../transport.js";

const MAX_OUTPUT_CHARS = 1_000_000;
const MAX_CAUSE_CHARS = 500;
const MIN_SECRET_LENGTH = 4;
/** How long output may trail the exit. A script's descendant can hold the pipes open for ever. */
const TRAILING_OUTPUT_MS = 1000;

export interface RunToEndOptions extends Pick<TransportContext, "processes" | "clock" | "log"> {
  readonly program: Program;
  readonly timeoutMs: number;
  readonly secrets: readonly string[];
}

/** Gives a program's output, once it and all that it started have ended. Throws what it said, if it fails. */
export async function runToEnd(launch: Launch, options: RunToEndOptions): Promise<string> {
  const { processes, clock, log, program, timeoutMs, secrets } = options;
  const child = processes.start(launch, { program, callerId: GATEWAY.id, log });
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name]?.setEncoding("utf8").on("data", (text: string) => {
      if (printed[name].length < MAX_OUTPUT_CHARS) printed[name] += text;
    });
  }
  child.stdin?.on("error", () => {}).end();

  let timer: Timer | undefined;
  const problem = await new Promise<string | undefined>((resolve) => {
    timer = clock.after(timeoutMs, () => resolve(`did not finish in ${timeoutMs / 1000} seconds`));
    const ended = (): void => {
      const { exitCode, signalCode } = child;
      if (signalCode) resolve(`was ended by ${signalCode}`);
      else resolve(exitCode === 0 ? undefined : `exited with code ${exitCode}`);
    };
    child.on("error", ({ code, message }: NodeJS.ErrnoException) =>
      resolve(`cannot be started: ${code ?? message}`),
    );
    child.on("close", ended).on("exit", () => setTimeout(ended, TRAILING_OUTPUT_MS).unref());
  });
  timer?.cancel();
  await processes.end(child);
  if (problem === undefined) return printed.stdout;

  const cause = secrets
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .reduce((text, secret) => text.replaceAll(secret, "[redacted]"), printed.stderr)
    .replace(/^npm (?:error|ERR!) ?(?:A complete log.*|\s+at .*)?/gm, "")
    .replace(/\s+/g, " ")
    .trim()
    .slice(0, MAX_CAUSE_CHARS);
  throw new Error(`${basename(launch.command)} ${problem}${cause && `: ${cause}`}`);
}
