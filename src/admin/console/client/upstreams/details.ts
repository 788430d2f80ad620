import type { ServerStatus } from "../../../../telemetry/status.js";
import type { ActionResponse, ServerAction, ServerLog, Traffic } from "../../../api/contract.js";
import { ApiRequestError, post } from "../core/api.js";
import type { Frame } from "../core/page.js";
import { h, type Child, type View } from "../core/view.js";
import { confirmed } from "../components/confirm.js";
import { actionButton, badge, facts, textBlock } from "../components/controls.js";
import { count, dateAndTime, plural, timeOfDay } from "../components/format.js";
import { visible } from "../components/visible.js";
import { figures } from "./charts.js";
import { breakerOf, cacheHitsOf, stateBadge, urgencyOf } from "./state.js";

export const serverPath = (name: string, rest: string): string =>
  `servers/${encodeURIComponent(name)}/${rest}`;

export function serverDetails(
  frame: Frame,
  server: ServerStatus,
  traffic: Traffic | undefined,
  log: ServerLog | undefined,
): Child {
  const { name, reason, lastError, items, openCircuits, addresses, withheld, heardAt } = server;
  const linkTo = (page: string, value: number, kind = ""): Child =>
    value === 0
      ? "0"
      : h("a", { href: `/admin/${page}?server=${name}${kind && `&kind=${kind}`}` }, count(value));
  const charts = traffic && figures(traffic.servers[name] ?? [], traffic.stepMs);
  // Of a server in trouble, its errors are wanted first.
  const isInTrouble = urgencyOf(server) > 0;
  return [
    h("p", {}, stateBadge(server, frame.isLive), " ", reason && visible(reason)),
    withheld > 0 &&
      h(
        "p",
        {},
        h("a", { href: `/admin/changes?server=${name}` }, `${plural(withheld, "tool")} withheld`),
        " until approved.",
      ),
    h("p", { class: "muted" }, heardAt ? `Last heard from ${dateAndTime(heardAt)}` : "Not heard from yet"),
    actions(frame, name),
    facts({
      ...(server.file ? { File: visible(server.file) } : {}),
      Transport: server.transport,
      Era: server.era ?? "not known",
      Breaker: breakerOf(server),
      "Cache hits": cacheHitsOf(server),
      Tools:
        server.state === "per_caller"
          ? h("a", { href: `/admin/catalog?server=${name}` }, "each caller’s")
          : linkTo("catalog", items.tools),
      Prompts: linkTo("catalog", items.prompts, "prompts"),
      Resources: linkTo("catalog", items.resources, "resources"),
      Templates: linkTo("catalog", items.templates, "templates"),
      Calls: linkTo("calls", server.calls.total),
      Running: count(server.running),
      Queued: count(server.queued),
    }),
    !isInTrouble && charts,
    lastError && [
      h("h3", {}, "Last error"),
      h(
        "p",
        {},
        visible(lastError.reason),
        h("span", { class: "muted line" }, `${lastError.code} · ${dateAndTime(lastError.at)}`),
      ),
    ],
    openCircuits.length > 0 && [
      h("h3", {}, "Open circuits"),
      textBlock("Open circuits", visible(openCircuits.join("\n"))),
    ],
    addresses.length > 0 && [h("h3", {}, "URLs"), addresses.map((each) => addressLine(each, frame.isLive))],
    h("h3", {}, "Log and stderr, newest first"),
    log &&
      (log.lines.length > 0
        ? textBlock("Log", log.lines.toReversed().map(logLine))
        : h("p", { class: "muted" }, "Nothing has been logged.")),
    isInTrouble && charts,
  ];
}

function actions(frame: Frame, name: string): View {
  const run = (verb: ServerAction, success: string): Promise<void> =>
    frame.act(
      () => success,
      async () => {
        const done = await post<ActionResponse>(serverPath(name, verb));
        // These actions have notes only on what went wrong.
        if (done.notes.length > 0) throw new ApiRequestError(502, `${name}: ${done.notes.join("\n")}`);
        return done;
      },
    );
  const restart = async (): Promise<void> => {
    const detail = "Its processes and connections are replaced, and what they hold in memory is lost.";
    if (await confirmed(`Restart ${name}?`, detail, "Restart")) await run("restart", `Restarted ${name}.`);
  };
  return h(
    "div",
    { class: "actions" },
    actionButton(frame, "Refresh lists", () => run("refresh", `Refreshed ${name}.`)),
    actionButton(frame, "Restart", restart),
    actionButton(frame, "Reset breaker", () => run("reset", `Reset the breaker of ${name}.`)),
  );
}

function addressLine({ url, isUp, reason }: ServerStatus["addresses"][number], isLive: boolean): View {
  const state =
    isLive && (isUp ? badge("good", "Up") : reason ? badge("bad", "Down") : badge("plain", "Not tried yet"));
  return h(
    "p",
    {},
    state,
    " ",
    h("code", {}, url),
    reason && h("span", { class: "muted line" }, visible(reason)),
  );
}

function logLine({ at, level, text, stream }: ServerLog["lines"][number]): View {
  const prefix = h("span", { class: "quiet" }, `${timeOfDay(at)} ${(stream ?? level).padEnd(6)} `);
  return h("span", { key: `${at} ${text}`, class: "entry" }, prefix, h("span", {}, visible(text)));
}
