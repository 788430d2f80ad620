import type { CatalogItem, CatalogPage, Definition } from "../../admin/api/contract.js";
import { ApiError } from "../../admin/api/refusal.js";
import type { CatalogQuery, DefinitionQuery } from "../../admin/api/requests.js";
import { unmatchedDenials } from "../../catalog/denials.js";
import type { CatalogEntry, ServerList } from "../../catalog/server-list.js";
import type { ServerCatalog } from "../../catalog/server-catalog.js";
import type { Kind } from "../../policy/scope.js";
import { localContext, newHost } from "../../protocol/call.js";
import type { Caller } from "../../protocol/caller.js";
import { PROMPTS, RESOURCES, TEMPLATES, TOOLS, type ListKind } from "../../protocol/mcp.js";
import { NO_CAPABILITIES } from "../../protocol/profile.js";
import type { Core } from "../core.js";
import { serverNamed } from "./server-named.js";
import { scopeAs } from "./view-as.js";

const BYTES_PER_TOKEN = 4;
const SHOWN_LENGTH = 300;
const SEARCHED_LENGTH = 2000;
const KINDS: Readonly<Record<CatalogQuery["kind"], readonly [ListKind, Kind]>> = {
  tools: [TOOLS, "tool"],
  prompts: [PROMPTS, "prompt"],
  resources: [RESOURCES, "resource"],
  templates: [TEMPLATES, "template"],
};

interface Card {
  readonly tokens: number;
  readonly searched: string;
}

/** The whole catalog as it was last listed, whoever may use it. Only an upstream that has announced a change is asked. */
export class Inventory {
  readonly #cards = new WeakMap<CatalogEntry, Card>();

  constructor(private readonly core: Core) {}

  async page(query: CatalogQuery, admin: Caller): Promise<CatalogPage> {
    const { generation, services } = this.core;
    const [list, kind] = KINDS[query.kind];
    const scope = scopeAs(generation, query.as, query.view, admin);
    const words = query.q?.toLowerCase().split(/\s+/) ?? [];
    const serverCatalogs = query.server
      ? [serverNamed(this.core, query.server).serverCatalog]
      : generation.catalog.serverCatalogs;
    await Promise.all(serverCatalogs.map((serverCatalog) => serverCatalog.list(list).catchUp()));
    const all = { total: 0, tokens: 0 };
    const allowed = { total: 0, tokens: 0 };
    const items: CatalogItem[] = [];
    for (const serverCatalog of serverCatalogs) {
      await this.#partOf(serverCatalog, list, admin)?.each((entry) => {
        const { tokens, searched } = this.#cardOf(entry);
        if (!words.every((word) => searched.includes(word))) return;
        const decision = scope?.explain(serverCatalog.name, kind, entry.name, entry.isReadOnly);
        const isPending = list === TOOLS && services.definitions.isPending(serverCatalog.name, entry);
        if (all.total >= query.offset && items.length < query.limit)
          items.push({ ...this.#describe(entry), server: serverCatalog.name, tokens, isPending, decision });
        for (const sum of decision?.allowed && !isPending ? [all, allowed] : [all]) {
          sum.total++;
          sum.tokens += tokens;
        }
      });
    }
    return { total: all.total, totalTokens: all.tokens, allowed: scope && allowed, items };
  }

  async definition({ kind, server, name }: DefinitionQuery, admin: Caller): Promise<Definition> {
    const part = this.#partOf(serverNamed(this.core, server).serverCatalog, KINDS[kind][0], admin);
    const entry = part?.byName.get(name);
    if (!part || !entry) throw new ApiError(404, `That is not among the server's ${kind}`);
    const index = part.entries.indexOf(entry);
    const row = await part.row(true, undefined);
    return { json: this.core.generation.redactSecrets(row.slice(index, index + 1).toString()) };
  }

  unmatchedDenials(): string[] {
    const { catalog, redactSecrets } = this.core.generation;
    return unmatchedDenials(catalog).map(({ problem }) => redactSecrets(problem));
  }

  /** The names by which the admin could call a tool. */
  toolNames(admin: Caller): string[] {
    return this.core.generation.catalog
      .serverCatalogsFor(localContext(admin))
      .flatMap(
        (serverCatalog) =>
          this.#partOf(serverCatalog, TOOLS, admin)?.entries.map(({ exposed }) => exposed) ?? [],
      );
  }

  /** Of a server that is listed for each caller, admins see their own list and nobody else's. */
  #partOf(serverCatalog: ServerCatalog, list: ListKind, admin: Caller): ServerList | undefined {
    const feed = serverCatalog.list(list);
    if (!serverCatalog.source.isPersonal) return feed.base;
    return feed.known(newHost(localContext(admin), undefined, NO_CAPABILITIES));
  }

  #describe(
    entry: CatalogEntry,
  ): Pick<CatalogItem, "name" | "exposed" | "description" | "isReadOnly" | "problems"> {
    const redact = this.core.generation.redactSecrets;
    const description = descriptionOf(entry);
    return {
      name: redact(entry.name),
      exposed: redact(entry.exposed),
      description: description && redact(description).slice(0, SHOWN_LENGTH),
      isReadOnly: entry.isReadOnly,
      problems: entry.problems.map(redact),
    };
  }

  #cardOf(entry: CatalogEntry): Card {
    let card = this.#cards.get(entry);
    if (!card) {
      const description = descriptionOf(entry)?.slice(0, SEARCHED_LENGTH) ?? "";
      card = {
        tokens: Math.ceil(entry.definition.byteLength / BYTES_PER_TOKEN),
        searched: `${entry.exposed} ${entry.name} ${description} ${entry.problems.join(" ")}`.toLowerCase(),
      };
      this.#cards.set(entry, card);
    }
    return card;
  }
}

function descriptionOf({ definition }: CatalogEntry): string | undefined {
  return definition.forget().get("description")?.string;
}
