import { isUtf8 } from "node:buffer";
import type { ServerConfig } from "../config/config.js";
import { Json } from "../json/json.js";
import { SKILLS, TOOLS, type ListKind } from "../protocol/mcp.js";
import { ByteWriter } from "../json/byte-writer.js";
import type { Pacer } from "../resilience/pacer.js";
import type { Log } from "../telemetry/log.js";
import { asGiven, type CatalogEntry } from "./entry.js";
import type { Namespaces } from "./namespaces.js";
import { prepareDefinition, type Prepared, type PreparedDefinition } from "./prepare-definition.js";
import { SerializedList } from "./serialized-list.js";
import { appUriOf, mapAppUris, mapSkill } from "./uris.js";
import { isHiddenFromModels } from "./visibility.js";

/** All the names that an upstream has in one list. */
export interface Names {
  readonly entries: readonly CatalogEntry[];
  readonly byName: ReadonlyMap<string, CatalogEntry>;
  /** Those that hosts are not shown. */
  readonly hidden: ReadonlySet<string>;
  readonly hasApps: boolean;
}

export interface ServerListOptions {
  readonly list: ListKind;
  readonly config: ServerConfig;
  readonly namespaces: Namespaces;
  readonly log: Log;
  readonly pacer: Pacer;
}

/** One upstream's items in one list: checked, named, and serialised once for each way it is shown. */
export class ServerList implements Names {
  readonly entries: CatalogEntry[] = [];
  readonly byName = new Map<string, CatalogEntry>();
  readonly byShown = new Map<string, CatalogEntry>();
  readonly byExposed = new Map<string, CatalogEntry>();
  readonly hidden = new Set<string>();
  hasApps = false;
  readonly #renamedTo: ReadonlySet<string>;
  /** Under servers' own names and under exposed ones, each by the function that fitted it. */
  readonly #serialized = [0, 1].map(() => new Map<unknown, SerializedList | Promise<SerializedList>>());

