import { styleText } from "node:util";
import winston, { type Logform } from "winston";
import { scrubFields, scrubText } from "./scrub.js";

/** winston's own key for a line's level. With the text under a symbol too, a field may have any name. */
export const LEVEL = Symbol.for("level");
export const TEXT = Symbol("text");

const COLOURS = { error: "red", warn: "yellow", info: "green", debug: "blue" } as const;

/** A line after `scrub`. */
type ScrubbedLine = Logform.TransformableInfo & {
  readonly level: keyof typeof COLOURS;
  readonly message: string;
  readonly timestamp: string;
  readonly fields: Record<string, unknown>;
};

interface FormatOptions {
  readonly isTerminal: boolean;
  /** Whether an error shows its stack at every level, and not only in a line of the level `error`. */
  readonly allStacks: boolean;
  readonly redact: (text: string) => string;
}

/** Readable lines on a terminal and JSON lines elsewhere, redacted and bounded in both. */
export function logFormat({ isTerminal, allStacks, redact }: FormatOptions): Logform.Format {
  const { combine, printf, timestamp } = winston.format;
  const scrub = winston.format((line) => ({
    [LEVEL]: line[LEVEL],
    level: line[LEVEL] as string,
    message: scrubText(line[TEXT] as string, redact),
    fields: scrubFields(line, redact, allStacks || line[LEVEL] === "error"),
  }));
  const print = isTerminal ? terminalLine : jsonLine;
  return combine(
    scrub(),
    timestamp(),
    printf((line) => print(line as ScrubbedLine)),
  );
}

function jsonLine({ timestamp, level, message, fields }: ScrubbedLine): string {
  const own = { time: timestamp, level, message };
  // A field must not be mistaken for the line's own time, level or message.
  const others = Object.entries(fields).map(([key, value]) => [
    Object.hasOwn(own, key) ? `_${key}` : key,
    value,
  ]);
  return JSON.stringify({ ...own, ...Object.fromEntries(others) });
}

function terminalLine({ timestamp, level, message, fields }: ScrubbedLine): string {
  const columns = [
    paint("dim", new Date(timestamp).toTimeString().slice(0, 8)),
    paint(COLOURS[level], level.padEnd(5)),
    message,
    ...Object.entries(fields).map(([key, value]) => paint("dim", `${key}=`) + readable(value)),
  ];
  // Indented, a continuation cannot be mistaken for a line of its own.
  return columns.join(" ").replaceAll("\n", "\n    ");
}

function readable(value: unknown): string {
  return typeof value === "string" && /^[^\s"]+$/.test(value) ? value : JSON.stringify(value);
}

function paint(style: Parameters<typeof styleText>[0], text: string): string {
  // By default Node would ask whether stdout is a terminal, but the log may be on another stream.
  return styleText(style, text, { validateStream: false });
}
