import type { CatalogEntry } from "../catalog/entry.js";
import type { ServerList } from "../catalog/server-list.js";
import { synonymsOf } from "./lexicon/synonyms.js";
import { buildPostings, type Postings } from "./postings.js";
import { type QueryTerm, readQuery } from "./query.js";
import { type Hit, type IndexedList, Ranking, type Readings } from "./ranking.js";
import { Vocabulary } from "./vocabulary.js";
import { kinOf } from "./words.js";

/** The rest of a longer query is ignored. */
export const MAX_QUERY_LENGTH = 500;
/** A verb's synonyms are nearer to it than a noun's are. */
const VERB_SYNONYM_SHARE = 0.7;
const SYNONYM_SHARE = 0.4;
const KIN_SHARE = 0.6;
const TYPO_SHARE = 0.5;

/**
 * Finds tools by words. Each list is indexed when it is first searched, and its index goes when it does.
 * minisearch's own ranking is not used: it weighs a word by one index's tools, refused ones included.
 */
export class ToolIndex {
  readonly #postings = new WeakMap<ServerList, Promise<Postings>>();
  readonly #vocabulary = new Vocabulary();

  /** The best matches first. `allows` is asked once about each tool. */
  async search(
    query: string,
    serverLists: readonly { server: string; serverList: ServerList }[],
    allows: (server: string, entry: CatalogEntry) => boolean,
    limit: number,
  ): Promise<Hit[]> {
    const indexed: IndexedList[] = [];
    for (const { server, serverList } of serverLists)
      indexed.push({ server, serverList, postings: await this.#postingsOf(server, serverList) });

    const text = query.slice(0, MAX_QUERY_LENGTH).trim();
    const ranking = new Ranking(indexed, this.#vocabulary, allows);
    const { terms, operation } = readQuery(text);
    for (const term of terms) ranking.addWord(this.#readingsOf(term, ranking), term.weight);
    ranking.addServers();
    if (operation) ranking.favour(operation);
    ranking.addName(text);
    return ranking.best(limit);
  }

  #readingsOf({ term, isWord, isVerb }: QueryTerm, ranking: Ranking): Readings {
    const synonyms = synonymsOf(term);
    const kin = isWord ? kinOf(term).filter((other) => this.#vocabulary.has(other)) : [];
    // Stems, not spellings: a refused tool's spelling could otherwise bring an allowed tool's stem into play.
    const typos = isWord && synonyms.length === 0 && !ranking.has(term) ? this.#vocabulary.near(term) : [];
    return [
      [term, 1],
      ...synonyms.map((other) => [other, isVerb ? VERB_SYNONYM_SHARE : SYNONYM_SHARE] as const),
      ...kin.map((other) => [other, KIN_SHARE] as const),
      ...typos.map((other) => [other, TYPO_SHARE] as const),
    ];
  }

  #postingsOf(server: string, serverList: ServerList): Promise<Postings> {
    let postings = this.#postings.get(serverList);
    if (!postings) {
      postings = buildPostings(server, serverList, this.#vocabulary.openFor(serverList));
      this.#postings.set(serverList, postings);
    }
    return postings;
  }
}
