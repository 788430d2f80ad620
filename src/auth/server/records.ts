import { hash } from "node:crypto";
import type { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import { waitForLease, type LeaseWait } from "../../store/wait-for-lease.js";

const LEASE: LeaseWait = {
  // Well above the time limits of the requests that are made under it.
  ttlMs: 45_000,
  pollMs: 25,
  giveUpMs: 15_000,
  problem: "the record is being updated",
};

/** Stands for a caller or a client in a key or a token. */
export function shortDigest(text: string): string {
  return hash("sha256", text, "base64url").slice(0, 22);
}

/** One kind of record in the store. Each is sealed for `<kind>/1`, and bound to its whole key. */
export class SealedRecords<T> {
  constructor(
    private readonly kind: string,
    private readonly services: { readonly store: Store; readonly sealer: Sealer },
  ) {}

  async get(name: string): Promise<T | undefined> {
    const key = this.#keyOf(name);
    return this.#open(key, await this.services.store.get(key));
  }

  /** Those whose names begin with `prefix`. */
  async list(prefix = ""): Promise<T[]> {
    const entries = await this.services.store.entries(this.#keyOf(prefix));
    return entries.flatMap(([key, sealed]) => this.#open(key, sealed) ?? []);
  }

  set(name: string, record: T, ttlMs: number): Promise<void> {
    const { store, sealer } = this.services;
    const key = this.#keyOf(name);
    return store.set(key, sealer.seal(`${this.kind}/1`, key, record), ttlMs);
  }

  delete(name: string): Promise<void> {
    return this.services.store.delete(this.#keyOf(name));
  }

  /** Gives `work` the record, while nobody else on any replica is given it this way. */
  async withLease<R>(name: string, work: (record: T | undefined) => Promise<R>): Promise<R> {
    const { store } = this.services;
    const lease = `lease:${this.#keyOf(name)}`;
    const holder = await waitForLease(store, lease, LEASE);
    try {
      return await work(await this.get(name));
    } finally {
      // It expires by itself.
      await store.release(lease, holder).catch(() => undefined);
    }
  }

  #keyOf(name: string): string {
    return `${this.kind}:${name}`;
  }

  #open(key: string, sealed: string | undefined): T | undefined {
    return sealed === undefined ? undefined : this.services.sealer.open<T>(`${this.kind}/1`, key, sealed);
  }
}
