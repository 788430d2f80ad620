import { existsSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { type Command, InvalidArgumentError } from "commander";
import { loadAuditDir } from "../config/load.js";
import { UNKNOWN_CALLER, type AuditEntry } from "../telemetry/audit.js";
import {
  type AuditFilter,
  type AuditRecord,
  auditStart,
  followAudit,
  readAudit,
} from "../telemetry/audit-reader.js";
import { parsePeriod } from "../telemetry/audit-time.js";
import { scrubText } from "../telemetry/scrub.js";
import { CONFIG_OPTION, print } from "./output.js";
import { table } from "./table.js";

interface AuditCommandOptions extends AuditFilter {
  readonly config: string;
  readonly dir?: string;
  readonly json?: boolean;
  readonly follow?: boolean;
}

const COLUMNS = ["TIME", "CALLER", "METHOD", "SERVER", "NAME", "DECISION", "OUTCOME", "MS"];
/** A long trail is printed as it is read, so each stretch of it has its own widths. */
const ROWS_PER_TABLE = 1000;
/** With --follow, a column only ever widens, and by itself no further than this. */
const MAX_COLUMN_WIDTH = 40;

export function addAuditCommand(program: Command): void {
  program
    .command("audit")
    .description("show who called what, oldest first")
    .option(...CONFIG_OPTION)
    .option("--dir <folder>", "the trail's folder, in place of the config's")
    .option(
      "--since <time>",
      'an ISO time or date, "today" or "yesterday" (UTC), or an age such as 2h',
      (text) => parseTime(text).start,
    )
    .option("--until <time>", "likewise; a day counts to its end", (text) => parseTime(text).end)
    .option(
      "--caller <pattern>",
      "a key's name, a user's name or subject, or a caller's id; * matches anything",
    )
    .option("--server <pattern>", "a server's namespace")
    .option("--tool <pattern>", "the server's own name for a tool or prompt, with no prefix, or a URI")
    .option("-f, --follow", "go on printing entries as they are written, from now or from --since")
    .option("--json", "print the entries whole, as JSON lines")
    .action((options: AuditCommandOptions) => showAudit(options));
}

function parseTime(text: string): { start: number; end: number } {
  const period = parsePeriod(text, Date.now());
  if (period) return period;
  throw new InvalidArgumentError(
    "Write it as 2030-01-31T09:00Z, 2030-01-31, today, yesterday, 30m, 2h or 7d.",
  );
}

async function showAudit(options: AuditCommandOptions): Promise<void> {
  const { env, stdout, stderr } = process;
  const dir = options.dir ?? loadAuditDir(options.config, env);
  if (!existsSync(dir)) {
    throw new Error(
      `there is no audit trail in ${dir}\n  fix: set "audit": true, run this as the gateway's user, or give --dir`,
    );
  }
  let [damaged, count] = [0, 0];
  const asJson = options.json ?? false;
  const text = options.follow
    ? formatLive(
        followAudit(dir, options, {
          ready: () => void print(stderr, `following ${dir}`),
          damage: () => void print(stderr, "a damaged line was skipped"),
          missed: (files) => void print(stderr, `files deleted before they were read: ${files}`),
        }),
        asJson,
      )
    : format(
        readAudit(dir, options, () => damaged++),
        asJson,
        () => count++,
      );
  // Without this, the name that hosts see would seem never to have been called.
  if (options.tool?.includes("__"))
    await print(stderr, "note: the trail has servers' own names, so for a__b give --server a --tool b");
  try {
    await pipeline(text, stdout, { end: false });
    // The process exits next, and a pipe may not have taken everything yet.
    await new Promise((resolve) => stdout.write("", resolve));
  } catch (error) {
    // A reader such as `head` has seen enough.
    if ((error as NodeJS.ErrnoException).code !== "EPIPE") throw error;
    return;
  }
  if (options.follow) return;
  if (damaged > 0) await print(stderr, `damaged lines skipped: ${damaged}`);
  await print(stderr, summaryOf(count, options));
  // Old files are deleted, and that must not pass for "nobody called it".
  const start = await auditStart(dir);
  if (start !== undefined && start > (options.since ?? -Infinity))
    await print(stderr, `the trail begins at ${new Date(start).toISOString()}`);
}

/** Names the period, since "yesterday" in UTC may not be the day that was meant. */
function summaryOf(count: number, { since, until }: AuditFilter): string {
  const bound = (word: string, time: number | undefined): string =>
    time === undefined ? "" : ` ${word} ${new Date(time).toISOString()}`;
  return `${count} ${count === 1 ? "entry" : "entries"}${bound("from", since)}${bound("until", until)}`;
}

async function* format(
  records: AsyncIterable<AuditRecord>,
  asJson: boolean,
  onRecord: () => void,
): AsyncGenerator<string> {
  const rows = asJson ? [] : [COLUMNS];
  const flush = (): string[] => table(rows.splice(0)).map((row) => `${row}\n`);
  for await (const { line } of records) {
    onRecord();
    if (asJson) yield `${line}\n`;
    else if (rows.push(cellsOf(line).map(harmless)) === ROWS_PER_TABLE) yield flush().join("");
  }
  yield* flush();
}

async function* formatLive(batches: AsyncIterable<AuditRecord[]>, asJson: boolean): AsyncGenerator<string> {
  const widths = COLUMNS.map(() => 0);
  const heading = [COLUMNS];
  for await (const records of batches) {
    if (records.length === 0) continue;
    if (asJson) {
      yield records.map(({ line }) => `${line}\n`).join("");
      continue;
    }
    const rows = [...heading.splice(0), ...records.map(({ line }) => cellsOf(line).map(harmless))];
    for (const row of rows)
      row.forEach(
        ({ length }, index) => (widths[index] = Math.max(widths[index]!, Math.min(length, MAX_COLUMN_WIDTH))),
      );
    yield rows
      .map(
        (row) =>
          `${row
            .map((cell, index) => cell.padEnd(widths[index]!))
            .join("  ")
            .trimEnd()}\n`,
      )
      .join("");
  }
}

function cellsOf(line: string): (string | number | undefined)[] {
  const entry = JSON.parse(line) as Partial<AuditEntry> & { lost?: number };
  const { time, caller, user, address, method, server, name, decision, outcome, count, durationMs, lost } =
    entry;
  if (lost !== undefined) return [time, `(${lost} entries were lost before this)`];
  const who = caller === UNKNOWN_CALLER && address ? `${caller} at ${address}` : (user ?? caller);
  const detail = count === undefined ? entry.settings && String(entry.settings) : `x${count}`;
  const ending = detail ? `${outcome} ${detail}` : outcome;
  return [time, who, method, server, name, decision, ending, Math.round(durationMs ?? 0)];
}

/** Callers choose some of this text, so none of it may start a row or steer the terminal. */
function harmless(cell: string | number | undefined): string {
  return scrubText(String(cell ?? "-"), String)
    .replaceAll("\n", "\\n")
    .replaceAll("\t", "\\t");
}
