import type { Scope } from "../../policy/scope.js";
import type { Call } from "../../protocol/call.js";
import { Json } from "../../json/json.js";
import { TOOLS } from "../../protocol/mcp.js";
import { complete, type Outcome } from "../../protocol/outcome.js";
import { allReady, type Catalog } from "../../catalog/catalog.js";
import { hintMembers, mergeHints, type Hints } from "../../catalog/hints.js";
import { shownTo, unavailableMeta } from "../../catalog/merge.js";
import { FIXED_TOOLS, fixedTools } from "./fixed-tools.js";

/** The fixed tools change only with the config. */
const FIXED_HINTS: Hints = { ttlMs: 60_000, isPrivate: false };

/** Answers `tools/list` in a search view. Only the servers that `always` speaks of are asked. */
export async function listSearchView(
  catalog: Catalog,
  always: Scope,
  { host, fitTool }: Call,
): Promise<Outcome> {
  const reached = catalog.serverCatalogsFor(host);
  const serverCatalogs = reached.filter(({ name }) => always.reach(name) !== "none");
  const lists = await allReady(
    serverCatalogs.map((serverCatalog) => serverCatalog.list(TOOLS).getFresh(host)),
  );
  catalog.services.firstList.isServed = true;
  const tools: (Json | Buffer)[] = fixedTools(reached.map(({ name }) => name));
  for (const [index, serverCatalog] of serverCatalogs.entries()) {
    const whole = await lists[index]!.value?.serialized(true, fitTool);
    if (!whole) continue;
    const serialized = shownTo(host, catalog, serverCatalog, TOOLS, whole).filter(
      ({ name, exposed }) => always.allowsTool(serverCatalog.name, name, false) && !FIXED_TOOLS.has(exposed),
    );
    if (serialized.entries.length > 0) tools.push(serialized.slice(0, serialized.entries.length));
  }
  return complete(
    Json.of({
      tools: Json.array(tools),
      ...hintMembers(mergeHints([FIXED_HINTS, ...lists], catalog.alwaysPrivate)),
      _meta: unavailableMeta(lists),
    }),
  );
}
