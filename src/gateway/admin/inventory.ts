import type { CatalogItem, CatalogResponse, Definition, GuardSummary } from "../../admin/api/contract.js";
import { ApiError } from "../../admin/api/errors.js";
import type { CatalogQuery, DefinitionQuery } from "../../admin/api/requests.js";
import { unmatchedDenials } from "../../catalog/unmatched-rules.js";
import { exposedTokensOf, type CatalogEntry } from "../../catalog/entry.js";
import type { ServerList } from "../../catalog/server-list.js";
import type { ServerCatalog } from "../../catalog/server-catalog.js";
import type { SubjectKind } from "../../policy/scope.js";
import { localContext } from "../../protocol/call.js";
import type { Caller } from "../../protocol/caller.js";
import { PROMPTS, RESOURCES, TEMPLATES, TOOLS, type ListKind } from "../../protocol/mcp.js";
import type { Runtime } from "../runtime.js";
import { hostOf, ownListNote } from "./own-lists.js";
import { serverNamed } from "./server-named.js";
import { callerAs, doubtsAbout, missingAccounts } from "./view-as.js";

const SHOWN_LENGTH = 300;
const SEARCHED_LENGTH = 2000;
const KINDS: Readonly<Record<CatalogQuery["kind"], readonly [ListKind, SubjectKind]>> = {
  tools: [TOOLS, "tool"],
  prompts: [PROMPTS, "prompt"],
  resources: [RESOURCES, "resource"],
  templates: [TEMPLATES, "template"],
};

interface EntrySummary {
  readonly tokens: number;
  readonly searched: string;
}

interface Match extends Pick<CatalogItem, "server" | "tokens" | "isPending" | "decision"> {
  readonly entry: CatalogEntry;
}

/** The whole catalog as it was last listed, whoever may use it. An upstream is asked only for a list that is out of date. */
export class Inventory {
  readonly #summaries = new WeakMap<CatalogEntry, EntrySummary>();

  constructor(private readonly runtime: Runtime) {}

