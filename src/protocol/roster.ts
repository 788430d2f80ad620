/** A member's place in a roster, by which it leaves. */
export interface RosterEntry<T> {
  readonly member: T;
  index: number;
}

/**
 * An unordered collection for members that come and go with every call. A `Set` would do the same, but the
 * tables that it outgrows keep pointing at past members, which then survive into the old generation.
 */
export class Roster<T> {
  readonly #places: RosterEntry<T>[] = [];

  get size(): number {
    return this.#places.length;
  }

  add(member: T): RosterEntry<T> {
    const place = { member, index: this.#places.length };
    this.#places.push(place);
    return place;
  }

  remove(place: RosterEntry<T>): void {
    if (this.#places[place.index] !== place) return;
    const last = this.#places.pop()!;
    if (last !== place) this.#places[(last.index = place.index)] = last;
  }

  /** A copy, so members may leave while it is gone through. */
  members(): T[] {
    return this.#places.map(({ member }) => member);
  }
}
