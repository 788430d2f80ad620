import { localContext, newHost, type Host } from "../protocol/call.js";
import { GATEWAY } from "../protocol/caller.js";
import type { Feature } from "../protocol/mcp.js";
import type { Owner } from "../protocol/notice.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { NO_CAPABILITIES, type Profile } from "../protocol/profile.js";
import type { Log } from "../telemetry/log.js";
import { within, type Clock } from "../util/clock.js";
import type { Archive } from "./archive.js";
import { CachePartition, type ListFetch, type Snapshot } from "./cache-partition.js";
import type { CacheCounts, ServerCache } from "./cache.js";
import type { Hints } from "./hints.js";
import { isSameCredential, NO_CREDENTIAL, type ListSource } from "./list-source.js";
import type { Loader } from "./loaders.js";
import type { StartupTimer } from "./startup-timer.js";

/** Many hosts list only once, so an upstream that is starting is waited for longer, if `StartupTimer` allows. */
const FIRST_DISCOVERY_MS = 10_000;
/** The least time between two fetches in the background, or two that unknown names cause. */
const REFETCH_GAP_MS = 1000;
/** How long after it expired a dormant server's list is worth starting the server for. */
const DORMANT_REFRESH_MS = 6 * 3_600_000;

const GATEWAY_HOST: Host = newHost(localContext(GATEWAY), undefined, NO_CAPABILITIES);
/** It takes no bytes, since the archive holds its value in any case, within a bound of its own. */
const RESTORED = {
  kind: "loaded",
  isRestored: true,
  isPrivate: false,
  expiresAt: -Infinity,
  generation: 0,
  requests: 0,
  bytes: 0,
  credentialKey: NO_CREDENTIAL,
} as const;

export interface ListCacheOptions<T> {
  readonly source: ListSource;
  /** Absent for a value whose changes are not announced. */
  readonly feature: Feature | undefined;
  readonly cache: ServerCache;
  /** Absent if no value is shared between callers. */
  readonly archive: Archive<T> | undefined;
  readonly load: Loader<T>;
  readonly clock: Clock;
  readonly log: Log;
  readonly startup: StartupTimer;
  /** Tells hosts of a change that the upstream did not announce. */
  changed(owner: Owner | undefined): void;
  /** Whether two values differ in nothing that hosts need to hear of. */
  readonly isAlike?: (value: T, other: T) => boolean;
  /** Is told of each value that arrives, changed or not. */
  readonly fetched?: (value: T, owner: Owner | undefined, profile: Profile, startedAt: number) => void;
}

export interface CachedList<T> extends Hints {
  /** Absent if there has never been one for this host. */
  readonly value: T | undefined;
  /** Why the value is stale or absent. */
  readonly problem?: Failure;
}

/**
 * One list of one upstream, cached as its hints say. Listing uses `getFresh`, routing uses `getCached`, and
 * granting a right uses `getCurrent`. Hosts are told of any change that a fetch finds.
 */
export class ListCache<T> {
  readonly counts: CacheCounts = { hits: 0, misses: 0 };
  /** When the upstream last gave a value, as a date. */
  fetchedAt = 0;
  #shared: CachePartition<T>;
  #owned = new WeakMap<Owner, CachePartition<T>>();
  /** The last value that arrived. An equal one need not be built again. */
  #latest: T | undefined;
  /** Present until the archive has been read. */
  #restoring: Promise<void> | undefined;
  #isClosed = false;
  readonly #firstDueAt: number;

  constructor(private readonly options: ListCacheOptions<T>) {
    const { cache, archive, clock, source } = options;
    this.#shared = new CachePartition(undefined, cache);
    this.#restoring = archive && this.#restore(archive);
    this.#firstDueAt = clock.monotonic() + Math.max(FIRST_DISCOVERY_MS, source.config.listTimeoutMs);
  }

  /** The last value that is no caller's own. */
  get base(): T | undefined {
    return this.#shared.base?.value;
  }

