import { setImmediate as nextTurn } from "node:timers/promises";
import { SHORT_BYTES, JsonSource } from "./source.js";
import { foldCase, MemberTable } from "./member-table.js";
import { joined, lengthOf, slice, type Pieces } from "./pieces.js";
import { ByteWriter } from "./byte-writer.js";

const QUOTE = 0x22;
const OPEN_BRACKET = 0x5b;
const OPEN_BRACE = 0x7b;

/** How much of a large message is taken apart at once, to reach the values that make it large. */
const MAX_DISMANTLED = 64;
/** The most members or items that become values at once. Millions of tiny ones would exhaust the heap. */
const MAX_AT_ONCE = 1024;
const TURN_MS = 2;
const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;

/** The ends of shorter values are too many to be worth sending to another thread. */
const SHORTEST_SENT_SPAN = 4096;

/** A parsed value, in a form that can be sent to another thread. */
export interface ScannedJson {
  readonly bytes: Uint8Array;
  readonly start: number;
  readonly end: number;
  readonly ends: Map<number, number>;
}

interface Member {
  readonly key: string;
  /** The key as it was written, as a byte string without its quotes. */
  readonly spelling: string;
  readonly value: Json;
}

/**
 * An immutable JSON value that stays the bytes it arrived as. Only what is looked at is decoded, and only
 * what is changed is written anew, so unknown fields and numbers of any size pass through untouched.
 */
export class Json {
  static readonly EMPTY: Json = Json.of({});

  /** Scanned bytes, which are joined to become `source` only if they are looked into. */
  private pieces: Pieces | undefined;
  /** In place of `members`, for a span that has too many. */
  private table: MemberTable | undefined;

  // A value is `pieces`, a span of `source`, a `literal`, or is made of `members` or `elements`.
  private constructor(
    private source: JsonSource | undefined,
    private readonly start: number,
    private readonly end: number,
    private readonly literal: string | undefined,
    private members: readonly Member[] | undefined,
    private elements: readonly (Json | Buffer)[] | undefined,
  ) {}

  /** Takes ownership of `bytes`. Throws a `JsonError` unless they are one JSON value. */
  static parse(bytes: Buffer, maxDepth: number): Json {
    const source = new JsonSource(bytes, maxDepth);
    const hasByteOrderMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
    const start = source.skipSpace(hasByteOrderMark ? 3 : 0);
    const end = source.valueEnd(start);
    const rest = source.skipSpace(end);
    if (rest < bytes.length) throw source.unexpected(rest);
    return Json.span(source, start, end);
  }

