import type { CatalogItem, CatalogResponse, Definition } from "../../../api/contract.js";
import { explain, get } from "../core/api.js";
import type { Frame } from "../core/page.js";
import { h, type Child } from "../core/view.js";
import { badge, empty, facts, textBlock } from "../components/controls.js";
import { count, indented } from "../components/format.js";
import { pane } from "../components/pane.js";
import { visible } from "../components/visible.js";
import { fieldsOf, type FormField } from "./fields.js";
import { decisionOf, effectOf } from "./marks.js";
import { ToolTester } from "./tool-tester.js";

const MAX_LIMIT = 1000;

interface LoadedDefinition {
  readonly item: CatalogItem;
  readonly json: string;
  readonly description: string | undefined;
  readonly fields: readonly FormField[];
}

/** The item of the catalog whose pane is open. */
export class Selection {
  readonly #tester: ToolTester;
  #loaded: LoadedDefinition | undefined;
  #problem: string | undefined;

  constructor(
    frame: Frame,
    private readonly id: { readonly kind: string; readonly server: string; readonly name: string },
  ) {
    this.#tester = new ToolTester(frame);
  }

  /** `listed` are the rows on the screen, which a bookmarked item need not be among. */
  async load(listed: readonly CatalogItem[]): Promise<void> {
    const { kind, server, name } = this.id;
    const isIt = (item: CatalogItem): boolean => item.server === server && item.name === name;
    try {
      const { json } = await get<Definition>("definition", this.id);
      const item =
        listed.find(isIt) ??
        (await get<CatalogResponse>("catalog", { kind, server, q: name, limit: MAX_LIMIT })).items.find(isIt);
      const { description, inputSchema } = JSON.parse(json) as Record<string, unknown>;
      const text = typeof description === "string" ? description : undefined;
      this.#loaded = item && { item, json: indented(json), description: text, fields: fieldsOf(inputSchema) };
      this.#problem = item ? undefined : "It is no longer in the catalog.";
    } catch (error) {
      this.#problem = explain(error);
    }
  }

  view(close: () => void): Child {
    const problem = this.#problem && empty("It cannot be shown as it is now", this.#problem);
    const content = this.#loaded && this.#details(this.#loaded);
    return pane(JSON.stringify(this.id), visible(this.id.name), close, problem, content);
  }

  #details({ item, json, description, fields }: LoadedDefinition): Child {
    const isTool = this.id.kind === "tools";
    const review = h("a", { href: `/admin/changes?server=${item.server}` }, "Review its definition");
    return [
      h("p", {}, h("code", { class: "quiet" }, visible(item.exposed))),
      description && h("p", { class: "prose" }, visible(description)),
      item.problems.map((problem) => h("p", {}, badge("warn", "Schema problem"), " ", visible(problem))),
      facts({
        Server: h("a", { href: `/admin?server=${item.server}` }, item.server),
        Tokens: `≈ ${count(item.tokens)}`,
        ...(isTool && { Effect: effectOf(item) }),
      }),
      item.decision && h("p", { class: "decision" }, decisionOf(item)),
      isTool &&
        (item.isPending ? h("p", {}, review, " before it can be called.") : this.#tester.view(item, fields)),
      h("details", { open: !isTool }, h("summary", {}, "Definition"), textBlock("Definition", visible(json))),
    ];
  }
}
