import type { Host } from "../protocol/call.js";
import { TOOLS, type ListKind } from "../protocol/mcp.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { permits, type Catalog } from "./catalog.js";
import type { CatalogEntry } from "./entry.js";
import type { Names, ServerList } from "./server-list.js";
import { quote, unproven } from "./quote.js";
import type { ServerCatalog } from "./server-catalog.js";

export interface FoundName {
  readonly kind: "found";
  readonly serverCatalog: ServerCatalog;
  readonly entry: CatalogEntry;
}

/**
 * Finds the upstream that a tool or prompt belongs to. In doubt it refuses, and what the host may not use
 * gets the same answer, by the same steps, as what does not exist.
 */
export class NameResolver {
  constructor(private readonly catalog: Catalog) {}

  resolve(host: Host, list: ListKind, name: string): FoundName | Promise<FoundName | Failure> {
    const { catalog } = this;
    const named = catalog.serverCatalog(host.endpoint ?? catalog.namespaces.serverOfName(name));
    const isMerged = host.endpoint === undefined;
    const rivals = isMerged && named?.source.config.file ? catalog.before(named) : undefined;
    const serverCatalogs = named
      ? rivals
        ? [...rivals, named]
        : [named]
      : isMerged
        ? catalog.unprefixed
        : [];
    const found = firstWith(host, list, name, serverCatalogs);
    if (found && permits(catalog.scopeOf(host), found.serverCatalog, list, found.entry))
      return list === TOOLS ? this.#checked(host, name, found) : found;
    return this.#unknown(host, list, name, serverCatalogs, named).then((late) =>
      list === TOOLS && late.kind === "found" ? this.#checked(host, name, late) : late,
    );
  }

  /** As `resolve`, for a call that must not write. */
  async resolveReadOnly(host: Host, name: string): Promise<FoundName | Failure> {
    let found = await this.resolve(host, TOOLS, name);
    if (found.kind === "found" && isJudgedByHint(found)) found = await this.#current(host, name, found);
    if (found.kind === "failed" || found.entry.isReadOnly) return found;
    return failure("invalid_params", `${quote(name)} is not known to be read-only`, {
      denied: targetOf(found),
    });
  }

  /** A stale list is good enough to route by, but not to grant a right that depends on the tool's definition. */
  #checked(host: Host, name: string, found: FoundName): FoundName | Promise<FoundName | Failure> {
    const { serverCatalog, entry } = found;
    const dependsOnDefinition =
      serverCatalog.pinFilter !== undefined ||
      (isJudgedByHint(found) &&
        !this.catalog.scopeOf(host).allowsTool(serverCatalog.name, entry.name, false));
    return dependsOnDefinition ? this.#current(host, name, found) : found;
  }

  /** The tool as it is since the last announced change. If that cannot be learnt, the call does not run. */
  #current(host: Host, name: string, found: FoundName): FoundName | Promise<FoundName | Failure> {
    const tools = found.serverCatalog.list(TOOLS).getCurrent(host);
    if (!(tools instanceof Promise) && tools.byName.get(found.entry.name) === found.entry) return found;
    return this.#foundAgain(host, name, found, tools);
  }

  async #foundAgain(
    host: Host,
    name: string,
    found: FoundName,
    listing: ServerList | Promise<ServerList | Failure>,
  ): Promise<FoundName | Failure> {
    const tools = await listing;
    if ("kind" in tools) return { ...tools, sent: false };
    const entry = tools.byName.get(found.entry.name);
    if (!entry) return unknownName(TOOLS, name, undefined);
    const current = { ...found, entry };
    return this.#permits(host, TOOLS, current) ? current : unknownName(TOOLS, name, targetOf(current));
  }

  #permits(host: Host, list: ListKind, { serverCatalog, entry }: FoundName): boolean {
    return permits(this.catalog.scopeOf(host), serverCatalog, list, entry);
  }

  async #unknown(
    host: Host,
    list: ListKind,
    name: string,
    serverCatalogs: readonly ServerCatalog[],
    named: ServerCatalog | undefined,
  ): Promise<FoundName | Failure> {
    const reached = serverCatalogs.filter((serverCatalog) => this.catalog.reaches(host, serverCatalog.name));
    const lists = await Promise.all(
      reached.map((serverCatalog) => serverCatalog.list(list).refreshAfterMiss(host, reached.length === 1)),
    );
    const fetched = new Map(reached.map((serverCatalog, index) => [serverCatalog, lists[index]!.value]));
    let found: FoundName | Failure | undefined = firstWith(host, list, name, serverCatalogs, fetched);
    if (found && this.#permits(host, list, found)) return found;
    const problem = lists.find((each) => each.problem && !each.value)?.problem;
    if (problem) return { ...problem, sent: false };

    if (!found && list === TOOLS && host.endpoint === undefined) {
      const bare = await this.#appTool(host, name);
      // A name in one server's namespace never reaches another server.
      if (!named || (bare?.kind === "found" && bare.serverCatalog === named)) found = bare;
    }
    if (found && (found.kind === "failed" || this.#permits(host, list, found))) return found;
    const isOutOfReach = named && reached.length === 0;
    const denied = found ? targetOf(found) : isOutOfReach ? { server: named.name, name } : undefined;
    return unknownName(list, name, denied);
  }

  /** An app calls its server's tools by their own names. Servers that the host may not use count too. */
  async #appTool(host: Host, name: string): Promise<FoundName | Failure | undefined> {
    const { serverCatalogs } = this.catalog;
    const isAppTool = (serverList: Names | undefined): boolean =>
      serverList !== undefined && serverList.hasApps && serverList.byName.has(name);
    if (!serverCatalogs.some((serverCatalog) => isAppTool(serverCatalog.list(TOOLS).getCached(host))))
      return undefined;
    const serverLists = await this.catalog.namesOfEveryServer(host, TOOLS);
    const holders = serverCatalogs.filter(
      (_, index) => serverLists[index]?.byName.has(name) || serverLists[index]?.hidden.has(name),
    );
    const serverList = serverLists[serverCatalogs.indexOf(holders[0]!)];
    // A clash gets the answer of a name that nobody has, which gives away no tool that is withheld.
    if (holders.length !== 1 || !isAppTool(serverList)) return undefined;
    const found: FoundName = {
      kind: "found",
      serverCatalog: holders[0]!,
      entry: serverList!.byName.get(name)!,
    };
    return serverLists.includes(undefined) && this.#permits(host, TOOLS, found)
      ? failure("unknown_name", unproven("tool", name))
      : found;
  }
}

/** Whether it is the upstream's annotation, and not the config's, that says if the tool only reads. */
function isJudgedByHint({ serverCatalog, entry }: FoundName): boolean {
  const { trustAnnotations, readOnlyTools } = serverCatalog.source.config;
  return trustAnnotations && !readOnlyTools.includes(entry.name);
}

function targetOf({ serverCatalog, entry }: FoundName): Failure["denied"] {
  return { server: serverCatalog.name, name: entry.name };
}

export function unknownName(list: ListKind, name: string, denied: Failure["denied"]): Failure {
  return failure("unknown_name", `Unknown ${list === TOOLS ? "tool" : "prompt"}: ${quote(name)}`, { denied });
}

/** `fetched` holds lists that are newer than what is known. */
function firstWith(
  host: Host,
  list: ListKind,
  name: string,
  serverCatalogs: readonly ServerCatalog[],
  fetched?: ReadonlyMap<ServerCatalog, ServerList | undefined>,
): FoundName | undefined {
  for (const serverCatalog of serverCatalogs) {
    const serverList = fetched?.get(serverCatalog) ?? serverCatalog.list(list).getCached(host);
    const entry = (host.endpoint === undefined ? serverList?.byExposed : serverList?.byShown)?.get(name);
    if (entry) return { kind: "found", serverCatalog, entry };
  }
  return undefined;
}
