import type { Catalog } from "../catalog/catalog.js";
import { tokensOf, type CatalogEntry } from "../catalog/entry.js";
import type { ServerCatalog } from "../catalog/server-catalog.js";
import { TOOLS } from "../protocol/mcp.js";
import { toolRowOf } from "./tables.js";

export interface KnownTool {
  readonly serverCatalog: ServerCatalog;
  readonly entry: CatalogEntry;
  readonly row: string;
  readonly tokens: number;
}

/**
 * The tools as they were last listed for everyone, and the servers that have no such list.
 * Where results are cut, a list has no output schemas.
 */
export function listedTools(
  { serverCatalogs }: Catalog,
  cutsResults: boolean,
): { tools: KnownTool[]; unlisted: string[] } {
  const leftOut = cutsResults ? { outputSchema: undefined } : {};
  const unlisted: string[] = [];
  const tools = serverCatalogs.flatMap((serverCatalog) => {
    const list = serverCatalog.source.isPersonal ? undefined : serverCatalog.list(TOOLS).base;
    if (!list) unlisted.push(serverCatalog.name);
    return (list?.entries ?? []).map((entry) => ({
      serverCatalog,
      entry,
      row: toolRowOf(serverCatalog.name, entry.name),
      tokens: tokensOf(entry.definition.forget().with({ name: entry.exposed, ...leftOut })),
    }));
  });
  return { tools, unlisted };
}
