import { stem } from "../words.js";

type Words = readonly string[];

/**
 * Reads entries of the form `meaning: phrase, phrase`, which may go on in indented lines, under `#` headings.
 * A phrase is found whatever its words' endings.
 */
export class PhraseTable {
  readonly #meanings = new Map<string, Words>();
  #longest = 0;

  constructor(private readonly entries: string) {}

  /** At first use, since most gateways never search. */
  #load(): void {
    for (const entry of this.entries.trim().split(/\n+(?=\S)/)) {
      if (entry.startsWith("#")) continue;
      const [meaning, phrases] = entry.split(": ") as [string, string];
      for (const phrase of phrases.split(/,\s+/)) {
        const stems = phrase.split(" ").map(stem);
        const key = stems.join(" ");
        this.#longest = Math.max(this.#longest, stems.length);
        this.#meanings.set(key, [...new Set([...(this.#meanings.get(key) ?? []), ...meaning.split(" ")])]);
      }
    }
  }

  /** The words with each phrase's meaning in its place, and the phrases that made way. */
  replaceIn(words: Words): { replaced: string[]; phrases: Words[] } {
    const stems = words.map(stem);
    const replaced: string[] = [];
    const phrases: Words[] = [];
    for (let at = 0; at < words.length;) {
      const found = this.#longestAt(stems, at);
      const [meaning, length] = found ?? [[words[at]!], 1];
      if (found) phrases.push(words.slice(at, at + length));
      replaced.push(...meaning);
      at += length;
    }
    return { replaced, phrases };
  }

  /** What the phrases among the words mean. They may overlap. */
  meaningsIn(words: Words): Words[] {
    const stems = words.map(stem);
    return stems.map((_, at) => this.#longestAt(stems, at)?.[0]).filter((meaning) => meaning !== undefined);
  }

  #longestAt(stems: Words, start: number): [meaning: Words, length: number] | undefined {
    if (this.#longest === 0) this.#load();
    for (let length = Math.min(this.#longest, stems.length - start); length > 0; length--) {
      const meaning = this.#meanings.get(stems.slice(start, start + length).join(" "));
      if (meaning) return [meaning, length];
    }
    return undefined;
  }
}
