import { escapeControls } from "../telemetry/scrub.js";
import type { UnusedReport, UsageDimension, UsageFigures, UsageReport } from "./contract.js";

const FIGURES = "calls,failures,mean_ms,max_ms,result_bytes,max_result_bytes";
/** Quotes do not keep a spreadsheet from taking these for a formula, a number, a truth value or a date. */
const NOT_TEXT =
  /^[^\p{L}(]|^\(\W*\d|^(?:true|false)\s*$|^(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d/iu;

/** Text comes first in its line, where its quotes hold even for a spreadsheet that splits at semicolons. */
function textCell(text: string): string {
  const shown = escapeControls(text).replace(/\s/g, " ");
  return `"${NOT_TEXT.test(shown) ? "'" : ""}${shown.replaceAll('"', '""')}"`;
}

function cellsOf({ calls, failures, meanMs, maxMs, bytes, maxBytes }: UsageFigures): string {
  return [calls, failures, meanMs, maxMs, bytes, maxBytes].join();
}

/** A day that was not counted has no line. */
export function daysCsv({ days }: UsageReport): string[] {
  return [
    `day,${FIGURES}`,
    ...days.filter((day) => day.isCounted).map((day) => `${day.day},${cellsOf(day)}`),
  ];
}

export function rowsCsv(by: UsageDimension, reports: readonly UsageReport[]): string[] {
  return [
    `${by},from,to,${FIGURES}`,
    ...reports.flatMap(({ from, to, rows }) =>
      rows.map((row) => `${textCell(row.name)},${from},${to},${cellsOf(row)}`),
    ),
  ];
}

export function unusedCsv({ from, to, unused }: UnusedReport): string[] {
  return [
    "tool,from,to,tokens",
    ...unused.map(({ name, tokens }) => `${textCell(name)},${from},${to},${tokens}`),
  ];
}
