import { LRUCache } from "lru-cache";

/** Allows for a key and an entry's own bookkeeping. */
const ENTRY_BYTES = 256;

export interface Sized {
  readonly bytes: number;
  /** Called when the entry leaves the cache, for whatever reason. */
  readonly dropped?: () => void;
}

/** Lists and reads of all upstreams, bounded together. Entries carry their own expiry, as stale ones have uses. */
export type Cache = LRUCache<string, Sized>;

export function createCache(maxBytes: number): Cache {
  return new LRUCache<string, Sized>({
    maxSize: maxBytes,
    sizeCalculation: ({ bytes }, key) => bytes + key.length + ENTRY_BYTES,
    dispose: ({ dropped }) => dropped?.(),
  });
}

/** How often hosts were answered without asking the upstream, and how often not. */
export interface CacheCounts {
  hits: number;
  misses: number;
}

interface CacheEntry extends Sized {
  readonly value: Sized;
}

/** One server's lists in the cache that all share. */
export class ServerCache {
  readonly #keys = new Set<string>();
  #detached: Map<string, Sized> | undefined;

  constructor(private readonly shared: Cache) {}

  get(key: string): Sized | undefined {
    return this.#detached ? this.#detached.get(key) : (this.shared.get(key) as CacheEntry | undefined)?.value;
  }

  set(key: string, value: Sized): void {
    if (this.#detached) return;
    const entry: CacheEntry = { value, bytes: value.bytes, dropped: () => this.#keys.delete(key) };
    if (this.shared.set(key, entry).has(key)) this.#keys.add(key);
  }

  delete(key: string): void {
    this.shared.delete(key);
  }

  /**
   * Takes the lists out of the shared cache, and takes no more. They go when the server does: until then,
   * answers to its parked calls are routed by them.
   */
  detach(): void {
    if (this.#detached) return;
    const entries = [...this.#keys].map((key) => [key, this.get(key)!] as const);
    for (const [key] of entries) this.shared.delete(key);
    this.#detached = new Map(entries);
  }
}
