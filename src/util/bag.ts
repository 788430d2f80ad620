/** The handle by which a member is removed. */
export interface BagEntry<T> {
  readonly member: T;
  index: number;
}

/**
 * An unordered collection for members that come and go with every call. A `Set` would do the same, but the
 * tables that it outgrows keep pointing at past members, which then survive into the old generation.
 */
export class Bag<T> {
  readonly #entries: BagEntry<T>[] = [];

  get size(): number {
    return this.#entries.length;
  }

  add(member: T): BagEntry<T> {
    const entry = { member, index: this.#entries.length };
    this.#entries.push(entry);
    return entry;
  }

  remove(entry: BagEntry<T>): void {
    if (this.#entries[entry.index] !== entry) return;
    const last = this.#entries.pop()!;
    if (last !== entry) this.#entries[(last.index = entry.index)] = last;
  }

  /** A copy, so members may leave while it is gone through. */
  members(): T[] {
    return this.#entries.map(({ member }) => member);
  }
}
