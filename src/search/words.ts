const MAX_WORD_LENGTH = 32;
const RUN = /[\p{L}\p{N}]+/gu;
const HUMP = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
/** These scripts have no spaces, so each character counts as a word. */
const IDEOGRAPH = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu;
const NOT_ASCII = /\P{ASCII}/u;
/** As `stem` leaves them. They change the meaning too often for `stem` to drop them. */
const DERIVING_ENDINGS: readonly string[] = "er or ment ly al at ion ur abl iv anc enc ship".split(" ");
/** Shorter stems meet by chance, as "station" and "state" would. */
const MIN_KIN_LENGTH = 5;
const STOP_WORDS: ReadonlySet<string> = new Set(
  (
    "a about am an and any are as at be been but by can could did do does for from had has have how i if in " +
    "into is it its me my of on onto or our please s should so some that the their them then there these " +
    "also just like most need want whether very really much now here " +
    "anything everything something through they this those to us was we were what when where which who why will with would you your"
  ).split(" "),
);

export function isStopWord(word: string): boolean {
  return STOP_WORDS.has(word);
}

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

/** Stems that may be of the same family, such as "review" and "reviewer". Most of them are not words. */
export function kinOf(term: string): string[] {
  return DERIVING_ENDINGS.map((ending) =>
    term.endsWith(ending) ? stem(term.slice(0, -ending.length)) : term + ending,
  ).filter((kin) => Math.min(kin.length, term.length) >= MIN_KIN_LENGTH);
}

/** Drops English endings, so that "create", "creates", "creating" and "creation" meet. */
export function stem(word: string): string {
  if (word.length <= 3) return word;
  return word
    .replace(/(?<=..)ie[sd]$/, "y")
    .replace(/(?<![su])s$/, "")
    .replace(/(?<=[aeiouy].+|.[aeiouy].*)(?:ing|(?<!e)ed)$/, "")
    .replace(/(?<=....t)ion$/, "")
    .replace(/(?<=...)e$/, "")
    .replace(/(?<=..)([^aeiousz\d])\1$/, "$1");
}
