import type { CatalogEntry } from "../catalog/entry.js";
import type { ServerList } from "../catalog/server-list.js";
import type { Pacer } from "../resilience/pacer.js";
import { Dictionary } from "./dictionary.js";
import { buildPostings, type Postings } from "./postings.js";
import type { Query, QueryTerm } from "./query.js";
import { type Hit, type IndexedList, Ranking, type Readings, type WordUse } from "./ranking.js";
import { synonymsOf } from "./synonyms.js";
import { Vocabulary } from "./vocabulary.js";

const SYNONYM_SHARE = 0.7;
const OVERLAP_SHARE = 0.4;
const RELATED_SHARE = 0.25;
/** Related words that are more common than this would cost the most time, and earn the least. */
const MIN_RELATED_RARITY = 0.5;
const TYPO_SHARE = 0.5;
/** A slip may give the stem of another word, as "invoce" gives that of "invocation". */
const ENGLISH_TYPO_SHARE = 0.1;

/**
 * Finds tools by words. Each list is indexed when it is first searched, and its index goes when it does.
 * minisearch's own ranking is not used: it weighs a word by one index's tools, refused ones included.
 */
export class ToolIndex {
  readonly #postings = new WeakMap<ServerList, Promise<Postings>>();
  readonly #vocabulary = new Vocabulary();
  #dictionary: Promise<Dictionary> | undefined;

  constructor(private readonly pacer: Pacer) {}

  /** The best matches first. `allows` is asked once about each tool. `usesOf` gives what was learned of a stem. */
  async search(
    { text, terms, operation }: Query,
    serverLists: readonly { server: string; serverList: ServerList }[],
    allows: (server: string, entry: CatalogEntry) => boolean,
    limit: number,
    usesOf?: (term: string) => readonly WordUse[],
  ): Promise<Hit[]> {
    const dictionary = await (this.#dictionary ??= Dictionary.load());
    const indexed: IndexedList[] = [];
    for (const { server, serverList } of serverLists)
      indexed.push({ server, serverList, postings: await this.#postingsOf(server, serverList) });

    const ranking = new Ranking(indexed, this.#vocabulary, allows);
    await this.pacer.each(terms, (term) => {
      // The catalog alone cannot tell that "find" says less than "invoice", if one tool has each.
      const rarity = dictionary.rarityOf(term.term);
      this.#addTerm(ranking, dictionary, term, rarity);
      if (usesOf && term.isWord) ranking.addUses(usesOf(term.term), term.weight * rarity);
    });
    ranking.addServers();
    if (operation) ranking.favour(operation);
    ranking.addName(text);
    return ranking.best(limit);
  }

  #addTerm(
    ranking: Ranking,
    dictionary: Dictionary,
    { term, weight, isWord }: QueryTerm,
    rarity: number,
  ): void {
    const synonyms = synonymsOf(term).map(
      (other) => [other, SYNONYM_SHARE * Math.min(rarity, dictionary.rarityOf(other))] as const,
    );
    if (!isWord) return ranking.addWord([[term, rarity], ...synonyms], [], weight);
    const meanings = dictionary.relatedTo(term);
    const related = meanings
      .filter((other) => !this.#vocabulary.rulesOut(other))
      .map((other) => [other, RELATED_SHARE * dictionary.rarityOf(other)] as const)
      .filter(([, share]) => share > RELATED_SHARE * MIN_RELATED_RARITY);
    const typoShare = meanings.length === 0 ? TYPO_SHARE : ENGLISH_TYPO_SHARE;
    const spellings = this.#spellingsOf(term, rarity, ranking.has(term) ? 0 : typoShare);
    ranking.addWord([...spellings, ...synonyms], related, weight);
  }

  #spellingsOf(term: string, rarity: number, typoShare: number): Readings {
    // Stems, not spellings: a refused tool's spelling could otherwise bring an allowed tool's stem into play.
    const typos = typoShare > 0 ? this.#vocabulary.near(term) : [];
    return [
      [term, rarity],
      ...this.#vocabulary.overlapping(term).map((other) => [other, rarity * OVERLAP_SHARE] as const),
      ...typos.map((other) => [other, rarity * typoShare] as const),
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
