import { IDIOMS } from "./lexicon/idioms.js";
import { TOPICS } from "./lexicon/topics.js";
import { operationOfVerb } from "./operation.js";
import { allWordsOf, isStopWord, pairsOf, stem, wordsOf } from "./words.js";

const MAX_TERMS_OF_A_KIND = 24;
/** The action and its object come first. Later words tend to be circumstances. */
const FADING = 0.03;
const VALUE_WEIGHT = 0.3;
const HINT_WEIGHT = 0.6;
const PAIR_WEIGHT = 0.5;
/** What a second reason to look for a stem adds. */
const REPEAT_SHARE = 0.3;

/** A value says little by its own words, but its shape says what the tool must take. The first shape wins. */
const VALUES: readonly (readonly [shape: RegExp, kind: string])[] = [
  [/[\w.+-]+@[\w-]+\.[\w.]+/g, "email"],
  [/\b(?:https?:\/\/|www\.|localhost\b)\S*|[\w.-]+\.(?:com|org|net|io|dev)\b\S*/g, "url"],
  [/-?\d+\.\d{2,}, ?-?\d+\.\d{2,}/g, "coordinates latitude"],
  [/\b\d{3,4} ?(?:x|by) ?\d{3,4}\b/g, "width height"],
  [/\S*\.[a-z][a-z\d]{1,3}\b/g, "file"],
  [/(?<!\S)\/api\/\S+/g, "request url"],
  [/(?<!\S)[~.]*\/\S+/g, "path"],
  [/(?<!\S)#[a-z][\w-]*/g, "channel"],
  [/(?<!\S)#\d+/g, "number"],
  [/(?<!\S)@[\w.-]+/g, "user"],
];
/** A question has no verb for its operation, but its first word implies one. */
const QUESTIONS: readonly (readonly [opening: RegExp, verb: string])[] = [
  [/^(?:where|any|is there|are there)\b/i, "search"],
  [/^(?:what|which|who|when|why|how|is|are|did|do|does|has|have|was|were)\b/i, "get"],
];

export interface QueryTerm {
  readonly term: string;
  readonly weight: number;
  /** Whether it was written as a word, and so may be misspelt or have another ending. */
  readonly isWord: boolean;
  readonly isVerb: boolean;
}

export interface Query {
  /** The stems to look for, each once. */
  readonly terms: readonly QueryTerm[];
  readonly operation: string | undefined;
}

type Weighted = readonly [word: string, weight: number];

export function readQuery(text: string): Query {
  const { prose, values, kinds } = withoutValues(text);
  const written = allWordsOf(prose);
  const { replaced: plain, phrases: idioms } = IDIOMS.replaceIn(written);
  const words = plain.filter((word) => !isStopWord(word));
  const implied = QUESTIONS.find(([opening]) => opening.test(text))?.[1];
  const verb = implied ?? words[0] ?? "";

  const terms = new Map<string, QueryTerm>();
  const add = (weighted: readonly Weighted[], isWord = false): void => {
    for (const [word, weight] of weighted.slice(0, MAX_TERMS_OF_A_KIND)) {
      const term = stem(word);
      const first = terms.get(term) ?? { term, weight: 0, isWord, isVerb: word === verb };
      const [less, more] = [Math.min(first.weight, weight), Math.max(first.weight, weight)];
      terms.set(term, { ...first, weight: more + REPEAT_SHARE * less });
    }
  };
  const all = (each: readonly string[], weight: number): Weighted[] => each.map((word) => [word, weight]);
  add(
    words.map((word, at) => [word, 1 / (1 + FADING * at)]),
    true,
  );
  add(all(implied ? [implied, ...kinds] : kinds, HINT_WEIGHT));
  // A topic of several words shares out some of its weight.
  const topics = new Set([...TOPICS.meaningsIn(written), ...TOPICS.meaningsIn(plain)]);
  add([...topics].flatMap((topic) => all(topic, HINT_WEIGHT / Math.cbrt(topic.length))));
  add(all(pairsOf(plain.join(" ")), PAIR_WEIGHT));
  // A tool or server may be named by the idiom itself, as "git_checkout" and "k8s" are.
  const asNames = idioms.map((idiom) => idiom.join("")).filter((name) => !terms.has(stem(name)));
  add(all(asNames, PAIR_WEIGHT));
  add(all(values, VALUE_WEIGHT));
  return { terms: [...terms.values()], operation: operationOfVerb(verb) };
}

function withoutValues(text: string): { prose: string; values: string[]; kinds: string[] } {
  const [values, kinds]: [string[], string[]] = [[], []];
  let prose = text;
  for (const [shape, kind] of VALUES)
    prose = prose.replace(shape, (value) => {
      values.push(...wordsOf(value));
      kinds.push(...kind.split(" "));
      return " ";
    });
  return { prose, values, kinds };
}
