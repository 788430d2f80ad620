import type { DefinitionChange } from "../../../../catalog/definition-change.js";
import type { Approval, Approved, Changes, StatusResponse } from "../../../api/contract.js";
import { get, post } from "../core/api.js";
import type { Frame, Page } from "../core/page.js";
import { h, type Child, type View } from "../core/view.js";
import { confirmed } from "../components/confirm.js";
import { actionButton, badge, empty } from "../components/controls.js";
import { choiceFilter, filterBar, serverFilter, type Choice } from "../components/filters.js";
import { count, dateAndTime, plural } from "../components/format.js";
import { split } from "../components/pane.js";
import { pager } from "../components/table.js";
import { visible } from "../components/visible.js";
import { diffView, hidesSomething } from "./diff.js";

const DIFFS_PER_PAGE = 20;
const STATES = {
  pending: ["warn", "Waiting"],
  approved: ["good", "Approved"],
  recorded: ["plain", "Recorded"],
} as const;

export class ChangesPage implements Page {
  #listing: Changes | undefined;

  constructor(private readonly frame: Frame) {}

  async load(): Promise<void> {
    const { address } = this.frame;
    const filters = { server: address.get("server"), state: address.get("state") };
    this.#listing = await get<Changes>("changes", {
      ...filters,
      offset: address.offset,
      limit: DIFFS_PER_PAGE,
    });
  }

  view(status: StatusResponse): Child {
    const { address } = this.frame;
    const states = Object.entries(STATES).map(([state, [, word]]): Choice => [state, word]);
    const waiting = this.#listing?.changes.filter(({ state }) => state === "pending") ?? [];
    const filters = filterBar(
      serverFilter(address, status),
      choiceFilter(address, "state", "State", [["", "Any state"], ...states]),
      waiting.length > 1 &&
        actionButton(this.frame, `Approve these ${waiting.length}`, () => this.#approveAll(waiting)),
    );
    return split([filters, this.#listing && this.#results(this.#listing)], undefined);
  }

  #results({ total, pending, changes }: Changes): Child {
    const hint =
      'Changes to tools’ definitions appear here. On a server with "pin": true, they wait for approval.';
    return [
      h(
        "p",
        { class: "totals", role: "status" },
        h("strong", {}, plural(total, "change")),
        `${count(pending)} waiting for approval`,
      ),
      changes.length === 0
        ? empty("No changes to show", hint)
        : changes.map((each) => this.#changeView(each)),
      pager(this.frame.address, total, DIFFS_PER_PAGE),
    ];
  }

  #changeView(change: DefinitionChange): View {
    const { server, tool, digest, at, state, approvedBy, diff } = change;
    const what = diff.every(({ kind }) => kind === "added") ? "New" : "Changed";
    const [tone, word] = STATES[state];
    return h(
      "article",
      // With the digest in the key, a button never passes to a definition other than the one it was beside.
      { key: `${server}/${tool} ${digest} ${at}`, class: "change", tabindex: -1 },
      h(
        "div",
        { class: "heading" },
        h("h2", {}, h("span", { class: "quiet" }, `${server} / `), visible(tool)),
        badge(tone, word),
        hidesSomething(diff) && badge("bad", "Has invisible characters"),
        h(
          "span",
          { class: "muted" },
          `${what} ${dateAndTime(at)}`,
          approvedBy && [" · approved by ", visible(approvedBy)],
        ),
        state === "pending" &&
          actionButton(this.frame, "Approve", () => this.#approve([change]), `Approve ${server}/${tool}`),
      ),
      diffView(diff),
    );
  }

  async #approveAll(changes: readonly DefinitionChange[]): Promise<void> {
    const question = `Approve ${plural(changes.length, "definition")}?`;
    if (await confirmed(question, "Hosts get these tools as they are shown on this page.", "Approve"))
      await this.#approve(changes);
  }

  #approve(changes: readonly DefinitionChange[]): Promise<void> {
    // The button is about to go, and the focus would go with it.
    document.activeElement?.closest("article")?.focus({ preventScroll: true });
    const approval: Approval = {
      changes: changes.map(({ server, tool, digest }) => ({ server, tool, digest })),
    };
    return this.frame.act(
      ({ approved }: Approved) => `Approved ${plural(approved, "definition")}.`,
      () => post("approve", approval),
    );
  }
}
