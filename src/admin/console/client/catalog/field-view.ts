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

export function fieldView(field: FormField, { id, value, problem, change }: FieldState): View {
  const { name, type, isRequired, description, choices, preset } = field;
  const props = {
    id,
    value,
    oninput: (event: Event) => change(valueOf(event)),
    "aria-required": isRequired,
    "aria-invalid": problem !== undefined,
    "aria-describedby": `${id}-help`,
  };
  const typing = { ...props, placeholder: preset, autocomplete: "off", spellcheck: "false" };
  const control = choices
    ? h(
        "select",
        props,
        ["", ...choices].map((each) =>
          h("option", { value: each }, each || (preset ? `Default: ${preset}` : "Not set")),
        ),
      )
    : type === "json"
      ? h("textarea", { ...typing, rows: 4 })
      : h("input", typing);
  const kind = `${type === "json" ? "JSON" : type}${isRequired ? ", required" : ""}`;
  return h(
    "div",
    { key: id, class: "field" },
    h("label", { for: id }, visible(name), " ", h("span", { class: "quiet" }, kind)),
    control,
    h(
      "div",
      { id: `${id}-help` },
      problem && h("span", { class: "fail line" }, `✕ ${problem}`),
      description && h("span", { class: "muted" }, visible(description)),
    ),
  );
}
