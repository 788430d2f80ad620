import { once } from "node:events";
import winston from "winston";
import { systemClock, within } from "../util/clock.js";
import { LEVEL, logFormat, TEXT } from "./log-format.js";

export type LogSeverity = "error" | "warn" | "info" | "debug";
export type LogFields = Record<string, unknown>;

export interface Log {
  error(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  debug(message: string, fields?: LogFields): void;
  /** A log that adds `fields` to every line. */
  child(fields: LogFields): Log;
}

export interface LogOptions {
  readonly level: LogSeverity;
  readonly stream: NodeJS.WritableStream & { readonly isTTY?: boolean; readonly writableLength?: number };
  readonly redact: (text: string) => string;
}

const LEVELS = { error: 0, warn: 1, info: 2, debug: 3 } as const;
/** With this much unread, lines are dropped and counted. */
const MAX_UNREAD_BYTES = 1024 * 1024;
/** A stream that nobody reads must not hold up the exit. */
const FLUSH_TIMEOUT_MS = 1_000;

/** The method of every level that is off. Its identity lets a wrapper skip such levels too. */
export function ignoreLine(): void {}

/** A winston logger on `stream`. All redaction of log lines happens in its format. */
export function createLog({ level, stream, redact }: LogOptions): Log & { close(): Promise<void> } {
  const transport = new winston.transports.Stream({ stream, eol: "\n" });
  const root = winston.createLogger({
    level,
    levels: LEVELS,
    format: logFormat({ isTerminal: stream.isTTY === true, allStacks: level === "debug", redact }),
    transports: [transport],
  });
  let dropped = 0;
  let closing: Promise<void> | undefined;
  // Losing the log's reader (EPIPE) is no reason to stop serving.
  stream.on("error", ignoreLine);

  function reportDropped(): void {
    if (dropped === 0) return;
    root.write({ dropped, [LEVEL]: "error", [TEXT]: "Dropped log lines because the log was not being read" });
    dropped = 0;
  }

  function methodFor(logger: winston.Logger, lineLevel: LogSeverity): Log[LogSeverity] {
    // winston would format such a line before it left it out.
    if (!root.isLevelEnabled(lineLevel)) return ignoreLine;
    return (message, fields) => {
      if (closing) return;
      if ((stream.writableLength ?? 0) > MAX_UNREAD_BYTES) {
        dropped++;
        return;
      }
      reportDropped();
      // Its level methods would read `%s` in the message, and join a field named `message` to it.
      logger.write({ ...fields, [LEVEL]: lineLevel, [TEXT]: message });
    };
  }

  function logOf(logger: winston.Logger): Log {
    return {
      error: methodFor(logger, "error"),
      warn: methodFor(logger, "warn"),
      info: methodFor(logger, "info"),
      debug: methodFor(logger, "debug"),
      child: (fields) => logOf(logger.child(fields)),
    };
  }

  async function flush(): Promise<void> {
    reportDropped();
    const handedOver = once(transport, "finish");
    root.end();
    await handedOver;
    // Writes complete in order, so an empty one marks the end without closing the stream.
    const written = new Promise((resolve) => stream.write("", (error) => resolve(!error)));
    // The stream is the program's, and outlasts the log. A write that has not ended well may yet emit an error.
    if (await within(systemClock, FLUSH_TIMEOUT_MS, written)) stream.off("error", ignoreLine);
  }

  return { ...logOf(root), close: () => (closing ??= flush()) };
}
