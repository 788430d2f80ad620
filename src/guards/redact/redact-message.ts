import { isUtf8 } from "node:buffer";
import { MARK, SECRET_KEY } from "./finders.js";
import type { TextRedactor } from "./text-redactor.js";

/** Members that hold a server's own data, in which keys and numbers are searched too. */
const FREE_FORM = new Set(["structuredContent", "_meta", "data", "input", "metadata"]);
/** Outside those, the members that the protocol runs on. A broad pattern must not break them. */
const PROTOCOL = new Set(
  `type mimeType role audience resultType cacheScope requestState method mode level status taskId elicitationId
  progressToken createdAt lastUpdatedAt lastModified includeContext required format`.split(/\s+/),
);
const NUMBER = /[\d.eE+-]+/y;
const NOT_BASE64 = /[^A-Za-z\d+/=\r\n]/;
/** Longer than any token that could pass for base64. */
const LONG_BASE64 = /^[A-Za-z\d+/]{64}/;
const SAMPLE_CHARACTERS = 4_096;
const MAX_REMEMBERED = 1_000;
const SHORT = 32;

const [QUOTE, BACKSLASH, COLON, MINUS, ZERO, NINE, SPACE] = Buffer.from('"\\:-09 ');
const [OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from("{}[]");

/**
 * Redacts the JSON text of a result, an error or a notification in one pass. Only what is hidden is written
 * anew, so the rest keeps its bytes.
 */
export function redactMessage(json: string, redactor: TextRedactor): string {
  let result = "";
  let copiedTo = 0;
  const replace = (start: number, end: number, text: string): void => {
    result += json.slice(copiedTo, start) + text;
    copiedTo = end;
  };
  // Rows repeat their keys and many of their values.
  const clean = new Set<string>();
  const redacted = (written: string): string => {
    if (written.length < redactor.shortest || (written.length < SHORT && clean.has(written))) return written;
    const text = redactor.spelling(written);
    if (written.length < SHORT && clean.size < MAX_REMEMBERED && text === written) clean.add(written);
    return text;
  };

  /** The key that the value at hand lies under, and those of the objects and arrays around it. */
  let key = "";
  const owners: string[] = [];
  let freeFrom = Infinity;
  let keysHidden = 0;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) {
      const start = at + 1;
      at = closingQuote(json, start);
      const written = json.slice(start, at);
      const isFree = owners.length >= freeFrom;
      let text = written;
      if (isKey(json, at + 1)) {
        key = unescaped(written);
        if (isFree) text = redacted(written);
        // Numbered, since two keys that became one would lose a value.
        if (text !== written) text += ` ${++keysHidden}`;
      } else if (key === "blob" || (key === "data" && owners.at(-1) === "content")) {
        // Servers repeat their content in `structuredContent`, where these keys may also hold plain text.
        const value = unescaped(written);
        const mayBeBase64 = !isFree || !NOT_BASE64.test(value);
        if (mayBeBase64) text = redactBase64(value, redactor) ?? written;
        if (isFree && text === written && !(mayBeBase64 && LONG_BASE64.test(value))) text = redacted(written);
      } else if (isFree) {
        text =
          written.length >= 40 && redactor.findsSecrets && SECRET_KEY.test(key) ? MARK : redacted(written);
      } else if (!PROTOCOL.has(key)) text = redacted(written);
      if (text !== written) replace(start, at, text);
    } else if (code === OPEN_BRACE || code === OPEN_BRACKET) {
      if (freeFrom > owners.length && FREE_FORM.has(key)) freeFrom = owners.length + 1;
      owners.push(key);
    } else if (code === CLOSE_BRACE || code === CLOSE_BRACKET) {
      if (freeFrom === owners.length) freeFrom = Infinity;
      key = owners.pop()!;
    } else if (code === MINUS || (code >= ZERO! && code <= NINE!)) {
      NUMBER.lastIndex = at;
      NUMBER.test(json);
      const end = NUMBER.lastIndex;
      if (end - at >= redactor.shortest && (owners.length >= freeFrom || FREE_FORM.has(key))) {
        const written = json.slice(at, end);
        // Still a number, as its schema says.
        if (redacted(written) !== written) replace(at, end, "0");
      }
      at = end - 1;
    }
  }
  return copiedTo === 0 ? json : result + json.slice(copiedTo);
}

function unescaped(written: string): string {
  return written.includes("\\") ? (JSON.parse(`"${written}"`) as string) : written;
}

function closingQuote(json: string, from: number): number {
  for (let at = json.indexOf('"', from); ; at = json.indexOf('"', at + 1)) {
    let before = at - 1;
    while (json.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
}

function isKey(json: string, after: number): boolean {
  while (json.charCodeAt(after) <= SPACE!) after++;
  return json.charCodeAt(after) === COLON;
}

/** Text is redacted whatever its `mimeType` says. Pictures and archives are left alone. `undefined` if unchanged. */
function redactBase64(base64: string, redactor: TextRedactor): string | undefined {
  const head = Buffer.from(base64.slice(0, SAMPLE_CHARACTERS), "base64");
  const isUtf16 = head[0] === 0xff && head[1] === 0xfe;
  if (!isUtf16 && (head.includes(0) || head.toString("latin1", 0, 5) === "%PDF-")) return undefined;
  const bytes = Buffer.from(base64, "base64");
  const encoding = isUtf16 ? "utf16le" : isUtf8(bytes) ? "utf8" : "latin1";
  const text = bytes.toString(encoding);
  const redacted = redactor.text(text);
  return redacted === text ? undefined : Buffer.from(redacted, encoding).toString("base64");
}
