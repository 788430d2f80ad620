const REDACTED = "[redacted]";
/** Shorter lines of a multi-line secret, such as a lone brace, give nothing away. */
const MIN_SECRET_LINE_LENGTH = 16;

/**
 * Secrets known by where they stand. Group 1 is kept and the rest of the match is hidden. To stay linear,
 * no scan that can fail runs over a character that starts its own pattern.
 */
const SECRET_PATTERNS: readonly RegExp[] = [
  /(\bBearer[ \t]+)(?!(?:tokens?|realm|error|scope|resource_metadata)(?![\w~+/-]))[\w.~+/-]+=*/gi,
  /(:\/\/)[^\s/?#"<>]+(?=@)/g, // a URL's user and password
  /([?&][^\s=?&#"<>]+=)[^\s&#"<>]+/g, // a query's values
];

type TextRange = readonly [start: number, end: number];

/** Returns a function that hides the given secrets, and anything that stands where a secret would. */
export function createRedactor(secrets: readonly string[]): (text: string) => string {
  const spellings = allSpellings(secrets);
  // Everything is found in the original text, so hiding one secret cannot break up another that overlaps it.
  return (text) => hide(text, [...findSpellings(text, spellings), ...findPatterns(text)]);
}

/** Hides the given secrets and nothing else, for text whose links must keep working. */
export function createExactRedactor(secrets: readonly string[]): (text: string) => string {
  const spellings = allSpellings(secrets);
  return (text) => hide(text, findSpellings(text, spellings));
}

function allSpellings(secrets: readonly string[]): string[] {
  return [...new Set(secrets.flatMap(withLongLines).flatMap(spellingsOf))].filter(Boolean);
}

/** A process that prints a key on stderr is logged line by line. */
function withLongLines(secret: string): string[] {
  const lines = secret.split("\n").map((line) => line.trim());
  return [secret, ...lines.filter((line) => line.length >= MIN_SECRET_LINE_LENGTH)];
}

function spellingsOf(secret: string): string[] {
  // `encodeURIComponent` throws on a lone surrogate, which a trip through UTF-8 replaces.
  const wellFormed = Buffer.from(secret).toString();
  return [
    secret,
    JSON.stringify(secret).slice(1, -1),
    encodeURI(wellFormed),
    encodeURIComponent(wellFormed),
    new URLSearchParams({ "": secret }).toString().slice(1),
  ];
}

function findSpellings(text: string, spellings: readonly string[]): TextRange[] {
  const spans: TextRange[] = [];
  for (const spelling of spellings) {
    for (let at = text.indexOf(spelling); at !== -1; at = text.indexOf(spelling, at + spelling.length)) {
      spans.push([at, at + spelling.length]);
    }
  }
  return spans;
}

function findPatterns(text: string): TextRange[] {
  return SECRET_PATTERNS.flatMap((pattern) =>
    Array.from(text.matchAll(pattern), ({ 0: match, 1: kept = "", index }): TextRange => [
      index + kept.length,
      index + match.length,
    ]),
  );
}

function hide(text: string, spans: TextRange[]): string {
  let result = "";
  let copiedTo = 0;
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
    if (start > copiedTo || result === "") result += text.slice(copiedTo, start) + REDACTED;
    copiedTo = Math.max(copiedTo, end);
  }
  return result + text.slice(copiedTo);
}

/** Secrets are never forgotten, as an old one may still be in use; past this many, the oldest are. */
const MAX_SECRETS = 10_000;

/** Every secret of every config that has been loaded. */
export class KnownSecrets {
  readonly #secrets = new Set<string>();
  #redact = createRedactor([]);

  readonly redact = (text: string): string => this.#redact(text);

  learn(secrets: readonly string[]): void {
    if (secrets.every((secret) => this.#secrets.has(secret))) return;
    for (const secret of secrets) this.#secrets.delete(secret);
    for (const secret of secrets) this.#secrets.add(secret);
    for (const secret of this.#secrets) if (this.#secrets.size > MAX_SECRETS) this.#secrets.delete(secret);
    this.#redact = createRedactor([...this.#secrets].sort((a, b) => b.length - a.length));
  }
}
