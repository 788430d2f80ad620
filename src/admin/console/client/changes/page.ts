import type { DefinitionChange } from "../../../../catalog/definition-change.js";
import type { Approval, Approved, Changes, StatusResponse, Withdrawn } from "../../../api/contract.js";
import { ApiRequestError, get, post } from "../core/api.js";
import type { Frame, Page } from "../core/page.js";
import { h, type Child, type View } from "../core/view.js";
import { confirmed } from "../components/confirm.js";
import { actionButton, badge, button, empty } from "../components/controls.js";
import { choiceFilter, filterBar, serverFilter, type Choice } from "../components/filters.js";
import { count, dateAndTime, plural } from "../components/format.js";
import { split } from "../components/pane.js";
import { pager } from "../components/table.js";
import { visible } from "../components/visible.js";
import { diffView, hidesSomething } from "./diff.js";
import { keyOf, ShownChanges } from "./shown-changes.js";

const DIFFS_PER_PAGE = 20;
const STATES = {
  pending: ["warn", "Waiting"],
  approved: ["good", "Approved"],
  recorded: ["plain", "Recorded"],
  removed: ["plain", "Removed"],
} as const;

const named = (changes: readonly DefinitionChange[]): Approval => ({
  changes: changes.map(({ server, tool, digest }) => ({ server, tool, digest })),
});

export class ChangesPage implements Page {
  #shown: ShownChanges | undefined;
  /** A list that was asked for before an action may not show that action. */
  #actions = 0;

  constructor(private readonly frame: Frame) {}

  async load(): Promise<void> {
    const { address } = this.frame;
    const filters = { server: address.get("server"), state: address.get("state"), offset: address.offset };
    const [query, actions] = [JSON.stringify(filters), this.#actions];
    const latest = await get<Changes>("changes", { ...filters, limit: DIFFS_PER_PAGE });
    if (this.#shown?.query !== query) this.#shown = new ShownChanges(query, latest);
    else if (actions === this.#actions) this.#shown.update(latest);
  }

  view(status: StatusResponse): Child {
    const { address } = this.frame;
    const states = Object.entries(STATES).map(([state, [, word]]): Choice => [state, word]);
    const filters = filterBar(
      serverFilter(address, status),
      choiceFilter(address, "state", "State", [["", "Any state"], ...states]),
      this.#shown && this.#pageActions(this.#shown),
    );
    return split([filters, this.#shown && this.#results(this.#shown)], undefined);
  }

  #pageActions(shown: ShownChanges): View {
    const waiting = shown.rows.filter(({ state }) => state === "pending");
    const showLatest = (): void => {
      shown.showLatest();
      this.frame.draw();
    };
    return h(
      "div",
      { class: "pair" },
      button(shown.unseen > 0 ? `Show ${shown.unseen} new` : "Show the latest", !shown.isLatest, showLatest),
      this.#action(
        waiting.length > 1,
        waiting.length > 1 ? `Approve these ${waiting.length}` : "Approve these",
        () => this.#approveAll(waiting),
      ),
    );
  }

  /** One that does not apply keeps its place. */
  #action(applies: boolean, text: string, press: () => unknown, label?: string): View {
    return applies ? actionButton(this.frame, text, press, label) : button(text, false, press, label);
  }

  #results({ latest: { total, pending }, rows }: ShownChanges): Child {
    const hint =
      'Changes to tools’ definitions appear here. On a server with "pin": true, they wait for approval.';
    return [
      h(
        "p",
        { class: "totals", role: "status" },
        h("strong", {}, plural(total, "change")),
        `${count(pending)} waiting for approval`,
      ),
      rows.length === 0 ? empty("No changes to show", hint) : rows.map((each) => this.#changeView(each)),
      pager(this.frame.address, total, DIFFS_PER_PAGE),
    ];
  }

  #changeView(change: DefinitionChange): View {
    const { server, tool, at, state, approvedBy, diff } = change;
    const what =
      state === "removed" ? "Noticed" : diff.every(({ kind }) => kind === "added") ? "New" : "Changed";
    const [tone, word] = STATES[state];
    const hasButtons = state === "pending" || state === "approved";
    return h(
      "article",
      // With the digest in the key, a button never passes to a definition other than the one it was beside.
      { key: keyOf(change), class: "change" },
      h(
        "div",
        { class: "heading" },
        h("h2", {}, h("span", { class: "quiet" }, `${server} / `), visible(tool)),
        hidesSomething(diff) && badge("bad", "Has invisible characters"),
        h(
          "div",
          { class: hasButtons ? "pair" : "pair vacant" },
          this.#action(
            state === "approved",
            "Withdraw",
            () => this.#withdraw(change),
            `Withdraw ${server}/${tool}`,
          ),
          this.#action(
            state === "pending",
            "Approve",
            () => this.#approve([change]),
            `Approve ${server}/${tool}`,
          ),
        ),
      ),
      h(
        "p",
        { class: "muted clipped" },
        badge(tone, word),
        approvedBy && [" by ", visible(approvedBy), " ·"],
        ` ${what} ${dateAndTime(at)}`,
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
    return this.frame.act(
      ({ approved }: Approved) => `Approved ${plural(approved, "definition")}.`,
      async () => {
        const done = await post<Approved>("approve", named(changes));
        if (done.approved === 0) throw new ApiRequestError(409, done.notes.join("\n"));
        if (done.approved === changes.length) this.#restate(changes, "approved");
        return done;
      },
    );
  }

  #withdraw(change: DefinitionChange): Promise<void> {
    return this.frame.act(
      () => "Withdrew the approval. Hosts no longer get this definition.",
      async () => {
        const done = await post<Withdrawn>("withdraw", named([change]));
        if (done.withdrawn === 0) throw new ApiRequestError(409, done.notes.join("\n"));
        this.#restate([change], "pending");
        return done;
      },
    );
  }

  /** Under a filter, or on a long list, the next poll no longer has these. */
  #restate(changes: readonly DefinitionChange[], state: DefinitionChange["state"]): void {
    this.#actions++;
    this.#shown?.restate(changes, state);
  }
}