  /** `base`, and what hosts with other capabilities were last given on shared sessions. */
  get lastValues(): T[] {
    const { base, lastSnapshots } = this.#shared;
    const snapshots = [base, ...Array.from(lastSnapshots.values(), (each) => each.deref())];
    return [...new Set(snapshots.flatMap((each) => (each ? [each.value] : [])))];
  }

  /** Why the last fetch on a shared session failed, if it did. */
  get failure(): Failure | undefined {
    return this.#shared.failure;
  }

  /** A fresh value if that can be had in time, and otherwise the last good one. */
  getFresh(host: Host): CachedList<T> | Promise<CachedList<T>> {
    if (this.#restoring) return this.#restoring.then(() => this.getFresh(host));
    const { clock, source } = this.options;
    const partition = this.#partitionFor(host);
    const snapshot = this.#snapshot(partition, host);
    const isFresh =
      snapshot?.generation === partition.generation &&
      snapshot.expiresAt > clock.monotonic() &&
      (!snapshot.isPrivate || isSameCredential(snapshot.credentialKey, source.credentialKeyOf(host)));
    const usable = isFresh ? snapshot : this.#usableWhileStale(partition, host, snapshot);
    this.counts[usable ? "hits" : "misses"]++;
    return usable ? this.#resultOf(partition, usable) : this.#fetchOrFallBack(partition, host);
  }

  /** The last value seen, however old. It never fetches. */
  getCached(host: Host): T | undefined {
    return (this.#snapshot(this.#partitionFor(host), host) ?? this.#shared.base)?.value;
  }

  /**
   * A value that the upstream has given since the last change that it announced or may have made. It is waited
   * for as long as a call would be, and fails rather than give an older one.
   */
  getCurrent(host: Host): T | Promise<T | Failure> {
    const partition = this.#partitionFor(host);
    const last = this.#snapshot(partition, host);
    const isCurrent =
      last?.generation === partition.generation && !last.isRestored && !this.options.source.isDormant;
    return isCurrent ? last.value : this.#fetchCurrent(partition, host);
  }

  /** Whether there is a value for this host with no change announced since, even if it has expired. */
  isValidFor(host: Host): boolean {
    const partition = this.#partitionFor(host);
    return this.#snapshot(partition, host)?.generation === partition.generation;
  }

  /** Fetches the shared value, however long that takes. */
  async warm(): Promise<T | Failure> {
    const result = await this.#fetch(this.#shared, GATEWAY_HOST).done;
    return result.kind === "failed" ? result : result.value;
  }

  /** Fetches `base` again if the upstream has announced a change since, waiting as long as a list would. */
  async refreshIfChanged(): Promise<void> {
    const { base, generation } = this.#shared;
    if (base && base.generation !== generation && !this.failure && !this.options.source.isDormant)
      await this.getFresh(GATEWAY_HOST);
  }

  /**
   * Fetches the value again because a name was not in it, unless that was done a moment ago. If `patient`,
   * it waits as long as a call would; otherwise as long as a list would.
   */
  async refreshAfterMiss(host: Host, patient: boolean): Promise<CachedList<T>> {
    const { clock, source } = this.options;
    const partition = this.#partitionFor(host);
    const last = this.#snapshot(partition, host);
    if (clock.monotonic() - ((last ?? partition).missedAt ?? -Infinity) < REFETCH_GAP_MS) {
      if (last?.generation === partition.generation) return this.#resultOf(partition, last);
      if (partition.failure) return this.#fallBack(host, partition.failure);
    }
    const result = await this.#fetchOrFallBack(
      partition,
      host,
      patient ? source.config.timeoutMs : undefined,
    );
    // Not sooner: calls that come during the fetch must join it, since it may bring their name.
    (this.#snapshot(partition, host) ?? partition).missedAt = clock.monotonic();
    return result;
  }

  /** The upstream announced a change. Says whether to tell hosts. */
  invalidate(owner: Owner | undefined): boolean {
    const partition = this.markStale(owner);
    if (!partition) return true;
    const reaction = partition.loopDetector.announced(this.options.clock.monotonic());
    if (reaction === "check") this.#scheduleCheck(partition, REFETCH_GAP_MS, partition.lastHost);
    if (reaction === "announce") partition.unannouncedBefore = 0;
    return reaction === "announce";
  }

  /** Fetches an announced change even if no host asks for it. */
  fetchSoon(owner: Owner | undefined): void {
    const partition = owner ? this.#owned.get(owner) : this.#shared;
    if (partition) this.#scheduleCheck(partition, REFETCH_GAP_MS, owner ? partition.lastHost : GATEWAY_HOST);
  }

  /** Hosts are not told at once, but by whichever fetch finds a change. */
  markStale(owner: Owner | undefined): CachePartition<T> | undefined {
    const partition = owner ? this.#owned.get(owner) : this.#shared;
    if (partition) partition.unannouncedBefore = ++partition.generation;
    return partition;
  }

  /** Announcements may have been missed: looks for a change, and tells hosts if there is one. */
  recheck(owner: Owner | undefined): void {
    const partition = this.markStale(owner);
    if (!partition) return;
    partition.check?.cancel();
    partition.check = undefined;
    const delayMs = partition.checkedAt + REFETCH_GAP_MS - this.options.clock.monotonic();
    this.#scheduleCheck(partition, delayMs, owner ? partition.lastHost : GATEWAY_HOST);
  }

  /** Forgets every value, or one owner's, so that none is served again even in an outage. */
  purge(owner: Owner | undefined): void {
    if (owner) {
      const partition = this.#owned.get(owner);
      if (partition?.hasValues) this.#owned.set(owner, partition.replace());
      return;
    }
    if (this.#restoring) return void this.#restoring.then(() => this.purge(undefined));
    this.options.archive?.clear();
    if (!this.#latest) return;
    this.#shared = this.#shared.replace();
    this.#owned = new WeakMap();
    this.#latest = undefined;
  }

  close(): void {
    this.#isClosed = true;
    this.#shared.check?.cancel();
  }

  /** Removes what is kept for the next start. */
  discard(): void {
    this.options.archive?.discard();
  }

  #partitionFor(host: Host): CachePartition<T> {
    const { source, feature, cache } = this.options;
    const owner = source.listOwnerFor(host, feature);
    if (!owner) return this.#shared;
    if (!this.#owned.has(owner)) this.#owned.set(owner, new CachePartition(owner, cache));
    return this.#owned.get(owner)!;
  }

  #snapshot(partition: CachePartition<T>, host: Host): Snapshot<T> | undefined {
    return partition.snapshot(this.options.source.listProfileOf(host), host.caller.id);
  }

  #resultOf(partition: CachePartition<T>, snapshot: Snapshot<T>): CachedList<T> {
    const { clock } = this.options;
    const { value, isPrivate, expiresAt, generation } = snapshot;
    return {
      value,
      isPrivate,
      // Worked out when asked, since a merged answer may wait for other upstreams while this list ages.
      get ttlMs(): number {
        return generation === partition.generation ? Math.max(0, expiresAt - clock.monotonic()) : 0;
      },
    };
  }

  /** A stale snapshot that is served without waiting: one from before a restart, or a dormant server's. */
  #usableWhileStale(
    partition: CachePartition<T>,
    host: Host,
    snapshot: Snapshot<T> | undefined,
  ): Snapshot<T> | undefined {
    const { source, clock } = this.options;
    if (partition.owner || partition.failure || source.outage) return undefined;
    if (!snapshot) {
      // That a shared session has one list for every profile is not known until it is open.
      if (!partition.base?.isRestored || source.config.isolation !== "shared") return undefined;
      partition.addFallback(source.listProfileOf(host), partition.base.value);
      return partition.base;
    }
    if (!snapshot.isRestored && !(source.isDormant && snapshot.generation === partition.generation))
      return undefined;
    if (snapshot.isRestored || clock.monotonic() - snapshot.expiresAt > DORMANT_REFRESH_MS)
      this.#fetch(partition, host, true);
    return snapshot;
  }

  async #fetchCurrent(partition: CachePartition<T>, host: Host): Promise<T | Failure> {
    const { generation } = partition;
    const { timeoutMs } = this.options.source.config;
    for (;;) {
      const isRecent = this.#fetch(partition, host).generation >= generation;
      const { value, problem } = await this.#fetchOrFallBack(partition, host, timeoutMs);
      if (problem || isRecent) return problem ?? value!;
    }
  }

