import { randomUUID } from "node:crypto";
import type { Host } from "../protocol/call.js";
import { GATEWAY } from "../protocol/caller.js";
import type { Timer } from "../util/clock.js";
import type { Owner } from "../protocol/notice.js";
import type { Failure } from "../protocol/outcome.js";
import { NO_CAPABILITIES, type Profile } from "../protocol/profile.js";
import { Backoff } from "../resilience/backoff.js";
import type { CredentialCacheKey } from "./credential-cache-key.js";
import { EchoDetector } from "./echo.js";
import type { Loaded } from "./loaders.js";
import { Makeshifts } from "./makeshifts.js";
import type { ServerCache } from "./server-cache.js";

export interface Snapshot<T> extends Loaded<T> {
  /** The origin's generation when the fetch began. */
  readonly generation: number;
  readonly authority: CredentialCacheKey;
  /** Set if it is from before a restart, and the upstream has yet to confirm it. */
  readonly isRestored?: boolean;
  /** When an unknown name last made it be fetched again. */
  doubtedAt?: number;
}

export interface ListFetch<T> {
  readonly callerId: string;
  readonly generation: number;
  /** After this, lists no longer wait for it. */
  readonly dueAt: number;
  /** Whether the server, or a process of it, has to start first. */
  readonly awaitsStart: boolean;
  readonly done: Promise<Snapshot<T> | Failure>;
}

/** Where a list comes from (everyone's connection, or one owner's), and the snapshots taken there. */
export class CachePartition<T> {
  /** Goes up whenever what was fetched before may be out of date. */
  generation = 0;
  /** Snapshots from before this generation may have missed a change that hosts have not been told of. */
  untoldBefore = 0;
  /** Whether the last answer was for everyone, so that callers may wait for each other's fetches. */
  isPublic = false;
  isSlow = false;
  hasValues = false;
  failure: Failure | undefined;
  /** The last snapshot that is no caller's own. It is never evicted, so that routes outlive the cache. */
  base: Snapshot<T> | undefined;
  /** When an unknown name last asked for a list of which there is no snapshot. */
  doubtedAt?: number;
  lastHost: Host | undefined;
  check: Timer | undefined;
  checkedAt = -Infinity;
  readonly fetches = new Map<string, ListFetch<T>>();
  /** The last snapshot of each profile, for as long as the cache holds it. */
  readonly lastSnapshots = new Map<Profile, WeakRef<Snapshot<T>>>();
  readonly echo = new EchoDetector();
  readonly backoff = new Backoff();
  readonly #id = randomUUID().slice(0, 18);

  constructor(
    readonly owner: Owner | undefined,
    private readonly cache: ServerCache,
    readonly makeshifts = new Makeshifts<T>(),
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

  /** Says whether it was taken. */
  store(profile: Profile, callerId: string, snapshot: Snapshot<T>): boolean {
    const { isPrivate, generation } = snapshot;
    // Answers can overtake each other.
    if (generation < (this.snapshot(profile, callerId)?.generation ?? 0)) return false;
    this.isPublic = !isPrivate;
    this.hasValues = true;
    this.lastSnapshots.set(profile, new WeakRef(snapshot));
    this.cache.delete(this.keyOf(profile, isPrivate ? undefined : callerId));
    this.cache.set(this.keyOf(profile, isPrivate ? callerId : undefined), snapshot);
    if (profile === NO_CAPABILITIES && (!isPrivate || callerId === GATEWAY.id)) this.base = snapshot;
    else if (isPrivate && this.base?.isPrivate === false) this.base = { ...this.base, isPrivate };
    return true;
  }
}
