import type { CatalogEntry } from "../catalog/entry.js";
import type { ServerList } from "../catalog/server-list.js";
import type { Postings } from "./postings.js";
import type { Vocabulary } from "./vocabulary.js";

/** More than any sum of words can reach. */
const EXACT_NAME = 1e6;
const SERVER_SHARE = 0.25;
const SAME_OPERATION = 1.25;
/** What a related word adds to a tool that has already matched a better reading. */
const FURTHER_SHARE = 0.5;
/** What a word earns a tool that it has always led to, which is about what a rare word in a tool's name does. */
const LEARNED_WORTH = 4;
/** A word's uses count as this many more, so that one use is weaker evidence than ten. */
const DOUBT = 2;

export interface Hit {
  readonly server: string;
  readonly entry: CatalogEntry;
}

export interface IndexedList {
  readonly server: string;
  readonly serverList: ServerList;
  readonly postings: Postings;
}

/** Stems that may stand for one word of a query, each with the share of a true match that it earns. */
export type Readings = readonly (readonly [term: string, share: number])[];

/** How often a word has led to a tool, which is named as its upstream names it. */
export interface WordUse {
  readonly server: string;
  readonly name: string;
  readonly count: number;
}

/** The scores of one search, by BM25F. Only allowed tools are counted, so the others leave no trace. */
export class Ranking {
  /** Tools are numbered through all lists. This is each list's first number. */
  readonly #starts: number[] = [];
  readonly #allowed: Uint8Array;
  readonly #scores: Float64Array;
  /** What the word in hand earns each tool. */
  readonly #gains: Float64Array;
  readonly #matches = new Map<string, number[]>();
  #indexesByServer: Map<string, number> | undefined;
  #allowedCount = 0;

  constructor(
    private readonly serverLists: readonly IndexedList[],
    private readonly vocabulary: Vocabulary,
    allows: (server: string, entry: CatalogEntry) => boolean,
  ) {
    const total = serverLists.reduce((sum, { serverList }) => sum + serverList.entries.length, 0);
    this.#allowed = new Uint8Array(total);
    this.#scores = new Float64Array(total);
    this.#gains = new Float64Array(total);
    let tool = 0;
    for (const { server, serverList } of serverLists) {
      this.#starts.push(tool);
      for (const entry of serverList.entries)
        this.#allowedCount += this.#allowed[tool++] = allows(server, entry) ? 1 : 0;
    }
  }

  /** Whether an allowed tool has this stem. */
  has(term: string): boolean {
    return this.#matchesOf(term).length > 0;
  }

  /**
   * Each tool earns its best reading, and something for each related word. None counts as rarer than the first
   * reading, which is the word as written.
   */
  addWord(readings: Readings, related: Readings, weight: number): void {
    const [gains, scores] = [this.#gains, this.#scores];
    const written = this.#matchesOf(readings[0]![0]).length / 2;
    const add = ([term, share]: Readings[number], furtherShare: number): void => {
      const matches = this.#matchesOf(term);
      const holders = Math.max(matches.length / 2, written);
      const worth = weight * share * Math.log(1 + (this.#allowedCount - holders + 0.5) / (holders + 0.5));
      for (let at = 0; at < matches.length; at += 2) {
        const tool = matches[at]!;
        const gain = worth * matches[at + 1]!;
        gains[tool] = Math.max(gains[tool]!, gain) + furtherShare * Math.min(gains[tool]!, gain);
      }
    };
    for (const reading of readings) add(reading, 0);
    for (const reading of related) add(reading, FURTHER_SHARE);
    for (let tool = 0; tool < scores.length; tool++) scores[tool]! += gains[tool]!;
    gains.fill(0);
  }

  /** Shares out one word's worth among the tools that it has led to. */
  addUses(uses: readonly WordUse[], weight: number): void {
    this.#indexesByServer ??= new Map(this.serverLists.map(({ server }, index) => [server, index]));
    const counts: [tool: number, count: number][] = [];
    let total = DOUBT;
    for (const { server, name, count } of uses) {
      const index = this.#indexesByServer.get(server) ?? -1;
      const position = this.serverLists[index]?.postings.positions.get(name);
      if (position === undefined || !this.#allowed[this.#starts[index]! + position]) continue;
      counts.push([this.#starts[index]! + position, count]);
      total += count;
    }
    for (const [tool, count] of counts)
      this.#scores[tool]! += weight * LEARNED_WORTH * Math.sqrt(count / total);
  }

  /** Each match earns a share of its server's mean score, since a tool rarely repeats its server's subject. */
  addServers(): void {
    const totals = new Map<string, { score: number; tools: number }>();
    this.serverLists.forEach(({ server, serverList }, index) => {
      const total = totals.get(server) ?? { score: 0, tools: 0 };
      totals.set(server, total);
      const start = this.#starts[index]!;
      for (let tool = start; tool < start + serverList.entries.length; tool++) {
        total.score += this.#scores[tool]!;
        total.tools += this.#allowed[tool]!;
      }
    });
    this.serverLists.forEach(({ server, serverList }, index) => {
      const { score, tools } = totals.get(server)!;
      const start = this.#starts[index]!;
      for (let tool = start; tool < start + serverList.entries.length; tool++)
        if (this.#scores[tool]! > 0) this.#scores[tool]! += (SERVER_SHARE * score) / tools;
    });
  }

  favour(operation: string): void {
    this.serverLists.forEach(({ postings }, index) => {
      for (const position of postings.operations.get(operation) ?? [])
        this.#scores[this.#starts[index]! + position]! *= SAME_OPERATION;
    });
  }

  /** An exposed name comes before the same name on a server that prefixes it. */
  addName(name: string): void {
    this.serverLists.forEach(({ serverList }, index) => {
      const entry = serverList.byExposed.get(name) ?? serverList.byShown.get(name);
      if (!entry) return;
      const tool = this.#starts[index]! + serverList.entries.indexOf(entry);
      if (this.#allowed[tool]) this.#scores[tool]! += EXACT_NAME * (entry.exposed === name ? 2 : 1);
    });
  }

  /** Ties keep the catalog's order. */
  best(limit: number): Hit[] {
    const best: (Hit & { score: number })[] = [];
    this.serverLists.forEach(({ server, serverList: { entries } }, index) => {
      for (let position = 0; position < entries.length; position++) {
        const score = this.#scores[this.#starts[index]! + position]!;
        if (score <= (best[limit - 1]?.score ?? 0)) continue;
        const rank = best.findLastIndex((hit) => hit.score >= score) + 1;
        best.splice(rank, 0, { server, entry: entries[position]!, score });
        if (best.length > limit) best.pop();
      }
    });
    return best.map(({ server, entry }) => ({ server, entry }));
  }

  /** Pairs of an allowed tool's number and its strength. Asking every list is most of a search's cost. */
  #matchesOf(term: string): number[] {
    let matches = this.#matches.get(term);
    if (matches) return matches;
    this.#matches.set(term, (matches = []));
    if (this.vocabulary.rulesOut(term)) return matches;
    for (let index = 0; index < this.serverLists.length; index++) {
      const pairs = this.serverLists[index]!.postings.terms.get(term);
      if (!pairs) continue;
      const start = this.#starts[index]!;
      for (let at = 0; at < pairs.length; at += 2) {
        const tool = start + pairs[at]!;
        if (this.#allowed[tool]) matches.push(tool, pairs[at + 1]!);
      }
    }
    return matches;
  }
}
