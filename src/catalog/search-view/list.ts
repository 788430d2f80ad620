import type { Scope } from "../../policy/scope.js";
import type { Call } from "../../protocol/call.js";
import { Json } from "../../protocol/json.js";
import { TOOLS } from "../../protocol/mcp.js";
import { complete, type Outcome } from "../../protocol/outcome.js";
import { allReady, type Catalog } from "../catalog.js";
import { hintMembers, mergeHints, type Hints } from "../hints.js";
import { shownTo, unavailableMeta } from "../merge.js";
import { FIXED_TOOLS, fixedTools } from "./fixed-tools.js";

/** The fixed tools change only with the config. */
const FIXED_HINTS: Hints = { ttlMs: 60_000, isPrivate: false };

/** Answers `tools/list` in a search view. Only the servers that `always` speaks of are asked. */
export async function listSearchView(
  catalog: Catalog,
  always: Scope,
  { host, fitTool }: Call,
): Promise<Outcome> {
  const reached = catalog.shelvesFor(host);
  const shelves = reached.filter(({ name }) => always.reach(name) !== "none");
  const views = await allReady(shelves.map((shelf) => shelf.list(TOOLS).view(host)));
  catalog.services.firstList.isServed = true;
  const tools: (Json | Buffer)[] = fixedTools(reached.map(({ name }) => name));
  for (const [index, shelf] of shelves.entries()) {
    const whole = await views[index]!.value?.row(true, fitTool);
    if (!whole) continue;
    const row = shownTo(host, catalog, shelf, TOOLS, whole).filter(
      ({ name, exposed }) => always.allowsTool(shelf.name, name, false) && !FIXED_TOOLS.has(exposed),
    );
    if (row.entries.length > 0) tools.push(row.slice(0, row.entries.length));
  }
  return complete(
    Json.of({
      tools: Json.row(tools),
      ...hintMembers(mergeHints([FIXED_HINTS, ...views], catalog.terms.alwaysPrivate)),
      _meta: unavailableMeta(views),
    }),
  );
}
