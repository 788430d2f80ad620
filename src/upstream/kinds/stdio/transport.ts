import { existsSync } from "node:fs";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { Limits } from "../../../config/config.js";
import { ignore } from "../../../protocol/call.js";
import type { Json } from "../../../json/json.js";
import type { JsonReader } from "../../../json/reader.js";
import { LineSplitter } from "../../../net/line-splitter.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import { joined, lengthOf, type Pieces } from "../../../json/pieces.js";
import { readInTurns } from "../../../net/read-in-turns.js";
import { ByteWriter } from "../../../json/byte-writer.js";
import type { Backpressure } from "../../../resilience/backpressure.js";
import type { Launch } from "../../../sandbox/plan.js";
import type { Log } from "../../../telemetry/log.js";
import type { StdioConfig } from "./config.js";
import type { Processes } from "./process-tree.js";
import { startOfTrailingObject } from "./trailing-object.js";
import {
  answeredId,
  readMessages,
  receiveShared,
  tooLarge,
  type Delivery,
  type Receiver,
  type Transport,
} from "../transport.js";

const MAX_OUTPUT_LINE_BYTES = 16_384;
const OVERLONG = `(a line of more than ${MAX_OUTPUT_LINE_BYTES} bytes)`;
const KEPT_RESPONSE_IDS = 16;
const KEPT_STDERR_LINES = 10;
/** How long output may trail the exit. A descendant can hold the pipes open for ever. */
const TRAILING_OUTPUT_MS = 100;

const SENT: Delivery = { sent: true, abandon: ignore };
const NOT_SENT: Delivery = { sent: false, abandon: ignore };

export interface StdioSetup {
  readonly config: StdioConfig;
  readonly launch: Launch;
  /** Called once, as the process is ended. */
  readonly release: () => void;
  /** What `${caller}` stands for. */
  readonly callerId: string;
  /** A credential's variables. */
  readonly env: Readonly<Record<string, string>> | undefined;
  /** Hides their values. */
  readonly redact: (text: string) => string;
  readonly limits: Limits;
  readonly backpressure: Backpressure;
  readonly reader: JsonReader;
  readonly processes: Processes;
  readonly log: Log;
  /** Rate-limited, for what the server prints. */
  readonly output: Log;
}

export class StdioTransport implements Transport {
  readonly streamPerRequest = false;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #lastStderr: string[] = [];
  /** Of the latest responses that the process was sent, which it may print in its log. */
  readonly #responseIds: number[] = [];
  #closing: Promise<void> | undefined;
  #corked = false;