  async page(query: CatalogQuery, admin: Caller): Promise<CatalogResponse> {
    const { generation, services } = this.runtime;
    const [list, kind] = KINDS[query.kind];
    const caller = callerAs(generation.config, query.as, query.view, admin);
    const scope = caller && generation.catalog.policy.scopeFor(caller, query.view);
    const wanted = query.q?.trim().toLowerCase() ?? "";
    const words = wanted.split(/\s+/);
    const serverCatalogs = query.server
      ? [serverNamed(this.runtime, query.server).serverCatalog]
      : generation.catalog.serverCatalogs;
    const [accountNotes, listNotes] = await Promise.all([
      missingAccounts(
        this.runtime,
        query.as,
        serverCatalogs.map(({ source }) => source.config),
      ),
      Promise.all(serverCatalogs.map((each) => ownListNote(this.runtime, each, list, admin))),
      Promise.all(serverCatalogs.map((each) => each.list(list).refreshIfChanged())),
    ]);
    const all = { total: 0, tokens: 0 };
    const allowed = { total: 0, tokens: 0 };
    const ranks: [Match[], Match[], Match[]] = [[], [], []];
    for (const serverCatalog of serverCatalogs) {
      const server = serverCatalog.name;
      await this.#listOf(serverCatalog, list, admin)?.each((entry) => {
        const { tokens, searched } = this.#summaryOf(entry);
        if (!words.every((word) => searched.includes(word))) return;
        const decision = scope?.explain(server, kind, entry.name, entry.isReadOnly);
        const isPending = list === TOOLS && services.definitions.isPending(server, entry);
        ranks[rankOf(entry, wanted)].push({ entry, server, tokens, isPending, decision });
        for (const sum of decision?.allowed && !isPending ? [all, allowed] : [all]) {
          sum.total++;
          sum.tokens += tokens;
        }
      });
    }
    const items = ranks
      .flat()
      .slice(query.offset, query.offset + query.limit)
      .map(({ entry, ...match }): CatalogItem => {
        const isUri = list === RESOURCES || list === TEMPLATES;
        const guards =
          caller && match.decision?.allowed
            ? this.#guardsOn(caller, match.server, entry.name, isUri)
            : undefined;
        return { ...this.#describe(entry), ...match, guards };
      });
    const notes = [...doubtsAbout(query.as, generation.config), ...accountNotes, ...listNotes.flat()];
    return {
      total: all.total,
      totalTokens: all.tokens,
      allowed: scope && allowed,
      items,
      notes: notes.length > 0 ? notes : undefined,
    };
  }

  async definition({ kind, server, name }: DefinitionQuery, admin: Caller): Promise<Definition> {
    const listed = this.#listOf(serverNamed(this.runtime, server).serverCatalog, KINDS[kind][0], admin);
    const entry = listed?.byName.get(name);
    if (!listed || !entry) throw new ApiError(404, `That is not among the server's ${kind}`);
    const index = listed.entries.indexOf(entry);
    const serialized = await listed.serialized(true, undefined);
    return { json: this.runtime.generation.redactSecrets(serialized.slice(index, index + 1).toString()) };
  }

  unmatchedDenials(): string[] {
    const { catalog, redactSecrets } = this.runtime.generation;
    return unmatchedDenials(catalog).map(({ problem }) => redactSecrets(problem));
  }

  /** The names by which the admin could call a tool. */
  toolNames(admin: Caller): string[] {
    return this.runtime.generation.catalog
      .serverCatalogsFor(localContext(admin))
      .flatMap(
        (serverCatalog) =>
          this.#listOf(serverCatalog, TOOLS, admin)?.entries.map(({ exposed }) => exposed) ?? [],
      );
  }

  /** Of a server that is listed for each caller, admins see their own list and nobody else's. */
  #listOf(serverCatalog: ServerCatalog, list: ListKind, admin: Caller): ServerList | undefined {
    const cache = serverCatalog.list(list);
    if (!serverCatalog.source.isPersonal) return cache.base;
    return cache.getCached(hostOf(admin));
  }

  #guardsOn(caller: Caller, server: string, name: string, isUri: boolean): GuardSummary[] | undefined {
    const { guards, redactSecrets } = this.runtime.generation;
    return guards?.set.matching(caller, server, name, isUri).map((guard) => {
      const { action, at, when, dryRun } = guard;
      return { name: guard.name, action, at, when: when && redactSecrets(when), dryRun };
    });
  }

  #describe(
    entry: CatalogEntry,
  ): Pick<CatalogItem, "name" | "exposed" | "description" | "isReadOnly" | "problems"> {
    const redact = this.runtime.generation.redactSecrets;
    const description = descriptionOf(entry);
    return {
      name: redact(entry.name),
      exposed: redact(entry.exposed),
      description: description && redact(description).slice(0, SHOWN_LENGTH),
      isReadOnly: entry.isReadOnly,
      problems: entry.problems.map(redact),
    };
  }

  #summaryOf(entry: CatalogEntry): EntrySummary {
    let summary = this.#summaries.get(entry);
    if (!summary) {
      const description = descriptionOf(entry)?.slice(0, SEARCHED_LENGTH) ?? "";
      summary = {
        tokens: exposedTokensOf(entry),
        searched: `${entry.exposed} ${entry.name} ${description} ${entry.problems.join(" ")}`.toLowerCase(),
      };
      this.#summaries.set(entry, summary);
    }
    return summary;
  }
}

/** The exact name comes first, then names that hold the search, and then the rest. */
function rankOf({ name, exposed }: CatalogEntry, wanted: string): 0 | 1 | 2 {
  if (wanted === "") return 0;
  const names = [name.toLowerCase(), exposed.toLowerCase()];
  if (names.includes(wanted)) return 0;
  return names.some((each) => each.includes(wanted)) ? 1 : 2;
}

function descriptionOf({ definition }: CatalogEntry): string | undefined {
  return definition.forget().get("description")?.string;
}
