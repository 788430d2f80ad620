import type { JsonSource } from "./source.js";

const BACKSLASH = 0x5c;

/** Both ways, since Go's parser also takes `ſ` for `s` and the Kelvin sign for `k`. */
export function foldCase(key: string): string {
  return key.toUpperCase().toLowerCase();
}

/** Where the members of a very wide object lie, in 8 bytes each. As values they would take 150. */
export class MemberTable {
  /** For each member, where its key starts and the key's hash. After the last, where the object ends. */
  #table = new Int32Array(4096);
  #length = 0;

  constructor(
    private readonly source: JsonSource,
    start: number,
    end: number,
  ) {
    for (let at = source.skipSpace(start + 1); at < end - 1;) {
      const keyEnd = source.stringEnd(at);
      this.#add(at, this.#hashAt(at, keyEnd));
      at = source.nextAfter(source.knownValueEnd(source.valueAfter(keyEnd)));
    }
    this.#table[this.#length] = end - 1;
  }

  /** Where the value of the last member of that name starts. */
  find(key: string): number | undefined {
    const table = this.#table;
    const hash = hashOf(key);
    for (let index = this.#length - 2; index >= 0; index -= 2) {
      if (table[index + 1] === hash && this.#keyAt(index) === key)
        return this.source.valueAfter(this.source.stringEnd(table[index]!));
    }
    return undefined;
  }

  /** The bytes of an object with the members whose keys are not `unwanted`, and then those of `added`. */
  splice(keys: readonly string[], unwanted: (key: string) => boolean, added: Buffer): Buffer {
    const table = this.#table;
    const { bytes } = this.source;
    const hashes = keys.map(hashOf);
    const end = table[this.#length]!;
    const spliced = Buffer.allocUnsafe(end - table[0]! + added.length + 1);
    let at = spliced.write("{");
    let from = table[0]!;
    for (let index = 0; index < this.#length; index += 2) {
      if (!hashes.includes(table[index + 1]!) || !unwanted(this.#keyAt(index))) continue;
      at += bytes.copy(spliced, at, from, table[index]);
      from = table[index + 2]!;
    }
    at += bytes.copy(spliced, at, from, end);
    while (spliced[at - 1]! <= 0x20 || spliced[at - 1] === 0x2c) at--;
    if (at > 1 && added.length > "{}".length) at += spliced.write(",", at);
    return spliced.subarray(0, at + added.copy(spliced, at, 1));
  }

  #add(start: number, hash: number): void {
    if (this.#length + 2 === this.#table.length) {
      const larger = new Int32Array(this.#table.length * 2);
      larger.set(this.#table);
      this.#table = larger;
    }
    this.#table[this.#length++] = start;
    this.#table[this.#length++] = hash;
  }

  #keyAt(index: number): string {
    const start = this.#table[index]!;
    return this.source.keyAt(start, this.source.stringEnd(start));
  }

  #hashAt(start: number, end: number): number {
    const { bytes } = this.source;
    let hash = 0;
    for (let at = start + 1; at < end - 1; at++) {
      if (bytes[at]! > 0x7f || bytes[at] === BACKSLASH) return hashOf(this.source.keyAt(start, end));
      hash = mix(hash, bytes[at]!);
    }
    return hash;
  }
}

/** The same for keys that differ only in case. */
function hashOf(key: string): number {
  const folded = foldCase(key);
  let hash = 0;
  for (let index = 0; index < folded.length; index++) hash = mix(hash, folded.charCodeAt(index));
  return hash;
}

function mix(hash: number, character: number): number {
  return Math.imul(hash ^ (character | 0x20), 0x01000193);
}
