import type { RecentCall, CallsResponse, StatusResponse } from "../../../api/contract.js";
import { get } from "../core/api.js";
import type { Frame, Page } from "../core/page.js";
import { h, type Child, type View } from "../core/view.js";
import { badge, empty } from "../components/controls.js";
import { choiceFilter, filterBar, serverFilter, textFilter, type Choice } from "../components/filters.js";
import { dateAndTime, duration, NOTHING, plural, timeOfDay } from "../components/format.js";
import { split } from "../components/pane.js";
import { table, type Column } from "../components/table.js";
import { visible } from "../components/visible.js";

const LIMIT = 200;
const FILTERS = ["name", "caller", "server", "outcome"];

const words = (code: string): string => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
const clipped = (text: string | undefined): View =>
  h("span", { class: "line clipped", title: text }, visible(text ?? NOTHING));

function outcomeOf({ outcome, isDenied }: RecentCall): View {
  if (isDenied) return badge("bad", "Denied");
  if (outcome === "ok") return badge("good", "OK");
  if (["input_required", "task", "cancelled"].includes(outcome)) return badge("plain", words(outcome));
  return badge(outcome === "tool_error" ? "warn" : "bad", words(outcome));
}

const COLUMNS: readonly Column<RecentCall>[] = [
  { title: "Time", class: "quiet", cell: ({ at }) => h("span", { title: dateAndTime(at) }, timeOfDay(at)) },
  { title: "Outcome", cell: outcomeOf },
  {
    title: "Server",
    class: "slight",
    cell: ({ server }) => (server ? h("a", { href: `/admin?server=${server}` }, server) : NOTHING),
  },
  { title: "Name", class: "fills", cell: ({ name }) => clipped(name) },
  { title: "Method", class: "minor quiet", cell: ({ method }) => clipped(method) },
  { title: "Caller", class: "slight", cell: ({ caller }) => clipped(caller) },
  { title: "Host", class: "minor quiet", cell: ({ host }) => clipped(host) },
  { title: "Request", class: "minor quiet", cell: ({ requestId }) => clipped(requestId) },
  { title: "Took", class: "number slight", cell: ({ ms }) => duration(ms) },
];

export class CallsPage implements Page {
  #calls: readonly RecentCall[] | undefined;
  #query = "";
  #isHeld = false;

  constructor(private readonly frame: Frame) {}

  async load(): Promise<void> {
    const query = location.search;
    if (this.#isHeld && query === this.#query) return;
    const filters = Object.fromEntries(FILTERS.map((name) => [name, this.frame.address.get(name)]));
    this.#calls = (await get<CallsResponse>("calls", { ...filters, limit: LIMIT })).calls;
    this.#query = query;
  }

  view(status: StatusResponse): Child {
    const { address } = this.frame;
    const figures = [status.unrouted, ...status.servers.map(({ calls }) => calls)];
    const seen = new Set(figures.flatMap(({ byOutcome }) => Object.keys(byOutcome)));
    const outcomes = [...seen].sort().map((code): Choice => [code, code === "ok" ? "OK" : words(code)]);
    const hold = (): void => {
      this.#isHeld = !this.#isHeld;
      this.frame.draw();
    };
    const filters = filterBar(
      textFilter(address, "name", "Name", { placeholder: "Tool, prompt or URI" }),
      textFilter(address, "caller", "Caller", { placeholder: "key:ci" }),
      serverFilter(address, status),
      choiceFilter(address, "outcome", "Outcome", [
        ["", "Any outcome"],
        ["failed", "Any failure"],
        ...outcomes,
      ]),
      h("button", { onclick: hold }, this.#isHeld ? "Resume" : "Pause"),
    );
    return split([filters, this.#calls && this.#results(this.#calls)], undefined);
  }

  #results(calls: readonly RecentCall[]): Child {
    if (calls.length === 0)
      return FILTERS.some((name) => this.frame.address.get(name))
        ? empty("No recent call matches", "Change the filters.")
        : empty("No calls yet", "They appear here as hosts make them.");
    const shown = `${calls.length === LIMIT ? "The last " : ""}${plural(calls.length, "call")}`;
    return [
      h(
        "p",
        { class: "totals" },
        h("strong", {}, shown),
        this.#isHeld ? "Paused" : "On this replica, newest first",
      ),
      table("Recent calls", COLUMNS, calls, ({ at, requestId, name, ms }) => ({
        key: `${at} ${requestId} ${name} ${ms}`,
      })),
    ];
  }
}