  /** Without `timeoutMs`, it waits as long as a list may. */
  async #fetchOrFallBack(
    partition: CachePartition<T>,
    host: Host,
    timeoutMs?: number,
  ): Promise<CachedList<T>> {
    const { source, clock, startup } = this.options;
    const outage = partition.owner || timeoutMs ? undefined : source.outage;
    if (outage) return this.#fallBack(host, outage);
    const fetch = this.#fetch(partition, host);
    // At the server's own endpoint, a wait holds up no other server's list.
    const startDueAt = fetch.awaitsStart && host.endpoint === undefined ? startup.dueAt : Infinity;
    const waitMs =
      timeoutMs ?? (partition.isSlow ? 0 : Math.min(fetch.dueAt, startDueAt) - clock.monotonic());
    const result = waitMs > 0 ? await within(clock, waitMs, fetch.done) : undefined;
    if (!result) {
      partition.isSlow ||= fetch.dueAt <= startDueAt;
      return this.#fallBack(host, failure("timeout", "it is slow to start or to list what it has"));
    }
    if (result.kind === "failed") return this.#fallBack(host, result);
    // The list was thought to be public when this caller joined another's fetch of it.
    if (result.isPrivate && fetch.callerId !== host.caller.id) {
      partition.isPublic = false;
      return this.#fetchOrFallBack(partition, host, timeoutMs);
    }
    return this.#resultOf(partition, result);
  }

  /** The last value that this host may be given, if there is one, with why it is not fresh. */
  #fallBack(host: Host, problem: Failure): CachedList<T> {
    const { source } = this.options;
    const partition = this.#partitionFor(host);
    const { base } = this.#shared;
    const last =
      this.#snapshot(partition, host) ??
      this.#snapshot(this.#shared, host) ??
      (base?.isPrivate ? undefined : base);
    const isAnothers = last?.isPrivate && last.credentialKey.rights !== source.credentialKeyOf(host).rights;
    const snapshot = isAnothers ? undefined : last;
    partition.addFallback(source.listProfileOf(host), snapshot?.value);
    return {
      value: snapshot?.value,
      ttlMs: 0,
      isPrivate: snapshot?.isPrivate ?? true,
      problem: { ...problem, server: source.config.name },
    };
  }

  /** StartupTimer a fetch, or joins one. With `isCheck`, no host is waiting for it. */
  #fetch(partition: CachePartition<T>, host: Host, isCheck = false): ListFetch<T> {
    const { source, clock, startup } = this.options;
    const { generation, owner } = partition;
    const callerId = host.caller.id;
    const privateTo = partition.isPublic ? undefined : `${callerId} ${source.credentialKeyOf(host).rights}`;
    const key = partition.keyOf(source.listProfileOf(host), privateTo);
    const running = partition.fetches.get(key);
    const now = clock.monotonic();
    // One that began before a change is not fresh, but joining it keeps a slow upstream from being piled on.
    if (running && (running.generation === generation || running.dueAt <= now)) return running;
    const isFirst = !owner && !partition.base;
    const startsProcess = !isFirst && source.mustStartFor(host, owner);
    const dueAt = Math.max(
      now + source.config.listTimeoutMs,
      startsProcess ? now + FIRST_DISCOVERY_MS : 0,
      isFirst ? this.#firstDueAt : 0,
    );
    const done = this.#load(partition, host, dueAt, isCheck).finally(() => {
      if (partition.fetches.get(key) === fetch) partition.fetches.delete(key);
    });
    const awaitsStart = isFirst || startsProcess;
    if (awaitsStart) startup.track(done);
    const fetch: ListFetch<T> = { callerId, generation, dueAt, awaitsStart, done };
    partition.fetches.set(key, fetch);
    return fetch;
  }

  async #load(
    partition: CachePartition<T>,
    asker: Host,
    dueAt: number,
    isCheck: boolean,
  ): Promise<Snapshot<T> | Failure> {
    const { source, clock, load, isAlike } = this.options;
    const { generation, owner, loopDetector } = partition;
    if (this.#restoring) await this.#restoring;
    const host = (partition.lastHost = source.hostToListAs(asker));
    const last = this.#snapshot(partition, host);
    const previous = last?.value;
    const announcesChange =
      isCheck || last?.isRestored || (last !== undefined && last.generation < partition.unannouncedBefore);
    const candidates = [previous, this.#latest, this.base].filter((value) => value !== undefined);
    // A date, since it is stored with the definitions.
    const startedAt = clock.now();

    loopDetector.fetchStarted(isCheck);
    const loaded = await load(source.sender(host, owner, clock), candidates);
    const now = clock.monotonic();
    partition.isSlow = now > dueAt && (loaded.kind === "failed" || partition.base !== undefined);
    if (loaded.kind === "failed") {
      loopDetector.fetchEnded(now, true, 1);
      this.#failed(partition, host, loaded);
      return loaded;
    }
    const { value } = loaded;
    this.fetchedAt = clock.now();
    const isUnchanged = value === previous || (previous !== undefined && isAlike?.(value, previous) === true);
    loopDetector.fetchEnded(now, isUnchanged, loaded.requests);

    const profile = source.listProfileOf(host);
    const isPrivate = loaded.isPrivate || owner !== undefined;
    const snapshot = { ...loaded, generation, isPrivate, credentialKey: source.credentialKeyOf(host) };
    this.#store(partition, profile, host.caller.id, snapshot);
    this.options.fetched?.(value, owner, profile, startedAt);
    // Hosts that would not wait may want a change that this fetch began too early to see.
    const isOutdated = generation !== partition.generation && partition.fallbacks.size > 0;
    if (isOutdated && !isCheck) this.#scheduleCheck(partition, REFETCH_GAP_MS, host);
    if (partition.clearFallbacks(host, profile, value) || (announcesChange && !isUnchanged))
      this.options.changed(owner);
    return snapshot;
  }

  #store(partition: CachePartition<T>, profile: Profile, callerId: string, snapshot: Snapshot<T>): void {
    const { archive } = this.options;
    this.#latest = snapshot.value;
    partition.failure = undefined;
    partition.backoff.reset();
    if (!partition.store(profile, callerId, snapshot) || partition !== this.#shared) return;
    if (snapshot.isPrivate) archive?.clear();
    else archive?.keep(profile, snapshot.value);
  }

  #failed(partition: CachePartition<T>, host: Host, reason: Failure): void {
    const { source, log } = this.options;
    if (this.#isClosed || reason.code === "needs_account" || (source.outage && !partition.owner)) return;
    if (partition.failure?.reason !== reason.reason) log.warn(`cannot be listed: ${reason.reason}`);
    partition.failure = reason;
    if (!partition.owner) this.#scheduleCheck(this.#shared, this.#shared.backoff.next(), host);
  }

  #scheduleCheck(partition: CachePartition<T>, delayMs: number, host: Host | undefined): void {
    if (this.#isClosed || partition.check || !host) return;
    const { clock } = this.options;
    const check = (): void => {
      partition.check = undefined;
      partition.checkedAt = clock.monotonic();
      if (partition === this.#partitionFor(host)) this.#fetch(partition, host, true);
    };
    if (delayMs > 0) partition.check = clock.after(delayMs, check);
    else check();
  }

  async #restore(archive: Archive<T>): Promise<void> {
    for (const [profile, value] of await archive.restore()) {
      this.#shared.store(profile, GATEWAY.id, { ...RESTORED, value });
      this.#latest = value;
    }
    this.#restoring = undefined;
  }
}