  /** As `parse`, for bytes that were written here, such as by another thread. */
  static fromBytes(bytes: Uint8Array): Json {
    return Json.parse(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), Infinity);
  }

  static fromScanned({ bytes, start, end, ends }: ScannedJson): Json {
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    return Json.span(new JsonSource(buffer, Infinity, ends), start, end);
  }

  /** From plain data, which may hold `Json` values. Members that are `undefined` are left out. */
  static of(value: unknown): Json {
    if (typeof value !== "object" || value === null) {
      const literal = typeof value === "string" ? `"${spell(value)}"` : JSON.stringify(value ?? null);
      return new Json(undefined, 0, 0, literal, undefined, undefined);
    }
    if (value instanceof Json) return value;
    if (Array.isArray(value)) return Json.array(value.map((item) => Json.of(item)));
    const members: Member[] = [];
    for (const key of Object.keys(value)) addMember(members, key, (value as Record<string, unknown>)[key]);
    return Json.object(members);
  }

  /** An array, in which a buffer stands for one or more items already serialised with their commas. */
  static array(elements: readonly (Json | Buffer)[]): Json {
    return new Json(undefined, 0, 0, undefined, undefined, elements);
  }

  private static span(source: JsonSource, start: number, end: number): Json {
    return new Json(source, start, end, undefined, undefined, undefined);
  }

  private static memberAt(source: JsonSource, at: number): Member {
    const keyEnd = source.stringEnd(at);
    const spelling = source.byteString(at + 1, keyEnd - 1);
    const key = source.isPlain(at, keyEnd) ? spelling : (source.decode(at, keyEnd) as string);
    const start = source.valueAfter(keyEnd);
    return { key, spelling, value: Json.span(source, start, source.knownValueEnd(start)) };
  }

  private static ofPieces(pieces: Pieces, length: number): Json {
    const json = new Json(undefined, 0, length, undefined, undefined, undefined);
    json.pieces = pieces;
    return json;
  }

  private static object(members: readonly Member[]): Json {
    return new Json(undefined, 0, 0, undefined, members, undefined);
  }

  get isObject(): boolean {
    return this.firstByte() === OPEN_BRACE;
  }

  get isArray(): boolean {
    return this.firstByte() === OPEN_BRACKET;
  }

  get isString(): boolean {
    return this.firstByte() === QUOTE;
  }

  get isNumber(): boolean {
    const first = this.firstByte();
    return first === 0x2d || (first >= 0x30 && first <= 0x39);
  }

  get isNull(): boolean {
    return this.firstByte() === 0x6e;
  }

  /** Whether it has no members. */
  get isEmpty(): boolean {
    return this.allMembers(1).length === 0;
  }

  /** Reads no further than it must, and what it reads of a small object serves `get` too. */
  hasMoreMembersThan(limit: number): boolean {
    return this.allMembers(limit + 1).length > limit;
  }

  /** Whether one of its first `count` keys is written in over `limit` bytes. Such a key is not read to its end. */
  hasKeyLongerThan(limit: number, count: number): boolean {
    if (this.members) return this.members.some(({ spelling }) => spelling.length > limit);
    if (!this.isObject || this.byteLength <= limit) return false;
    const source = this.scanned()!;
    for (let at = source.skipSpace(this.start + 1), left = count; at < this.end - 1 && left > 0; left--) {
      if (source.isStringLongerThan(at, limit)) return true;
      at = source.nextAfter(source.knownValueEnd(source.valueAfter(source.stringEnd(at))));
    }
    return false;
  }

  /** Its length as it is written. Nothing is written or scanned to find it, so it suits the path of a call. */
  get byteLength(): number {
    const { members, elements } = this;
    if (this.source || this.pieces) return this.end - this.start;
    if (!members && !elements) return this.literal!.length;
    // The opening bracket, then each part with the comma or bracket that follows it.
    let length = 1;
    if (members) for (const { spelling, value } of members) length += spelling.length + value.byteLength + 4;
    else for (const element of elements!) length += element.byteLength + 1;
    return Math.max(2, length);
  }

  get boolean(): boolean | undefined {
    const first = this.firstByte();
    return first === 0x74 ? true : first === 0x66 ? false : undefined;
  }

  get number(): number | undefined {
    return this.isNumber
      ? Number(this.literal ?? this.scanned()!.byteString(this.start, this.end))
      : undefined;
  }

  get string(): string | undefined {
    if (!this.isString) return undefined;
    const { start, end } = this;
    const source = this.scanned();
    return source?.isPlain(start, end) ? source.byteString(start + 1, end - 1) : (this.decode() as string);
  }

  /** The member of that name. As in `JSON.parse`, the last of several wins. */
  get(key: string): Json | undefined {
    const members = this.members ?? this.lookInside();
    if (members instanceof MemberTable) {
      const start = members.find(key);
      return start === undefined ? start : Json.span(this.source!, start, this.source!.knownValueEnd(start));
    }
    for (let index = members.length - 1; index >= 0; index--) {
      if (members[index]!.key === key) return members[index]!.value;
    }
    return undefined;
  }

  entries(): [string, Json][] {
    return [...new Map(this.allEntries())];
  }

  /** The first key that passes the test, which sees duplicates too. Unlike `entries`, it suits any width. */
  findKey(test: (key: string, value: Json) => boolean): string | undefined {
    const members = this.members ?? this.lookInside();
    if (!(members instanceof MemberTable)) return members.find(({ key, value }) => test(key, value))?.key;
    const source = this.source!;
    for (let at = source.skipSpace(this.start + 1); at < this.end - 1;) {
      const { key, value } = Json.memberAt(source, at);
      if (test(key, value)) return key;
      at = source.nextAfter(value.end);
    }
    return undefined;
  }

  /** As `entries`, or the first `limit` of them, with every one of several members that share a name. */
  allEntries(limit = Infinity): [string, Json][] {
    return this.allMembers(limit)
      .slice(0, limit)
      .map(({ key, value }) => [key, value]);
  }

  /** An array's items, or the first `limit` of them; none for any other value. */
  items(limit = Infinity): Json[] {
    if (!this.isArray) return [];
    if (this.elements)
      return this.elements.flatMap((each) => (each instanceof Json ? each : itemsOf(each))).slice(0, limit);
    return this.itemsFrom(this.scanned()!.skipSpace(this.start + 1), limit);
  }

  /**
   * A copy with members set, or removed where the change is `undefined`. A change replaces every member
   * that a lenient parser could take for it (a duplicate, or another case), so that all readers agree.
   */
  with(changes: Readonly<Record<string, unknown>>): Json {
    const keys = Object.keys(changes);
    const old = this.members ?? this.lookInside();
    if (old instanceof MemberTable) {
      const bytes = old.splice(keys, (key) => indexAmong(key, keys) >= 0, Json.of(changes).toBuffer());
      const isSame = bytes.equals(this.source!.bytes.subarray(this.start, this.end));
      return isSame ? this : Json.ofPieces([bytes], bytes.length);
    }
    const members: Member[] = [];
    let isChanged = !this.isObject;
    // A bit for each change that has taken an old member's place. Callers make only a few at once.
    let placed = 0;
    for (const member of old) {
      const index = indexAmong(member.key, keys);
      if (index < 0) {
        members.push(member);
        continue;
      }
      if (!(placed & (1 << index))) addMember(members, keys[index]!, changes[keys[index]!]);
      placed |= 1 << index;
      isChanged = true;
    }
    const before = members.length;
    for (let index = 0; index < keys.length; index++) {
      if (!(placed & (1 << index))) addMember(members, keys[index]!, changes[keys[index]!]);
    }
    return isChanged || members.length > before ? Json.object(members) : this;
  }

  /** A copy with one member passed through `change`; the same value if it is absent or comes back as it is. */
  update(key: string, change: (value: Json) => Json | undefined): Json {
    const value = this.get(key);
    if (value === undefined) return this;
    const changed = change(value);
    return changed === value ? this : this.with({ [key]: changed });
  }

  /** As `update`, for each item of an array. */
  map(change: (item: Json) => Json): Json {
    return this.mapFew(change) ?? finish(this.mapInRuns(change));
  }

  /** As `map`, for the array under a key. A long one is taken over several turns of the event loop. */
  updateItems(key: string, change: (item: Json) => Json): Json | Promise<Json> {
    const array = this.get(key);
    if (array === undefined) return this;
    const changed = array.mapFew(change);
    if (changed) return changed === array ? this : this.with({ [key]: changed });
    return finishInTurns(array.mapInRuns(change)).then((all) =>
      all === array ? this : this.with({ [key]: all }),
    );
  }

  /** The items that pass `keep`. It may be slow, as other work runs between one item and the next. */
  async filter(keep: (item: Json) => boolean): Promise<Json> {
    const kept = (item: Json): Json | undefined => (keep(item) ? item : undefined);
    if (this.isArray && this.scanned()) return finishInTurns(this.mapInRuns(kept));
    const items = await finishInTurns(mapInSteps(this.items(), kept));
    return Json.array(items.filter((item) => item !== undefined));
  }

  /** As `update`, for each member of an object. */
  mapValues(change: (value: Json) => Json): Json {
    const old = this.members ?? this.lookInside();
    if (old instanceof MemberTable) return finish(this.mapInRuns(change));
    const members = old.map((member) => ({ ...member, value: change(member.value) }));
    return members.every(({ value }, index) => value === old[index]!.value) ? this : Json.object(members);
  }

  /** The same value, without what was decoded while looking inside it. For values that are kept. */
  forget(): Json {
    return this.source ? Json.span(this.source, this.start, this.end) : this;
  }

  /** For a value just parsed: the same, resting on `original`, of which its own bytes were a copy. */
  movedTo(original: Pieces, budget = { parts: MAX_DISMANTLED }): Json {
    const { start, end } = this;
    const source = this.source!;
    // The scanner took line breaks out of the copy alone.
    if (end - start <= SHORT_BYTES || source.hadLineBreaks) {
      return Json.parse(Buffer.from(source.bytes.subarray(start, end)), Infinity);
    }
    const members = this.allMembers(budget.parts + 1);
    const items = this.items(budget.parts + 1);
    const count = members.length + items.length;
    if (count === 0 || count > budget.parts) return Json.ofPieces(slice(original, start, end), end - start);
    budget.parts -= count;
    if (this.isArray) return Json.array(items.map((item) => item.movedTo(original, budget)));
    return Json.object(
      members.map((member) => ({ ...member, value: member.value.movedTo(original, budget) })),
    );
  }

  /** For a value just parsed. */
  toScanned(): ScannedJson {
    const { bytes, ends = [] } = this.source!;
    const long = [...ends].filter(([start, end]) => end - start >= SHORTEST_SENT_SPAN);
    return { bytes, start: this.start, end: this.end, ends: new Map(long) };
  }

  /** Plain data, in which large numbers lose precision. Not for what is passed on. */
  decode(): unknown {
    return JSON.parse(this.toString());
  }

  toString(): string {
    return this.source
      ? this.source.bytes.toString("utf8", this.start, this.end)
      : this.toBuffer().toString();
  }

  toBuffer(): Buffer {
    return this.writeTo(new ByteWriter()).toBuffer();
  }

  /** Writes the value on one line. */
  writeTo(writer: ByteWriter): ByteWriter {
    const { source, start, end, members, elements, pieces } = this;
    if (source) {
      if (end - start <= SHORT_BYTES) return writer.add(source.byteString(start, end));
      return writer.addBuffer(source.bytes.subarray(start, end));
    }
    if (pieces) {
      for (const piece of pieces) writer.addBuffer(piece);
      return writer;
    }
    if (members) {
      let opener = '{"';
      for (const { spelling, value } of members) {
        value.writeTo(writer.add(`${opener}${spelling}":`));
        opener = ',"';
      }
      return writer.add(members.length === 0 ? "{}" : "}");
    }
    if (!elements) return writer.add(this.literal!);
    let opener = "[";
    for (const element of elements) {
      writer.add(opener);
      if (element instanceof Json) element.writeTo(writer);
      else writer.addBuffer(element);
      opener = ",";
    }
    return writer.add(elements.length === 0 ? "[]" : "]");
  }

  private firstByte(): number {
    if (this.source) return this.source.bytes[this.start]!;
    if (this.pieces) return this.pieces[0]![0]!;
    return this.literal?.charCodeAt(0) ?? (this.members ? OPEN_BRACE : OPEN_BRACKET);
  }

  private scanned(): JsonSource | undefined {
    if (this.pieces) this.source = new JsonSource(joined(this.pieces), Infinity);
    this.pieces = undefined;
    return this.source;
  }

  private itemsFrom(start: number, limit: number): Json[] {
    const source = this.source!;
    const items: Json[] = [];
    for (let at = start; at < this.end - 1 && items.length < limit;) {
      const end = source.knownValueEnd(at);
      items.push(Json.span(source, at, end));
      at = source.nextAfter(end);
    }
    return items;
  }

  /** `undefined` for a span with too many items to hold at once. */
  private mapFew(change: (item: Json) => Json): Json | undefined {
    const items = this.items(this.elements ? Infinity : MAX_AT_ONCE);
    if (this.source && items.length === MAX_AT_ONCE) return undefined;
    const changed = items.map(change);
    return changed.every((item, index) => item === items[index]) ? this : Json.array(changed);
  }

  /** Each run of a span's items or members is bytes again before the next is looked at. */
  private *mapInRuns(change: (value: Json) => Json | undefined): Generator<void, Json> {
    const source = this.source!;
    const runs: Buffer[] = [];
    let isChanged = false;
    for (let at = source.skipSpace(this.start + 1); at < this.end - 1;) {
      const members = this.isObject ? this.membersFrom(at, MAX_AT_ONCE) : undefined;
      const values = members?.map(({ value }) => value) ?? this.itemsFrom(at, MAX_AT_ONCE);
      const changed = yield* mapInSteps(values, change);
      const { end } = values.at(-1)!;
      if (changed.every((value, index) => value === values[index])) {
        runs.push(source.bytes.subarray(at, end));
      } else {
        const paired = members?.map((member, index) => ({ ...member, value: changed[index]! }));
        const kept = changed.filter((value) => value !== undefined);
        if (kept.length > 0)
          runs.push((paired ? Json.object(paired) : Json.array(kept)).toBuffer().subarray(1, -1));
        isChanged = true;
      }
      at = source.nextAfter(end);
    }
    if (!isChanged) return this;
    if (runs.length === 0) return Json.array([]);
    const [opener, closer] = this.isObject ? "{}" : "[]";
    const pieces = runs.flatMap((run, index) => [Buffer.from(index === 0 ? opener! : ","), run]);
    pieces.push(Buffer.from(closer!));
    return Json.ofPieces(pieces, lengthOf(pieces));
  }

  private membersFrom(start: number, limit: number): Member[] {
    const source = this.source!;
    const members: Member[] = [];
    for (let at = start; at < this.end - 1 && members.length < limit;) {
      const member = Json.memberAt(source, at);
      members.push(member);
      at = source.nextAfter(member.value.end);
    }
    return members;
  }

  private lookInside(): readonly Member[] | MemberTable {
    if (this.table) return this.table;
    const members = this.allMembers(MAX_AT_ONCE);
    if (this.members || !this.isObject) return members;
    return (this.table = new MemberTable(this.source!, this.start, this.end));
  }

  /** A span gives at most `limit`, and remembers them if they are fewer. */
  private allMembers(limit = Infinity): readonly Member[] {
    if (this.members || !this.isObject) return this.members ?? [];
    const members = this.membersFrom(this.scanned()!.skipSpace(this.start + 1), limit);
    return members.length < limit ? (this.members = members) : members;
  }
}

