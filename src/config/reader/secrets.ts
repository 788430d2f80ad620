import { isIP } from "node:net";
import { unescape } from "node:querystring";

/** Redacting anything shorter would shred ordinary words and numbers in the logs. */
const MIN_SECRET_LENGTH = 4;
/** The bar for a value that nothing but its position marks as a secret. */
const MIN_SUSPECT_LENGTH = 8;

const SECRET_NAME =
  /(token(?!s)|secret|passw|passphrase|credential|cookie|authorization|bearer|signature)|(key|(^|[^a-z])(auth|pass|pat|pin|sig))$/i;
/** As in TOKEN_FILE or OAUTH_TOKEN_URL, which say where a secret is. */
const LOCATION_NAME = /(file|path|dir|url|endpoint|credentials)$/i;
const KEYWORD = /^(true|false|null|none|bearer|basic|token)$/i;
const COMMON_WORD = /^(production|development|localhost|disabled|enabled|external|internal)$/i;
const NUMBER = /^-?\d{1,12}(\.\d+)*$/;
const MEDIA_TYPES = /^((application|text)\/[a-z.+-]+(; ?charset=[\w-]+)?(, ?|$))+$/;
const PATH_START = /^(~|\.{1,2}|[A-Za-z]:)?[\\/]/;
const URL_IN_TEXT = /\b[a-z][a-z\d+.-]{0,63}:\/\/[^\s"']+/gi;
const CREDENTIAL_IN_TEXT = /\b(?:Bearer|Basic|Token) +([^\s"',]+)/gi;
const PAIR_IN_TEXT = /(?<![\w-])([\w-]+)"?\s*[=:]\s*"?([^\s"';&,]+)/g;

/** Gathers what logs must redact, sparing what is plainly harmless so that they stay readable. */
export class Secrets {
  readonly #values = new Set<string>();

  /** Longest first, so that redacting one never leaves the rest of another behind. */
  list(): string[] {
    return [...this.#values].sort((a, b) => b.length - a.length);
  }

  /** A value that is a secret whatever it looks like. */
  add(value: string): void {
    if (value.length >= MIN_SECRET_LENGTH && !KEYWORD.test(value)) this.#values.add(value);
  }

  /** The value of a header or variable, in pieces if it holds `${caller}`: secret unless it is plainly not. */
  addNamed(name: string, pieces: readonly string[]): void {
    const value = pieces.join("");
    if (namesSecret(name) || !isHarmless(value)) for (const piece of pieces) this.add(piece);
    this.#addEmbedded(value);
  }

  /** Arguments are mostly package names and paths, so here only what looks secret counts. */
  addArguments(args: readonly string[]): void {
    args.forEach((arg, index) => {
      const flag = args[index - 1] ?? "";
      const followsSecretFlag = /^-[\w-]+$/.test(flag) && namesSecret(flag) && !arg.startsWith("--");
      if (followsSecretFlag || (/^[\w-]+$/.test(arg) && looksRandom(arg))) this.add(arg);

      const [, name = "", value = ""] = /^([\w-]+)(?:=|: *)(.*)$/s.exec(arg) ?? [];
      if (namesSecret(name)) this.add(value);
      this.#addEmbedded(arg);
    });
  }

  /** Each part is kept as written and decoded, since either form may be logged. */
  addUrl(text: string): void {
    const url = URL.parse(text);
    if (url === null) {
      // Connection strings with several hosts are not URLs to the parser.
      this.add(/:\/\/[^:/@]*:([^@]+)@/.exec(text)?.[1] ?? "");
      return;
    }
    for (const decode of [String, unescape]) {
      // With no password, the user name is the token.
      this.add(decode(url.password || url.username));
      if (!isHarmless(url.username)) this.add(decode(url.username));
    }
    for (const pair of url.search.slice(1).split("&")) {
      const value = pair.slice(pair.indexOf("=") + 1);
      const decoded = unescape(value.replaceAll("+", " "));
      if (namesSecret(pair.split("=")[0] ?? "") || !isHarmless(decoded)) {
        for (const form of [value, unescape(value), decoded]) this.add(form);
      }
    }
    // Some hosted servers carry the token in the path.
    for (const segment of url.pathname.split("/")) if (looksRandom(segment)) this.add(segment);
  }

  /** A server that rejects a credential tends to quote just the credential, not the text around it. */
  #addEmbedded(text: string): void {
    for (const [url] of text.matchAll(URL_IN_TEXT)) this.addUrl(url);
    for (const [, credential = ""] of text.matchAll(CREDENTIAL_IN_TEXT)) this.add(credential);
    for (const [, name = "", value = ""] of text.replace(URL_IN_TEXT, "").matchAll(PAIR_IN_TEXT)) {
      if (namesSecret(name) || looksRandom(value)) this.add(value);
    }
  }
}

function namesSecret(name: string): boolean {
  return SECRET_NAME.test(name) && !LOCATION_NAME.test(name);
}

function isHarmless(value: string): boolean {
  if (value.length < MIN_SUSPECT_LENGTH || isIP(value) !== 0) return true;
  if (COMMON_WORD.test(value) || NUMBER.test(value) || MEDIA_TYPES.test(value)) return true;
  // Base64 can start with a slash too.
  const isPath = PATH_START.test(value) && !/[+=]/.test(value);
  const isBareUrl = /^https?:\/\/[^@?#\s]*$/.test(value);
  return (isPath || isBareUrl) && !value.split(/[\\/]/).some(looksRandom);
}

/** Generated tokens have a long unbroken run that mixes letters and digits, or are UUIDs. Names do not. */
export function looksRandom(text: string): boolean {
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text)) return true;
  return text.split(/[^A-Za-z\d]/).some((run) => run.length >= 16 && /\d/.test(run) && /[A-Za-z]/.test(run));
}
