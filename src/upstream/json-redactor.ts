import { Json } from "../json/json.js";
import { ByteWriter } from "../json/byte-writer.js";
import {
  jsonFromWorker,
  MAX_INLINE_SCAN_BYTES,
  runJsonJob,
  type JsonJob,
  type JsonJobResult,
} from "../json/off-thread.js";
import { lengthOf } from "../json/pieces.js";
import { createExactRedactor } from "../telemetry/redact.js";

/** Rewriting this much takes up to about 25 ms, if it is all tiny strings. */
const MAX_INLINE_REWRITE_BYTES = 256 * 1024;
const MAX_NEEDLE_BYTES = 32;
const ESCAPE = Buffer.from("\\u00");
const ESCAPE_BYTES = 6;
/** What the JSON writers of PHP, .NET, Gson and Go escape, though they need not. */
const NEEDLESS_ESCAPES = [/\//g, /[+<>&']/g, /[=<>&']/g, /[<>&]/g];

/** Hides secrets in a JSON value's strings and keys. A value without one keeps its bytes, and is not decoded. */
export class JsonRedactor {
  readonly text: (text: string) => string;
  /** Of each line of each secret, a run of letters and digits, which every spelling of it holds. */
  readonly #needles: readonly Buffer[];

  constructor(private readonly secrets: readonly string[]) {
    this.text = createExactRedactor(secrets.flatMap(withEscapedForms));
    this.#needles = [...new Set(secrets.flatMap(needlesOf))].map((needle) => Buffer.from(needle));
  }

  json(json: Json): Json | Promise<Json> {
    if (this.#needles.length === 0) return json;
    const pieces = json.writeTo(new ByteWriter()).toPieces();
    const length = lengthOf(pieces);
    if (length <= MAX_INLINE_SCAN_BYTES && !this.#mayHoldSecret(pieces)) return json;
    if (length > MAX_INLINE_REWRITE_BYTES)
      return jsonFromWorker("upstream/json-redactor.js", redactBytes, pieces, { secrets: this.secrets });
    const written = json.toString();
    const redacted = mapStrings(written, this.text);
    return redacted === written ? json : Json.parse(Buffer.from(redacted), Infinity);
  }

  bytes(json: Buffer): Buffer {
    return this.#isSuspect(json) ? Buffer.from(mapStrings(json.toString(), this.text)) : json;
  }

  #mayHoldSecret(pieces: readonly Buffer[]): boolean {
    let before: Buffer | undefined;
    for (const piece of pieces) {
      if (this.#isSuspect(piece)) return true;
      if (pieces.length === 1) break;
      const seam = before ? Buffer.concat([before, piece.subarray(0, MAX_NEEDLE_BYTES)]) : piece;
      if (before && this.#isSuspect(seam)) return true;
      before = (piece.length < MAX_NEEDLE_BYTES ? seam : piece).subarray(-MAX_NEEDLE_BYTES);
    }
    return false;
  }

  #isSuspect(bytes: Buffer): boolean {
    for (const needle of this.#needles) if (bytes.includes(needle)) return true;
    return escapesLetterOrDigit(bytes);
  }
}

/** @public The worker thread imports it by name. */
export function redactBytes(job: JsonJob<{ secrets: readonly string[] }>): Promise<JsonJobResult> {
  return runJsonJob(job.bytes, (bytes) => Json.parse(new JsonRedactor(job.secrets).bytes(bytes), Infinity));
}

/** A result's text often holds JSON of its own, in which a secret is escaped once more. */
function withEscapedForms(secret: string): string[] {
  const written = JSON.stringify(secret).slice(1, -1);
  const escape = (char: string): string => (char === "/" ? "\\/" : `\\u00${char.charCodeAt(0).toString(16)}`);
  const forms = NEEDLESS_ESCAPES.map((chars) => written.replace(chars, escape));
  const upperCase = forms.map((form) => form.replace(/(?<=\\u)\w{4}/g, (hex) => hex.toUpperCase()));
  return [secret, ...forms, ...upperCase];
}

function needlesOf(secret: string): string[] {
  const longestRun = (text: string): string =>
    text.split(/[^A-Za-z\d]/).reduce((longest, run) => (run.length > longest.length ? run : longest));
  // A short line, such as a lone brace, is hidden only with the rest.
  const lines = secret.split("\n").filter((line) => line.length >= 16);
  return [secret, ...lines].map((text) => longestRun(text).slice(0, MAX_NEEDLE_BYTES));
}

function escapesLetterOrDigit(bytes: Buffer): boolean {
  for (let at = bytes.indexOf(ESCAPE); at >= 0; at = bytes.indexOf(ESCAPE, at + ESCAPE.length)) {
    const code = Number.parseInt(bytes.toString("latin1", at + ESCAPE.length, at + ESCAPE_BYTES), 16);
    if (/[A-Za-z\d]/.test(String.fromCharCode(code))) return true;
  }
  return false;
}

/** Passes each string and key of a JSON text through `change`, and rewrites only those that it changes. */
function mapStrings(json: string, change: (text: string) => string): string {
  let result = "";
  let copiedTo = 0;
  for (let start = json.indexOf('"'), end = 0; start >= 0; start = json.indexOf('"', end + 1)) {
    for (end = start + 1; json[end] !== '"'; end++) if (json[end] === "\\") end++;
    const text = JSON.parse(json.slice(start, end + 1)) as string;
    const changed = change(text);
    if (changed === text) continue;
    result += json.slice(copiedTo, start) + JSON.stringify(changed);
    copiedTo = end + 1;
  }
  return result + json.slice(copiedTo);
}
