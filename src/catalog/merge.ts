import type { Call, Host } from "../protocol/call.js";
import { Json } from "../json/json.js";
import { PROMPTS, RESOURCES, SKILLS, TOOLS, type ListKind } from "../protocol/mcp.js";
import { complete, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Sealer } from "../store/sealer.js";
import { allReady, permits, type Catalog } from "./catalog.js";
import { CONNECT_TOOL, connectTool } from "./connect-tool.js";
import type { CachedList } from "./list-cache.js";
import { hintMembers, mergeHints } from "./hints.js";
import type { CatalogEntry } from "./entry.js";
import type { ServerList } from "./server-list.js";
import type { SerializedList } from "./serialized-list.js";
import type { ServerCatalog } from "./server-catalog.js";
import { reportUnmatched } from "./unmatched-rules.js";
import { hasApps } from "./visibility.js";

const RESOURCES_PER_PAGE = 1000;
/** Names the upstreams whose list is stale or missing. */
const META_UNAVAILABLE = "mcp-manifold/unavailable";

/** Where a page starts: a server, an index into its list, and whether the pages before it were private. */
type Position = readonly [server: string, index: number, isPrivate: boolean];

/** Answers a list request from the upstreams' lists. */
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

  const lists = await catalog.freshLists(host, (serverCatalog) => serverCatalog.list(list));
  const refusal = reasonToRefuse(lists, host.endpoint !== undefined);
  if (refusal) return refusal;
  // All pages of a list have one scope, and a private page cannot take that of public ones.
  const hints = mergeHints(lists, catalog.alwaysPrivate || start?.[2] === true);
  if (start && start[2] !== hints.isPrivate) return invalidCursor();
  if (list === TOOLS) {
    catalog.services.firstList.isServed = true;
    checkRules(catalog, host, lists);
  }
  const fit = list === TOOLS ? call.fitTool : undefined;
  const serializedLists = await allReady<SerializedList | undefined>(
    lists.map(({ value }) => value?.serialized(host.endpoint === undefined, fit)),
  );

  const pieces: (Buffer | Json)[] = [];
  const connectTools = new Set<string>();
  let room = list === RESOURCES || list === SKILLS ? RESOURCES_PER_PAGE : Infinity;
  let next: Position | undefined;
  for (let index = first; index < serverCatalogs.length && !next; index++) {
    const serverCatalog = serverCatalogs[index]!;
    if (list === TOOLS && lists[index]!.problem?.code === "needs_account") {
      // Servers without a prefix share this name, and are connected one after another.
      const name = catalog.nameAt(host, serverCatalog, CONNECT_TOOL);
      if (!connectTools.has(name)) pieces.push(connectTool(serverCatalog.name, name));
      connectTools.add(name);
    }
    const serialized =
      serializedLists[index] && shownTo(host, catalog, serverCatalog, list, serializedLists[index]!);
    const count = serialized?.entries.length ?? 0;
    const from = index === first ? (start?.[1] ?? 0) : 0;
    const to = Math.min(count, from + room);
    if (from < to) pieces.push(serialized!.slice(from, to));
    room -= Math.max(0, to - from);
    if (to < count) next = [serverCatalog.name, to, hints.isPrivate];
  }

  return complete(
    Json.of({
      [list.field]: Json.array(pieces),
      nextCursor: next && sealer.seal(purpose, host.caller.id, next),
      ...hintMembers(hints),
      _meta: unavailableMeta(lists),
    }),
  );
}

function invalidCursor(): Failure {
  return failure("invalid_params", "Invalid cursor: list again from the start");
}

export function unavailableIn(lists: readonly CachedList<ServerList>[]): Pick<Failure, "server" | "code">[] {
  return lists.flatMap(({ problem }) => (problem ? { server: problem.server, code: problem.code } : []));
}

export function unavailableMeta(lists: readonly CachedList<ServerList>[]): object | undefined {
  const unavailable = unavailableIn(lists);
  return unavailable.length > 0 ? { [META_UNAVAILABLE]: unavailable } : undefined;
}

/** For the servers that could not be listed at the start: those that were down, or are listed for each caller. */
function checkRules(catalog: Catalog, host: Host, lists: readonly CachedList<ServerList>[]): void {
  const { policy } = catalog;
  for (const [index, serverCatalog] of catalog.serverCatalogsFor(host).entries()) {
    const tools = lists[index]!.value;
    if (!tools || policy.checkedServers.has(serverCatalog.name)) continue;
    void reportUnmatched(
      policy,
      serverCatalog,
      tools,
      async () => (await serverCatalog.list(PROMPTS).getFresh(host)).value,
    );
  }
}

/** The list, less what the host's rights leave out, and less names that an earlier unprefixed server has. */
export function shownTo(
  host: Host,
  catalog: Catalog,
  serverCatalog: ServerCatalog,
  list: ListKind,
  whole: SerializedList,
): SerializedList {
  const scope = catalog.scopeOf(host);
  let serialized = whole;
  const pinFilter = list === TOOLS ? serverCatalog.pinFilter : undefined;
  // A shared connection declares MCP Apps on behalf of every host.
  const hidesAppOnly = list === TOOLS && serverCatalog.source.config.isolation === "shared" && !hasApps(host);
  if (pinFilter || hidesAppOnly || scope.reach(serverCatalog.name) !== "all") {
    const { cache } = serverCatalog;
    const key = whole.id + scope.key + (pinFilter?.revision ?? "") + (hidesAppOnly ? " model" : "");
    const kept = cache.get(key) as SerializedList | undefined;
    serialized =
      kept ??
      whole.filter(
        (entry) => permits(scope, serverCatalog, list, entry) && !(hidesAppOnly && entry.isAppOnly),
      );
    if (!kept) cache.set(key, serialized);
  }
  const isTaken = takenBefore(host, catalog, serverCatalog, list);
  return isTaken ? serialized.filter((entry) => !isTaken(entry)) : serialized;
}

/** Tells whether an earlier unprefixed server has an entry's name. Absent if none can. */
export function takenBefore(
  host: Host,
  catalog: Catalog,
  serverCatalog: ServerCatalog,
  list: ListKind,
): ((entry: CatalogEntry) => boolean) | undefined {
  const others = host.endpoint === undefined ? catalog.before(serverCatalog) : [];
  if (others.length === 0) return undefined;
  const earlier = others.map((other) => other.list(list).getCached(host));
  return ({ exposed }) => earlier.some((serverList) => serverList?.byExposed.has(exposed));
}

/**
 * An empty list would hide why it is empty. On the merged endpoint it is still the better answer while
 * upstreams are only late, since a host that gets an error may not list again when they arrive.
 */
function reasonToRefuse(lists: readonly CachedList<ServerList>[], isSingle: boolean): Failure | undefined {
  if (lists.some(({ value, problem }) => value ?? problem?.code === "needs_account")) return undefined;
  return lists.find(
    ({ problem }) => isSingle || problem?.code === "needs_credentials" || problem?.code === "too_large",
  )?.problem;
}
