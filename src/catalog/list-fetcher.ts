import { localContext, newHost, type Host } from "../protocol/call.js";
import { GATEWAY } from "../protocol/caller.js";
import type { Feature } from "../protocol/mcp.js";
import type { Owner } from "../protocol/notice.js";
import type { Failure } from "../protocol/outcome.js";
import { NO_CAPABILITIES, type Profile } from "../protocol/profile.js";
import type { Log } from "../telemetry/log.js";
import type { Clock } from "../util/clock.js";
import type { Archive } from "./archive.js";
import { CachePartition, type ListFetch, type Snapshot } from "./cache-partition.js";
import type { ServerCache } from "./cache.js";
import { NO_CREDENTIAL, type ListSource } from "./list-source.js";
import type { Loader } from "./loaders.js";
import type { StartupTimer } from "./startup-timer.js";

/** Many hosts list only once, so an upstream that is starting is waited for longer, if `StartupTimer` allows. */
const FIRST_DISCOVERY_MS = 10_000;
/** The least time between two fetches in the background, or two that unknown names cause. */
export const REFETCH_GAP_MS = 1000;

export const GATEWAY_HOST: Host = newHost(localContext(GATEWAY), undefined, NO_CAPABILITIES);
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

/** Fetches one list into its partitions, and tells hosts of any change that it finds. */
export class ListFetcher<T> {
  /** When the upstream last gave a value, as a date. */
  fetchedAt = 0;
  shared: CachePartition<T>;
  #owned = new WeakMap<Owner, CachePartition<T>>();
  /** The last value that arrived. An equal one need not be built again. */
  #latest: T | undefined;
  /** Present until the archive has been read. */
  restoring: Promise<void> | undefined;
  #isClosed = false;
  readonly #firstDueAt: number;

  constructor(private readonly options: ListCacheOptions<T>) {
    const { cache, archive, clock, source } = options;
    this.shared = new CachePartition(undefined, cache);
    this.restoring = archive && this.#restore(archive);
    this.#firstDueAt = clock.monotonic() + Math.max(FIRST_DISCOVERY_MS, source.config.listTimeoutMs);
  }

  purge(owner: Owner | undefined): void {
    if (owner) {
      const partition = this.#owned.get(owner);
      if (partition?.hasValues) this.#owned.set(owner, partition.replace());
      return;
    }
    if (this.restoring) return void this.restoring.then(() => this.purge(undefined));
    this.options.archive?.clear();
    if (!this.#latest) return;
    this.shared = this.shared.replace();
    this.#owned = new WeakMap();
    this.#latest = undefined;
  }

  close(): void {
    this.#isClosed = true;
    this.shared.check?.cancel();
  }

  /** Absent for an owner who has never listed. */
  partitionOf(owner: Owner | undefined): CachePartition<T> | undefined {
    return owner ? this.#owned.get(owner) : this.shared;
  }

  partitionFor(host: Host): CachePartition<T> {
    const { source, feature, cache } = this.options;
    const owner = source.listOwnerFor(host, feature);
    if (!owner) return this.shared;
    if (!this.#owned.has(owner)) this.#owned.set(owner, new CachePartition(owner, cache));
    return this.#owned.get(owner)!;
  }

  snapshot(partition: CachePartition<T>, host: Host): Snapshot<T> | undefined {
    return partition.snapshot(this.options.source.listProfileOf(host), host.caller.id);
  }

  /** Starts a fetch, or joins one. With `isCheck`, no host is waiting for it. */
  fetch(partition: CachePartition<T>, host: Host, isCheck = false): ListFetch<T> {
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
    if (this.restoring) await this.restoring;
    const host = (partition.lastHost = source.hostToListAs(asker));
    const last = this.snapshot(partition, host);
    const previous = last?.value;
    const announcesChange =
      isCheck || last?.isRestored || (last !== undefined && last.generation < partition.unannouncedBefore);
    const candidates = (): T[] =>
      [previous, this.#latest, this.shared.base?.value].filter((value) => value !== undefined);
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
    if (isOutdated && !isCheck) this.scheduleCheck(partition, REFETCH_GAP_MS, host);
    if (partition.clearFallbacks(host, profile, value) || (announcesChange && !isUnchanged))
      this.options.changed(owner);
    return snapshot;
  }

  #store(partition: CachePartition<T>, profile: Profile, callerId: string, snapshot: Snapshot<T>): void {
    const { archive } = this.options;
    this.#latest = snapshot.value;
    partition.failure = undefined;
    partition.backoff.reset();
    if (!partition.store(profile, callerId, snapshot) || partition !== this.shared) return;
    if (snapshot.isPrivate) archive?.clear();
    else archive?.keep(profile, snapshot.value);
  }

  #failed(partition: CachePartition<T>, host: Host, reason: Failure): void {
    const { source, log } = this.options;
    if (this.#isClosed || reason.code === "needs_account" || (source.outage && !partition.owner)) return;
    if (partition.failure?.reason !== reason.reason) log.warn(`cannot be listed: ${reason.reason}`);
    partition.failure = reason;
    if (!partition.owner) this.scheduleCheck(this.shared, this.shared.backoff.next(), host);
  }

  scheduleCheck(partition: CachePartition<T>, delayMs: number, host: Host | undefined): void {
    if (this.#isClosed || partition.check || !host) return;
    const { clock } = this.options;
    const check = (): void => {
      partition.check = undefined;
      partition.checkedAt = clock.monotonic();
      if (partition === this.partitionFor(host)) this.fetch(partition, host, true);
    };
    if (delayMs > 0) partition.check = clock.after(delayMs, check);
    else check();
  }

  async #restore(archive: Archive<T>): Promise<void> {
    for (const [profile, value] of await archive.restore()) {
      this.shared.store(profile, GATEWAY.id, { ...RESTORED, value });
      this.#latest = value;
    }
    this.restoring = undefined;
  }
}
