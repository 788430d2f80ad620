/** The last `capacity` items. */
export class RingBuffer<T> {
  readonly #items: T[] = [];
  #next = 0;

  constructor(private readonly capacity: number) {}

  add(item: T): void {
    this.#items[this.#next] = item;
    this.#next = (this.#next + 1) % this.capacity;
  }

  oldestFirst(): T[] {
    return [...this.#items.slice(this.#next), ...this.#items.slice(0, this.#next)];
  }
}

/** A copy to keep. V8 makes a substring a view, which holds on to the whole text that it was cut from. */
export function detached(text: string): string {
  return ` ${text}`.slice(1);
}
