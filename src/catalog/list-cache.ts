import { localContext, newHost, type Host } from "../protocol/call.js";
import { GATEWAY } from "../protocol/caller.js";
import { within } from "../util/clock.js";
import type { Owner } from "../protocol/notice.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { NO_CAPABILITIES } from "../protocol/profile.js";
import { isSameAuthority } from "./credential-cache-key.js";
import type { CacheCounts } from "./cache.js";
import { Fetcher, UNASKED_GAP_MS, type ListCacheOptions } from "./fetcher.js";
import type { Hints } from "./hints.js";
import type { CachePartition, Snapshot } from "./cache-partition.js";
import { Origins } from "./origins.js";

/** How long after it expired a dormant server's list is worth starting the server for. */
const DORMANT_REFRESH_MS = 6 * 3_600_000;

const NOBODY: Host = newHost(localContext(GATEWAY), undefined, NO_CAPABILITIES);

export interface CachedList<T> extends Hints {
  /** Absent if there has never been one for this host. */
  readonly value: T | undefined;
  /** Why the value is stale or absent. */
  readonly problem?: Failure;
}

/** One list of one upstream, cached as its hints say, for every caller and profile. */
export class ListCache<T> {
  readonly counts: CacheCounts = { hits: 0, misses: 0 };
  readonly #origins: Origins<T>;
  readonly #fetcher: Fetcher<T>;

  constructor(private readonly setup: ListCacheOptions<T>) {
    this.#origins = new Origins(setup);
    this.#fetcher = new Fetcher(setup, this.#origins);
  }

  /** The last value that is no caller's own. */
  get base(): T | undefined {
    return this.#origins.shared.base?.value;
  }

  /** `base`, and what hosts with other capabilities were last given on everyone's connections. */
  get lastValues(): T[] {
    const { base, lastSnapshots } = this.#origins.shared;
    const snapshots = [base, ...Array.from(lastSnapshots.values(), (each) => each.deref())];
    return [...new Set(snapshots.flatMap((each) => (each ? [each.value] : [])))];
  }

  /** Why the last fetch on everyone's connection failed, if it did. */
  get failure(): Failure | undefined {
    return this.#origins.shared.failure;
  }

  /** Fetches the value for nobody in particular, however long that takes. */
  async warm(): Promise<T | Failure> {
    const result = await this.#fetcher.fetch(this.#origins.shared, NOBODY).done;
    return result.kind === "failed" ? result : result.value;
  }

  /** Fetches `base` again if the upstream has announced a change since, waiting as long as a list would. */
  async catchUp(): Promise<void> {
    const { base, generation, failure: problem } = this.#origins.shared;
    if (base && base.generation !== generation && !problem && !this.setup.source.isDormant)
      await this.view(NOBODY);
  }

  /** The value to list: fresh if that can be had in time, and otherwise the last good one. */
  view(host: Host): CachedList<T> | Promise<CachedList<T>> {
    const { restoring } = this.#origins;
    if (restoring) return restoring.then(() => this.view(host));
    const { clock, source } = this.setup;
    const origin = this.#origins.for(host);
    const snapshot = this.#origins.snapshot(origin, host);
    const isFresh =
      snapshot?.generation === origin.generation &&
      snapshot.expiresAt > clock.monotonic() &&
      (!snapshot.isPrivate || isSameAuthority(snapshot.authority, source.authorityOf(host)));
    const usable = isFresh ? snapshot : this.#standIn(origin, host, snapshot);
    this.counts[usable ? "hits" : "misses"]++;
    return usable ? this.#viewOf(origin, usable) : this.#viewAfterFetch(origin, host);
  }

