import type { Clock } from "../util/clock.js";
import { ignoreLine, type Log, type LogSeverity } from "./log.js";

const BURST_LINES = 100;
const MS_PER_LINE = 100;
const REPORT_DELAY_MS = 1_000;

/** For lines that someone else causes, such as an upstream's stderr. Children share the allowance. */
export function throttled(log: Log, clock: Clock): Log {
  let allowance = BURST_LINES;
  let refilledAt = clock.monotonic();
  let dropped = 0;

  function admit(): boolean {
    const now = clock.monotonic();
    allowance = Math.min(BURST_LINES, allowance + (now - refilledAt) / MS_PER_LINE);
    refilledAt = now;
    if (allowance >= 1) {
      allowance--;
      return true;
    }
    if (dropped++ === 0) clock.after(REPORT_DELAY_MS, reportDropped);
    return false;
  }

  function reportDropped(): void {
    log.warn("Dropped log lines that came too fast", { dropped });
    dropped = 0;
  }

  function methodFor(target: Log, level: LogSeverity): Log[LogSeverity] {
    // Lines that would not be shown must not use up the allowance.
    if (target[level] === ignoreLine) return ignoreLine;
    return (message, fields) => {
      if (admit()) target[level](message, fields);
    };
  }

  function wrap(target: Log): Log {
    return {
      error: methodFor(target, "error"),
      warn: methodFor(target, "warn"),
      info: methodFor(target, "info"),
      debug: methodFor(target, "debug"),
      child: (fields) => wrap(target.child(fields)),
    };
  }

  return wrap(log);
}
