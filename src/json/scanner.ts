export class JsonError extends Error {
  constructor(
    readonly problem: "syntax" | "depth",
    message: string,
  ) {
    super(message);
  }
}

const QUOTE = 0x22;
const COMMA = 0x2c;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
const SPACE = 0x20;
const MINUS = 0x2d;
const COLON = 0x3a;
/** In ASCII, `]` and `}` each stand two places after their opener. */
const TO_CLOSER = 2;
const SIMPLE_ESCAPES = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number('"\\/bfnrt'.includes(String.fromCharCode(byte))),
);

/** Long values near the top are remembered, so that looking inside a message never reads them twice. */
const REMEMBERED_BYTES = 512;
const REMEMBERED_DEPTH = 8;

const [TRUE, NULL, FALS] = ["true", "null", "fals"].map((word) => Buffer.from(word).readInt32LE());

/** Where each container that is open began. No scan interrupts another, so all share it. */
const openers: number[] = [];

/**
 * Finds where JSON values end, without building them. It accepts exactly what `JSON.parse` does.
 * Line breaks between tokens are overwritten with spaces, so any span is safe on a line of its own.
 */
export class JsonScanner {
  hadLineBreaks = false;
  readonly #words: DataView;
  readonly #lastWord: number;

  constructor(
    readonly bytes: Buffer,
    private readonly maxDepth: number,
    /** Where long values end, by where they start. */
    public ends?: Map<number, number>,
  ) {
    this.#words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#lastWord = bytes.length - 4;
  }

  /** The end of a value inside one that has been scanned. */
  knownValueEnd(start: number): number {
    const first = byteAt(this.bytes, start);
    if (first !== QUOTE && first !== OPEN_BRACE && first !== OPEN_BRACKET) return this.#scalarEnd(start);
    return this.ends?.get(start) ?? (first === QUOTE ? this.stringEnd(start) : this.valueEnd(start));
  }

  /** One loop rather than recursion: it is faster on dense data, and no depth can overflow the stack. */
  valueEnd(start: number): number {
    const { bytes } = this;
    let depth = 0;
    let closer = 0;
    let at = start;
    for (;;) {
      let byte = byteAt(bytes, at);
      if (closer === CLOSE_BRACE) {
        if (byte !== QUOTE) throw this.unexpected(at);
        at = this.stringEnd(at);
        if (byteAt(bytes, at) !== COLON && byteAt(bytes, (at = this.skipSpace(at))) !== COLON)
          throw this.unexpected(at);
        byte = byteAt(bytes, ++at);
        if (byte <= SPACE) byte = byteAt(bytes, (at = this.skipSpace(at)));
      }
      let began = at;
      if (byte === QUOTE) {
        at = this.stringEnd(at);
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        if (depth >= this.maxDepth) throw this.#tooDeep();
        if (byteAt(bytes, ++at) <= SPACE) at = this.skipSpace(at);
        if (byteAt(bytes, at) !== byte + TO_CLOSER) {
          openers[depth++] = began;
          closer = byte + TO_CLOSER;
          continue;
        }
        at++;
      } else {
        at = this.#scalarEnd(at);
      }
      // A value has ended, and with it any number of containers.
      for (;;) {
        if (at - began > REMEMBERED_BYTES && depth <= REMEMBERED_DEPTH) this.#remember(began, at);
        if (depth === 0) return at;
        byte = byteAt(bytes, at);
        if (byte <= SPACE) byte = byteAt(bytes, (at = this.skipSpace(at)));
        if (byte === COMMA) break;
        if (byte !== closer) throw this.unexpected(at);
        at++;
        began = openers[--depth]!;
        closer = depth === 0 ? 0 : byteAt(bytes, openers[depth - 1]!) + TO_CLOSER;
      }
      if (byteAt(bytes, ++at) <= SPACE) at = this.skipSpace(at);
    }
  }

