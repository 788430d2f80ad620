import type {
  CatalogItem,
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

const KINDS: Choice[] = [
  ["", "Tools"],
  ["prompts", "Prompts"],
  ["resources", "Resources"],
  ["templates", "Templates"],
];
const NO_SELECTION = { from: "", name: "" };
const OPEN_NAME = /^(?:group|user|scope):./;

export class CatalogPage implements Page {
  #listing: (Listing & { readonly kind: string }) | undefined;
  #config: ConfigSummary | undefined;
  #selection: Selection | undefined;

  constructor(private readonly frame: Frame) {}

  async load(): Promise<void> {
    const { address } = this.frame;
    const kind = this.#kind;
    const filters = { q: address.get("q"), server: address.get("server"), view: address.get("view") };
    this.#config = await get<ConfigSummary>("config");
    const as = this.#callers.filter((each) => this.#isCaller(each));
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

  get #callers(): string[] {
    return this.frame.address
      .get("as")
      .split(",")
      .map((each) => each.trim())
      .filter(Boolean);
  }

  /** What is half typed is not asked about. */
  #isCaller(text: string): boolean {
    return OPEN_NAME.test(text) || (this.#config?.keys ?? []).some((name) => text === `key:${name}`);
  }

  #selected(): Selection | undefined {
    const { address } = this.frame;
    const id = { kind: this.#kind, server: address.get("from"), name: address.get("name") };
    if (!this.#selection?.is(id)) this.#selection = id.name ? new Selection(this.frame, id) : undefined;
    return this.#selection;
  }

  #results({ kind, total, totalTokens, allowed, items }: Listing & { kind: string }): Child {
    const ignored = this.#callers.find((each) => !this.#isCaller(each));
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
        ignored &&
          h("span", {}, `▲ “${ignored}” is ignored: it is no key, and not a group:, user: or scope: name.`),
      ),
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
      problems.length > 0 && [" ", badge("warn", "Schema problem")],
      description && h("span", { class: "muted line clipped" }, visible(description)),
    ];
    return [
      { title: "Name", class: "fills", cell: nameCell },
      { title: "Server", class: "slight", cell: ({ server }) => server },
      ...(areTools ? [{ title: "Effect", class: "slight quiet", cell: effectOf }] : []),
      ...(areJudged ? [{ title: "Access", cell: decisionOf }] : []),
      { title: "Tokens", class: "number", cell: ({ tokens }) => count(tokens) },
    ];
  }
}
