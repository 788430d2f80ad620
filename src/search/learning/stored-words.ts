import type { Pacer } from "../../resilience/pacer.js";
import type { Bus } from "../../store/bus.js";
import type { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import { DAY_MS } from "../../util/clock.js";
import { addCounts, LearnedWords, type PairCounts } from "./learned-words.js";

const PURPOSE = "learned-words/1";
/** A caller who has taught a view nothing for this long is forgotten. */
const KEPT_MS = 90 * DAY_MS;
const LEASE_MS = 30_000;
/** Enough of a sealed value to hold its salt, which is new with each write. */
const STAMP_LENGTH = 40;

export interface StoredWordsOptions {
  readonly store: Store;
  readonly sealer: Sealer;
  readonly bus: Bus;
  readonly pacer: Pacer;
}

/** Keeps one view's `LearnedWords` in the store, as a record for each caller that every replica adds to. */
export class StoredWords {
  readonly words = new LearnedWords();
  readonly #prefix: string;
  /** By caller, what the store has not been given yet. */
  readonly #unsaved = new Map<string, PairCounts>();
  /** By caller, which version of the record is in `words`. */
  readonly #stamps = new Map<string, string>();

  constructor(
    view: string,
    private readonly options: StoredWordsOptions,
  ) {
    this.#prefix = `learned:1:${view}:`;
  }

  get isSaved(): boolean {
    return this.#unsaved.size === 0;
  }

  add(caller: string, pairs: readonly string[]): void {
    const added = pairs.map((pair) => [pair, 1] as const);
    if (this.words.add(caller, added)) this.#keepUnsaved(caller, added);
  }

  /** Writes what is new here, and reads what is new there. Only one may run at a time. */
  async sync(): Promise<void> {
    const saves = await Promise.allSettled([...this.#unsaved.keys()].map((caller) => this.#save(caller)));
    await this.#load();
    // A store that is full can still be read.
    for (const save of saves) if (save.status === "rejected") throw save.reason;
  }

  #keepUnsaved(caller: string, added: Iterable<readonly [string, number]>): void {
    this.#unsaved.set(caller, addCounts(this.#unsaved.get(caller) ?? new Map(), added, this.words.share));
  }

  /** If another replica is writing this record, it is left for the next time. */
  async #save(caller: string): Promise<void> {
    const { store, sealer, bus } = this.options;
    const [key, lock] = [this.#prefix + caller, `writing-${this.#prefix}${caller}`];
    if ((await store.lease(lock, bus.replica, LEASE_MS)) !== bus.replica) return;
    const batch = this.#unsaved.get(caller)!;
    this.#unsaved.delete(caller);
    try {
      const counts = addCounts(this.#open(key, await store.get(key)), batch, this.words.share);
      await store.set(key, sealer.seal(PURPOSE, key, [...counts]), KEPT_MS);
    } catch (error) {
      this.#keepUnsaved(caller, batch);
      throw error;
    } finally {
      await store.release(lock, bus.replica);
    }
  }

  async #load(): Promise<void> {
    const { store, pacer } = this.options;
    const gone = new Set(this.words.callers);
    await pacer.each(await store.entries(this.#prefix), ([key, sealed]) => {
      const caller = key.slice(this.#prefix.length);
      gone.delete(caller);
      // As bytes, since a slice of the string would keep all of it in memory.
      const stamp = Buffer.from(sealed.slice(0, STAMP_LENGTH)).toString();
      if (this.#stamps.get(caller) === stamp) return;
      const counts = [...this.#open(key, sealed), ...(this.#unsaved.get(caller) ?? [])];
      if (this.words.replace(caller, counts)) this.#stamps.set(caller, stamp);
    });
    for (const caller of gone) {
      if (this.#unsaved.has(caller)) continue;
      this.words.forget(caller);
      this.#stamps.delete(caller);
    }
  }

  /** A record that was sealed with a lost secret counts as empty. */
  #open(key: string, sealed: string | undefined): PairCounts {
    return new Map(sealed ? this.options.sealer.open<[string, number][]>(PURPOSE, key, sealed) : []);
  }
}
