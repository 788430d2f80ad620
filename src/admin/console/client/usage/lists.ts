import type {
  OfferedView,
  UncalledTool,
  UnusedReport,
  ViewCost,
  ViewsReport,
} from "../../../../usage/contract.js";
import { empty, textBlock } from "../components/controls.js";
import { count, plural } from "../components/format.js";
import { table, type Column } from "../components/table.js";
import { visible } from "../components/visible.js";
import type { PageUrl } from "../core/page-url.js";
import { h, type Child } from "../core/view.js";
import { namedRows } from "./counts.js";

export function unusedTable(address: PageUrl, report: UnusedReport): Child {
  const { from, dayCount, unused, undecided, unlistedServers } = report;
  const columns: Column<UncalledTool>[] = [
    {
      title: "Tool",
      class: "fills",
      cell: ({ name }) => h("span", { class: "line clipped wraps", title: name }, visible(name)),
    },
    {
      title: "Finding",
      cell: ({ countedDays }) =>
        countedDays === dayCount ? "Unused" : `Counted ${countedDays} of ${plural(dayCount, "day")}`,
    },
    { title: "Tokens", class: "number slight", cell: ({ tokens }) => count(tokens) },
  ];
  const tokens = unused.reduce((sum, tool) => sum + tool.tokens, 0);
  return [
    h(
      "p",
      { class: "totals", role: "status" },
      h("strong", {}, `${plural(unused.length, "tool")} known to be unused since ${from}`),
      unused.length > 0 && h("span", {}, `about ${plural(tokens, "token")} of the list`),
      undecided.length > 0 &&
        h("span", {}, `too early to say for ${count(undecided.length)} with no call so far`),
      unlistedServers.length > 0 && h("span", {}, `no list for everyone: ${unlistedServers.join(", ")}`),
    ),
    unused.length + undecided.length > 0
      ? namedRows(address, "Tools with no call", columns, [...unused, ...undecided])
      : empty("No tool is without a call", "Try a shorter period."),
  ];
}

export function viewsTable({ views }: ViewsReport): Child {
  const columns: Column<ViewCost>[] = [
    {
      title: "Endpoint",
      class: "fills",
      cell: ({ path, isSearch }) => h("span", { class: "line clipped" }, path, isSearch && " (search)"),
    },
    { title: "Tools", class: "number", cell: ({ tools }) => count(tools) },
    { title: "Tokens", class: "number", cell: ({ tokens }) => count(tokens) },
  ];
  return [
    h(
      "p",
      { class: "totals" },
      "About what each list of tools costs a model, before the access rules narrow it.",
    ),
    table("What each list costs", columns, views, ({ path }) => ({ key: path })),
  ];
}

export function offerCard(offer: OfferedView | undefined, group: string, from: string, copy: Child): Child {
  if (!group) return empty("A view of just what a group uses", "Choose a group to be offered one.");
  if (!offer) return empty("No view to offer", `This group has called no listed tool since ${from}.`);
  const { tools, tokens, notes, text } = offer;
  return h(
    "div",
    { class: "offer" },
    h("h2", {}, "What ", visible(group), ` has called since ${from}`),
    h(
      "p",
      { role: "status" },
      [
        `${plural(tools, "tool")}, about ${plural(tokens, "token")}.`,
        ...notes,
        'Paste this into "views" in the config.',
      ].join(" "),
    ),
    textBlock("The offered view", text),
    copy,
  );
}
