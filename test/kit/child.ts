import { spawn, type ChildProcessWithoutNullStreams, type SpawnOptions } from "node:child_process";
import { EventEmitter } from "node:events";
import { createInterface } from "node:readline";
import { waitFor, within } from "./wait.js";

const KEPT_LINES = 12;
const SAY_TIMEOUT_MS = 30_000;
const STOP_TIMEOUT_MS = 15_000;

export interface ChildOptions extends Pick<SpawnOptions, "cwd" | "env" | "uid" | "gid"> {
  /** Its stdout carries a protocol, which the caller reads. */
  readonly speaksStdio?: boolean | undefined;
  readonly onLine?: ((line: string) => void) | undefined;
}

/** A process that does not outlive this one. It emits each line that it prints. */
export class Child extends EventEmitter<{ line: [string] }> {
  readonly process: ChildProcessWithoutNullStreams;
  /** Gives the exit code, which is null if a signal ended it. */
  readonly exited: Promise<number | null>;
  hasExited = false;
  readonly #lastLines: string[] = [];

  constructor(
    readonly name: string,
    [command, ...args]: readonly string[],
    { speaksStdio, onLine, ...spawnOptions }: ChildOptions = {},
  ) {
    super();
    if (onLine) this.on("line", onLine);
    const child = (this.process = spawn(command!, args, spawnOptions));
    for (const input of speaksStdio ? [child.stderr] : [child.stdout, child.stderr])
      createInterface({ input }).on("line", (line) => this.#record(line));
    const kill = (): void => this.signal("SIGKILL");
    process.setMaxListeners(process.getMaxListeners() + 1).once("exit", kill);
    this.exited = new Promise<number | null>((resolve) => {
      child.on("exit", resolve).on("error", (error) => {
        this.#record(error.message);
        resolve(null);
      });
    }).finally(() => {
      this.hasExited = true;
      process.off("exit", kill);
    });
  }

  get pid(): number {
    return this.process.pid!;
  }

  /** The end of what it has printed. */
  get output(): string {
    return this.#lastLines.map((line) => `[${this.name}] ${line}\n`).join("");
  }

  /** Waits for a line with this text. Ask before it can have been printed. */
  says(text: string): Promise<string> {
    let listener!: (line: string) => void;
    const said = new Promise<string>((resolve, reject) => {
      listener = (line) => {
        if (line.includes(text)) resolve(line);
      };
      this.on("line", listener);
      void this.exited.then(() =>
        reject(new Error(`${this.name} ended, and did not say "${text}"\n${this.output}`)),
      );
    });
    return within(SAY_TIMEOUT_MS, said, `"${text}" from ${this.name}`).finally(() =>
      this.off("line", listener),
    );
  }

  until(
    what: string,
    isSo: () => boolean | Promise<boolean>,
    pace?: { limitMs?: number; pollMs?: number },
  ): Promise<void> {
    const check = (): boolean | Promise<boolean> => {
      if (this.hasExited) throw new Error(`${this.name} ended, and did not ${what}\n${this.output}`);
      return isSo();
    };
    return waitFor(`${this.name} to ${what}`, check, pace);
  }

  signal(signal: NodeJS.Signals): void {
    this.process.kill(signal);
  }

  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    this.signal(signal);
    const force = setTimeout(() => this.signal("SIGKILL"), STOP_TIMEOUT_MS);
    return this.exited.finally(() => clearTimeout(force));
  }

  #record(line: string): void {
    if (this.#lastLines.push(line.slice(0, 300)) > KEPT_LINES) this.#lastLines.shift();
    this.emit("line", line);
  }
}