  /** `pages` are the arrays as they arrived, by which an unchanged list is recognised. */
  private constructor(
    private readonly options: ServerListOptions,
    readonly pages: readonly Buffer[],
  ) {
    this.#renamedTo = new Set(
      [...options.config.tools].flatMap(([own, { name }]) => (name && name !== own ? name : [])),
    );
  }

  static async build(options: ServerListOptions, pages: readonly Buffer[]): Promise<ServerList> {
    const serverList = new ServerList(options, pages);
    await options.pacer.each(itemsIn(pages), (item) => serverList.#add(item));
    return serverList;
  }

  isMadeOf(pages: readonly Buffer[]): boolean {
    return areSamePages(pages, this.pages);
  }

  /** Whether the two hold the same items, in whatever order. */
  isAlike(other: ServerList): boolean {
    return (
      this.entries.length === other.entries.length &&
      this.entries.every((entry) => {
        const same = other.byName.get(entry.name);
        return same && asGiven(same).toBuffer().equals(asGiven(entry).toBuffer());
      })
    );
  }

  /** Goes through the entries without stalling the event loop. */
  each(work: (entry: CatalogEntry) => unknown): Promise<void> {
    return this.options.pacer.each(this.entries, work);
  }

  /** An item as the merged catalog shows it. */
  exposed({ definition, exposed }: CatalogEntry): Json {
    const { list, config, namespaces } = this.options;
    const exposeUri = (uri: string): string => namespaces.exposeUri(config, uri);
    if (list === SKILLS) return mapSkill(definition.forget(), exposeUri);
    return mapAppUris(definition.forget(), exposeUri).with({ [list.identifier]: exposed });
  }

  /** `fit` is one of a few functions that last as long as the process. */
  serialized(
    namespaced: boolean,
    fit: ((tool: Json) => Json) | undefined,
  ): SerializedList | Promise<SerializedList> {
    const byFit = this.#serialized[Number(namespaced)]!;
    let serialized = byFit.get(fit);
    if (!serialized) {
      serialized = this.#serialise(namespaced, fit);
      byFit.set(fit, serialized);
      void serialized.then((ready) => byFit.set(fit, ready));
    }
    return serialized;
  }

  async #serialise(namespaced: boolean, fit: ((tool: Json) => Json) | undefined): Promise<SerializedList> {
    const writer = new ByteWriter();
    const ends: number[] = [];
    await this.each((entry) => {
      const item = namespaced ? this.exposed(entry) : entry.definition.forget();
      ends.push((fit?.(item) ?? item).writeTo(writer.add(ends.length > 0 ? "," : "")).length);
    });
    return new SerializedList(this.entries, writer.toBuffer(), ends);
  }

  #add(item: Json): void | Promise<void> {
    const { list, config } = this.options;
    const name = item.get(list.identifier)?.string ?? "";
    // Pages may overlap, and a looping cursor repeats them.
    if (this.byName.has(name)) return;
    if (list === TOOLS && isExcluded(config, name)) return void this.hidden.add(name);
    const prepared = prepareDefinition(list, item);
    if (prepared instanceof Promise) return prepared.then((ready) => this.#addPrepared(name, item, ready));
    this.#addPrepared(name, item, prepared);
  }

  #addPrepared(name: string, item: Json, prepared: Prepared): void {
    const { list, log } = this.options;
    const entry = typeof prepared === "string" ? prepared : this.#entryFor(name, item, prepared);
    if (typeof entry === "string") {
      this.hidden.add(name);
      log.warn(`withheld from ${list.method}: ${entry}`, { name: name || undefined });
      return;
    }
    this.entries.push(entry);
    this.byName.set(name, entry);
    this.byShown.set(entry.shown, entry);
    this.byExposed.set(entry.exposed, entry);
    for (const problem of entry.problems) log.warn(`a tool's schema is unfit: ${problem}`, { name });
  }

  /** The entry, or the reason to withhold the item. */
  #entryFor(name: string, item: Json, prepared: PreparedDefinition): CatalogEntry | string {
    const { list, config, namespaces } = this.options;
    const { checked, mended, problems, tool } = prepared;
    const override = list === TOOLS ? config.tools.get(name) : undefined;
    const shown = override?.name ?? name;
    if (list === TOOLS && shown === name && this.#renamedTo.has(name))
      return "the config gives its name to another tool";
    const exposed =
      list.identifier === "name" ? namespaces.exposeName(config, shown) : namespaces.exposeUri(config, shown);
    if (this.byExposed.has(exposed)) return `another has taken the name ${exposed}`;
    this.hasApps ||= appUriOf(checked) !== undefined;
    const toKeep = (definition: Json): Json => {
      const description = override && (override.description ?? definition.get("description"));
      const changed = override ? definition.with({ name: shown, description }) : definition;
      return changed === item ? item.forget() : compact(changed);
    };
    return {
      name,
      shown,
      exposed,
      isReadOnly: list !== TOOLS || onlyReads(config, name, item),
      isAppOnly: list === TOOLS && isHiddenFromModels(item),
      definition: toKeep(mended ?? checked),
      unmended: mended && toKeep(checked),
      problems,
      tool,
    };
  }
}

export function areSamePages(pages: readonly Buffer[], others: readonly Buffer[]): boolean {
  return pages.length === others.length && pages.every((page, index) => page.equals(others[index]!));
}

function compact(value: Json): Json {
  return Json.parse(value.toBuffer(), Infinity);
}

function* itemsIn(pages: readonly Buffer[]): Generator<Json> {
  for (const page of pages) {
    // One stray byte would make a strict host reject every upstream's items.
    const bytes = isUtf8(page) ? page : Buffer.from(page.toString());
    for (const item of Json.parse(bytes, Infinity).items()) yield item.forget();
  }
}

function onlyReads({ readOnlyTools, trustAnnotations }: ServerConfig, name: string, tool: Json): boolean {
  return (
    readOnlyTools.includes(name) ||
    (trustAnnotations && tool.get("annotations")?.get("readOnlyHint")?.boolean === true)
  );
}

export function isExcluded({ includeTools, excludeTools }: ServerConfig, name: string): boolean {
  return excludeTools.includes(name) || (includeTools !== undefined && !includeTools.includes(name));
}
