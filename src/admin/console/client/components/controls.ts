import type { Frame } from "../core/page.js";
import { h, type Child, type View } from "../core/view.js";
import { visible } from "./visible.js";

export type Tone = "good" | "warn" | "bad" | "plain";

const SIGNS: Record<Tone, string> = { good: "✓", warn: "▲", bad: "✕", plain: "○" };

/** A state as a word and a shape, so that it does not rest on colour. */
export function badge(tone: Tone, text: string): View {
  return h("span", { class: `state ${tone}` }, h("span", { "aria-hidden": true }, SIGNS[tone]), text);
}

export function banner(tone: Tone, title: string, text: string, more?: Child): View {
  return h(
    "div",
    { class: `banner ${tone}`, role: "alert" },
    h("strong", {}, title),
    h("span", { class: "prose" }, visible(text)),
    more,
  );
}

/** `aria-disabled`, since a button that is `disabled` drops the keyboard's focus. */
export function button(
  text: string,
  isEnabled: boolean,
  press: (event: MouseEvent) => unknown,
  label?: string,
): View {
  const onclick = (event: MouseEvent): unknown => isEnabled && press(event);
  return h("button", { type: "button", "aria-disabled": !isEnabled, "aria-label": label, onclick }, text);
}

/** The second click of a double click does nothing, whatever has come under the pointer. */
export function actionButton(frame: Frame, text: string, press: () => unknown, label?: string): View {
  return button(text, frame.isLive && !frame.isActing, ({ detail }) => detail < 2 && press(), label);
}

export function empty(title: string, hint: string): View {
  return h("div", { class: "empty" }, h("strong", {}, title), h("span", { class: "muted" }, hint));
}

export function facts(pairs: Readonly<Record<string, Child>>): View {
  const rows = Object.entries(pairs).map(([term, value]) =>
    h("div", {}, h("dt", {}, term), h("dd", {}, value)),
  );
  return h("dl", { class: "facts" }, rows);
}

/** A block of text that the keyboard can scroll. */
export function textBlock(label: string, content: Child): View {
  return h("pre", { class: "scrolls", tabindex: 0, role: "group", "aria-label": label }, content);
}

export const valueOf = ({ target }: Event): string => (target as HTMLInputElement).value;
