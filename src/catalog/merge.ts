import type { Call, Host } from "../protocol/call.js";
import { Json } from "../json/json.js";
import { PROMPTS, RESOURCES, TOOLS, type ListKind } from "../protocol/mcp.js";
import { complete, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Sealer } from "../store/sealer.js";
import { allReady, permits, type Catalog } from "./catalog.js";
import { CONNECT_TOOL, connectTool } from "./connect-tool.js";
import type { CachedList } from "./list-cache.js";
import { hintMembers, mergeHints } from "./hints.js";
import type { CatalogEntry, ServerList } from "./server-list.js";
import type { SerializedList } from "./serialized-list.js";
import type { ServerCatalog } from "./server-catalog.js";
import { reportUnmatched } from "./unmatched.js";
import { hasApps } from "./visibility.js";

const RESOURCES_PER_PAGE = 1000;
/** Names the upstreams whose part of a list is stale or missing. */
const META_UNAVAILABLE = "mcp-manifold/unavailable";

/** Where a page starts: a server, an index into its part, and whether the pages before it were private. */
type Position = readonly [server: string, index: number, isPrivate: boolean];

/** Answers a list request from the upstreams' parts. */
export async function mergeList(
  catalog: Catalog,
  sealer: Sealer,
  list: ListKind,
  call: Call,
): Promise<Outcome> {
  const { host } = call;
  const serverCatalogs = catalog.serverCatalogsFor(host);
  const purpose = `cursor ${list.method} ${host.endpoint ?? host.view ?? ""}`;
  const cursor = call.params.get("cursor");
  const isFirstPage = cursor === undefined || cursor.isNull || cursor.string === "";
  const start = isFirstPage ? undefined : sealer.open<Position>(purpose, host.caller.id, cursor.string ?? "");
  const first = isFirstPage ? 0 : serverCatalogs.findIndex(({ name }) => name === start?.[0]);
  if (first < 0) return invalidCursor();

  const views = await catalog.views(host, (serverCatalog) => serverCatalog.list(list));
  const refusal = reasonToRefuse(views, host.endpoint !== undefined);
  if (refusal) return refusal;
  // All pages of a list have one scope, and a private page cannot take that of public ones.
  const hints = mergeHints(views, catalog.terms.alwaysPrivate || start?.[2] === true);
  if (start && start[2] !== hints.isPrivate) return invalidCursor();
  if (list === TOOLS) {
    catalog.services.firstList.isServed = true;
    checkRules(catalog, host, views);
  }
  const fit = list === TOOLS ? call.fitTool : undefined;
  const rows = await allReady<SerializedList | undefined>(
    views.map(({ value }) => value?.row(host.endpoint === undefined, fit)),
  );

  const pieces: (Buffer | Json)[] = [];
  const standIns = new Set<string>();
  let room = list === RESOURCES ? RESOURCES_PER_PAGE : Infinity;
  let next: Position | undefined;
  for (let index = first; index < serverCatalogs.length && !next; index++) {
    const serverCatalog = serverCatalogs[index]!;
    if (list === TOOLS && views[index]!.problem?.code === "needs_account") {
      // Servers without a prefix share this name, and are connected one after another.
      const name = catalog.nameAt(host, serverCatalog, CONNECT_TOOL);
      if (!standIns.has(name)) pieces.push(connectTool(serverCatalog.name, name));
      standIns.add(name);
    }
    const row = rows[index] && shownTo(host, catalog, serverCatalog, list, rows[index]!);
    const count = row?.entries.length ?? 0;
    const from = index === first ? (start?.[1] ?? 0) : 0;
    const to = Math.min(count, from + room);
    if (from < to) pieces.push(row!.slice(from, to));
    room -= Math.max(0, to - from);
    if (to < count) next = [serverCatalog.name, to, hints.isPrivate];
  }

  return complete(
    Json.of({
      [list.field]: Json.row(pieces),
      nextCursor: next && sealer.seal(purpose, host.caller.id, next),
      ...hintMembers(hints),
      _meta: unavailableMeta(views),
    }),
  );
}

function invalidCursor(): Failure {
  return failure("invalid_params", "Invalid cursor: list again from the start");
}

export function unavailableIn(views: readonly CachedList<ServerList>[]): Pick<Failure, "server" | "code">[] {
  return views.flatMap(({ problem }) => (problem ? { server: problem.server, code: problem.code } : []));
}

export function unavailableMeta(views: readonly CachedList<ServerList>[]): object | undefined {
  const unavailable = unavailableIn(views);
  return unavailable.length > 0 ? { [META_UNAVAILABLE]: unavailable } : undefined;
}

/** For the servers that could not be listed at the start: those that were down, or are listed for each caller. */
function checkRules(catalog: Catalog, host: Host, views: readonly CachedList<ServerList>[]): void {
  const { policy } = catalog.terms;
  for (const [index, serverCatalog] of catalog.serverCatalogsFor(host).entries()) {
    const tools = views[index]!.value;
    if (!tools || policy.checkedServers.has(serverCatalog.name)) continue;
    void reportUnmatched(
      policy,
      serverCatalog,
      tools,
      async () => (await serverCatalog.list(PROMPTS).view(host)).value,
    );
  }
}

/** The row, less what the host's rights leave out, and less names that an earlier unprefixed server has. */
export function shownTo(
  host: Host,
  catalog: Catalog,
  serverCatalog: ServerCatalog,
  list: ListKind,
  whole: SerializedList,
): SerializedList {
  const scope = catalog.scopeOf(host);
  let row = whole;
  const gate = list === TOOLS ? serverCatalog.gate : undefined;
  // A shared connection declares MCP Apps on behalf of every host.
  const hidesAppOnly = list === TOOLS && serverCatalog.source.config.isolation === "shared" && !hasApps(host);
  if (gate || hidesAppOnly || scope.reach(serverCatalog.name) !== "all") {
    const { cache } = serverCatalog;
    const key = whole.id + scope.key + (gate?.revision ?? "") + (hidesAppOnly ? " model" : "");
    const kept = cache.get(key) as SerializedList | undefined;
    row =
      kept ??
      whole.filter(
        (entry) => permits(scope, serverCatalog, list, entry) && !(hidesAppOnly && entry.isAppOnly),
      );
    if (!kept) cache.set(key, row);
  }
  const isTaken = takenBefore(host, catalog, serverCatalog, list);
  return isTaken ? row.filter((entry) => !isTaken(entry)) : row;
}

/** Tells whether an earlier unprefixed server has an entry's name. Absent if none can. */
export function takenBefore(
  host: Host,
  catalog: Catalog,
  serverCatalog: ServerCatalog,
  list: ListKind,
): ((entry: CatalogEntry) => boolean) | undefined {
  const position =
    host.endpoint === undefined && !serverCatalog.source.config.prefix
      ? catalog.unprefixed.indexOf(serverCatalog)
      : 0;
  if (position === 0) return undefined;
  const earlier = catalog.unprefixed.slice(0, position).map((other) => other.list(list).known(host));
  return ({ exposed }) => earlier.some((part) => part?.byExposed.has(exposed));
}

/**
 * An empty list would hide why it is empty. On the merged endpoint it is still the better answer while
 * upstreams are only late, since a host that gets an error may not list again when they arrive.
 */
function reasonToRefuse(views: readonly CachedList<ServerList>[], isSingle: boolean): Failure | undefined {
  if (views.some(({ value, problem }) => value ?? problem?.code === "needs_account")) return undefined;
  return views.find(
    ({ problem }) => isSingle || problem?.code === "needs_credentials" || problem?.code === "too_large",
  )?.problem;
}
