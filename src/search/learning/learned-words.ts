import type { WordUse } from "../ranking.js";

/** Of one caller, and of a view's callers together, who have equal shares. */
const MAX_CALLER_PAIRS = 20_000;
const MAX_VIEW_PAIRS = 200_000;
const MAX_CALLERS = 2000;
/** How many others must have used a word for a tool before that counts for a caller. */
const QUORUM = 2;
/** For how many words a caller may vote for one tool. It is about what two or three searches hold. */
const MAX_VOTES_FOR_A_TOOL = 16;

/** How often one caller used each pair of a stem and a tool, the one that was used longest ago first. */
export type PairCounts = Map<string, number>;

/** `tool` is as `toolKey` gives it. Neither a stem nor a server's name holds a line break. */
export function pairKey(term: string, tool: string): string {
  return `${term}\n${tool}`;
}

export function toolKey({ server, name }: { server: string; name: string }): string {
  return `${server}\n${name}`;
}

function splitKey(key: string): [first: string, rest: string] {
  const at = key.indexOf("\n");
  return [key.slice(0, at), key.slice(at + 1)];
}

/** Adds to `counts`, and then drops its oldest pairs until it has at most `max`. */
export function addCounts(
  counts: PairCounts,
  added: Iterable<readonly [string, number]>,
  max: number,
  onChange?: (pair: string, change: 1 | -1) => void,
): PairCounts {
  for (const [pair, count] of added) {
    const before = counts.get(pair) ?? 0;
    if (!counts.delete(pair)) onChange?.(pair, 1);
    counts.set(pair, before + count);
  }
  for (const pair of counts.keys()) {
    if (counts.size <= max) break;
    counts.delete(pair);
    onChange?.(pair, -1);
  }
  return counts;
}

/** The pairs that a caller votes for: of each tool's, those that they used most, and then last. */
function votesOf(counts: PairCounts): Set<string> {
  const byTool = new Map<string, number>();
  const votes = new Set<string>();
  for (const [pair] of [...counts].reverse().sort((a, b) => b[1] - a[1])) {
    const [, tool] = splitKey(pair);
    const given = byTool.get(tool) ?? 0;
    if (given < MAX_VOTES_FOR_A_TOOL) votes.add(pair);
    byTool.set(tool, given + 1);
  }
  return votes;
}

interface CallerWords {
  readonly counts: PairCounts;
  /** The pairs among them that count for others. */
  readonly votes: Set<string>;
}

/** How many callers have a pair, and how many of them vote for it. */
interface PairTotals {
  callers: number;
  votes: number;
}

/**
 * Which words have led to which tools in one view. A caller's own uses count in full, for that caller. For the
 * rest a pair is one vote however often it was used, a lone vote does not count, and a caller has few votes for
 * each tool. So nobody can push a tool on the others, or find out by searching what any one of them has written.
 */
export class LearnedWords {
  readonly #byCaller = new Map<string, CallerWords>();
  /** By stem, then by tool. */
  readonly #totals = new Map<string, Map<string, PairTotals>>();

  get callers(): string[] {
    return [...this.#byCaller.keys()];
  }

  /** How many pairs each caller may have. */
  get share(): number {
    return Math.min(MAX_CALLER_PAIRS, Math.floor(MAX_VIEW_PAIRS / this.#byCaller.size));
  }

  usesOf(term: string, caller: string): WordUse[] {
    const own = this.#byCaller.get(caller);
    const uses: WordUse[] = [];
    for (const [tool, { votes }] of this.#totals.get(term) ?? []) {
      const pair = pairKey(term, tool);
      // Their own vote is left out, or they could complete a quorum to see who else is in it.
      const others = own?.votes.has(pair) ? votes - 1 : votes;
      const count = (own?.counts.get(pair) ?? 0) + (others >= QUORUM ? others : 0);
      if (count === 0) continue;
      const [server, name] = splitKey(tool);
      uses.push({ server, name, count });
    }
    return uses;
  }

  /** These count for this caller alone, until `replace` gives them again. Says whether there was room for the caller. */
  add(caller: string, added: Iterable<readonly [string, number]>): boolean {
    if (!this.#byCaller.has(caller)) {
      if (this.#byCaller.size >= MAX_CALLERS) return false;
      this.#byCaller.set(caller, { counts: new Map(), votes: new Set() });
      const { share } = this;
      for (const words of this.#byCaller.values()) if (words.counts.size > share) this.#add(words, []);
    }
    this.#add(this.#byCaller.get(caller)!, added);
    return true;
  }

  /** Sets all that a caller has used, and chooses their votes, which takes too long for the path of a call. */
  replace(caller: string, pairs: Iterable<readonly [string, number]>): boolean {
    this.forget(caller);
    if (!this.add(caller, pairs)) return false;
    const { counts, votes } = this.#byCaller.get(caller)!;
    for (const pair of votesOf(counts)) {
      votes.add(pair);
      this.#changeTotals(pair, 0, 1);
    }
    return true;
  }

  forget(caller: string): void {
    const words = this.#byCaller.get(caller);
    for (const pair of words?.counts.keys() ?? [])
      this.#changeTotals(pair, -1, words!.votes.has(pair) ? -1 : 0);
    this.#byCaller.delete(caller);
  }

  #add({ counts, votes }: CallerWords, added: Iterable<readonly [string, number]>): void {
    addCounts(counts, added, this.share, (pair, change) =>
      this.#changeTotals(pair, change, votes.delete(pair) ? -1 : 0),
    );
  }

  #changeTotals(pair: string, callers: number, votes: number): void {
    const [term, tool] = splitKey(pair);
    const tools = this.#totals.get(term) ?? new Map<string, PairTotals>();
    const totals = tools.get(tool) ?? { callers: 0, votes: 0 };
    totals.callers += callers;
    totals.votes += votes;
    if (totals.callers > 0) tools.set(tool, totals);
    else tools.delete(tool);
    if (tools.size > 0) this.#totals.set(term, tools);
    else this.#totals.delete(term);
  }
}
