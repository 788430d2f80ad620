import type { CallRequest, CallResponse, CatalogItem } from "../../../api/contract.js";
import { post } from "../core/api.js";
import type { Frame } from "../core/page.js";
import { h, type Child, type View } from "../core/view.js";
import { confirmed } from "../components/confirm.js";
import { button, textBlock } from "../components/controls.js";
import { indented } from "../components/format.js";
import { visible } from "../components/visible.js";
import { fieldView } from "./field-view.js";
import {
  argumentsOf,
  isJsonObject,
  problemWith,
  valuesOf,
  type FormField,
  type FormValues,
} from "./fields.js";
import { failureView, responseView } from "./result-view.js";

const RAW: FormField = {
  name: "Arguments",
  type: "json",
  isRequired: true,
  description: undefined,
  choices: undefined,
  preset: undefined,
};

/** The form with which one tool is tried, and what came of it. */
export class ToolTester {
  #values: FormValues = { typed: new Map(), others: new Map() };
  /** Set while the arguments are edited as JSON. */
  #raw: string | undefined;
  #showsProblems = false;
  #running: AbortController | undefined;
  #outcome: Child;

  constructor(private readonly frame: Frame) {}

  view(item: CatalogItem, fields: readonly FormField[]): View {
    const onsubmit = (event: Event): void => {
      event.preventDefault();
      void this.#submit(item, fields);
    };
    const isRaw = this.#raw !== undefined;
    const mode = (text: string, wantsRaw: boolean): View =>
      h(
        "button",
        { type: "button", "aria-pressed": isRaw === wantsRaw, onclick: () => this.#switch(wantsRaw, fields) },
        text,
      );
    const isRunning = this.#running !== undefined;
    return h(
      "form",
      { onsubmit, "aria-label": "Try it", "aria-busy": isRunning },
      h(
        "div",
        { class: "heading" },
        h("h3", {}, "Try it"),
        h("div", { class: "segments" }, mode("Form", false), mode("JSON", true)),
      ),
      this.#raw === undefined ? this.#fieldViews(fields) : this.#rawView(this.#raw),
      h(
        "div",
        { class: "actions" },
        h("button", { class: "primary", "aria-disabled": isRunning }, isRunning ? "Running…" : "Run"),
        isRunning && button("Cancel", true, ({ detail }) => detail < 2 && this.#running?.abort()),
        h("span", { class: "muted" }, "It runs as you, and for real."),
      ),
      h("div", { id: "outcome", "aria-live": "polite" }, this.#outcome),
    );
  }

  /** Text that is no JSON object cannot be put in the form, so it stays where it is. */
  #switch(wantsRaw: boolean, fields: readonly FormField[]): void {
    if (wantsRaw) this.#raw ??= indented(argumentsOf(fields, this.#values));
    else if (this.#raw !== undefined) {
      const raw = this.#raw.trim() || "{}";
      this.#showsProblems = !isJsonObject(raw);
      if (!this.#showsProblems) [this.#values, this.#raw] = [valuesOf(fields, raw), undefined];
    }
    this.frame.draw();
  }

  #fieldViews(fields: readonly FormField[]): Child {
    const { typed, others } = this.#values;
    const views = fields.map((field, index) => {
      const value = typed.get(field.name) ?? "";
      const change = (text: string): void => {
        typed.set(field.name, text);
        others.delete(field.name);
        this.frame.draw();
      };
      const problem = this.#showsProblems && !others.has(field.name) ? problemWith(field, value) : undefined;
      return fieldView(field, { id: `field-${index}`, value, problem, change });
    });
    return [
      fields.length === 0 ? h("p", { class: "muted" }, "Its schema names no arguments.") : views,
      others.size > 0 &&
        h("p", { class: "muted" }, "Also sent, as written in JSON: ", visible([...others.keys()].join(", "))),
    ];
  }

  #rawView(value: string): View {
    const change = (text: string): void => {
      this.#raw = text;
      this.frame.draw();
    };
    const problem = this.#showsProblems && !isJsonObject(value) ? "This is not a JSON object." : undefined;
    return fieldView(RAW, { id: "raw", value, problem, change });
  }

  async #submit({ exposed, isReadOnly }: CatalogItem, fields: readonly FormField[]): Promise<void> {
    if (this.#running) return;
    this.#showsProblems = true;
    this.frame.draw();
    const invalid = document.querySelector<HTMLElement>("[aria-invalid=true]");
    if (invalid) return invalid.focus();
    const request: CallRequest = { name: exposed, arguments: this.#raw ?? argumentsOf(fields, this.#values) };
    const warning = [
      h("p", {}, "It is not known to be read-only, so it may change or delete something."),
      textBlock("Arguments to send", visible(indented(request.arguments))),
    ];
    if (!isReadOnly && !(await confirmed(`Run ${exposed}?`, warning, "Run it"))) return;
    const { signal } = (this.#running = new AbortController());
    this.#outcome = undefined;
    this.frame.draw();
    this.#outcome = await post<CallResponse>("call", request, signal)
      .then(responseView)
      .catch((error: unknown) => failureView(error, signal.aborted));
    this.#running = undefined;
    this.frame.draw();
    const outcome = document.getElementById("outcome");
    // An image has no height until it is decoded.
    await Promise.allSettled(Array.from(outcome?.querySelectorAll("img") ?? [], (image) => image.decode()));
    outcome?.scrollIntoView({ block: "nearest" });
  }
}
