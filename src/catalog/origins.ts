import type { Host } from "../protocol/call.js";
import { GATEWAY } from "../protocol/caller.js";
import type { Feature } from "../protocol/mcp.js";
import type { Owner } from "../protocol/notice.js";
import type { Profile } from "../protocol/profile.js";
import type { Archive } from "./archive.js";
import { NO_AUTHORITY } from "./credential-cache-key.js";
import { CachePartition, type Snapshot } from "./cache-partition.js";
import type { ServerCache } from "./server-cache.js";
import type { ListSource } from "./list-source.js";

export interface OriginsSetup<T> {
  readonly source: ListSource;
  /** Absent for a value whose changes are not announced. */
  readonly feature: Feature | undefined;
  readonly cache: ServerCache;
  /** Absent if no value is everyone's. */
  readonly archive: Archive<T> | undefined;
}

/** All that one feed holds: everyone's origin, which outlasts a restart, and each owner's. */
export class Origins<T> {
  shared: CachePartition<T>;
  /** The last value that arrived. An equal one need not be built again. */
  latest: T | undefined;
  /** Present until the archive has been read. */
  restoring: Promise<void> | undefined;
  #owned = new WeakMap<Owner, CachePartition<T>>();

  constructor(private readonly setup: OriginsSetup<T>) {
    this.shared = new CachePartition(undefined, setup.cache);
    this.restoring = setup.archive && this.#restore(setup.archive);
  }

  for(host: Host): CachePartition<T> {
    const { source, feature, cache } = this.setup;
    const owner = source.listOwnerFor(host, feature);
    if (!owner) return this.shared;
    if (!this.#owned.has(owner)) this.#owned.set(owner, new CachePartition(owner, cache));
    return this.#owned.get(owner)!;
  }

  ownedBy(owner: Owner): CachePartition<T> | undefined {
    return this.#owned.get(owner);
  }

  profileOf(host: Host): Profile {
    return this.setup.source.listProfileFor(host.profile);
  }

  snapshot(origin: CachePartition<T>, host: Host): Snapshot<T> | undefined {
    return origin.snapshot(this.profileOf(host), host.caller.id);
  }

  store(origin: CachePartition<T>, host: Host, snapshot: Snapshot<T>): void {
    const { archive } = this.setup;
    const profile = this.profileOf(host);
    const isNewest = origin.store(profile, host.caller.id, snapshot);
    this.latest = snapshot.value;
    if (origin !== this.shared || !isNewest) return;
    if (snapshot.isPrivate) archive?.clear();
    else archive?.keep(profile, snapshot.value);
  }

  purge(owner: Owner | undefined): void {
    if (owner) return this.#purgeOwned(owner);
    if (this.restoring) return void this.restoring.then(() => this.purge(undefined));
    this.setup.archive?.clear();
    const old = this.shared;
    if (!this.latest) return;
    old.generation++;
    this.shared = new CachePartition(undefined, this.setup.cache, old.makeshifts);
    this.#owned = new WeakMap();
    this.latest = undefined;
  }

  #purgeOwned(owner: Owner): void {
    const old = this.#owned.get(owner);
    if (!old?.hasValues) return;
    old.generation++;
    this.#owned.set(owner, new CachePartition(owner, this.setup.cache, old.makeshifts));
  }

  async #restore(archive: Archive<T>): Promise<void> {
    const stale = {
      kind: "loaded",
      expiresAt: -Infinity,
      isPrivate: false,
      requests: 0,
      generation: 0,
    } as const;
    for (const [profile, value] of await archive.restore()) {
      // The archive holds these values in any case, within a bound of its own.
      this.shared.store(profile, GATEWAY.id, {
        ...stale,
        value,
        authority: NO_AUTHORITY,
        bytes: 0,
        isRestored: true,
      });
      this.latest = value;
    }
    this.restoring = undefined;
  }
}
