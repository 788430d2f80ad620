import { createHash } from "node:crypto";
import { Json } from "../json/json.js";
import { asGiven, type CatalogEntry } from "../catalog/entry.js";
import type { ServerList } from "../catalog/server-list.js";
import { ignore } from "../protocol/call.js";
import { MAX_INLINE_BYTES, runInWorker } from "../util/worker-pool.js";

/** In any case, since some hosts' parsers take `Description` for `description`. */
const READ_BY_MODELS = /^(title|description|inputSchema|outputSchema|annotations)$/iu;
/** What a model reads but a person would not see. */
const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** More than a person can review, and each change keeps two. */
const MAX_KEPT_LENGTH = 256 * 1024;
const PIECE_BYTES = 16 * 1024;
const THIS_FILE = "pins/wording.js";
const BACKSLASH = 0x5c;
const LETTER_U = 0x75;

type Sink = (text: string) => void;

/** A tool's wording as it is kept for review. The last line of one that is cut changes with the rest. */
export function wordingOf(definition: Json, digest: string): string {
  const kept: string[] = [];
  let length = 0;
  writeWording(definition, (text) => {
    if (length < MAX_KEPT_LENGTH) kept.push(text);
    length += text.length;
  });
  if (length <= MAX_KEPT_LENGTH) return kept.join("");
  const rest = `${length - MAX_KEPT_LENGTH} more characters are not shown (SHA-256 of all: ${digest})`;
  return `${kept.join("").slice(0, MAX_KEPT_LENGTH)}\n… ${rest}`;
}

/** Gives a function for a tool's wording, which is quick to call. A large tool's is written first, by the worker. */
export async function prepareWording(entry: CatalogEntry, digest: string): Promise<() => string> {
  if (!isLarge(entry)) return () => wordingOf(asGiven(entry), digest);
  const wording = await runInWorker(THIS_FILE, wordingOfBytes, { bytes: asGiven(entry).toBuffer(), digest });
  return () => wording;
}

/** @public The worker thread imports it by name. */
export function wordingOfBytes({ bytes, digest }: { bytes: Uint8Array; digest: string }): string {
  return wordingOf(Json.fromBytes(bytes), digest);
}

/** @public The worker thread imports it by name. */
export function digestOfBytes(bytes: Uint8Array): string {
  return digestOf(Json.fromBytes(bytes));
}

function isLarge(entry: CatalogEntry): boolean {
  return asGiven(entry).byteLength > MAX_INLINE_BYTES;
}

function digestOf(definition: Json): string {
  const hash = createHash("sha256");
  let pending = "";
  writeWording(definition, (text) => {
    pending += text;
    if (pending.length < PIECE_BYTES) return;
    hash.update(pending);
    pending = "";
  });
  return hash.update(pending).digest("hex");
}

/**
 * What a model reads of a tool, as indented JSON that is the same however the upstream laid it out. It comes
 * in pieces, since indentation and escapes can make it hundreds of times the size of the definition.
 */
function writeWording(definition: Json, sink: Sink): void {
  const members = definition.forget().allEntries();
  writeObject(
    members.filter(([key]) => READ_BY_MODELS.test(key)),
    "\n",
    sink,
  );
}

function write(value: Json, indent: string, sink: Sink): void {
  if (value.isObject) return writeObject(value.allEntries(), indent, sink);
  if (value.isString) return writeString(value, sink);
  if (!value.isArray) return sink(value.toString());
  writeLines("[]", value.items(), indent, sink, (item, inner) => write(item, inner, sink));
}

/** Members that share a name are all written, in their order, since parsers differ on which counts. */
function writeObject(members: [string, Json][], indent: string, sink: Sink): void {
  members.sort(([a], [b]) => Number(a > b) - Number(a < b));
  writeLines("{}", members, indent, sink, ([key, value], inner) => {
    sink(`"${spell(key)}": `);
    write(value, inner, sink);
  });
}

function writeLines<T>(
  brackets: "[]" | "{}",
  items: readonly T[],
  indent: string,
  sink: Sink,
  writeItem: (item: T, indent: string) => void,
): void {
  if (items.length === 0) return sink(brackets);
  const inner = `${indent}  `;
  for (const [index, item] of items.entries()) {
    sink((index === 0 ? brackets[0] : ",") + inner);
    writeItem(item, inner);
  }
  sink(indent + brackets[1]);
}

function writeString(value: Json, sink: Sink): void {
  if (value.byteLength <= PIECE_BYTES) return sink(`"${spell(value.string!)}"`);
  const quoted = value.toBuffer();
  sink('"');
  for (let start = 1, end; start < quoted.length - 1; start = end) {
    end = pieceEnd(quoted, start);
    sink(spell(JSON.parse(`"${quoted.toString("utf8", start, end)}"`) as string));
  }
  sink('"');
}

/** Never inside an escape, a character's bytes or a pair of surrogates. */
function pieceEnd(quoted: Buffer, start: number): number {
  const last = quoted.length - 1;
  const continues = (at: number): boolean =>
    (quoted[at]! & 0xc0) === 0x80 ||
    /^\\u[dD][89abAB]..\\u[dD][c-fC-F]/.test(quoted.toString("latin1", at - 6, at + 4));
  let at = start;
  while (at < last && (at - start < PIECE_BYTES || continues(at)))
    at += quoted[at] !== BACKSLASH ? 1 : quoted[at + 1] === LETTER_U ? 6 : 2;
  return at;
}

function spell(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text)
    .slice(1, -1)
    .replace(INVISIBLE, (found) => found.split("").map(escape).join(""));
}

/** The digest of each tool's wording, worked out once. */
export class Digests {
  readonly #known = new WeakMap<CatalogEntry, string>();
  readonly #serverLists = new WeakMap<ServerList, Promise<void>>();

  of(entry: CatalogEntry): string {
    let digest = this.#known.get(entry);
    if (digest === undefined) {
      digest = digestOf(asGiven(entry));
      this.#known.set(entry, digest);
    }
    return digest;
  }

  /** Works out a whole list's, without stalling the event loop. */
  prepare(serverList: ServerList): Promise<void> {
    const prepared = this.#serverLists.get(serverList) ?? serverList.each((entry) => this.#prepare(entry));
    this.#serverLists.set(serverList, prepared);
    return prepared;
  }

  #prepare(entry: CatalogEntry): unknown {
    if (!isLarge(entry)) return this.of(entry);
    // If the worker fails, `of` still gives the digest.
    return runInWorker(THIS_FILE, digestOfBytes, asGiven(entry).toBuffer()).then(
      (digest) => this.#known.set(entry, digest),
      ignore,
    );
  }
}
