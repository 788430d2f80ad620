import type { Cache, Sized } from "./cache.js";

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
    const held: CacheEntry = { value, bytes: value.bytes, dropped: () => this.#keys.delete(key) };
    if (this.shared.set(key, held).has(key)) this.#keys.add(key);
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
