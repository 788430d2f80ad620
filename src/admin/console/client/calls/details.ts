import type { FailureCause, RecentCall } from "../../../api/contract.js";
import { h, type Child, type View } from "../core/view.js";
import { badge, facts, textBlock } from "../components/controls.js";
import { duration, NOTHING } from "../components/format.js";
import { visible } from "../components/visible.js";

const OUTCOME_WORDS: Readonly<Record<string, string>> = { ok: "OK", error: "Server error" };
const NO_FAILURE: Readonly<Record<string, string>> = {
  ok: "It was answered. Arguments and results are not kept.",
  input_required: "The caller was asked a question. Their answer comes as another call.",
  task: "The server started a task, which the caller follows with other calls.",
  cancelled: "The caller cancelled it, or went away.",
};

export const outcomeWords = (code: string): string =>
  OUTCOME_WORDS[code] ?? code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");

export const exactTime = (at: number): string =>
  new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function outcomeBadge({ outcome, isDenied, cause }: RecentCall): View {
  if (isDenied) return badge("bad", "Denied");
  if (!cause) return badge(outcome === "ok" ? "good" : "plain", outcomeWords(outcome));
  return badge(outcome === "tool_error" ? "warn" : "bad", outcomeWords(outcome));
}

export function callDetails(call: RecentCall): Child {
  const { at, caller, host, method, server, name, ms, requestId, guards, cause } = call;
  const text = (value: string | undefined): Child =>
    h("span", { class: "prose wide" }, visible(value ?? NOTHING));
  return [
    h("p", {}, outcomeBadge(call), " ", h("span", { class: "muted" }, exactTime(at))),
    cause ? causeOf(call, cause) : h("p", {}, NO_FAILURE[call.outcome]),
    facts({
      Caller: text(caller),
      Host: text(host),
      Server: server
        ? h("a", { href: `/admin?server=${encodeURIComponent(server)}` }, text(server))
        : NOTHING,
      "Its own name": text(server && name),
      Method: text(method),
      Took: duration(ms),
      ...(cause?.code === undefined ? {} : { "Error code": cause.code }),
      ...(cause?.status === undefined ? {} : { "HTTP status": cause.status }),
    }),
    guards && [
      h("h3", {}, "Guards"),
      guards.map(({ guard, verdict, dryRun, by }) =>
        h(
          "p",
          {},
          text(
            `${guard}: ${verdict.replaceAll("_", " ")}${by ? ` by ${by}` : ""}${dryRun ? " (dry run)" : ""}`,
          ),
        ),
      ),
    ],
    h("h3", {}, "Request id, as in the log and the audit trail"),
    h("p", {}, h("code", {}, requestId)),
  ];
}

function causeOf({ outcome, server }: RecentCall, cause: FailureCause): Child {
  const { text, isPersonal, sent } = cause;
  const title = outcome === "error" || outcome === "tool_error" ? "The error" : "What the caller was told";
  const absence = isPersonal
    ? "The text is left out, as it comes from this person's own account or script. It is kept only while audit.arguments is on."
    : "It came with no text.";
  return [
    cause.decidedBy && h("p", { class: "prose" }, deciderOf(cause, server ?? "")),
    h("h3", {}, title),
    text ? textBlock(title, visible(text)) : h("p", { class: "muted" }, absence),
    sent !== undefined &&
      h("p", { class: "muted" }, sent ? "The server may have run it." : "The server did not run it."),
  ];
}

function deciderOf({ decidedBy, guard, at }: FailureCause, server: string): Child {
  const place = h("code", {}, visible(at ?? ""));
  const changes = h("a", { href: `/admin/changes?server=${encodeURIComponent(server)}` }, "See Changes");
  const sentences: Record<NonNullable<typeof decidedBy>, Child> = {
    rule: ["The rule or view at ", place, " withholds it."],
    read_only_rule: ["The rule at ", place, " allows only read-only tools, and this is not known to be one."],
    no_rule: "No access rule allows it to this caller.",
    personal_key: "The caller may use it, but not with this personal key, which is narrowed.",
    pin: ["Its server is pinned, and its definition had not been approved. ", changes, "."],
    filter: "Its server's includeTools or excludeTools leaves it out.",
    guard: ["The guard ", h("strong", {}, visible(guard ?? "")), " at ", place, " stopped it."],
  };
  return sentences[decidedBy!];
}
