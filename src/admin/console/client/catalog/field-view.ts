import { h, type View } from "../core/view.js";
import { valueOf } from "../components/controls.js";
import { visible } from "../components/visible.js";
import type { FormField } from "./fields.js";

export interface FieldState {
  readonly id: string;
  readonly value: string;
  readonly problem: string | undefined;
  readonly change: (value: string) => void;
}

const MAX_ROWS = 16;

/** A text goes without its quotes, so that typing its first letters picks it. */
const labelOf = (json: string): string => (json.startsWith('"') && (JSON.parse(json) as string)) || json;

export function fieldView(field: FormField, { id, value, problem, change }: FieldState): View {
  const { name, type, isRequired, description, choices, preset, skeleton } = field;
  const props = {
    id,
    value,
    oninput: (event: Event) => change(valueOf(event)),
    "aria-required": isRequired,
    "aria-invalid": problem !== undefined,
    "aria-describedby": `${id}-help`,
  };
  const typing = { ...props, placeholder: preset, autocomplete: "off", spellcheck: "false" };
  const rows = Math.min(Math.max(value.split("\n").length, type === "json" ? 4 : 1), MAX_ROWS);
  // In a text of one line, Enter runs the tool as it does in any other field.
  const onkeydown = (event: KeyboardEvent): void => {
    const runs = event.ctrlKey || event.metaKey || (rows === 1 && !event.shiftKey);
    if (event.key !== "Enter" || event.isComposing || !runs) return;
    event.preventDefault();
    (event.target as HTMLTextAreaElement).form?.requestSubmit();
  };
  const control = choices
    ? h(
        "select",
        props,
        h("option", { value: "" }, preset ? `(default: ${labelOf(preset)})` : "(not set)"),
        choices.map((each) => h("option", { value: each }, labelOf(each))),
      )
    : type === "json" || type === "string"
      ? h("textarea", { ...typing, rows, onkeydown })
      : h("input", typing);
  const kind = `${choices ? "choice" : type === "json" ? "JSON" : type}${isRequired ? ", required" : ""}`;
  const outline = (event: Event): void => {
    event.preventDefault();
    change(skeleton!);
    document.getElementById(id)?.focus();
  };
  return h(
    "div",
    { key: id, class: "field" },
    h("label", { for: id }, visible(name), " ", h("span", { class: "quiet" }, kind)),
    control,
    skeleton &&
      !choices &&
      value === "" &&
      h("button", { type: "button", class: "link", onclick: outline }, "Start from a skeleton"),
    h(
      "div",
      { id: `${id}-help` },
      problem && h("span", { class: "fail line" }, `✕ ${problem}`),
      description && h("span", { class: "muted" }, visible(description)),
    ),
  );
}
