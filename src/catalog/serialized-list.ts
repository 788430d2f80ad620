import { randomUUID } from "node:crypto";
import type { Sized } from "./cache.js";
import type { CatalogEntry } from "./entry.js";

const COMMA = 0x2c;

/** Some of a list's items, serialised and separated by commas. */
export class SerializedList implements Sized {
  readonly id = randomUUID();

  /** `ends` holds the offset after each entry. */
  constructor(
    readonly entries: readonly CatalogEntry[],
    private readonly buffer: Buffer,
    private readonly ends: readonly number[],
  ) {}

  get bytes(): number {
    return this.buffer.length + 16 * this.ends.length;
  }

  /** The items from `start` up to `end`, of which there must be at least one. */
  slice(start: number, end: number): Buffer {
    if (start === 0 && end === this.ends.length) return this.buffer;
    return this.buffer.subarray(this.#startOf(start), this.ends[end - 1]);
  }

  filter(keep: (entry: CatalogEntry) => boolean): SerializedList {
    const kept = [...this.entries.keys()].filter((index) => keep(this.entries[index]!));
    if (kept.length === this.entries.length) return this;
    const length = kept.reduce((sum, index) => sum + this.ends[index]! - this.#startOf(index) + 1, 0);
    const buffer = Buffer.alloc(Math.max(0, length - 1), COMMA);
    let at = -1;
    const ends = kept.map(
      (index) => (at += 1 + this.buffer.copy(buffer, at + 1, this.#startOf(index), this.ends[index])),
    );
    return new SerializedList(
      kept.map((index) => this.entries[index]!),
      buffer,
      ends,
    );
  }

  #startOf(index: number): number {
    return index === 0 ? 0 : this.ends[index - 1]! + 1;
  }
}