function finish(steps: Generator<void, Json>): Json {
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

async function finishInTurns<T>(steps: Generator<void, T>): Promise<T> {
  let turnEndsAt = performance.now() + TURN_MS;
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    if (performance.now() < turnEndsAt) continue;
    await nextTurn();
    turnEndsAt = performance.now() + TURN_MS;
  }
}

function* mapInSteps<T>(values: readonly Json[], change: (value: Json) => T): Generator<void, T[]> {
  const changed: T[] = [];
  for (const value of values) {
    yield;
    changed.push(change(value));
  }
  return changed;
}

function itemsOf(serialised: Buffer): Json[] {
  return Json.parse(Json.array([serialised]).toBuffer(), Infinity).items();
}

function addMember(members: Member[], key: string, value: unknown): void {
  if (value !== undefined) members.push({ key, spelling: spell(key), value: Json.of(value) });
}

function spell(text: string): string {
  return NEEDS_NO_ESCAPE.test(text)
    ? text
    : Buffer.from(JSON.stringify(text).slice(1, -1)).toString("latin1");
}

function indexAmong(key: string, keys: readonly string[]): number {
  for (let index = 0; index < keys.length; index++) {
    const other = keys[index]!;
    if (other.length === key.length && (other === key || foldCase(other) === foldCase(key))) return index;
  }
  return -1;
}