  skipSpace(start: number): number {
    const { bytes } = this;
    let at = start;
    for (; at < bytes.length; at++) {
      const byte = byteAt(bytes, at);
      if (byte > SPACE) break;
      if (byte === SPACE || byte === 0x09) continue;
      if (byte !== 0x0a && byte !== 0x0d) break;
      bytes[at] = SPACE;
      this.hadLineBreaks = true;
    }
    return at;
  }

  /** Short enough to be inlined, since most strings have no escape. */
  stringEnd(start: number): number {
    const at = plainEnd(this.#words, start + 1, this.#lastWord);
    return byteAt(this.bytes, at) === QUOTE ? at + 1 : this.#restOfString(at);
  }

  unexpected(at: number): JsonError {
    const what = at < this.bytes.length ? `character at byte ${at}` : "end of input";
    return new JsonError("syntax", `invalid JSON: unexpected ${what}`);
  }

  #restOfString(start: number): number {
    const { bytes } = this;
    const words = this.#words;
    const lastWord = this.#lastWord;
    for (let at = start; ; at = plainEnd(words, at, lastWord)) {
      const byte = byteAt(bytes, at);
      if (byte === QUOTE) return at + 1;
      if (byte < SPACE) throw this.unexpected(at);
      at = byte === BACKSLASH ? this.#escapeEnd(at) : at + 1;
    }
  }

  #escapeEnd(start: number): number {
    const letter = byteAt(this.bytes, start + 1);
    if (SIMPLE_ESCAPES[letter] === 1) return start + 2;
    if (letter !== 0x75) throw this.unexpected(start + 1);
    for (let at = start + 2; at < start + 6; at++) {
      const byte = byteAt(this.bytes, at);
      const lowerCase = byte | 0x20;
      if (!isDigit(byte) && (lowerCase < 0x61 || lowerCase > 0x66)) throw this.unexpected(at);
    }
    return start + 6;
  }

  #remember(start: number, end: number): void {
    (this.ends ??= new Map()).set(start, end);
  }

  #tooDeep(): JsonError {
    return new JsonError("depth", `JSON is nested deeper than limits.maxDepth (${this.maxDepth})`);
  }

  #scalarEnd(start: number): number {
    const { bytes } = this;
    const first = byteAt(bytes, start);
    if (first > 0x39) return this.#wordEnd(start);
    let at = first === MINUS ? start + 1 : start;
    at = byteAt(bytes, at) === 0x30 ? at + 1 : this.#digitsEnd(at);
    if (byteAt(bytes, at) === 0x2e) at = this.#digitsEnd(at + 1);
    return (byteAt(bytes, at) | 0x20) === 0x65 ? this.#exponentEnd(at + 1) : at;
  }

  #exponentEnd(start: number): number {
    const sign = byteAt(this.bytes, start);
    return this.#digitsEnd(sign === MINUS || sign === 0x2b ? start + 1 : start);
  }

  #wordEnd(start: number): number {
    const word = start <= this.#lastWord ? this.#words.getInt32(start, true) : 0;
    if (word === TRUE || word === NULL) return start + 4;
    if (word === FALS && byteAt(this.bytes, start + 4) === 0x65) return start + 5;
    throw this.unexpected(start);
  }

  #digitsEnd(start: number): number {
    const { bytes } = this;
    let at = start;
    while (isDigit(byteAt(bytes, at))) at++;
    if (at === start) throw this.unexpected(at);
    return at;
  }
}

/** The first quote, backslash or control character, or else one of the last three bytes. It reads four at a time. */
function plainEnd(words: DataView, start: number, lastWord: number): number {
  let at = start;
  for (; at <= lastWord; at += 4) {
    const word = words.getInt32(at, true);
    const borrows =
      ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word - 0x20202020);
    // The high bit is set in the first such byte.
    const special = borrows & ~word & 0x80808080;
    if (special !== 0) return at + ((31 - Math.clz32(special & -special)) >> 3);
  }
  return at;
}

/** 0 past the end. A single `undefined` from one malformed message would slow every later scan by a third. */
function byteAt(bytes: Buffer, at: number): number {
  return bytes[at]! | 0;
}

function isDigit(byte: number): boolean {
  return byte >= 0x30 && byte <= 0x39;
}
