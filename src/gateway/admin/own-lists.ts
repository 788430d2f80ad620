import type { CatalogNote } from "../../admin/api/contract.js";
import { connectPath } from "../../auth/upstream/paths.js";
import type { ServerCatalog } from "../../catalog/server-catalog.js";
import { localContext, newHost, type Host } from "../../protocol/call.js";
import type { Caller } from "../../protocol/caller.js";
import type { ListKind } from "../../protocol/mcp.js";
import type { Failure } from "../../protocol/outcome.js";
import { NO_CAPABILITIES } from "../../protocol/profile.js";
import { within } from "../../util/clock.js";
import type { Runtime } from "../runtime.js";

/** A slower list shows at a later poll. */
const WAIT_MS = 150;

export const hostOf = (caller: Caller): Host => newHost(localContext(caller), undefined, NO_CAPABILITIES);

/** Has a server that is listed for each caller list for this admin, if they may use it. Says why it did not. */
export async function listOwn(
  { generation }: Runtime,
  serverCatalog: ServerCatalog,
  list: ListKind,
  admin: Caller,
): Promise<Failure | undefined> {
  const host = hostOf(admin);
  if (!serverCatalog.source.isPersonal || !generation.catalog.reaches(host, serverCatalog.name))
    return undefined;
  const cache = serverCatalog.list(list);
  return cache.isValidFor(host) ? undefined : (await cache.getFresh(host)).problem;
}

/** The same, without waiting long, and in words for the catalog. */
export async function ownListNote(
  runtime: Runtime,
  serverCatalog: ServerCatalog,
  list: ListKind,
  admin: Caller,
): Promise<CatalogNote[]> {
  const { name, source } = serverCatalog;
  if (!source.isPersonal) return [];
  const { catalog, redactSecrets } = runtime.generation;
  const note = (why: string, connectAt?: string): CatalogNote[] => [
    { text: `${name} is listed for each caller, and ${redactSecrets(why)}.`, connectAt },
  ];
  if (!catalog.reaches(hostOf(admin), name)) return note("no rule lets you use it");
  const listing = listOwn(runtime, serverCatalog, list, admin).then((problem) => {
    if (problem?.code === "needs_account")
      return note("you have no working account there", connectPath(name));
    return problem ? note(`could not be listed for you: ${problem.reason}`) : [];
  });
  return (await within(runtime.services.clock, WAIT_MS, listing)) ?? note("your list has not arrived yet");
}
