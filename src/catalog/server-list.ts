import { isUtf8 } from "node:buffer";
import type { ServerConfig } from "../config/config.js";
import type { ToolFacts } from "../protocol/call.js";
import { Json } from "../json/json.js";
import { TOOLS, type ListKind } from "../protocol/mcp.js";
import { ByteWriter } from "../json/byte-writer.js";
import type { Pacer } from "../resilience/pacer.js";
import type { Log } from "../telemetry/log.js";
import { checkDefinition } from "./check-definition.js";
import { headerParamsOf } from "./header-params.js";
import type { Namespaces } from "./namespaces.js";
import { SerializedList } from "./serialized-list.js";
import { fitSchemas, NO_PROBLEMS } from "./schemas/fit-schemas.js";
import { appUriOf, mapAppUris } from "./uris.js";
import { isHiddenFromModels } from "./visibility.js";

const PLAIN_TOOL: ToolFacts = { headerParams: [], needsTask: false };

export interface CatalogEntry {
  /** The upstream's own name, URI or template. */
  readonly name: string;
  /** Its name at `/mcp/<server>`: its own, unless the config renames it. */
  readonly shown: string;
  /** Its name in the merged catalog. */
  readonly exposed: string;
  readonly isReadOnly: boolean;
  readonly isAppOnly: boolean;
  /** As JSON, ready to go into a request. */
  readonly nameJson: Json;
  /** What hosts are given. */
  readonly definition: Json;
  /** Present if its schemas were mended. This is what is approved, so that no way of mending undoes an approval. */
  readonly unmended: Json | undefined;
  /** What is wrong with a tool's schemas. */
  readonly problems: readonly string[];
  readonly tool: ToolFacts | undefined;
}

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
  readonly #serialized = new Map<string, SerializedList | Promise<SerializedList>>();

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
    return (
      pages.length === this.pages.length && pages.every((page, index) => page.equals(this.pages[index]!))
    );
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
  each(work: (entry: CatalogEntry) => void): Promise<void> {
    return this.options.pacer.each(this.entries, work);
  }

  /** An item as the merged catalog shows it. */
  exposed({ definition, exposed }: CatalogEntry): Json {
    const { list, config, namespaces } = this.options;
    const exposeUri = (uri: string): string => namespaces.exposeUri(config, uri);
    return mapAppUris(definition.forget(), exposeUri).with({ [list.identifier]: exposed });
  }

  /** `fit` is the same function whenever it is given. */
  serialized(
    namespaced: boolean,
    fit: ((tool: Json) => Json) | undefined,
  ): SerializedList | Promise<SerializedList> {
    const key = `${namespaced} ${fit !== undefined}`;
    let serialized = this.#serialized.get(key);
    if (!serialized) {
      serialized = this.#serialise(namespaced, fit);
      this.#serialized.set(key, serialized);
      void serialized.then((ready) => this.#serialized.set(key, ready));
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

  #add(item: Json): void {
    const { list, config, log } = this.options;
    const name = item.get(list.identifier)?.string ?? "";
    // Pages may overlap, and a looping cursor repeats them.
    if (this.byName.has(name)) return;
    const entry = list === TOOLS && isExcluded(config, name) ? undefined : this.#entryFor(name, item);
    if (typeof entry === "object") {
      this.entries.push(entry);
      this.byName.set(name, entry);
      this.byShown.set(entry.shown, entry);
      this.byExposed.set(entry.exposed, entry);
      for (const problem of entry.problems) log.warn(`a tool's schema is unfit: ${problem}`, { name });
      return;
    }
    this.hidden.add(name);
    if (entry) log.warn(`withheld from ${list.method}: ${entry}`, { name: name || undefined });
  }

  /** The entry, or the reason to withhold the item. */
  #entryFor(name: string, item: Json): CatalogEntry | string {
    const { list, config, namespaces } = this.options;
    let definition = checkDefinition(list, item);
    if (typeof definition === "string") return definition;
    const override = list === TOOLS ? config.tools.get(name) : undefined;
    const shown = override?.name ?? name;
    if (list === TOOLS && shown === name && this.#renamedTo.has(name))
      return "the config gives its name to another tool";
    const exposed =
      list.identifier === "name" ? namespaces.exposeName(config, shown) : namespaces.exposeUri(config, shown);
    if (this.byExposed.has(exposed)) return `another has taken the name ${exposed}`;
    const tool = list === TOOLS ? this.#factsOf(definition) : undefined;
    if (typeof tool === "string") return tool;
    if (tool?.needsTask)
      definition = definition.update("execution", (each) => each.with({ taskSupport: "forbidden" }));
    if (override)
      definition = definition.with({
        name: shown,
        description: override.description ?? definition.get("description"),
      });
    this.hasApps ||= appUriOf(definition) !== undefined;
    const fitted = list === TOOLS ? fitSchemas(definition) : { definition, problems: NO_PROBLEMS };
    const isMended = fitted.definition !== definition;
    const kept = definition === item ? item.forget() : compact(definition);
    const isReadOnly = list !== TOOLS || onlyReads(config, name, item);
    const isAppOnly = list === TOOLS && isHiddenFromModels(item);
    return {
      name,
      shown,
      exposed,
      isReadOnly,
      isAppOnly,
      nameJson: Json.of(name),
      definition: isMended ? compact(fitted.definition) : kept,
      unmended: isMended ? kept : undefined,
      problems: fitted.problems,
      tool,
    };
  }

  #factsOf(tool: Json): ToolFacts | string {
    const found = headerParamsOf(tool.get("inputSchema")!);
    // Hosts reach every tool over HTTP, where they must reject one with a bad annotation.
    if (typeof found === "string") return found;
    const needsTask = tool.get("execution")?.get("taskSupport")?.string === "required";
    return found.length > 0 || needsTask ? { headerParams: found, needsTask } : PLAIN_TOOL;
  }
}

/** An item before any mending. */
export function asGiven({ definition, unmended }: CatalogEntry): Json {
  return unmended ?? definition;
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
