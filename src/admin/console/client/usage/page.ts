import type { UnusedReport, UsageReport, ViewsReport } from "../../../../usage/contract.js";
import { copy } from "../components/clipboard.js";
import { button } from "../components/controls.js";
import { choiceFilter, filterBar, textFilter, type Choice } from "../components/filters.js";
import { visible } from "../components/visible.js";
import { get } from "../core/api.js";
import type { Frame, Page } from "../core/page.js";
import { h, type Child } from "../core/view.js";
import { dayChart } from "./chart.js";
import { CHARTS, countsTable } from "./counts.js";
import { offerCard, unusedTable, viewsTable } from "./lists.js";

/** Each answer has every replica write its counts, so it is not asked for at each poll. */
const FRESH_MS = 30_000;
const PERIODS: readonly Choice[] = [
  ["today", "Today"],
  ["7d", "7 days"],
  ["", "30 days"],
  ["90d", "90 days"],
  ["365d", "A year"],
  ["400d", "400 days"],
];
const REPORTS: readonly Choice[] = [
  ["", "By day"],
  ...["caller", "group", "server", "tool", "host"].map((by): Choice => [by, `By ${by}`]),
  ["unused", "Unused tools"],
  ["views", "Views and their cost"],
];

type Report = UsageReport | UnusedReport | ViewsReport;

export class UsagePage implements Page {
  #last: { readonly url: string; readonly at: number; readonly report: Report } | undefined;
  #chosenDay: string | undefined;
  #copied: { readonly text: string; readonly words: string } | undefined;

  constructor(private readonly frame: Frame) {}

  async load(): Promise<void> {
    const { path, query, url } = this.#request();
    if (this.#last?.url === url && performance.now() - this.#last.at < FRESH_MS) return;
    this.#last = { url, report: await get<Report>(path, query), at: performance.now() };
  }

  view(): Child {
    const { address } = this.frame;
    const { url } = this.#request();
    const report = this.#last?.url === url ? this.#last.report : undefined;
    const [show, name] = [address.get("show"), address.get("name")];
    const groups = this.#last && "groups" in this.#last.report ? this.#last.report.groups : [];
    const filters = filterBar(
      choiceFilter(address, "show", "Show", REPORTS, { name: "", q: "", group: "" }),
      choiceFilter(address, "since", "Period", PERIODS),
      show === "views"
        ? choiceFilter(address, "group", "Group", [
            ["", "Choose a group"],
            ...groups.map((each): Choice => [each, each]),
          ])
        : [
            !this.#isByDay && textFilter(address, "q", "Search", { placeholder: "Name" }),
            h("a", { class: "button", href: `/admin/api/${url}&format=csv`, download: "" }, "Download CSV"),
          ],
    );
    return h(
      "div",
      { class: "usage" },
      h("div", { class: "card list" }, filters),
      name &&
        h(
          "h2",
          {},
          visible(name),
          " ",
          h("a", { href: address.with({ name: "", offset: "" }) }, `All ${show}s`),
        ),
      report && this.#body(report),
    );
  }

  get #isByDay(): boolean {
    const { address } = this.frame;
    return !address.get("show") || address.get("name") !== "";
  }

  #request(): { path: string; query: Record<string, string>; url: string } {
    const { address } = this.frame;
    const [show, since] = [address.get("show"), address.get("since") || "30d"];
    const isList = show === "unused" || show === "views";
    const path = isList ? `usage/${show}` : "usage";
    const more = isList ? { group: address.get("group") } : { by: show, name: address.get("name") };
    const query = Object.fromEntries(Object.entries({ since, ...more }).filter(([, value]) => value));
    return { path, query, url: `${path}?${new URLSearchParams(query).toString()}` };
  }

  #body(report: Report): Child {
    const { address } = this.frame;
    const card = (content: Child): Child => h("div", { class: "card list", tabindex: -1 }, content);
    if ("unused" in report) return card(unusedTable(address, report));
    if ("views" in report) {
      const { offer, from } = report;
      const words = this.#copied && this.#copied.text === offer?.text ? this.#copied.words : "Copy";
      const copyButton = offer && button(words, true, () => this.#copy(offer.text));
      return [card(viewsTable(report)), card(offerCard(offer, address.get("group"), from, copyButton))];
    }
    if (!this.#isByDay) return card(countsTable(address, report, address.get("show")));
    const { days } = report;
    const found = days.findIndex(({ day }) => day === this.#chosenDay);
    const choose = (index: number): void => {
      this.#chosenDay = days[index]!.day;
      this.frame.draw();
    };
    const charts = CHARTS.map((chart) => dayChart(chart, days, found < 0 ? days.length - 1 : found, choose));
    return [h("div", { class: "charts" }, charts), card(countsTable(address, report, ""))];
  }

  async #copy(text: string): Promise<void> {
    this.#copied = { text, words: await copy(document.querySelector(".offer pre")!) };
    this.frame.draw();
  }
}
