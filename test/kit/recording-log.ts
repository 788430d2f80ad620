import type { Log, LogFields } from "../../src/telemetry/log.js";

/** Keeps each line as text, with nothing redacted. */
export function recordingLog(): Log & { readonly lines: string[] } {
  const lines: string[] = [];
  const record = (message: string, fields: LogFields = {}): void => {
    const text = JSON.stringify(fields, (_, value: unknown) =>
      value instanceof Error ? value.stack : value,
    );
    lines.push(`${message} ${text}`);
  };
  const log = { lines, error: record, warn: record, info: record, debug: record, child: (): Log => log };
  return log;
}
