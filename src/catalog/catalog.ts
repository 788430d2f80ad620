import type { Policy } from "../policy/policy.js";
import type { Scope } from "../policy/scope.js";
import type { RequestContext, Host } from "../protocol/call.js";
import { PROMPTS, RESOURCES, SKILLS, TOOLS, type Feature, type ListKind } from "../protocol/mcp.js";
import type { ListCache, CachedList } from "./list-cache.js";
import type { Namespaces } from "./namespaces.js";
import type { CatalogEntry } from "./entry.js";
import type { Names } from "./server-list.js";
import type { CatalogServices, ServerCatalog } from "./server-catalog.js";
import { allowsSkill } from "./skills.js";

const NOTHING: Names = { entries: [], byName: new Map(), hidden: new Set(), hasApps: false };
const NO_SERVERS: readonly ServerCatalog[] = [];

interface CatalogOptions {
  readonly namespaces: Namespaces;
  readonly policy: Policy;
  /** Set when there are several callers, whose answers no cache downstream may share. */
  readonly alwaysPrivate: boolean;
}

/** The servers' catalogs under one config, in its order, and what each host may use of them. */
export class Catalog {
  readonly namespaces: Namespaces;
  readonly policy: Policy;
  readonly alwaysPrivate: boolean;
  readonly unprefixed: readonly ServerCatalog[];
  readonly #unprefixedInMain: readonly ServerCatalog[];
  readonly #byName: ReadonlyMap<string, ServerCatalog>;
  readonly #reached = new WeakMap<Scope, readonly ServerCatalog[]>();

  constructor(
    readonly serverCatalogs: readonly ServerCatalog[],
    { namespaces, policy, alwaysPrivate }: CatalogOptions,
    readonly services: CatalogServices,
  ) {
    this.namespaces = namespaces;
    this.policy = policy;
    this.alwaysPrivate = alwaysPrivate;
    this.#byName = new Map(serverCatalogs.map((serverCatalog) => [serverCatalog.name, serverCatalog]));
    this.unprefixed = serverCatalogs.filter(({ source }) => !source.config.prefix);
    this.#unprefixedInMain = this.unprefixed.filter(({ source }) => !source.config.file);
  }

  serverCatalog(name: string | undefined): ServerCatalog | undefined {
    return name === undefined ? undefined : this.#byName.get(name);
  }

  /** The unprefixed servers whose names come before this one's in the merged catalog. */
  before(serverCatalog: ServerCatalog): readonly ServerCatalog[] {
    const { prefix, file } = serverCatalog.source.config;
    if (!prefix) return this.unprefixed.slice(0, this.unprefixed.indexOf(serverCatalog));
    return file ? this.#unprefixedInMain : NO_SERVERS;
  }

  scopeOf({ caller, view }: RequestContext): Scope {
    return this.policy.scopeFor(caller, view);
  }

  /** Whether the host may use anything of that server, at the endpoint where it is. */
  reaches(host: RequestContext, server: string): boolean {
    return (host.endpoint ?? server) === server && this.scopeOf(host).reach(server) !== "none";
  }

  /** In a search view, the tools that it lists beside its own, if the host may use them. Elsewhere absent. */
  alwaysListed({ view }: RequestContext): Scope | undefined {
    return this.policy.alwaysListedIn(view);
  }

  /** Whether a change to that server's list can show in the host's. */
  lists(host: RequestContext, server: string, feature: Feature): boolean {
    if (feature === "tools" && this.alwaysListed(host)?.reach(server) === "none") return false;
    return this.reaches(host, server);
  }

  /** The servers that the host reaches. */
  serverCatalogsFor(host: RequestContext): readonly ServerCatalog[] {
    if (host.endpoint !== undefined) {
      const serverCatalog = this.serverCatalog(host.endpoint);
      return serverCatalog && this.reaches(host, serverCatalog.name) ? [serverCatalog] : [];
    }
    const scope = this.scopeOf(host);
    let reached = this.#reached.get(scope);
    if (!reached) {
      reached = this.serverCatalogs.filter(({ name }) => scope.reach(name) !== "none");
      this.#reached.set(scope, reached);
    }
    return reached;
  }

  /** What a tool or prompt of that server is called at the host's endpoint. */
  nameAt({ endpoint }: RequestContext, { source }: ServerCatalog, name: string): string {
    return endpoint === undefined ? this.namespaces.exposeName(source.config, name) : name;
  }

  /**
   * Every server's names, for proving a bare name unique. A caller's credential is never presented to a
   * server that they may not use, and one on which they have no account has nothing for them.
   */
  async namesOfEveryServer(host: Host, list: ListKind): Promise<(Names | undefined)[]> {
    const namesOf = async (serverCatalog: ServerCatalog): Promise<Names | undefined> => {
      if (serverCatalog.source.isPersonal && !this.reaches(host, serverCatalog.name)) return NOTHING;
      const cache = serverCatalog.list(list);
      if (cache.isValidFor(host)) return cache.getCached(host);
      const { value, problem } = await cache.getFresh(host);
      return problem?.code === "needs_account" ? NOTHING : (value ?? cache.getCached(host));
    };
    return Promise.all(this.serverCatalogs.map(namesOf));
  }

  /** A fresh list for each of `serverCatalogsFor(host)`. */
  freshLists<T>(
    host: Host,
    cacheOf: (serverCatalog: ServerCatalog) => ListCache<T>,
  ): CachedList<T>[] | Promise<CachedList<T>[]> {
    return allReady(
      this.serverCatalogsFor(host).map((serverCatalog) => cacheOf(serverCatalog).getFresh(host)),
    );
  }
}

/** The one decision about a listed item, for listing it as for using it. */
export function permits(
  scope: Scope,
  { name: server, pinFilter }: ServerCatalog,
  list: ListKind,
  entry: CatalogEntry,
): boolean {
  const { name, isReadOnly } = entry;
  if (list === TOOLS) return scope.allowsTool(server, name, isReadOnly) && !pinFilter?.withholds(entry);
  if (list === PROMPTS) return scope.allowsPrompt(server, name);
  if (list === SKILLS) return allowsSkill(scope, server, entry.definition);
  return list === RESOURCES ? scope.allowsUri(server, name) : scope.allowsTemplate(server, name);
}

/** `Promise.all`, at no cost for each value when all of them are there already. */
export function allReady<T>(values: (T | Promise<T>)[]): T[] | Promise<T[]> {
  if (!values.some((value) => value instanceof Promise)) return values as T[];
  return Promise.all(values.map((value) => Promise.resolve(value)));
}
