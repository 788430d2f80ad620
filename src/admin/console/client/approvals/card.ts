import type { HeldCall } from "../../../api/contract.js";
import { badge, button, textBlock, type Tone } from "../components/controls.js";
import { count, dateAndTime, indented } from "../components/format.js";
import { h, type Child, type View } from "../core/view.js";

export type Answer = "allow" | "deny";

export interface Card {
  call: HeldCall;
  /** As they first were, since a reload of the config must not change the card's height. */
  readonly messages: readonly string[];
  readonly arguments: Child;
  /** It has expired, or the reader may no longer see it. */
  isGone?: boolean;
  isSending?: boolean;
  problem?: string | undefined;
}

/** A run of the escapes that the gateway wrote for hidden characters. An escaped backslash starts none. */
const ESCAPES = /(\\\\|(?:\\u[\da-f]{4})+)/;
/** Past either, the block may have to be scrolled. */
const [SHORT_LINES, SHORT_LENGTH] = [12, 400];

const isHidden = (part: string, index: number): boolean => index % 2 === 1 && part !== "\\\\";

export function argumentsView(json: string): Child {
  const text = indented(json);
  const parts = text.split(ESCAPES);
  const lines = text.split("\n").length;
  const isLong = lines > SHORT_LINES || text.length > SHORT_LENGTH;
  const marked = parts.map((part, index) =>
    isHidden(part, index) ? h("mark", { title: "Invisible characters" }, part) : part,
  );
  return [
    h(
      "div",
      { class: "heading" },
      h("h3", {}, "Arguments"),
      parts.some(isHidden) && badge("bad", "Has invisible characters"),
      isLong &&
        h(
          "span",
          { class: "muted" },
          `${count(json.length)} characters in ${count(lines)} lines. Read to the end.`,
        ),
    ),
    textBlock("Arguments", marked),
  ];
}

export function cardView(card: Card, send: (answer: Answer) => unknown): View {
  const { id, server, name, caller, host, earlier, createdAt, isOwn, mayAllow, mayDeny } = card.call;
  const isActive = !card.isGone && !card.isSending;
  const [yes, no] = isOwn ? ["Confirm", "Cancel"] : ["Approve", "Deny"];
  const what = `${server}/${name} for ${caller}`;
  const [tone, word, detail] = stateOf(card);
  return h(
    "article",
    { key: id, class: "card held-call", "aria-label": what },
    h("h2", {}, h("span", { class: "quiet" }, `${server} / `), h("bdi", {}, name)),
    h(
      "p",
      { class: "muted" },
      h("strong", {}, h("bdi", {}, isOwn ? "You" : caller)),
      ` asked on ${dateAndTime(createdAt)}`,
      host && [", from a host that calls itself ", h("bdi", {}, host)],
    ),
    card.messages.map((message) => h("p", {}, message)),
    earlier &&
      h(
        "p",
        { class: "notice warn" },
        `The same call ${earlier.outcome === "ran" ? "already ran" : "was denied"} on ${dateAndTime(earlier.at)}.`,
      ),
    card.arguments,
    h(
      "div",
      { class: "answer" },
      button(yes, isActive && mayAllow, () => send("allow"), `${yes} ${what}`),
      button(no, isActive && mayDeny, () => send("deny"), `${no} ${what}`),
      h("p", { role: "status" }, badge(tone, word), " ", h("span", { class: "muted" }, detail)),
    ),
  );
}

function stateOf({ call, isGone, problem }: Card): [Tone, string, string] {
  const { state, approvedBy, deniedBy, waitsFor, expiresAt } = call;
  const by = approvedBy.length > 0 ? `Approved by ${approvedBy.join(", ")}. ` : "";
  if (state === "ran") return ["good", "Sent", by];
  if (state === "denied") return ["bad", "Denied", `By ${deniedBy}.`];
  if (isGone) return ["plain", "No longer waiting", ""];
  if (problem) return ["bad", "Not done", problem];
  if (state === "approved") return ["good", "Allowed", `${by}It runs when the call is made again.`];
  const whom =
    state === "needs_confirmation" ? "you" : waitsFor.map((each) => each.join(" or ")).join(", and ");
  return ["warn", "Waiting", `${by}For ${whom}, until ${dateAndTime(expiresAt)}.`];
}
