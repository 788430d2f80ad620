import { randomUUID } from "node:crypto";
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

/** The entry that counts the bytes of a list which several others hold. */
interface Charge {
  readonly key: string;
  holders: number;
}

interface CacheEntry extends Sized {
  readonly value: Sized;
  readonly charge: Charge | undefined;
}

/** One server's lists in the cache that all share. */
export class ServerCache {
  readonly #keys = new Set<string>();
  readonly #charges = new WeakMap<object, Charge>();
  #detached: Map<string, Sized> | undefined;

  constructor(private readonly shared: Cache) {}

  get(key: string): Sized | undefined {
    if (this.#detached) return this.#detached.get(key);
    const entry = this.shared.get(key) as CacheEntry | undefined;
    // A charge is always used after its holders, so it is never evicted before them.
    if (entry?.charge) this.shared.get(entry.charge.key);
    return entry?.value;
  }

  /** The bytes of values that have the same `content` are counted once. */
  set(key: string, value: Sized, content?: object): void {
    if (this.#detached) return;
    this.delete(key);
    const charge = content && this.#chargeFor(content);
    const dropped = (): void => {
      this.#keys.delete(key);
      if (charge) charge.holders--;
    };
    const entry: CacheEntry = { value, charge, bytes: charge ? 0 : value.bytes, dropped };
    if (!this.shared.set(key, entry).has(key)) return;
    this.#keys.add(key);
    if (!charge) return;
    charge.holders++;
    if (!this.shared.set(charge.key, { bytes: value.bytes }).has(charge.key)) this.delete(key);
  }

  delete(key: string): void {
    const charge = (this.shared.peek(key) as CacheEntry | undefined)?.charge;
    this.shared.delete(key);
    if (charge?.holders === 0) this.shared.delete(charge.key);
  }

  /**
   * Takes the lists out of the shared cache, and takes no more. They go when the server does: until then,
   * answers to its parked calls are routed by them.
   */
  detach(): void {
    if (this.#detached) return;
    const entries = [...this.#keys].map((key) => [key, this.get(key)!] as const);
    for (const [key] of entries) this.delete(key);
    this.#detached = new Map(entries);
  }

  #chargeFor(content: object): Charge {
    if (!this.#charges.has(content)) this.#charges.set(content, { key: randomUUID(), holders: 0 });
    return this.#charges.get(content)!;
  }
}
