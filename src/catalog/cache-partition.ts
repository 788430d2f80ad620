import { randomUUID } from "node:crypto";
import type { Host } from "../protocol/call.js";
import { GATEWAY } from "../protocol/caller.js";
import type { Owner } from "../protocol/notice.js";
import type { Failure } from "../protocol/outcome.js";
import { NO_CAPABILITIES, type Profile } from "../protocol/profile.js";
import { Backoff } from "../resilience/backoff.js";
import type { Timer } from "../util/clock.js";
import type { ServerCache } from "./cache.js";
import { ChangeLoopDetector } from "./change-loop-detector.js";
import type { CredentialCacheKey } from "./list-source.js";
import type { LoadedList } from "./loaders.js";

export interface Snapshot<T> extends LoadedList<T> {
  /** The partition's generation when the fetch began. */
  readonly generation: number;
  readonly credentialKey: CredentialCacheKey;
  /** Set if it is from before a restart, and the upstream has yet to confirm it. */
  readonly isRestored?: boolean;
  /** When it was last fetched again because a name was not in it. */
  missedAt?: number;
}

export interface ListFetch<T> {
  readonly callerId: string;
  readonly generation: number;
  /** After this, lists stop waiting for it. */
  readonly dueAt: number;
  /** Whether the server, or a process of it, has to start first. */
  readonly awaitsStart: boolean;
  readonly done: Promise<Snapshot<T> | Failure>;
}

/** What is cached of one list from one session: the one that all callers share, or one owner's. */
export class CachePartition<T> {
  /** Goes up whenever what was fetched before may be out of date. */
  generation = 0;
  /** Snapshots from before this generation may have missed a change that hosts have not been told of. */
  unannouncedBefore = 0;
  /** Whether the last answer was for everyone, so that callers may wait for each other's fetches. */
  isPublic = false;
  isSlow = false;
  hasValues = false;
  failure: Failure | undefined;
  /** The last snapshot that is no caller's own. It is never evicted, so that routes outlive the cache. */
  base: Snapshot<T> | undefined;
  /** As a snapshot's `missedAt`, for hosts that have no snapshot. */
  missedAt?: number;
  lastHost: Host | undefined;
  /** The next fetch in the background. */
  check: Timer | undefined;
  checkedAt = -Infinity;
  readonly fetches = new Map<string, ListFetch<T>>();
  /** The last snapshot of each profile, for as long as the cache holds it. */
  readonly lastSnapshots = new Map<Profile, WeakRef<Snapshot<T>>>();
  readonly loopDetector = new ChangeLoopDetector();
  readonly backoff = new Backoff();
  readonly #id = randomUUID().slice(0, 18);

  constructor(
    readonly owner: Owner | undefined,
    private readonly cache: ServerCache,
    /** What hosts were given in place of a fresh value, so that they can be told once there is a different one. */
    readonly fallbacks = new Map<Profile, Set<T | undefined>>(),
  ) {}

  /** Without a caller, the key of the entry that serves all. */
  keyOf(profile: Profile, callerId?: string): string {
    return callerId === undefined ? `${this.#id}${profile}` : `${this.#id}${profile} ${callerId}`;
  }

  /** The newest snapshot that this caller may be given, however old. */
  snapshot(profile: Profile, callerId: string): Snapshot<T> | undefined {
    const [likely, other] = this.isPublic ? [undefined, callerId] : [callerId, undefined];
    const found = this.cache.get(this.keyOf(profile, likely)) ?? this.cache.get(this.keyOf(profile, other));
    if (found || profile !== NO_CAPABILITIES) return found as Snapshot<T> | undefined;
    return callerId === GATEWAY.id || !this.base?.isPrivate ? this.base : undefined;
  }

  /** Says whether it was stored. An answer that was overtaken by a newer one is not. */
  store(profile: Profile, callerId: string, snapshot: Snapshot<T>): boolean {
    const { isPrivate, generation } = snapshot;
    if (generation < (this.snapshot(profile, callerId)?.generation ?? 0)) return false;
    this.isPublic = !isPrivate;
    this.hasValues = true;
    this.lastSnapshots.set(profile, new WeakRef(snapshot));
    this.cache.delete(this.keyOf(profile, isPrivate ? undefined : callerId));
    if (isPrivate) this.cache.set(this.keyOf(profile, callerId), snapshot, snapshot.value as object);
    else this.cache.set(this.keyOf(profile), snapshot);
    if (profile === NO_CAPABILITIES && (!isPrivate || callerId === GATEWAY.id)) this.base = snapshot;
    else if (isPrivate && this.base?.isPrivate === false) this.base = { ...this.base, isPrivate };
    return true;
  }

  /** Gives the empty partition that takes its place. Fetches that are running fill only this one. */
  replace(): CachePartition<T> {
    this.generation++;
    return new CachePartition(this.owner, this.cache, this.fallbacks);
  }

  addFallback(profile: Profile, value: T | undefined): void {
    const served = this.fallbacks.get(profile) ?? new Set();
    // Two different values are enough to know that someone needs telling, whatever comes.
    if (served.size < 2) this.fallbacks.set(profile, served.add(value));
  }

  /** Forgets the fallbacks that a fetched value replaces, and says whether any of them differed from it. */
  clearFallbacks(host: Host, profile: Profile, value: T): boolean {
    // The gateway's own fetch ends an outage for every profile.
    const isForAll = host.caller === GATEWAY;
    let differed = false;
    for (const [each, served] of this.fallbacks) {
      if (!isForAll && each !== profile) continue;
      const current = [value, isForAll ? this.snapshot(each, GATEWAY.id)?.value : undefined];
      differed ||= [...served].some((given) => given === undefined || !current.includes(given));
      this.fallbacks.delete(each);
    }
    return differed;
  }
}
