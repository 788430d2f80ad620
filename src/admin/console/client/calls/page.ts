import type { RecentCall, CallsResponse, StatusResponse } from "../../../api/contract.js";
import { get } from "../core/api.js";
import type { Frame, Page } from "../core/page.js";
import { h, type Child, type View } from "../core/view.js";
import { banner, button, empty } from "../components/controls.js";
import { choiceFilter, filterBar, serverFilter, textFilter, type Choice } from "../components/filters.js";
import { duration, NOTHING, plural, timeOfDay } from "../components/format.js";
import { pane, paneLink, split } from "../components/pane.js";
import { table, toTopOfList, type Column } from "../components/table.js";
import { visible } from "../components/visible.js";
import { callDetails, exactTime, outcomeBadge, outcomeWords } from "./details.js";

const LIMIT = 100;
const FILTERS = ["name", "caller", "server", "outcome"];

const clipped = (text: string | undefined): View =>
  h("span", { class: "line clipped", title: text }, visible(text ?? NOTHING));
const titleOf = ({ exposed, name, method }: RecentCall): string => exposed || name || method;

function when(at: number): string {
  const date = new Date(at);
  if (date.toDateString() === new Date().toDateString()) return timeOfDay(at);
  return `${date.toLocaleDateString(undefined, { month: "short", day: "numeric" })} ${timeOfDay(at)}`;
}

export class CallsPage implements Page {
  #found: CallsResponse | undefined;
  #query = "";
  #isHeld = false;
  /** It stays, though newer calls push it off the list. With no `call`, it is no longer kept. */
  #opened: { readonly id: string; readonly call: RecentCall | undefined } | undefined;
  /** Where the page after the newest begins. It holds only for the filters that it was chosen under. */
  #older: { readonly filters: string; readonly cursors: readonly string[] } | undefined;

  constructor(private readonly frame: Frame) {}

  async load(): Promise<void> {
    const query = { ...this.#filters(), before: this.#cursors().at(-1) ?? "", limit: LIMIT };
    const id = this.frame.address.get("call");
    let call = this.#callWith(id);
    if (!this.#isHeld || JSON.stringify(query) !== this.#query) {
      this.#found = await get<CallsResponse>("calls", query);
      this.#query = JSON.stringify(query);
    }
    if (!id) return;
    call ??= this.#callWith(id) ?? (await get<CallsResponse>("calls", { id })).calls[0];
    this.#opened = { id, call };
  }

  view(status: StatusResponse): Child {
    const { address } = this.frame;
    const figures = [status.unrouted, ...status.servers.map(({ calls }) => calls)];
    const seen = new Set([
      ...figures.flatMap(({ byOutcome }) => Object.keys(byOutcome)),
      ...(this.#found?.calls ?? []).map(({ outcome }) => outcome),
    ]);
    const outcomes = [...seen].sort().map((code): Choice => [code, outcomeWords(code)]);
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
        ["denied", "Denied"],
        ...outcomes,
      ]),
      h("button", { onclick: hold }, this.#isHeld ? "Resume" : "Pause"),
    );
    return [
      this.#found?.hasSavedFailures === false &&
        banner("warn", "Older failures are missing.", "They are in the store, which could not be read."),
      split([filters, this.#found && this.#results(this.#found)], this.#pane()),
    ];
  }

  #filters(): Record<string, string> {
    return Object.fromEntries(FILTERS.map((name) => [name, this.frame.address.get(name)]));
  }

  #cursors(): readonly string[] {
    return this.#older?.filters === JSON.stringify(this.#filters()) ? this.#older.cursors : [];
  }

  #callWith(id: string): RecentCall | undefined {
    const opened = this.#opened?.id === id ? this.#opened.call : undefined;
    return opened ?? this.#found?.calls.find((call) => call.id === id);
  }

  #results({ calls, hasMore, completeSince, replicas }: CallsResponse): Child {
    const reach = `Every call since ${when(completeSince)}, and each caller's last 200 failures`;
    const cursors = this.#cursors();
    if (calls.length === 0 && cursors.length === 0)
      return FILTERS.some((name) => this.frame.address.get(name))
        ? empty("No call matches", `${reach}, were searched. For older calls, run mcp-manifold audit.`)
        : empty("No calls yet", `None since ${when(completeSince)}. They appear here as hosts make them.`);
    const turnTo = (to: readonly string[]): void => {
      this.#older = { filters: JSON.stringify(this.#filters()), cursors: to };
      this.frame.address.filter({});
      toTopOfList();
    };
    const shown = `${hasMore && cursors.length === 0 ? "The last " : ""}${plural(calls.length, "call")}`;
    return [
      h(
        "p",
        { class: "totals" },
        h("strong", {}, shown),
        h("span", {}, reach),
        replicas.answered > 1 && h("span", {}, `From ${replicas.answered} replicas`),
        this.#isHeld && h("span", {}, "Paused"),
      ),
      table("Recent calls", this.#columns(), calls, ({ id }) => ({ key: id, onclick: openRow })),
      (hasMore || cursors.length > 0) &&
        h(
          "nav",
          { class: "pager", "aria-label": "Paging" },
          button("Newer", cursors.length > 0, () => turnTo(cursors.slice(0, -1))),
          button("Older", hasMore, () => turnTo([...cursors, calls.at(-1)!.id])),
        ),
    ];
  }

  #columns(): Column<RecentCall>[] {
    const { address } = this.frame;
    const nameCell = (call: RecentCall): Child => [
      paneLink(address, { call: call.id }, call.id === address.get("call"), visible(titleOf(call))),
      h("span", { class: "muted line clipped narrow-only" }, `${when(call.at)} · `, visible(call.caller)),
    ];
    return [
      {
        title: "Time",
        class: "slight quiet",
        cell: ({ at }) => h("span", { title: exactTime(at) }, when(at)),
      },
      { title: "Name", class: "fills", cell: nameCell },
      { title: "Outcome", cell: outcomeBadge },
      { title: "Server", class: "minor", cell: ({ server }) => clipped(server) },
      { title: "Caller", class: "slight", cell: ({ caller }) => clipped(caller) },
      { title: "Host", class: "minor quiet", cell: ({ host }) => clipped(host) },
      { title: "Method", class: "minor quiet", cell: ({ method }) => clipped(method) },
      { title: "Took", class: "number slight", cell: ({ ms }) => duration(ms) },
    ];
  }

  #pane(): Child {
    const { address } = this.frame;
    const id = address.get("call");
    if (!id) return undefined;
    const call = this.#callWith(id);
    const isGone = this.#opened?.id === id;
    const content = call
      ? callDetails(call)
      : isGone && empty("This call is no longer kept", "mcp-manifold audit finds older calls.");
    return pane(id, call ? visible(titleOf(call)) : "Call", () => address.go({ call: "" }), content);
  }
}

/** A click anywhere in a row follows its link, unless it selected text. */
function openRow({ target, currentTarget }: MouseEvent): void {
  if ((target as Element).closest("a") || getSelection()?.toString()) return;
  (currentTarget as Element).querySelector<HTMLElement>("a.name")?.click();
}
