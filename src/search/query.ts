import { operationOfVerb } from "./operation.js";
import { synonymsOf } from "./synonyms.js";
import { allWordsOf, pairsOf, stem, wordsOf } from "./words.js";

/** The rest of a longer query is ignored. */
export const MAX_QUERY_LENGTH = 500;
const MAX_TERMS_OF_A_KIND = 32;
/** The action and its object come first. Later words tend to be circumstances. */
const FADING = 0.03;
const FILLER_WEIGHT = 0.25;
const PAIR_WEIGHT = 0.5;
const SHAPE_WEIGHT = 0.6;
/** Whoever asks wants to read. "Can you" and "how do I" begin requests of every kind. */
const QUESTION = /^(?:what|which|who|when|where|is|are|how (?:many|much))\b/i;

/** A value says little by its own words, but its shape says what the tool must take. The first that fits counts. */
const SHAPES: readonly (readonly [shape: RegExp, word: string])[] = [
  [/^[\w.+-]+@[\w-]+\.\w/, "email"],
  [/^(?:https?:\/\/|www\.)|\.(?:com|org|net|io|dev)\b/, "url"],
  [/^[~.]*\/\w|\w\.[a-z][a-z\d]{1,3}\W?$/, "file"],
];

/** These mostly say nothing of the task. They are not stop words, as a tool may be named "help" or "scroll_down". */
const FILLERS: ReadonlySet<string> = new Set(
  (
    "m t d ll ve re don he she him her his ours yours myself itself not no nor only own same too than such both " +
    "each few more other all again further once above below between during before after over under up down out " +
    "off while because until against being having doing shall may might must able via per within without " +
    "including regarding related currently possible hi hey hello thanks thank kindly help assist assistance " +
    "provide give tell know looking interested trying wondering appreciate specific specifically particular " +
    "way good great best use using"
  ).split(" "),
);

export interface QueryTerm {
  readonly term: string;
  readonly weight: number;
  /** Whether it is a word that carries meaning, and so may be misspelt, have relatives and be learned. */
  readonly isWord: boolean;
}

export interface Query {
  readonly text: string;
  /** The stems to look for, each once. */
  readonly terms: readonly QueryTerm[];
  readonly operation: string | undefined;
}

export function readQuery(given: string): Query {
  const text = given.slice(0, MAX_QUERY_LENGTH).trim();
  const written = wordsOf(text);
  const words = written.filter((word) => !FILLERS.has(word));
  const terms = new Map<string, QueryTerm>();
  const add = (
    each: readonly string[],
    isWord: boolean,
    weightAt: (at: number, term: string) => number,
  ): void =>
    each.slice(0, MAX_TERMS_OF_A_KIND).forEach((word, at) => {
      const term = stem(word);
      if (!terms.has(term)) terms.set(term, { term, weight: weightAt(at, term), isWord });
    });
  add(words, true, (at) => 1 / (1 + FADING * at));
  const kinds = text.split(/\s+/).flatMap((value) => SHAPES.find(([shape]) => shape.test(value))?.[1] ?? []);
  add(kinds, false, () => SHAPE_WEIGHT);
  add(
    written.filter((word) => FILLERS.has(word)),
    false,
    () => FILLER_WEIGHT,
  );
  // A pair with synonyms is a phrase, such as "pull request".
  add(pairsOf(allWordsOf(text).join(" ")), false, (_, term) =>
    synonymsOf(term).length > 0 ? 1 : PAIR_WEIGHT,
  );
  const operation = QUESTION.test(text) ? "read" : operationOfVerb(words[0] ?? "");
  return { text, terms: [...terms.values()], operation };
}
