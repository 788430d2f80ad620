import { hash } from "node:crypto";
import type { Database, RootDatabase } from "lmdb";

/** The size of each entry that counts against a quota, in the order in which they expire. Use it inside a write. */
export class Quotas {
  /** The digest of an owner leads to its total. That digest and then an entry's expiry key lead to its size. */
  readonly #sizes: Database<number, Buffer>;

  constructor(root: RootDatabase) {
    this.#sizes = root.openDB("quotas", { encoding: "json", keyEncoding: "binary" });
  }

  add(owner: string, expiry: Buffer, bytes: number): void {
    const head = headOf(owner);
    this.#sizes.putSync(Buffer.concat([head, expiry]), bytes);
    this.#sizes.putSync(head, this.#totalOf(head) + bytes);
  }

  remove(owner: string, expiry: Buffer): void {
    const head = headOf(owner);
    const key = Buffer.concat([head, expiry]);
    const total = this.#totalOf(head) - (this.#sizes.get(key) ?? 0);
    this.#sizes.removeSync(key);
    if (total > 0) this.#sizes.putSync(head, total);
    else this.#sizes.removeSync(head);
  }

  /** The expiry key of the owner's entry that expires first, if its entries take more than `maxBytes`. */
  firstOver(owner: string, maxBytes: number): Buffer | undefined {
    const head = headOf(owner);
    if (this.#totalOf(head) <= Math.max(maxBytes, 0)) return undefined;
    const [, first] = this.#sizes.getKeys({ start: head, limit: 2 });
    return first?.subarray(head.length);
  }

  #totalOf(head: Buffer): number {
    return this.#sizes.get(head) ?? 0;
  }
}

function headOf(owner: string): Buffer {
  return hash("sha256", owner, "buffer");
}
