import type { Glob } from "../util/pattern.js";
import type { Policy } from "../policy/policy.js";
import { LISTS, PROMPTS, TOOLS } from "../protocol/mcp.js";
import type { Catalog } from "./catalog.js";
import type { Names, ServerList } from "./server-list.js";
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
  for (const { at, pattern, matcher } of catalog.policy.nameDenials) {
    const serverCatalogs = catalog.serverCatalogs.filter(({ name }) => matcher.server.matches(name));
    if (serverCatalogs.length === 0 || !serverCatalogs.every(isListed)) continue;
    // A pattern such as `*secret*` may be meant for URIs.
    const serverLists = serverCatalogs.flatMap((serverCatalog) =>
      LISTS.flatMap((list) => serverCatalog.list(list).lastValues),
    );
    if (serverLists.some((serverList) => hasMatch(serverList, matcher.name))) continue;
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

/** Warns, once for each config, of the patterns for a server that match nothing it lists. */
export async function reportUnmatched(
  policy: Policy,
  { name, source }: ServerCatalog,
  tools: Names,
  fetchPrompts: () => Promise<Names | undefined>,
): Promise<void> {
  if (policy.checkedServers.has(name)) return;
  policy.checkedServers.add(name);
  if (policy.unmatched(name, namesIn(tools)).length === 0) return;
  const prompts = await fetchPrompts();
  const names = [...namesIn(tools), ...(prompts ? namesIn(prompts) : [])];
  for (const { at, pattern } of policy.unmatched(name, names)) {
    source.log.warn(`${at}: "${pattern}" matches no tool or prompt that this server lists`);
  }
}

function namesIn({ byName, hidden }: Names): string[] {
  return [...byName.keys(), ...hidden];
}
