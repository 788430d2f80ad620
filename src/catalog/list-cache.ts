import type { Host } from "../protocol/call.js";
import type { Owner } from "../protocol/notice.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { HOUR_MS, within } from "../util/clock.js";
import type { CachePartition, Snapshot } from "./cache-partition.js";
import type { CacheCounts } from "./cache.js";
import type { Hints } from "./hints.js";
import { GATEWAY_HOST, ListFetcher, REFETCH_GAP_MS, type ListCacheOptions } from "./list-fetcher.js";
import { isSameCredential } from "./list-source.js";

/** How long after it expired a dormant server's list is worth starting the server for. */
const DORMANT_REFRESH_MS = 6 * HOUR_MS;

export interface CachedList<T> extends Hints {
  /** Absent if there has never been one for this host. */
  readonly value: T | undefined;
  /** Why the value is stale or absent. */
  readonly problem?: Failure;
}

/**
 * One list of one upstream, cached as its hints say. Listing uses `getFresh`, routing uses `getCached`, and
 * granting a right uses `getCurrent`.
 */
export class ListCache<T> {
  readonly counts: CacheCounts = { hits: 0, misses: 0 };
  readonly #fetcher: ListFetcher<T>;

  constructor(private readonly options: ListCacheOptions<T>) {
    this.#fetcher = new ListFetcher(options);
  }

  get fetchedAt(): number {
    return this.#fetcher.fetchedAt;
  }

  /** The last value that is no caller's own. */
  get base(): T | undefined {
    return this.#fetcher.shared.base?.value;
  }

  /** `base`, and what hosts with other capabilities were last given on shared sessions. */
  get lastValues(): T[] {
    const { base, lastSnapshots } = this.#fetcher.shared;
    const snapshots = [base, ...Array.from(lastSnapshots.values(), (each) => each.deref())];
    return [...new Set(snapshots.flatMap((each) => (each ? [each.value] : [])))];
  }

  /** Why the last fetch on a shared session failed, if it did. */
  get failure(): Failure | undefined {
    return this.#fetcher.shared.failure;
  }

  /** A fresh value if that can be had in time, and otherwise the last good one. */
  getFresh(host: Host): CachedList<T> | Promise<CachedList<T>> {
    if (this.#fetcher.restoring) return this.#fetcher.restoring.then(() => this.getFresh(host));
    const { clock, source } = this.options;
    const partition = this.#fetcher.partitionFor(host);
    const snapshot = this.#fetcher.snapshot(partition, host);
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
    return (this.#fetcher.snapshot(this.#fetcher.partitionFor(host), host) ?? this.#fetcher.shared.base)
      ?.value;
  }

  /**
   * A value that the upstream has given since the last change that it announced or may have made. It is waited
   * for as long as a call would be, and fails rather than give an older one.
   */
  getCurrent(host: Host): T | Promise<T | Failure> {
    const partition = this.#fetcher.partitionFor(host);
    const last = this.#fetcher.snapshot(partition, host);
    const isCurrent =
      last?.generation === partition.generation && !last.isRestored && !this.options.source.isDormant;
    return isCurrent ? last.value : this.#fetchCurrent(partition, host);
  }

  /** Whether there is a value for this host with no change announced since, even if it has expired. */
  isValidFor(host: Host): boolean {
    const partition = this.#fetcher.partitionFor(host);
    return this.#fetcher.snapshot(partition, host)?.generation === partition.generation;
  }

  /** Fetches the shared value, however long that takes. */
  async warm(): Promise<T | Failure> {
    const result = await this.#fetcher.fetch(this.#fetcher.shared, GATEWAY_HOST).done;
    return result.kind === "failed" ? result : result.value;
  }

  /** Fetches `base` again if the upstream has announced a change since, waiting as long as a list would. */
  async refreshIfChanged(): Promise<void> {
    const { base, generation } = this.#fetcher.shared;
    if (base && base.generation !== generation && !this.failure && !this.options.source.isDormant)
      await this.getFresh(GATEWAY_HOST);
  }

  /**
   * Fetches the value again because a name was not in it, unless that was done a moment ago. If `patient`,
   * it waits as long as a call would; otherwise as long as a list would.
   */
  async refreshAfterMiss(host: Host, patient: boolean): Promise<CachedList<T>> {
    const { clock, source } = this.options;
    const partition = this.#fetcher.partitionFor(host);
    const last = this.#fetcher.snapshot(partition, host);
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
    (this.#fetcher.snapshot(partition, host) ?? partition).missedAt = clock.monotonic();
    return result;
  }

  /** The upstream announced a change. Says whether to tell hosts. */
  invalidate(owner: Owner | undefined): boolean {
    const partition = this.markStale(owner);
    if (!partition) return true;
    const reaction = partition.loopDetector.announced(this.options.clock.monotonic());
    if (reaction === "check") this.#fetcher.scheduleCheck(partition, REFETCH_GAP_MS, partition.lastHost);
    if (reaction === "announce") partition.unannouncedBefore = 0;
    return reaction === "announce";
  }

  /** Fetches an announced change even if no host asks for it. */
  fetchSoon(owner: Owner | undefined): void {
    const partition = this.#fetcher.partitionOf(owner);
    if (partition)
      this.#fetcher.scheduleCheck(partition, REFETCH_GAP_MS, owner ? partition.lastHost : GATEWAY_HOST);
  }

  /** Hosts are not told at once, but by whichever fetch finds a change. */
  markStale(owner: Owner | undefined): CachePartition<T> | undefined {
    const partition = this.#fetcher.partitionOf(owner);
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
    this.#fetcher.scheduleCheck(partition, delayMs, owner ? partition.lastHost : GATEWAY_HOST);
  }

  /** Forgets every value, or one owner's, so that none is served again even in an outage. */
  purge(owner: Owner | undefined): void {
    this.#fetcher.purge(owner);
  }

  close(): void {
    this.#fetcher.close();
  }

  /** Removes what is kept for the next start. */
  discard(): void {
    this.options.archive?.discard();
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
      this.#fetcher.fetch(partition, host, true);
    return snapshot;
  }

  async #fetchCurrent(partition: CachePartition<T>, host: Host): Promise<T | Failure> {
    const { generation } = partition;
    const { timeoutMs } = this.options.source.config;
    for (;;) {
      const isRecent = this.#fetcher.fetch(partition, host).generation >= generation;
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
    const fetch = this.#fetcher.fetch(partition, host);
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
    const partition = this.#fetcher.partitionFor(host);
    const { base } = this.#fetcher.shared;
    const last =
      this.#fetcher.snapshot(partition, host) ??
      this.#fetcher.snapshot(this.#fetcher.shared, host) ??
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
}
