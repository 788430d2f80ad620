import SearchableMap from "minisearch/SearchableMap";

/** Shorter words begin too many others, or are one slip away from them. */
const MIN_LENGTH = 4;

/** The stemmed words of all indexed lists, so that a typo is looked up once rather than once per server. */
export class Vocabulary {
  /** How many lists have each word. */
  readonly #uses = new SearchableMap<number>();
  readonly #owners = new FinalizationRegistry<Iterable<string>>((words) => this.#release(words));

  /** Gives a function that adds a word for as long as `owner` lives. */
  openFor(owner: object): (word: string) => void {
    const words = new Set<string>();
    this.#owners.register(owner, words);
    return (word) => {
      if (word.length < MIN_LENGTH || words.has(word)) return;
      words.add(word);
      this.#uses.update(word, (count = 0) => count + 1);
    };
  }

  /** Whether no list has this word, which spares asking each of them. */
  rulesOut(word: string): boolean {
    return word.length >= MIN_LENGTH && !this.#uses.has(word);
  }

  /** The words that begin with this one, and those that it begins with: "repo" and "repository". */
  overlapping(word: string): string[] {
    if (word.length < MIN_LENGTH) return [];
    const beginnings = Array.from(word, (_, at) => word.slice(0, at)).filter((each) => this.#uses.has(each));
    return [...beginnings, ...this.#uses.atPrefix(word).keys()].filter((each) => each !== word);
  }

  /** The words that differ by one letter, or by a swap of neighbours. */
  near(word: string): string[] {
    if (word.length < MIN_LENGTH) return [];
    const swaps = Array.from(
      { length: word.length - 1 },
      (_, at) => word.slice(0, at) + word[at + 1] + word[at] + word.slice(at + 2),
    );
    return [...this.#uses.fuzzyGet(word, 1).keys(), ...swaps.filter((swap) => this.#uses.has(swap))];
  }

  #release(words: Iterable<string>): void {
    for (const word of words) {
      const count = this.#uses.get(word)! - 1;
      if (count > 0) this.#uses.set(word, count);
      else this.#uses.delete(word);
    }
  }
}
