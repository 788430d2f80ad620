import type { TrafficSample } from "../../../api/contract.js";
import { h, type Child, type View } from "../core/view.js";
import { count, duration, plural, span } from "../components/format.js";
import { combined } from "./traffic.js";

const HEIGHT = 100;
/** A short history keeps to the right, so that its bars are not stretched. */
const MIN_SLOTS = 60;

type Measure = (sample: TrafficSample) => number | undefined;

const peakOf = (samples: readonly TrafficSample[], measure: Measure): number =>
  Math.max(0, ...samples.map((each) => measure(each) ?? 0));
const slowest: Measure = ({ meanMs = 0, p95Ms = 0 }) => Math.max(meanMs, p95Ms);
const heightOf = (value: number, peak: number): string =>
  (HEIGHT - (0.94 * HEIGHT * value) / (peak || 1)).toFixed(1);

/** One unit wide for each sample, and stretched to its box. */
function drawing(
  label: string,
  samples: readonly TrafficSample[],
  paths: Readonly<Record<string, string>>,
): View {
  const slots = Math.max(MIN_SLOTS, samples.length);
  const viewBox = `${samples.length - slots} 0 ${slots} ${HEIGHT}`;
  return h(
    "svg",
    { class: "chart", role: "img", "aria-label": label, viewBox, preserveAspectRatio: "none" },
    Object.entries(paths).map(([name, d]) => h("path", { class: name, d })),
  );
}

function bars(samples: readonly TrafficSample[], measure: Measure, peak: number): string {
  const bar = (value: number | undefined, x: number): string =>
    value ? `M${x + 0.1} ${HEIGHT}V${heightOf(value, peak)}h.8V${HEIGHT}z` : "";
  return samples.map(measure).map(bar).join("");
}

/** It breaks where there was no call. A lone sample is a dot. */
function line(samples: readonly TrafficSample[], measure: Measure, peak: number): string {
  const values = samples.map(measure);
  const step = (value: number | undefined, x: number): string =>
    value === undefined
      ? ""
      : `${values[x - 1] === undefined ? "M" : "L"}${x + 0.5} ${heightOf(value, peak)}h.01`;
  return values.map(step).join("");
}

export function callsChart(samples: readonly TrafficSample[]): View {
  const { calls, failures } = combined(samples);
  const peak = peakOf(samples, (each) => each.calls);
  return drawing(`${plural(calls, "call")}, ${count(failures)} failed`, samples, {
    calls: bars(samples, (each) => each.calls, peak),
    failures: bars(samples, (each) => each.failures, peak),
  });
}

export function latencyChart(samples: readonly TrafficSample[], withTail = false): View {
  const peak = peakOf(samples, withTail ? slowest : (each) => each.meanMs);
  const { meanMs } = combined(samples);
  return drawing(meanMs === undefined ? "No latency measured" : `Mean latency ${duration(meanMs)}`, samples, {
    tail: withTail ? line(samples, (each) => each.p95Ms, peak) : "",
    mean: line(samples, (each) => each.meanMs, peak),
  });
}

/** Both charts at full size, with their scales and keys. */
export function figures(samples: readonly TrafficSample[], stepMs: number): Child {
  const since = `${span(Math.max(MIN_SLOTS, samples.length) * stepMs)} ago`;
  const figure = (title: string, keys: Record<string, string>, peak: string, chart: View): View =>
    h(
      "figure",
      {},
      h(
        "figcaption",
        {},
        h("strong", {}, title),
        Object.entries(keys).map(([name, text]) => h("span", { class: `key ${name}` }, text)),
        h("span", { class: "peak" }, `peak ${peak}`),
      ),
      chart,
      h("div", { class: "axis" }, h("span", {}, since), h("span", {}, "now")),
    );
  const busiest = `${count(peakOf(samples, (each) => each.calls))} in ${span(stepMs)}`;
  return [
    figure("Calls", { calls: "all", failures: "failed" }, busiest, callsChart(samples)),
    figure(
      "Latency",
      { mean: "mean", tail: "p95" },
      duration(peakOf(samples, slowest) || undefined),
      latencyChart(samples, true),
    ),
  ];
}
