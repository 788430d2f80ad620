import { Option, type Command } from "commander";
import type * as api from "../../usage/contract.js";
import { daysCsv, rowsCsv, unusedCsv } from "../../usage/csv.js";
import { counted, print, type CommandResult } from "../output.js";
import { oneLine, table } from "../table.js";
import type { GatewayClient } from "./client.js";
import { remoteCommand, withGateway, type RemoteOptions } from "./command.js";

interface UsageOptions extends RemoteOptions {
  readonly since: string;
  readonly by?: api.UsageDimension;
  readonly name?: string;
  readonly daily?: boolean;
  readonly unused?: boolean;
  readonly views?: boolean;
  readonly viewFor?: string;
  readonly csv?: boolean;
}

const FIGURES = ["CALLS", "FAILURES", "MEAN MS", "MAX MS", "RESULT BYTES", "LARGEST"];

export function addUsageCommand(program: Command): void {
  const option = (flags: string, help: string, ...conflicts: string[]): Option =>
    new Option(flags, help).conflicts(conflicts);
  const forCounts = ["by", "name", "daily"];
  remoteCommand(program, "usage")
    .option("--since <time>", "from the start of that UTC day: 30d, 2030-01-31 or today", "30d")
    .addOption(
      option("--by <what>", "one row for each").choices(["caller", "group", "server", "tool", "host"]),
    )
    .option("--name <name>", "with --by, the days of that row alone")
    .addOption(option("--daily", "with --by, a row for each day too", "name"))
    .addOption(option("--unused", "the tools that nobody called", "name", "daily"))
    .addOption(option("--views", "what each view's list costs in tokens", ...forCounts, "unused", "csv"))
    .addOption(
      option(
        "--view-for <group>",
        "a view of the tools that the group called",
        ...forCounts,
        "unused",
        "csv",
      ),
    )
    .addOption(option("--csv", "print CSV", "json"))
    .action((options: UsageOptions) =>
      withGateway(options, (gateway) => {
        if (options.unused) return showUnused(gateway, options);
        return (options.views || options.viewFor !== undefined ? showViews : showCounts)(gateway, options);
      }),
    );
}

async function showCounts(
  gateway: GatewayClient,
  { since, by, name, daily, csv }: UsageOptions,
): Promise<CommandResult> {
  if (!by && (daily || name !== undefined))
    throw new Error(`--${daily ? "daily" : "name"} needs --by\n  fix: add --by tool, for example`);
  const report = await gateway.get<api.UsageReport>("usage", { since, by, name });
  const { from, to, total, days } = report;
  const countedDays = days.filter(({ isCounted }) => isCounted);
  const summary =
    `${counted(total.calls, "call")}, ${total.failures} failed, from ${from} to ${to} (UTC)` +
    (countedDays.length < days.length
      ? `; counted on ${countedDays.length} of these ${days.length} days`
      : "");
  const result = (data: object, rows: (string | number)[][], asCsv: () => string[]): CommandResult => ({
    data,
    lines: csv ? asCsv() : [...(rows.length > 1 ? table(rows) : []), summary],
  });
  if (!by || name !== undefined) {
    const rows = countedDays.map((day) => [day.day, ...cellsOf(day)]);
    return result(report, [["DAY", ...FIGURES], ...rows], () => daysCsv(report));
  }
  if (!daily) {
    const rows = report.rows.map((row) => [row.name, ...cellsOf(row)]);
    return result(report, [[by.toUpperCase(), ...FIGURES], ...rows], () => rowsCsv(by, [report]));
  }
  // A day at a time, since a year of every tool is too much for one answer.
  const reports: api.UsageReport[] = [];
  for (const { day, calls } of days)
    if (calls > 0) reports.push(await gateway.get("usage", { since: day, until: day, by }));
  const rows = reports.flatMap((each) => each.rows.map((row) => ({ day: each.from, ...row })));
  return result(
    { ...report, rows },
    [["DAY", by.toUpperCase(), ...FIGURES], ...rows.map((row) => [row.day, row.name, ...cellsOf(row)])],
    () => rowsCsv(by, reports),
  );
}

function cellsOf({ calls, failures, meanMs, maxMs, bytes, maxBytes }: api.UsageFigures): number[] {
  return [calls, failures, meanMs, maxMs, bytes, maxBytes];
}

async function showUnused(gateway: GatewayClient, { since, by, csv }: UsageOptions): Promise<CommandResult> {
  if (by && by !== "tool") throw new Error(`--unused lists tools\n  fix: leave out --by ${by}`);
  const report = await gateway.get<api.UnusedReport>("usage/unused", { since });
  const { from, to, dayCount, unused, undecided, unlistedServers } = report;
  const notes = [
    undecided.length > 0 &&
      `Too early to say for ${counted(undecided.length, "tool")} with no call, not counted for all ${counted(dayCount, "day")}.`,
    unlistedServers.length > 0 &&
      `Left out, as they have no list for everyone: ${unlistedServers.join(", ")}`,
  ].filter((note) => note !== false);
  if (csv) {
    for (const note of notes) await print(process.stderr, note);
    return { data: report, lines: unusedCsv(report) };
  }
  const tableOf = (head: string[], rows: (string | number)[][]): string[] =>
    rows.length > 0 ? table([head, ...rows]) : [];
  return {
    data: report,
    lines: [
      ...tableOf(
        ["UNUSED TOOL", "TOKENS"],
        unused.map(({ name, tokens }) => [name, tokens]),
      ),
      `${counted(unused.length, "tool")} known to be unused from ${from} to ${to} (UTC)`,
      ...notes,
      ...tableOf(
        ["NO CALL SO FAR", "WHOLE DAYS COUNTED"],
        undecided.map(({ name, countedDays }) => [name, countedDays]),
      ),
    ],
  };
}

async function showViews(
  gateway: GatewayClient,
  { since, viewFor, json }: UsageOptions,
): Promise<CommandResult> {
  const report = await gateway.get<api.ViewsReport>("usage/views", { since, group: viewFor });
  const { from, views, groups, offer } = report;
  if (viewFor === undefined) {
    const rows = views.map(({ path, tools, tokens }) => [path, tools, tokens]);
    return { data: report, lines: table([["ENDPOINT", "TOOLS", "TOKENS"], ...rows]) };
  }
  if (!offer) {
    const fix =
      groups.length > 0 ? `these have made calls: ${oneLine(groups.join(", "))}` : "give an earlier --since";
    throw new Error(
      `the group ${JSON.stringify(viewFor)} has called no listed tool since ${from}\n  fix: ${fix}`,
    );
  }
  const cost = `${counted(offer.tools, "tool")}, about ${offer.tokens} tokens. Paste this into "views":`;
  if (!json) await print(process.stderr, [...offer.notes, cost].join("\n"));
  return { data: report, lines: [offer.text] };
}
