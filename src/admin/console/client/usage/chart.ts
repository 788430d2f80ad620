import type { UsageDay } from "../../../../usage/contract.js";
import { h, type View } from "../core/view.js";

const HEIGHT = 100;
/** A short period keeps to the right, so that its bars are not stretched. */
const MIN_SLOTS = 7;
const STEPS: Readonly<Record<string, number>> = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -7,
  PageUp: 7,
  Home: -Infinity,
  End: Infinity,
};

export interface DayChart {
  readonly title: string;
  readonly measure: (day: UsageDay) => number;
  readonly format: (value: number) => string;
  /** The class of its bars. */
  readonly tone: "calls" | "failures";
  readonly describe: (day: UsageDay) => string;
}

/** One bar for each day. It is a slider, so that keys choose a day and a screen reader says its figures. */
export function dayChart(
  { title, measure, format, tone, describe }: DayChart,
  days: readonly UsageDay[],
  chosen: number,
  choose: (index: number) => void,
): View {
  const peak = Math.max(...days.map(measure));
  const slots = Math.max(MIN_SLOTS, days.length);
  const first = days.length - slots;
  const gap = days.length > 100 ? 0 : 0.1;
  const bar = (day: UsageDay, x: number): string => {
    const height = Math.max(1, (0.94 * HEIGHT * measure(day)) / peak).toFixed(1);
    return measure(day) > 0 ? `M${x + gap} ${HEIGHT}v-${height}h${1 - 2 * gap}V${HEIGHT}z` : "";
  };
  const column = (x: number): string => `M${x} 0h1V${HEIGHT}h-1z`;
  const moveTo = (index: number): void => {
    const next = Math.max(0, Math.min(days.length - 1, index));
    if (next !== chosen) choose(next);
  };
  const onkeydown = (event: KeyboardEvent): void => {
    const step = STEPS[event.key];
    if (step === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    moveTo(chosen + step);
  };
  const point = ({ clientX, currentTarget }: PointerEvent): void => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    moveTo(first + Math.floor((slots * (clientX - left)) / width));
  };
  const day = days[chosen]!;
  const reading = `${day.day}: ${day.isCounted ? describe(day) : "not counted"}`;
  const slider = {
    role: "slider",
    tabindex: 0,
    "aria-label": `${title} by day`,
    "aria-valuemin": 0,
    "aria-valuemax": days.length - 1,
    "aria-valuenow": chosen,
    "aria-valuetext": reading,
  };
  return h(
    "figure",
    { class: "card" },
    h(
      "figcaption",
      {},
      h("strong", {}, title),
      peak > 0 && h("span", { class: "peak" }, `peak ${format(peak)}`),
    ),
    h(
      "div",
      { ...slider, onkeydown, onpointermove: point, onpointerdown: point },
      h(
        "svg",
        {
          class: "chart",
          "aria-hidden": true,
          viewBox: `${first} 0 ${slots} ${HEIGHT}`,
          preserveAspectRatio: "none",
        },
        h("path", {
          class: "uncounted",
          d: days.map((each, x) => (each.isCounted ? "" : column(x))).join(""),
        }),
        h("path", { class: tone, d: days.map(bar).join("") }),
        h("path", { class: "chosen", d: column(chosen) }),
      ),
    ),
    h("div", { class: "axis" }, h("span", {}, first === 0 && days[0]!.day), h("span", {}, days.at(-1)!.day)),
    h("p", { class: "reading", "aria-hidden": true }, reading),
  );
}
