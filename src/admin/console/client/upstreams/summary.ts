import type { StatusResponse, Traffic } from "../../../api/contract.js";
import { h, type Child, type View } from "../core/view.js";
import { count, duration, NOTHING, plural, span } from "../components/format.js";
import { callsChart, latencyChart } from "./charts.js";
import { isUp, urgencyOf } from "./state.js";
import { combined, overall, sum } from "./traffic.js";

function tile(title: string, value: string, note: string, chart?: Child): View {
  return h(
    "div",
    { class: "card tile" },
    h(
      "div",
      {},
      h("span", { class: "muted" }, title),
      h("strong", {}, value),
      h("span", { class: "muted" }, note),
    ),
    chart,
  );
}

export function summary(status: StatusResponse, traffic: Traffic | undefined, isLive: boolean): View {
  const { servers, pools } = status;
  const samples = overall(Object.values(traffic?.servers ?? {}));
  const { calls, failures, meanMs } = combined(samples);
  const troubled = servers.filter(urgencyOf).length;
  const up = servers.filter(isUp).length;
  const attention =
    troubled === 0
      ? "None needs attention"
      : `${count(troubled)} ${troubled === 1 ? "needs" : "need"} attention`;
  const period = traffic && samples.length > 0 ? `, last ${span(samples.length * traffic.stepMs)}` : "";
  return h(
    "section",
    { class: "tiles", "aria-label": "Summary" },
    tile(
      "Servers up",
      `${isLive ? count(up) : NOTHING} of ${count(servers.length)}`,
      isLive ? attention : "Not known now",
    ),
    tile(
      "Tools",
      count(sum(servers, ({ items }) => items.tools)),
      `${plural(pools.sessions.used, "session")} · ${plural(pools.streams.used, "stream")}`,
    ),
    tile(`Calls${period}`, count(calls), `${count(failures)} failed`, callsChart(samples)),
    tile(
      "Mean latency",
      duration(meanMs),
      `${count(sum(servers, ({ running }) => running))} running now`,
      latencyChart(samples),
    ),
  );
}
