import type { ActionResponse, HomesResponse, HomeUsage, StatusResponse } from "../../../api/contract.js";
import { confirmed } from "../components/confirm.js";
import { actionButton, empty } from "../components/controls.js";
import { filterBar, serverFilter, textFilter } from "../components/filters.js";
import { plural, size, timeOfDay } from "../components/format.js";
import { split } from "../components/pane.js";
import { PAGE_SIZE, pager, table, type Column } from "../components/table.js";
import { visible } from "../components/visible.js";
import { get, post } from "../core/api.js";
import type { Frame, Page } from "../core/page.js";
import { h, type Child } from "../core/view.js";

export class HomesPage implements Page {
  #listing: HomesResponse | undefined;
  #isStale = true;
  #measuredAt = 0;

  constructor(private readonly frame: Frame) {}

  /** Measuring reads every home, so it is not done at each poll. */
  async load(): Promise<void> {
    if (!this.#isStale) return;
    this.#listing = await get<HomesResponse>("homes");
    this.#measuredAt = Date.now();
    this.#isStale = !this.#listing.isComplete;
  }

  view(status: StatusResponse): Child {
    const { address } = this.frame;
    const filters = filterBar(
      textFilter(address, "caller", "Caller", { placeholder: "key:alice" }),
      serverFilter(address, status),
    );
    return split([filters, this.#listing && this.#results(this.#listing, status)], undefined);
  }

  #results({ homes: all, isComplete }: HomesResponse, { replicas }: StatusResponse): Child {
    const { address } = this.frame;
    const wanted = address.get("caller").trim().toLowerCase();
    const homes = all.filter(
      ({ caller, server }) =>
        caller.toLowerCase().includes(wanted) && server === (address.get("server") || server),
    );
    if (homes.length === 0 && isComplete)
      return all.length > 0
        ? empty("No home matches", "Change the search or the filter.")
        : empty(
            "No homes to show",
            'With "auth" set, a caller gets one for each local server that they use.',
          );
    const columns: Column<HomeUsage>[] = [
      {
        title: "Caller",
        class: "fills",
        cell: ({ caller, server }) => [
          h("span", { class: "line clipped wraps", title: caller }, visible(caller)),
          h("span", { class: "muted line narrow-only" }, server),
        ],
      },
      { title: "Server", class: "slight", cell: ({ server }) => server },
      { title: "Size", class: "number", cell: ({ bytes }) => size(bytes) },
      {
        title: "Action",
        cell: (home) =>
          actionButton(
            this.frame,
            "Remove",
            () => this.#remove(home),
            `Remove ${home.caller}'s home for ${home.server}`,
          ),
      },
    ];
    const total = size(homes.reduce((sum, { bytes }) => sum + bytes, 0));
    return [
      h(
        "p",
        { class: "totals", role: "status" },
        h("strong", {}, plural(homes.length, "home")),
        h(
          "span",
          {},
          isComplete ? `${total} at ${timeOfDay(this.#measuredAt)}` : `${total} so far; still measuring`,
        ),
        replicas.answered > 1 && h("span", {}, "On this replica alone"),
      ),
      table(
        "Homes",
        columns,
        homes.slice(address.offset, address.offset + PAGE_SIZE),
        ({ caller, server }) => ({
          key: `${server} ${caller}`,
        }),
      ),
      pager(address, homes.length),
    ];
  }

  async #remove({ caller, server }: HomeUsage): Promise<void> {
    const question = ["Remove the home of ", visible(caller), ` for ${server}?`];
    const detail = "Their processes are ended, and all that the server keeps for them is deleted.";
    if (!(await confirmed(question, detail, "Remove"))) return;
    await this.frame.act(
      () => "Removed the home.",
      () => post<ActionResponse>("homes/remove", { caller, server }).finally(() => (this.#isStale = true)),
    );
  }
}
