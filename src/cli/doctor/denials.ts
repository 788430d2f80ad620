import type { Catalog } from "../../catalog/catalog.js";
import { unmatchedDenials, type UnmatchedDenial } from "../../catalog/unmatched-rules.js";
import type { ServerCatalog } from "../../catalog/server-catalog.js";
import { localContext, newHost } from "../../protocol/call.js";
import { ANONYMOUS } from "../../protocol/caller.js";
import { systemClock as clock, within } from "../../util/clock.js";
import { PROMPTS, RESOURCES, TEMPLATES, TOOLS } from "../../protocol/mcp.js";
import { ALL_CAPABILITIES } from "../../protocol/profile.js";
import type { Finding } from "./report.js";
import { namesOf, unmatched } from "./review.js";

/** The denials that match nothing: those for one server, or without `server`, those that span several. */
export async function reviewDenials(
  catalog: Catalog,
  server: string | undefined,
  timeoutMs: number,
): Promise<Finding[]> {
  const find = (): UnmatchedDenial[] => unmatchedDenials(catalog).filter((each) => each.server === server);
  if (find().length === 0) return [];
  const serverCatalogs = catalog.serverCatalogs.filter(
    (serverCatalog) =>
      (server ?? serverCatalog.name) === serverCatalog.name && serverCatalog.list(TOOLS).base,
  );
  await within(clock, timeoutMs, Promise.all(serverCatalogs.map(listTheRest)));
  const known = serverCatalogs.flatMap((serverCatalog) =>
    [TOOLS, PROMPTS].flatMap((list) => serverCatalog.list(list).lastValues.flatMap(namesOf)),
  );
  return find().map(({ problem, name }) => unmatched(problem, name, known));
}

/** A denial may be for a resource, or for a tool that only hosts with certain capabilities are shown. */
function listTheRest(serverCatalog: ServerCatalog): Promise<unknown> {
  const capable = newHost(localContext(ANONYMOUS), undefined, ALL_CAPABILITIES);
  return Promise.all([
    Promise.resolve(serverCatalog.list(TOOLS).getCurrent(capable)),
    serverCatalog.list(RESOURCES).warm(),
    serverCatalog.list(TEMPLATES).warm(),
  ]);
}
