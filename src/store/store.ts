import type { Pieces } from "../json/pieces.js";
import type { ChannelListener } from "./listeners.js";

/** The store cannot be reached, did not answer in time, or cannot write. */
export class StoreUnavailable extends Error {}

/** The store cannot be used as it is, and waiting will not help. */
export class StoreUnusable extends Error {
  constructor(location: string, problem: string, fix: string) {
    super(`the store at ${location} ${problem}\n  fix: ${fix}`);
  }
}

/** A bound on what one owner's entries take together. */
export interface Quota {
  readonly owner: string;
  readonly maxBytes: number;
}

/** About what a store spends on an entry and its indexes, besides its key and value. */
const ENTRY_OVERHEAD_BYTES = 400;

/** What an entry counts for in its quota. */
export function entryBytes(key: string, value: string): number {
  return ENTRY_OVERHEAD_BYTES + Buffer.byteLength(key) + Buffer.byteLength(value);
}

/** An entry, with all that it takes to put it in another store. */
export interface StoreEntry {
  readonly key: string;
  readonly value: string;
  readonly expiresAt?: number | undefined;
  /** Whose quota it counts against. */
  readonly owner?: string | undefined;
}

/** What outlasts a process or is shared between replicas. Methods reject with `StoreUnavailable`. */
export interface Store {
  /** Whether other replicas use it too. */
  readonly isShared: boolean;
  /** Whether it can be reached and has room, as far as is known. */
  readonly isWritable: boolean;
  get(key: string): Promise<string | undefined>;
  /** Settles once the value would survive this process being killed. */
  set(key: string, value: string, ttlMs?: number): Promise<void>;
  /** As `set`, after deleting those of the owner's entries that expire first, until this one fits or is alone. */
  setWithin(quota: Quota, key: string, value: string, ttlMs: number): Promise<void>;
  delete(key: string): Promise<void>;
  /** Gets and deletes in one step, so that only one taker has the value. */
  take(key: string): Promise<string | undefined>;
  /** Sets the value if the key has none, and says whether it did. */
  create(key: string, value: string, ttlMs: number): Promise<boolean>;
  /** Changes the value if it still is `expected`, and says whether it did. Its expiry and its quota stay. */
  replace(key: string, expected: string, value: string): Promise<boolean>;
  /** All entries but leases and keys that start with one of `except`. One that is added meanwhile may be missed. */
  snapshot(except: readonly string[]): Promise<StoreEntry[]>;
  /** The entries whose keys start with `prefix`. Not for the path of a call. */
  entries(prefix: string): Promise<[key: string, value: string][]>;
  /** Takes the lease if it is free, or renews it if it is the holder's. Gives whoever now holds it. */
  lease(key: string, holder: string, ttlMs: number): Promise<string>;
  /** Frees the lease if it is this holder's. */
  release(key: string, holder: string): Promise<void>;
  /** Counts one use in a fixed window. Gives 0 if it is within `limit`, else the time until it would be. */
  count(key: string, limit: number, windowMs: number): number | Promise<number>;
  /** Gives the number of subscribers that received it, this process's own included. 0 is certain. Order is kept. */
  publish(channel: string, message: Pieces): Promise<number>;
  /** In force from when it settles until `close`, across reconnections. */
  subscribe(channel: string, listener: ChannelListener): Promise<void>;
  /**
   * Called when the store is lost (`false`) or comes back. Messages may have been missed in between. A full Redis
   * is not lost, as it still carries them.
   */
  onAvailability(listener: (isAvailable: boolean) => void): void;
  close(): Promise<void>;
}

/** How the stores lay out what they keep. */
export const FORMAT_VERSION = "1";

export function requireKnownFormat(location: string, found: string): void {
  if (found === FORMAT_VERSION) return;
  throw new StoreUnusable(
    location,
    `has format version ${found}, and this release reads version ${FORMAT_VERSION}`,
    "upgrade mcp-manifold, or give this release a store of its own",
  );
}
