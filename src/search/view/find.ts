import type { Host } from "../../protocol/call.js";
import { Json } from "../../json/json.js";
import { TOOLS } from "../../protocol/mcp.js";
import { permits, type Catalog } from "../../catalog/catalog.js";
import { CONNECT_TOOL, connectTool } from "../../catalog/connect-tool.js";
import { takenBefore, unavailableIn } from "../../catalog/merge.js";
import type { CatalogEntry } from "../../catalog/entry.js";
import type { SearchLearning } from "../learning/search-learning.js";
import { readQuery } from "../query.js";
import type { ToolIndex } from "../tool-index.js";
import type { ServerCatalog } from "../../catalog/server-catalog.js";

export interface SearchServices {
  readonly catalog: Catalog;
  readonly toolIndex: ToolIndex;
  readonly learning: SearchLearning;
}

interface FoundTool {
  readonly name: string;
  readonly isReadOnly: boolean;
  readonly definition: Json;
}

/** What `search_tools` gives: the best of the tools that the host would be listed in a plain view. */
export async function findTools(
  { catalog, toolIndex, learning }: SearchServices,
  host: Host,
  text: string,
  limit: number,
): Promise<Json> {
  const serverCatalogs = catalog.serverCatalogsFor(host);
  const lists = await catalog.freshLists(host, (serverCatalog) => serverCatalog.list(TOOLS));
  const serverLists = new Map(
    serverCatalogs.flatMap(({ name }, at) => (lists[at]!.value ? [[name, lists[at]!.value]] : [])),
  );
  const filters = new Map(
    serverCatalogs.map((serverCatalog) => [serverCatalog.name, filterFor(catalog, host, serverCatalog)]),
  );
  const query = readQuery(text);
  const learns = catalog.policy.learnsIn(host.view);
  const hits = await toolIndex.search(
    query,
    Array.from(serverLists, ([server, serverList]) => ({ server, serverList })),
    (server, entry) => filters.get(server)!(entry),
    limit,
    learns ? await learning.usesFor(host) : undefined,
  );
  if (learns) learning.searched(host, query, hits);
  const matches: FoundTool[] = hits.map(({ server, entry }) => ({
    name: entry.exposed,
    isReadOnly: entry.isReadOnly,
    definition: serverLists.get(server)!.exposed(entry),
  }));

  // What such a server has is unknown, so it comes first if it is asked for, and otherwise fills the room left.
  const unconnected = serverCatalogs.filter((_, at) => lists[at]!.problem?.code === "needs_account");
  const asked = wordsIn(query.text);
  const named = unconnected.filter(({ name }) => wordsIn(name).some((word) => asked.includes(word)));
  const connectToolOf = (serverCatalog: ServerCatalog): FoundTool => {
    const name = catalog.nameAt(host, serverCatalog, CONNECT_TOOL);
    return { name, isReadOnly: true, definition: connectTool(serverCatalog.name, name) };
  };
  const found = [...named.map(connectToolOf), ...matches, ...unconnected.map(connectToolOf)]
    .filter(({ name }, at, all) => all.findIndex((other) => other.name === name) === at)
    .slice(0, limit);

  const unavailable = unavailableIn(lists);
  return Json.of({
    tools: found.map(({ definition }) => definition),
    readOnly: found.filter(({ isReadOnly }) => isReadOnly).map(({ name }) => name),
    unavailable: unavailable.length > 0 ? unavailable : undefined,
    advice: found.length > 0 ? undefined : "No tool matches. Try other words, or a server's name.",
  });
}

function filterFor(
  catalog: Catalog,
  host: Host,
  serverCatalog: ServerCatalog,
): (entry: CatalogEntry) => boolean {
  const scope = catalog.scopeOf(host);
  const isWhole = scope.reach(serverCatalog.name) === "all" && !serverCatalog.pinFilter;
  const isTaken = takenBefore(host, catalog, serverCatalog, TOOLS);
  return (entry) =>
    !entry.isAppOnly && (isWhole || permits(scope, serverCatalog, TOOLS, entry)) && !isTaken?.(entry);
}

function wordsIn(text: string): string[] {
  return text.toLowerCase().match(/[a-z\d]+/g) ?? [];
}
