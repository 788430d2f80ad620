import { readFile } from "node:fs/promises";
import { builtFile } from "../util/package.js";

/** Sorted lines of a stem, the number of WordNet's definitions that use it, and its related stems. */
export const TABLE: string = builtFile("search/wordnet.txt");

const NEWLINE = 0x0a;
/** About how many definitions WordNet has. */
const DEFINITIONS = 120_000;
/** Words with fewer uses than this are all about equally rare. */
const FEW_USES = 20;

/** What WordNet knows of English stems. The table is searched as bytes, which takes no time to load. */
export class Dictionary {
  private constructor(private readonly table: Buffer) {}

  static async load(): Promise<Dictionary> {
    return new Dictionary(await readFile(TABLE));
  }

  /** How rare the stem is in English at large: about 0.4 for "use", and 1 for a name or a foreign word. */
  rarityOf(term: string): number {
    const uses = parseInt(this.#entryOf(term) ?? "0");
    return Math.log(DEFINITIONS / (uses + FEW_USES)) / Math.log(DEFINITIONS / FEW_USES);
  }

  /** Its synonyms, broader terms and topics, and the words of its definition. */
  relatedTo(term: string): string[] {
    return this.#entryOf(term)?.split(" ").slice(1) ?? [];
  }

  #entryOf(term: string): string | undefined {
    const { table } = this;
    const key = `${term} `;
    let [low, high] = [0, table.length];
    while (low < high) {
      const start = table.lastIndexOf(NEWLINE, ((low + high) >>> 1) - 1) + 1;
      const end = table.indexOf(NEWLINE, start);
      const line = table.toString("latin1", start, end);
      if (line.startsWith(key)) return line.slice(key.length);
      if (line < key) low = end + 1;
      else high = start;
    }
    return undefined;
  }
}
