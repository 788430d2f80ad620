import type { Glob } from "../util/pattern.js";
import { LISTS, PROMPTS, TOOLS } from "../protocol/mcp.js";
import type { Catalog } from "./catalog.js";
import type { ServerList } from "./server-list.js";
import type { ServerCatalog } from "./server-catalog.js";

/** A denial that withholds nothing. If it is misspelt, what it was meant for is open. */
export interface UnmatchedDenial {
  /** Absent for a pattern with `*` in the server. */
  readonly server: string | undefined;
  readonly problem: string;
  /** The name or pattern, without its server. */
  readonly name: string;
}

/** Of the rules' `deny`, the views' `exclude` and `excludeTools`. Those about a server not yet listed are left out. */
export function unmatchedDenials(catalog: Catalog): UnmatchedDenial[] {
  const found: UnmatchedDenial[] = [];
  for (const serverCatalog of catalog.serverCatalogs.filter(isListed)) {
    const tools = serverCatalog.list(TOOLS).lastValues;
    for (const name of serverCatalog.source.config.excludeTools) {
      if (tools.some(({ hidden }) => hidden.has(name))) continue;
      const problem = `"${name}" in "excludeTools" is not a tool of ${serverCatalog.name}, so it excludes nothing`;
      found.push({ server: serverCatalog.name, name, problem });
    }
  }
  for (const { at, pattern, matcher } of catalog.terms.policy.nameDenials) {
    const serverCatalogs = catalog.serverCatalogs.filter(({ name }) => matcher.server.matches(name));
    if (serverCatalogs.length === 0 || !serverCatalogs.every(isListed)) continue;
    // A pattern such as `*secret*` may be meant for URIs.
    const parts = serverCatalogs.flatMap((serverCatalog) =>
      LISTS.flatMap((list) => serverCatalog.list(list).lastValues),
    );
    if (parts.some((part) => hasMatch(part, matcher.name))) continue;
    found.push({
      server: catalog.serverCatalog(matcher.server.text)?.name,
      name: matcher.name.text,
      problem: `${at}: "${pattern}" matches no tool or prompt, so it denies nothing`,
    });
  }
  return found;
}

function isListed(serverCatalog: ServerCatalog): boolean {
  const prompts = serverCatalog.list(PROMPTS);
  return serverCatalog.list(TOOLS).base !== undefined && (prompts.base ?? prompts.failure) !== undefined;
}

function hasMatch({ byName, entries, hidden }: ServerList, glob: Glob): boolean {
  if (!glob.text.includes("*")) return byName.has(glob.text) || hidden.has(glob.text);
  return entries.some(({ name }) => glob.matches(name)) || [...hidden].some((name) => glob.matches(name));
}
