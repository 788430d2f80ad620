import type { Limits } from "../config/config.js";
import { ignore } from "../protocol/call.js";
import type { Clock } from "../util/clock.js";
import type { Json } from "../json/json.js";
import { LISTS, SKILLS, TOOLS, type ListKind } from "../protocol/mcp.js";
import type { Notice, Owner } from "../protocol/notice.js";
import type { Pacer } from "../resilience/pacer.js";
import { throttled } from "../telemetry/throttle.js";
import { fingerprint } from "../util/fingerprint.js";
import { Archive, type ArchiveServices, type Codec } from "./archive.js";
import { ServerCache, type Cache } from "./cache.js";
import { ListCache } from "./list-cache.js";
import type { ListCacheOptions } from "./list-fetcher.js";
import type { HostListeners } from "./listeners.js";
import { DESCRIPTION_CODEC, descriptionLoader, listCodec, listLoader } from "./loaders.js";
import type { Namespaces } from "./namespaces.js";
import type { ServerList } from "./server-list.js";
import type { DefinitionTracker, PinFilter } from "./definition-history.js";
import { ReadCache } from "./read-cache.js";
import type { CatalogNotice, ListSource } from "./list-source.js";
import { isInSkill } from "./skills.js";
import { StartupTimer, type FirstList } from "./startup-timer.js";

/** What outlasts a reload. */
export interface CatalogServices {
  readonly limits: Limits;
  readonly clock: Clock;
  readonly cache: Cache;
  readonly pacer: Pacer;
  readonly listeners: HostListeners;
  readonly definitions: DefinitionTracker;
  readonly firstList: FirstList;
}

/** All that the catalog holds of one upstream, kept true to what that upstream announces. */
export class ServerCatalog {
  readonly name: string;
  readonly description: ListCache<Json>;
  readonly reads: ReadCache;
  readonly cache: ServerCache;
  /** Present if the server is pinned. */
  readonly pinFilter: PinFilter | undefined;
  readonly #lists = new Map<ListKind, ListCache<ServerList>>();

  constructor(
    readonly source: ListSource,
    namespaces: Namespaces,
    private readonly services: CatalogServices & ArchiveServices,
  ) {
    const { limits, clock, cache, pacer, listeners, definitions, firstList } = services;
    const { config } = source;
    const log = throttled(source.log, clock);
    this.cache = new ServerCache(cache);
    const common = { source, cache: this.cache, clock, log, startup: new StartupTimer(firstList, clock) };
    const archiveOf = <T>(name: string, codec: Codec<T>): Archive<T> | undefined =>
      source.isPersonal ? undefined : new Archive(`${config.fingerprint}:${name}`, codec, services);
    this.name = config.name;
    this.description = new ListCache({
      ...common,
      feature: undefined,
      load: descriptionLoader(config, clock),
      archive: archiveOf("description", DESCRIPTION_CODEC),
      changed: ignore,
    });
    this.reads = new ReadCache(source, cache, clock);
    this.pinFilter = config.pin ? definitions.filterOf(config.name) : undefined;
    const record: ListCacheOptions<ServerList>["fetched"] = (serverList, owner, profile, at) => {
      const audience = owner ? `caller ${fingerprint(owner.key, 16)}` : `profile ${profile}`;
      definitions.record(config.name, serverList, {
        audience,
        isOwn: owner !== undefined,
        isPinned: config.pin,
        at,
      });
    };
    // A read that is older than a skill's digests would not match them.
    const seen = new WeakSet<ServerList>();
    const dropOlderReads = (skills: ServerList): void => {
      if (!seen.has(skills) && skills.entries.length > 0) this.reads.clear();
      seen.add(skills);
    };
    const isAlike = (serverList: ServerList, other: ServerList): boolean => serverList.isAlike(other);
    for (const list of LISTS) {
      const { feature } = list;
      const options = {
        list,
        config,
        namespaces,
        log,
        pacer,
        pinFilter: list === TOOLS ? this.pinFilter : undefined,
      };
      const fetched = list === TOOLS ? record : list === SKILLS ? dropOlderReads : undefined;
      const load = listLoader(options, limits, clock);
      const archive = archiveOf(list.field, listCodec(options));
      const changed = (owner: Owner | undefined): void => listeners.announce(config.name, feature, owner);
      this.#lists.set(list, new ListCache({ ...common, feature, load, archive, changed, fetched, isAlike }));
    }
  }

  list(kind: ListKind): ListCache<ServerList> {
    return this.#lists.get(kind)!;
  }

  onNotice(notice: Notice): void {
    for (const each of this.source.interpret(notice)) this.#apply(each);
  }

  /** Entries are marked stale before any host is told, so that a host that lists at once sees the change. */
  #apply(notice: CatalogNotice): void {
    const { listeners } = this.services;
    switch (notice.kind) {
      case "list_changed": {
        const { feature, owner } = notice;
        const mayAnnounce = LISTS.filter((list) => list.feature === feature).map((list) =>
          this.list(list).invalidate(owner),
        );
        if (feature === "resources") this.reads.clear();
        if (!mayAnnounce.every(Boolean)) return;
        listeners.announce(this.name, feature, owner);
        // An admin is to hear of what waits for approval before a host misses it.
        if (this.pinFilter && feature === "tools") this.list(TOOLS).fetchSoon(owner);
        return;
      }
      case "interrupted":
        for (const listCache of this.#listCaches()) listCache.markStale(notice.owner);
        return;
      case "resumed":
        this.reads.clear();
        for (const listCache of this.#listCaches()) listCache.recheck(notice.owner);
        return;
      case "credentials_refused":
        if (notice.owner) this.reads.forget(notice.owner.callerId);
        else this.reads.clear();
        for (const listCache of this.#listCaches()) listCache.purge(notice.owner);
        return;
      case "resource_updated": {
        const skills = this.list(SKILLS);
        const hasIt = ({ entries }: ServerList): boolean =>
          entries.some((skill) => isInSkill(skill, notice.uri));
        if (skills.lastValues.some(hasIt)) skills.markStale(undefined);
        return this.reads.invalidate(notice.uri);
      }
      case "log":
        return listeners.log(this.source, notice.owner, notice.params);
    }
  }

  close(): void {
    for (const listCache of this.#listCaches()) listCache.close();
    this.cache.detach();
    this.reads.clear();
  }

  /** Removes its lists from the store, when the config has no server with its settings. */
  discard(): void {
    for (const listCache of this.#listCaches()) listCache.discard();
  }

  #listCaches(): (ListCache<Json> | ListCache<ServerList>)[] {
    return [this.description, ...this.#lists.values()];
  }
}