  constructor(
    private readonly setup: StdioSetup,
    private readonly receiver: Receiver,
  ) {
    const { config, launch, callerId, env, processes, log } = setup;
    const options = { program: config.program, callerId, credentials: env, log };
    const child = processes.start(launch, options) as ChildProcessWithoutNullStreams;
    this.#child = child;
    child.on("error", (error) => this.#ended(cannotStart(config, error)));
    // Without pipes (no descriptors left) there is only the error to come.
    if (!child.stdin) return;
    child.stdin.on("error", ignore);
    this.#readStdout();
    this.#readStderr();
    child.on("close", () => this.#exited());
    child.on("exit", () => {
      const timer = setTimeout(() => this.#exited(), TRAILING_OUTPUT_MS).unref();
      child.on("close", () => clearTimeout(timer));
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  request(id: number, message: Json): Delivery {
    const { pid, exitCode, signalCode, stdin } = this.#child;
    if (pid === undefined || exitCode !== null || signalCode !== null) return NOT_SENT;
    if (stdin.writableLength <= this.setup.limits.maxRequestBytes) {
      this.#write(message);
      return SENT;
    }
    queueMicrotask(() => this.receiver.fail(id, failure("busy", "it is not reading its input")));
    return NOT_SENT;
  }

  send(message: Json): Promise<void> {
    const { stdin } = this.#child;
    const id = message.get("id");
    if (id && this.#responseIds.push(Number(id.number ?? id.string)) > KEPT_RESPONSE_IDS)
      this.#responseIds.shift();
    if (stdin?.writable && stdin.writableLength <= 2 * this.setup.limits.maxRequestBytes)
      this.#write(message);
    return Promise.resolve();
  }

  close(): Promise<void> {
    const child = this.#child;
    if (!this.#closing) this.setup.release();
    return (this.#closing ??= this.setup.processes.end(child).finally(() => {
      for (const pipe of child.stdio ?? []) pipe?.destroy();
    }));
  }

  /** Messages of one turn of the event loop share a system call. */
  #write(message: Json): void {
    const { stdin } = this.#child;
    if (!this.#corked) {
      this.#corked = true;
      stdin.cork();
      setImmediate(() => {
        this.#corked = false;
        stdin.uncork();
      });
    }
    message.writeTo(new ByteWriter()).add("\n").writeTo(stdin);
  }

  #readStdout(): void {
    const { limits, backpressure, output } = this.setup;
    const { stdout } = this.#child;
    const readJunk = (line: Pieces): void => this.#readJunk(line);
    let crowding: Failure | undefined;
    const lines = new LineSplitter(limits.maxResponseBytes, {
      line: (line) => receiveShared(line, this.setup, this.receiver, readJunk),
      overlong: (ends) => {
        const id = answeredId(ends);
        const refusal = crowding ?? tooLarge(limits);
        crowding = undefined;
        if (id === undefined) output.warn(refusal.reason);
        else this.receiver.fail(id, refusal);
      },
    });
    backpressure.read(stdout, lines, (reason) => {
      crowding = reason;
      lines.skip();
    });
    stdout.on("end", () => lines.end());
  }

  /**
   * A server that prints something with no line break puts it before its next message.
   * Only a reply is taken, since a log line can end with a request that the server was sent.
   */
  #readJunk(line: Pieces): void {
    const { output, redact } = this.setup;
    const print = (junk: Pieces): void => {
      const text = redact(printable(junk));
      if (text) output.info(text, { stream: "stdout" });
    };
    const bytes = joined(line);
    const start = startOfTrailingObject(bytes);
    if (!start) return print(line);
    const reading = readMessages([bytes.subarray(start)], this.setup, (messages) => {
      const message = Array.isArray(messages) ? messages[0] : undefined;
      const id = message?.kind === "response" ? message.id?.number : undefined;
      if (id === undefined || this.#responseIds.includes(id)) return print(line);
      this.receiver.receive(message!);
      print([bytes.subarray(0, start)]);
    });
    if (reading) this.receiver.expect(reading);
  }

  #readStderr(): void {
    const print = (text: string): void => {
      if (!text) return;
      if (this.#lastStderr.push(text) > KEPT_STDERR_LINES) this.#lastStderr.shift();
      this.setup.output.info(text, { stream: "stderr" });
    };
    const lines = new LineSplitter(MAX_OUTPUT_LINE_BYTES, {
      line: (line) => print(this.setup.redact(printable(line))),
      overlong: () => print(OVERLONG),
    });
    const { stderr } = this.#child;
    readInTurns(stderr, (chunk) => lines.take(chunk));
    stderr.on("end", () => lines.end());
  }

  #exited(): void {
    if (this.#closing) return;
    const { exitCode, signalCode } = this.#child;
    const how = signalCode ? `was ended by ${signalCode}` : `exited with code ${exitCode}`;
    this.setup.log.warn(`process ${how}`, { exitCode, stderr: this.#lastStderr });
    this.#ended(failure("crashed", `its process ${how}`));
  }

  #ended(reason: Failure): void {
    if (this.#closing) return;
    void this.close();
    this.receiver.closed(reason);
  }
}

/** A cut could fall inside a secret and hide it from redaction, so none of an overlong line is shown. */
function printable(line: Pieces): string {
  return lengthOf(line) > MAX_OUTPUT_LINE_BYTES ? OVERLONG : joined(line).toString().trimEnd();
}

function cannotStart({ command, cwd }: StdioConfig, error: NodeJS.ErrnoException): Failure {
  if (!existsSync(cwd))
    return failure("unreachable", `"${command}" cannot be started (its folder ${cwd} does not exist)`);
  const why = error.code === "ENOENT" ? "the command was not found" : (error.code ?? error.message);
  return failure("unreachable", `"${command}" cannot be started (${why})`);
}
