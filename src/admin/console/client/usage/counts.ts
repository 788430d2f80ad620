import type { UsageFigures, UsageReport, UsageRow } from "../../../../usage/contract.js";
import { empty } from "../components/controls.js";
import { count, duration, NOTHING, percent, plural, size } from "../components/format.js";
import { PAGE_SIZE, pager, table, type Column } from "../components/table.js";
import { visible } from "../components/visible.js";
import type { PageUrl } from "../core/page-url.js";
import { h, type Child } from "../core/view.js";
import type { DayChart } from "./chart.js";

const ifCalled =
  (text: (figures: UsageFigures) => string, otherwise = NOTHING) =>
  (figures: UsageFigures): string =>
    figures.calls > 0 ? text(figures) : otherwise;

export const CHARTS: readonly DayChart[] = [
  {
    title: "Calls",
    tone: "calls",
    measure: ({ calls }) => calls,
    format: count,
    describe: ({ calls }) => plural(calls, "call"),
  },
  {
    title: "Failures",
    tone: "failures",
    measure: ({ failures }) => failures,
    format: count,
    describe: ifCalled(
      ({ calls, failures }) => `${count(failures)} failed (${percent(failures, calls)})`,
      "no calls",
    ),
  },
  {
    title: "Mean latency",
    tone: "calls",
    measure: ({ meanMs }) => meanMs,
    format: duration,
    describe: ifCalled(({ meanMs, maxMs }) => `${duration(meanMs)}, slowest ${duration(maxMs)}`, "no calls"),
  },
  {
    title: "Result size",
    tone: "calls",
    measure: ({ bytes }) => bytes,
    format: size,
    describe: ifCalled(({ bytes, maxBytes }) => `${size(bytes)}, largest ${size(maxBytes)}`, "no calls"),
  },
];

const FIGURES: readonly Column<UsageFigures>[] = [
  { title: "Calls", class: "number", cell: ({ calls }) => count(calls) },
  { title: "Failed", class: "number", cell: ({ failures }) => count(failures) },
  { title: "Mean", class: "number slight", cell: ifCalled(({ meanMs }) => duration(meanMs)) },
  { title: "Slowest", class: "number minor", cell: ifCalled(({ maxMs }) => duration(maxMs)) },
  { title: "Results", class: "number slight", cell: ifCalled(({ bytes }) => size(bytes)) },
  { title: "Largest", class: "number minor", cell: ifCalled(({ maxBytes }) => size(maxBytes)) },
];

/** One page of the rows whose names hold what is searched for. */
export function namedRows<T extends { readonly name: string }>(
  address: PageUrl,
  label: string,
  columns: readonly Column<T>[],
  all: readonly T[],
): Child {
  const wanted = address.get("q").trim().toLowerCase();
  // Hosts know the row `a/b` as `a__b`.
  const spellings = [wanted, wanted.replace("__", "/")];
  const rows = all.filter(({ name }) => spellings.some((each) => name.toLowerCase().includes(each)));
  if (rows.length === 0) return empty("Nothing matches", "Search for another name.");
  const shown = rows.slice(address.offset, address.offset + PAGE_SIZE);
  return [table(label, columns, shown, ({ name }) => ({ key: name })), pager(address, rows.length)];
}

/** Without `by`, it has a row for each day. */
export function countsTable(address: PageUrl, { total, days, rows }: UsageReport, by: string): Child {
  const counted = days.filter(({ isCounted }) => isCounted);
  const totals = h(
    "p",
    { class: "totals", role: "status" },
    h("strong", {}, plural(total.calls, "call")),
    h("span", {}, `${count(total.failures)} failed`),
    total.calls > 0 && h("span", {}, `${duration(total.meanMs)} on average`),
    h("span", {}, `${size(total.bytes)} of results`),
    counted.length < days.length &&
      h("span", {}, `counted on ${counted.length} of these ${days.length} days`),
  );
  if (total.calls === 0)
    return [totals, empty("No calls in this period", "A call shows here within half a minute of its end.")];
  if (!by) {
    const named = counted.map((day) => ({ ...day, name: day.day })).reverse();
    const dayColumn = { title: "Day (UTC)", class: "fills", cell: ({ name }: UsageRow) => name };
    return [totals, namedRows(address, "Usage by day", [dayColumn, ...FIGURES], named)];
  }
  const link = ({ name }: UsageRow): Child =>
    h("a", { class: "name", title: name, href: address.with({ name, q: "", offset: "" }) }, visible(name));
  const title = by[0]!.toUpperCase() + by.slice(1);
  return [
    totals,
    namedRows(address, `Usage by ${by}`, [{ title, class: "fills", cell: link }, ...FIGURES], rows),
  ];
}
