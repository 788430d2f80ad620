import { JsonScanner } from "./scanner.js";

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;

/** Up to this size, copying text is cheaper than handling a buffer. */
export const SHORT_BYTES = 8192;

/** Scanned bytes, shared by all the values inside them. */
export class JsonSource extends JsonScanner {
  /** Made at first use, which is after the scan has taken the line breaks out of the bytes. */
  #text: string | undefined;

  byteString(start: number, end: number): string {
    if (this.bytes.length > SHORT_BYTES) return this.bytes.toString("latin1", start, end);
    return (this.#text ??= this.bytes.toString("latin1")).slice(start, end);
  }

  /** Whether a string's content is its own value: short ASCII with no escapes. */
  isPlain(start: number, end: number): boolean {
    if (end - start > SHORT_BYTES) return false;
    const { bytes } = this;
    for (let at = start; at < end; at++) if (bytes[at]! > 0x7f || bytes[at] === BACKSLASH) return false;
    return true;
  }

  /** Whether the string that starts here has over `limit` bytes between its quotes. It reads no more than that. */
  isStringLongerThan(start: number, limit: number): boolean {
    const { bytes } = this;
    for (let at = start + 1; at <= start + 1 + limit; at += bytes[at] === BACKSLASH ? 2 : 1) {
      if (bytes[at] === QUOTE) return false;
    }
    return true;
  }

  decode(start: number, end: number): unknown {
    return JSON.parse(this.bytes.toString("utf8", start, end));
  }

  keyAt(start: number, end: number): string {
    return this.isPlain(start, end)
      ? this.byteString(start + 1, end - 1)
      : (this.decode(start, end) as string);
  }

  /** Where the value starts whose key ends here. */
  valueAfter(keyEnd: number): number {
    return this.skipSpace(this.skipSpace(keyEnd) + 1);
  }

  /** Where a container's next item or member starts, or else its closer. */
  nextAfter(valueEnd: number): number {
    const at = this.skipSpace(valueEnd);
    return this.bytes[at] === COMMA ? this.skipSpace(at + 1) : at;
  }
}