  /** The value to route by: the last one seen, however old. */
  known(host: Host): T | undefined {
    return (this.#origins.snapshot(this.#origins.for(host), host) ?? this.#origins.shared.base)?.value;
  }

  /** The value to prove a name unique by: the last one seen, unless a change has been announced since. */
  async vouched(host: Host): Promise<T | "needs_account" | undefined> {
    const origin = this.#origins.for(host);
    const last = this.#origins.snapshot(origin, host);
    if (last?.generation === origin.generation) return last.value;
    const { value, problem } = await this.view(host);
    return problem?.code === "needs_account" ? problem.code : (value ?? this.known(host));
  }

  /**
   * The value to grant a right by: one that the upstream has given since the last change that it announced or
   * may have made. It is waited for as long as a call would be, and no older one ever stands in.
   */
  getCurrent(host: Host): T | Promise<T | Failure> {
    const origin = this.#origins.for(host);
    const last = this.#origins.snapshot(origin, host);
    const isSure = last?.generation === origin.generation && !last.isRestored && !this.setup.source.isDormant;
    return isSure ? last.value : this.#fetchCurrent(origin, host);
  }

  /**
   * Fetches the value again because a name was not in it, unless that was done a moment ago. If `patient`,
   * it waits as long as a call would; otherwise as long as a list would.
   */
  async doubt(host: Host, patient: boolean): Promise<CachedList<T>> {
    const { clock, source } = this.setup;
    const origin = this.#origins.for(host);
    const last = this.#origins.snapshot(origin, host);
    if (clock.monotonic() - ((last ?? origin).doubtedAt ?? -Infinity) < UNASKED_GAP_MS) {
      if (last?.generation === origin.generation) return this.#viewOf(origin, last);
      if (origin.failure) return this.#makeshift(host, origin.failure);
    }
    const view = await this.#viewAfterFetch(origin, host, patient ? source.config.timeoutMs : undefined);
    // Not sooner: calls that come during the fetch must join it, since it may bring their name.
    (this.#origins.snapshot(origin, host) ?? origin).doubtedAt = clock.monotonic();
    return view;
  }

  /** The upstream announced a change. Says whether to tell hosts. */
  invalidate(owner: Owner | undefined): boolean {
    const origin = this.markStale(owner);
    if (!origin) return true;
    const reaction = origin.echo.heard(this.setup.clock.monotonic());
    if (reaction === "check") this.#fetcher.checkIn(origin, UNASKED_GAP_MS, origin.lastHost);
    if (reaction === "announce") origin.untoldBefore = 0;
    return reaction === "announce";
  }

  /** Hosts are told nothing now, but will be by whichever fetch finds a change. */
  markStale(owner: Owner | undefined): CachePartition<T> | undefined {
    const origin = owner ? this.#origins.ownedBy(owner) : this.#origins.shared;
    if (origin) origin.untoldBefore = ++origin.generation;
    return origin;
  }

  /** Announcements may have been missed: looks for a change, and tells hosts if there is one. */
  recheck(owner: Owner | undefined): void {
    const origin = this.markStale(owner);
    if (!origin) return;
    origin.check?.cancel();
    origin.check = undefined;
    const delayMs = origin.checkedAt + UNASKED_GAP_MS - this.setup.clock.monotonic();
    this.#fetcher.checkIn(origin, delayMs, owner ? origin.lastHost : NOBODY);
  }

  /** Forgets every value, or one owner's, so that none is served again even in an outage. */
  purge(owner: Owner | undefined): void {
    this.#origins.purge(owner);
  }

  close(): void {
    this.#fetcher.close();
  }

  /** Removes what is kept for the next start. */
  discard(): void {
    this.setup.archive?.discard();
  }

  async #fetchCurrent(origin: CachePartition<T>, host: Host): Promise<T | Failure> {
    const { generation } = origin;
    for (;;) {
      const isRecent = this.#fetcher.fetch(origin, host).generation >= generation;
      const { value, problem } = await this.#viewAfterFetch(origin, host, this.setup.source.config.timeoutMs);
      if (problem || isRecent) return problem ?? value!;
    }
  }

  /** A stale snapshot that is served without waiting: one from before a restart, or a dormant server's. */
  #standIn(
    origin: CachePartition<T>,
    host: Host,
    snapshot: Snapshot<T> | undefined,
  ): Snapshot<T> | undefined {
    const { source, clock } = this.setup;
    if (origin.owner || origin.failure || source.outage) return undefined;
    if (!snapshot) {
      // That a shared connection has one list for every profile is not known until it is open.
      if (!origin.base?.isRestored || source.config.isolation !== "shared") return undefined;
      origin.makeshifts.add(this.#origins.profileOf(host), origin.base.value);
      return origin.base;
    }
    if (!snapshot.isRestored && !(source.isDormant && snapshot.generation === origin.generation))
      return undefined;
    if (snapshot.isRestored || clock.monotonic() - snapshot.expiresAt > DORMANT_REFRESH_MS)
      this.#fetcher.fetch(origin, host, true);
    return snapshot;
  }

  #viewOf(
    origin: CachePartition<T>,
    { value, isPrivate, expiresAt, generation }: Snapshot<T>,
  ): CachedList<T> {
    const { clock } = this.setup;
    return {
      value,
      isPrivate,
      // Worked out when asked, since a merged answer may wait for other upstreams while this part ages.
      get ttlMs(): number {
        return generation === origin.generation ? Math.max(0, expiresAt - clock.monotonic()) : 0;
      },
    };
  }

  async #viewAfterFetch(origin: CachePartition<T>, host: Host, patienceMs?: number): Promise<CachedList<T>> {
    const { source, clock, starts } = this.setup;
    const outage = origin.owner || patienceMs ? undefined : source.outage;
    if (outage) return this.#makeshift(host, outage);
    const fetch = this.#fetcher.fetch(origin, host);
    // At the server's own endpoint, a wait holds up no other server's list.
    const startDueAt = fetch.awaitsStart && host.endpoint === undefined ? starts.dueAt : Infinity;
    const waitMs = patienceMs ?? (origin.isSlow ? 0 : Math.min(fetch.dueAt, startDueAt) - clock.monotonic());
    const result = waitMs > 0 ? await within(clock, waitMs, fetch.done) : undefined;
    if (!result) {
      origin.isSlow ||= fetch.dueAt <= startDueAt;
      return this.#makeshift(host, failure("timeout", "it is slow to start or to list what it has"));
    }
    if (result.kind === "failed") return this.#makeshift(host, result);
    // The list was thought to be public when this caller joined another's fetch of it.
    if (result.isPrivate && fetch.callerId !== host.caller.id) {
      origin.isPublic = false;
      return this.#viewAfterFetch(origin, host, patienceMs);
    }
    return this.#viewOf(origin, result);
  }

  #makeshift(host: Host, problem: Failure): CachedList<T> {
    const origin = this.#origins.for(host);
    const { base } = this.#origins.shared;
    const last =
      this.#origins.snapshot(origin, host) ??
      this.#origins.snapshot(this.#origins.shared, host) ??
      (base?.isPrivate ? undefined : base);
    const isAnothers =
      last?.isPrivate && last.authority.rights !== this.setup.source.authorityOf(host).rights;
    const snapshot = isAnothers ? undefined : last;
    origin.makeshifts.add(this.#origins.profileOf(host), snapshot?.value);
    const isPrivate = snapshot?.isPrivate ?? true;
    return {
      value: snapshot?.value,
      ttlMs: 0,
      isPrivate,
      problem: { ...problem, server: this.setup.source.config.name },
    };
  }
}
