import { ignore } from "../../protocol/call.js";
import type { Log, LogFields } from "../../telemetry/log.js";

const MAX_STDERR_LINES = 10;
const MAX_WITHHELD = 100;

/** What the gateway logged about one server. */
export interface ServerOutput {
  stderr: string[];
  readonly withheld: string[];
  /** What its entry names and it does not have. */
  readonly unmatched: string[];
}

/** Stands in for the gateway's log, and keeps what explains a server's state. Nothing in it is redacted. */
export class LogCapture {
  readonly log: Log = this.#logWith({});
  readonly #servers = new Map<unknown, ServerOutput>();

  of(server: unknown): ServerOutput {
    if (!this.#servers.has(server)) this.#servers.set(server, { stderr: [], withheld: [], unmatched: [] });
    return this.#servers.get(server)!;
  }

  #logWith(bound: LogFields): Log {
    const note = (message: string, fields?: LogFields): void => this.#note(message, { ...bound, ...fields });
    return {
      error: note,
      warn: note,
      info: note,
      debug: ignore,
      child: (more) => this.#logWith({ ...bound, ...more }),
    };
  }

  #note(message: string, { server, stream, stderr, name, unmatched }: LogFields): void {
    const output = this.of(server);
    if (Array.isArray(stderr)) output.stderr = [...(stderr as string[])];
    else if (unmatched !== undefined) output.unmatched.push(message);
    else if (stream === "stderr") output.stderr = [...output.stderr, message].slice(-MAX_STDERR_LINES);
    else if (
      stream === undefined &&
      message.startsWith("withheld from ") &&
      output.withheld.length < MAX_WITHHELD
    )
      output.withheld.push(`${typeof name === "string" ? `"${name}"` : "an item"} is ${message}`);
  }
}
