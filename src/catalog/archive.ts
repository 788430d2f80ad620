import { DAY_MS, within, type Clock } from "../util/clock.js";
import type { Profile } from "../protocol/profile.js";
import type { Sealer } from "../store/sealer.js";
import type { Store } from "../store/store.js";

/** Part of the key, so that releases which lay records out differently ignore each other's. */
const FORMAT = 1;
const PURPOSE = "lists";
const KEPT_MS = 30 * DAY_MS;
/** A store that is slower than this is done without. */
const READ_MS = 1000;
const MAX_PROFILES = 16;
const MAX_BYTES = 8 * 1024 * 1024;

export interface ArchiveServices {
  readonly store: Store;
  readonly sealer: Sealer;
  readonly clock: Clock;
}

/** Turns a value into the bytes that the upstream sent, and back. */
export interface Codec<T> {
  encode(value: T): readonly Buffer[];
  decode(pages: readonly Buffer[]): T | Promise<T>;
}

interface Stored {
  readonly savedAt: number;
  readonly values: readonly { readonly profiles: readonly Profile[]; readonly pages: readonly string[] }[];
}

/**
 * The last good public values of one list, by profile, kept in the store for the next start. They are sealed,
 * since whoever could write them there could put words before every model.
 */
export class Archive<T> {
  readonly #key: string;
  readonly #values = new Map<Profile, T>();
  #savedAt = -Infinity;
  /** Whether the store may hold something other than `#values`. */
  #isBehind = false;
  #isWriting = false;
  #isDiscarded = false;

  constructor(
    name: string,
    private readonly codec: Codec<T>,
    private readonly services: ArchiveServices,
  ) {
    this.#key = `lists:${FORMAT}:${name}`;
  }

  /** Gives nothing if the store is unavailable, or its record cannot be read. */
  async restore(): Promise<[Profile, T][]> {
    const { store, sealer, clock } = this.services;
    try {
      const found = await within(
        clock,
        READ_MS,
        store.get(this.#key).then((token) => ({ token })),
      );
      this.#isBehind = !found;
      const stored = found?.token ? sealer.open<Stored>(PURPOSE, this.#key, found.token) : undefined;
      for (const { profiles, pages } of stored?.values ?? []) {
        const value = await this.codec.decode(pages.map((page) => Buffer.from(page, "base64")));
        for (const profile of profiles) this.#values.set(profile, value);
      }
      this.#savedAt = stored?.savedAt ?? -Infinity;
    } catch {
      this.#isBehind = true;
    }
    return [...this.#values];
  }

  /** An unchanged value is written again only to keep it from expiring. */
  keep(profile: Profile, value: T): void {
    if (this.#isDiscarded) return;
    const values = this.#values;
    if (values.get(profile) !== value) {
      if (!values.has(profile) && values.size >= MAX_PROFILES) return;
      values.set(profile, value);
      this.#isBehind = true;
    }
    this.#isBehind ||= this.services.clock.now() - this.#savedAt > KEPT_MS / 2;
    if (this.#isBehind) void this.#write();
  }

  clear(): void {
    this.#isBehind ||= this.#values.size > 0;
    this.#values.clear();
    if (this.#isBehind) void this.#write();
  }

  /** Removes the record for good. */
  discard(): void {
    this.#isDiscarded = this.#isBehind = true;
    void this.#write();
  }

  /** One write at a time, of whatever is newest by then. One that fails is made up for at the next fetch. */
  async #write(): Promise<void> {
    if (this.#isWriting) return;
    const { store, sealer, clock } = this.services;
    this.#isWriting = true;
    try {
      while (this.#isBehind) {
        this.#isBehind = false;
        this.#savedAt = clock.now();
        const stored: Stored = { savedAt: this.#savedAt, values: this.#isDiscarded ? [] : this.#encoded() };
        if (stored.values.length === 0) await store.delete(this.#key);
        else await store.set(this.#key, sealer.seal(PURPOSE, this.#key, stored), KEPT_MS);
      }
    } catch {
      this.#isBehind = true;
    } finally {
      this.#isWriting = false;
    }
  }

  #encoded(): Stored["values"] {
    const entries = [...this.#values];
    let bytes = 0;
    return [...new Set(this.#values.values())].flatMap((value) => {
      const pages = this.codec.encode(value);
      for (const page of pages) bytes += page.length;
      if (bytes > MAX_BYTES) return [];
      const profiles = entries.filter(([, each]) => each === value).map(([profile]) => profile);
      return { profiles, pages: pages.map((page) => page.toString("base64")) };
    });
  }
}
