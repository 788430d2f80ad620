import type { HeldCall, HeldCallDetails, HeldCalls } from "../../../api/contract.js";
import { empty } from "../components/controls.js";
import { plural } from "../components/format.js";
import { ApiRequestError, explain, get, post } from "../core/api.js";
import { Poller } from "../core/poller.js";
import { Region } from "../core/region.js";
import { h, type Child } from "../core/view.js";
import { argumentsView, cardView, type Answer, type Card } from "./card.js";

/** Each poll reads every request in the store. */
const POLL_MS = 5000;
const MAX_CARDS = 200;

/** A card keeps its place and its size until the page is loaded again, and new ones go last, so nothing moves. */
export class ApprovalsPage {
  readonly #region: Region;
  readonly #poller = new Poller(() => this.#poll(), POLL_MS);
  readonly #cards = new Map<string, Card>();
  /** Set for a link to one call. */
  readonly #only = new URLSearchParams(location.search).get("id");
  #isLoaded = false;
  #problem: Child;
  #leftOut = 0;
  /** A list that was asked for before an answer may not show that answer. */
  #answers = 0;

  constructor(private readonly root: HTMLElement) {
    this.#region = new Region(root);
  }

  start(): void {
    document.addEventListener("visibilitychange", () => this.#poller.now());
    this.#draw();
    this.#poller.now();
  }

  async #poll(): Promise<void> {
    try {
      const answers = this.#answers;
      const calls = await this.#load();
      if (answers === this.#answers) await this.#take(calls);
      this.#isLoaded = true;
      this.#problem = undefined;
    } catch (error) {
      const isSignedOut = error instanceof ApiRequestError && error.status === 401;
      this.#problem = isSignedOut
        ? ["You are signed out. ", h("a", { href: location.href }, "Sign in again")]
        : `Not up to date. ${explain(error)}`;
    }
    this.#draw();
  }

  async #load(): Promise<readonly HeldCall[]> {
    if (!this.#only) return (await get<HeldCalls>("approvals")).approvals;
    try {
      return [await get<HeldCall>(`approvals/${encodeURIComponent(this.#only)}`)];
    } catch (error) {
      if (error instanceof ApiRequestError && error.status === 404) return [];
      throw error;
    }
  }

  async #take(calls: readonly HeldCall[]): Promise<void> {
    const byId = new Map(calls.map((call) => [call.id, call]));
    for (const [id, card] of this.#cards) {
      card.isGone = !byId.has(id);
      card.call = byId.get(id) ?? card.call;
    }
    const isWanted = ({ id, state }: HeldCall): boolean =>
      this.#only ? id === this.#only : state !== "ran" && state !== "denied";
    const added = calls
      .filter((call) => isWanted(call) && !this.#cards.has(call.id))
      .sort((one, other) => Number(other.mayAllow) - Number(one.mayAllow));
    this.#leftOut = added.splice(MAX_CARDS - this.#cards.size).length;
    const details = await Promise.allSettled(added.map(({ id }) => get<HeldCallDetails>(`approvals/${id}`)));
    // One that could not be read is tried again at the next poll.
    for (const each of details)
      if (each.status === "fulfilled")
        this.#cards.set(each.value.id, {
          call: each.value,
          messages: each.value.messages,
          arguments: argumentsView(each.value.arguments),
        });
  }

  async #answer(card: Card, answer: Answer): Promise<void> {
    card.isSending = true;
    card.problem = undefined;
    this.#draw();
    try {
      card.call = await post<HeldCall>(`approvals/${card.call.id}/${answer}`);
    } catch (error) {
      card.problem = explain(error);
    }
    this.#answers++;
    card.isSending = false;
    this.#draw();
    this.#poller.now();
  }

  #draw(): void {
    const cards = [...this.#cards.values()];
    const waiting = cards.filter(({ call, isGone }) => call.mayAllow && !isGone).length;
    const summary = this.#only
      ? this.root.dataset.hasList === "true" && h("a", { href: location.pathname }, "Show all calls")
      : this.#isLoaded && `${plural(waiting, "call")} waiting for you`;
    const [title, hint] = this.#only
      ? ["This call is not here", "It has expired, or is not yours to answer."]
      : ["No call is waiting", "Calls that you may approve, and your own, appear here as they are made."];
    this.#region.show(
      h("p", { class: "muted" }, "A yes lets one call run once, with exactly the arguments that are shown."),
      h(
        "p",
        { class: `clipped summary ${this.#problem ? "fail" : ""}`, role: "status" },
        this.#problem ?? summary,
      ),
      cards.map((card) => cardView(card, (answer) => this.#answer(card, answer))),
      this.#isLoaded && cards.length === 0 && h("div", { class: "card" }, empty(title, hint)),
      this.#leftOut > 0 &&
        h("p", {}, h("a", { href: location.pathname }, `Load again for ${this.#leftOut} more`)),
    );
  }
}
