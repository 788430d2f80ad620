import type { CallRequest, CallResponse, CatalogItem } from "../../../api/contract.js";
import { explain, post, ApiRequestError } from "../core/api.js";
import type { Frame } from "../core/page.js";
import { h, type Child, type View } from "../core/view.js";
import { confirmed } from "../components/confirm.js";
import { badge, textBlock } from "../components/controls.js";
import { count, duration, indented } from "../components/format.js";
import { visible } from "../components/visible.js";
import { fieldView } from "./field-view.js";
import { argumentsOf, isJsonObject, problemWith, type FormField } from "./fields.js";

const MAX_SHOWN = 100_000;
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
  readonly #typed = new Map<string, string>();
  /** Set while the arguments are edited as JSON. */
  #raw: string | undefined;
  #showsProblems = false;
  #isRunning = false;
  #outcome: Child;

  constructor(private readonly frame: Frame) {}

  view(item: CatalogItem, fields: readonly FormField[]): View {
    const onsubmit = (event: Event): void => {
      event.preventDefault();
      void this.#submit(item, fields);
    };
    const isRaw = this.#raw !== undefined;
    const mode = (text: string, wantsRaw: boolean): View => {
      const onclick = (): void => {
        this.#raw = wantsRaw ? (this.#raw ?? indented(argumentsOf(fields, this.#typed))) : undefined;
        this.frame.draw();
      };
      return h("button", { type: "button", "aria-pressed": isRaw === wantsRaw, onclick }, text);
    };
    return h(
      "form",
      { onsubmit, "aria-label": "Try it" },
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
        h(
          "button",
          { class: "primary", "aria-disabled": this.#isRunning },
          this.#isRunning ? "Running…" : "Run",
        ),
        h("span", { class: "muted" }, "It runs as you, and for real."),
      ),
      h("div", { "aria-live": "polite" }, this.#outcome),
    );
  }

  #fieldViews(fields: readonly FormField[]): Child {
    if (fields.length === 0) return h("p", { class: "muted" }, "Its schema names no arguments.");
    return fields.map((field, index) => {
      const value = this.#typed.get(field.name) ?? "";
      const change = (text: string): void => {
        this.#typed.set(field.name, text);
        this.frame.draw();
      };
      const problem = this.#showsProblems ? problemWith(field, value) : undefined;
      return fieldView(field, { id: `field-${index}`, value, problem, change });
    });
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
    if (this.#isRunning) return;
    this.#showsProblems = true;
    this.frame.draw();
    const invalid = document.querySelector<HTMLElement>("[aria-invalid=true]");
    if (invalid) return invalid.focus();
    const request: CallRequest = { name: exposed, arguments: this.#raw ?? argumentsOf(fields, this.#typed) };
    const warning = [
      h("p", {}, "It is not known to be read-only, so it may change or delete something."),
      textBlock("Arguments to send", visible(indented(request.arguments))),
    ];
    if (!isReadOnly && !(await confirmed(`Run ${exposed}?`, warning, "Run it"))) return;
    this.#isRunning = true;
    this.#outcome = undefined;
    this.frame.draw();
    this.#outcome = await post<CallResponse>("call", request).then(responseView, failureView);
    this.#isRunning = false;
    this.frame.draw();
  }
}

function responseView({ isError, json, ms, suggestions, heldAt }: CallResponse): Child {
  const rest = json.length - MAX_SHOWN;
  return [
    h(
      "p",
      {},
      isError ? badge("bad", "Error") : badge("good", "OK"),
      h("span", { class: "muted" }, ` in ${duration(ms)}`),
    ),
    heldAt &&
      h(
        "p",
        {},
        h("a", { href: heldAt, target: "_blank" }, "This call waits for a person."),
        " Once it is allowed, run it again.",
      ),
    // Only an unknown name has these, and a denied one is answered as unknown.
    suggestions &&
      h("p", {}, "Access rules apply to admins too, and may deny you this tool. View as yourself to see."),
    textBlock("Result", visible(indented(json).slice(0, rest > 0 ? MAX_SHOWN : undefined))),
    rest > 0 && h("p", { class: "muted" }, `Only the start is shown, of ${count(json.length)} characters.`),
  ];
}

function failureView(error: unknown): Child {
  const isRefused = error instanceof ApiRequestError && error.status < 500;
  return h(
    "p",
    {},
    badge("bad", "Failed"),
    " ",
    visible(explain(error)),
    !isRefused && " The call may have run.",
  );
}
