import type {
  CatalogItem,
  CatalogNote,
  CatalogResponse as Listing,
  ConfigSummary,
  StatusResponse,
} from "../../../api/contract.js";
import { get } from "../core/api.js";
import type { Frame, Page } from "../core/page.js";
import { h, type Child } from "../core/view.js";
import { badge, empty } from "../components/controls.js";
import { choiceFilter, filterBar, serverFilter, textFilter, type Choice } from "../components/filters.js";
import { count, plural } from "../components/format.js";
import { paneLink, split } from "../components/pane.js";
import { PAGE_SIZE, pager, table, type Column } from "../components/table.js";
import { visible } from "../components/visible.js";
import { decisionOf, effectOf } from "./marks.js";
import { Selection } from "./selection.js";
import { readCallers } from "./view-as.js";

const KINDS: Choice[] = [
  ["", "Tools"],
  ["prompts", "Prompts"],
  ["resources", "Resources"],
  ["templates", "Templates"],
];
const NO_SELECTION = { from: "", name: "" };
const MAX_SELECTIONS = 20;
const OPEN_NOTES = 3;

export class CatalogPage implements Page {
  #listing: (Listing & { readonly kind: string }) | undefined;
  #config: ConfigSummary | undefined;
  /** The last opened is last. A pane that is opened again has what was typed, and its result. */
  readonly #selections = new Map<string, Selection>();

  constructor(private readonly frame: Frame) {}

  async load(): Promise<void> {
    const { address } = this.frame;
    const kind = this.#kind;
    const filters = { q: address.get("q"), server: address.get("server"), view: address.get("view") };
    this.#config = await get<ConfigSummary>("config");
    const as = this.#callers.who;
    const listing = await get<Listing>("catalog", {
      ...filters,
      kind,
      as,
      offset: address.offset,
      limit: PAGE_SIZE,
    });
    this.#listing = { ...listing, kind };
    await this.#selected()?.load(listing.items);
  }

  view(status: StatusResponse): Child {
    const { address } = this.frame;
    const { views = [], keys = [], groups = [] } = this.#config ?? {};
    const known = [...keys.map((name) => `key:${name}`), ...groups.map((name) => `group:${name}`)];
    const list = [
      filterBar(
        textFilter(address, "q", "Search", { placeholder: "Name or description" }),
        choiceFilter(address, "kind", "Kind", KINDS, NO_SELECTION),
        serverFilter(address, status),
        textFilter(address, "as", "View as", { placeholder: "key:, group:, user:", list: "callers" }),
        h(
          "datalist",
          { id: "callers" },
          known.map((value) => h("option", { value })),
        ),
        views.length > 0 &&
          choiceFilter(address, "view", "In view", [
            ["", "No view"],
            ...views.map((name): Choice => [name, name]),
          ]),
      ),
      this.#listing && this.#results(this.#listing),
    ];
    return split(
      list,
      this.#selected()?.view(() => address.go(NO_SELECTION)),
    );
  }

  get #kind(): string {
    return this.frame.address.get("kind") || "tools";
  }

  get #callers(): ReturnType<typeof readCallers> {
    return readCallers(this.frame.address.get("as"), this.#config?.keys ?? []);
  }

  #selected(): Selection | undefined {
    const { address } = this.frame;
    const id = { kind: this.#kind, server: address.get("from"), name: address.get("name") };
    if (!id.name) return undefined;
    const key = JSON.stringify(id);
    const selection = this.#selections.get(key) ?? new Selection(this.frame, id);
    this.#selections.delete(key);
    this.#selections.set(key, selection);
    if (this.#selections.size > MAX_SELECTIONS)
      this.#selections.delete(this.#selections.keys().next().value!);
    return selection;
  }

  #results({ kind, total, totalTokens, allowed, items, notes = [] }: Listing & { kind: string }): Child {
    const ignored = this.#callers.ignored.map((each) => ({
      text: `“${each}” is ignored: it is no key, and not a group:, user: or scope: name.`,
    }));
    return [
      h(
        "p",
        { class: "totals", role: "status" },
        h(
          "span",
          {},
          h("strong", {}, plural(total, kind.slice(0, -1))),
          ` ≈ ${plural(totalTokens, "token")}`,
        ),
        allowed &&
          h(
            "span",
            {},
            h("strong", {}, `${count(allowed.total)} allowed`),
            ` ≈ ${plural(allowed.tokens, "token")}`,
          ),
      ),
      h("div", { role: "status" }, notesView([...ignored, ...notes])),
      items.length === 0
        ? empty(
            `No ${kind} to show`,
            "Change the search or the filters. A server that has never answered lists nothing.",
          )
        : table(
            "Catalog",
            this.#columns(kind === "tools", allowed !== undefined),
            items,
            ({ server, name }) => ({ key: `${server}/${name}` }),
          ),
      pager(this.frame.address, total),
    ];
  }

  #columns(areTools: boolean, areJudged: boolean): Column<CatalogItem>[] {
    const { address } = this.frame;
    const nameCell = ({ server, name, description, problems }: CatalogItem): Child => [
      paneLink(
        address,
        { from: server, name },
        server === address.get("from") && name === address.get("name"),
        visible(name),
      ),
      h("span", { class: "muted line narrow-only" }, server),
      problems.length > 0 && [" ", badge("warn", "Schema problem")],
      description && h("span", { class: "muted line clipped" }, visible(description)),
    ];
    return [
      { title: "Name", class: "fills", cell: nameCell },
      { title: "Server", class: "slight", cell: ({ server }) => server },
      ...(areTools ? [{ title: "Effect", class: "slight quiet", cell: effectOf }] : []),
      ...(areJudged ? [{ title: "Access", class: "access", cell: decisionOf }] : []),
      { title: "Tokens", class: areJudged ? "number slight" : "number", cell: ({ tokens }) => count(tokens) },
    ];
  }
}

function notesView(notes: readonly CatalogNote[]): Child {
  const rest = notes.slice(OPEN_NOTES);
  const summary = h("summary", { class: "note warn" }, plural(rest.length, "more note"));
  return [
    notes.slice(0, OPEN_NOTES).map(noteView),
    rest.length > 0 && h("details", {}, summary, rest.map(noteView)),
  ];
}

function noteView({ text, connectAt }: CatalogNote): Child {
  return h(
    "p",
    { class: "note warn" },
    "▲ ",
    visible(text),
    connectAt && [" ", h("a", { href: connectAt }, "Connect your account")],
  );
}
