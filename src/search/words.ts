export { stem } from "porter2";

const MAX_WORD_LENGTH = 32;
const RUN = /[\p{L}\p{N}]+/gu;
const HUMP = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
/** These scripts have no spaces, so each character counts as a word. */
const IDEOGRAPH = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu;
const NOT_ASCII = /\P{ASCII}/u;
const STOP_WORDS: ReadonlySet<string> = new Set(
  (
    "a about am an and any are as at be been but by can could did do does for from had has have how i if in " +
    "into is it its me my of on onto or our please s should so some that the their them then there these " +
    "also just like most need want whether very really much now here " +
    "anything everything something through they this those to us was we were what when where which who why will with would you your"
  ).split(" "),
);

/** The words that carry meaning. */
export function wordsOf(text: string): string[] {
  return allWordsOf(text).filter((word) => !STOP_WORDS.has(word));
}

/** In lower case and without accents. A camelCase word is given whole, then in parts: "GitHub" is one word too. */
export function allWordsOf(text: string): string[] {
  const plain = NOT_ASCII.test(text)
    ? text.normalize("NFKD").replace(/\p{M}/gu, "").replace(IDEOGRAPH, " $& ")
    : text;
  const words: string[] = [];
  const add = (word: string): void => {
    if (word.length <= MAX_WORD_LENGTH) words.push(word);
  };
  for (const run of plain.match(RUN) ?? []) {
    const whole = run.toLowerCase();
    add(whole);
    const parts = whole === run ? [] : run.split(HUMP);
    if (parts.length > 1) for (const part of parts) add(part.toLowerCase());
  }
  return words;
}

/** Neighbours run together, so that a phrase matches itself and its one-word spelling: "log in" finds "login". */
export function pairsOf(text: string): string[] {
  const words = (text.match(RUN) ?? []).flatMap((run) => run.split(HUMP));
  return words
    .slice(1)
    .map((word, at) => (words[at] + word).toLowerCase())
    .filter((pair) => pair.length <= MAX_WORD_LENGTH);
}
