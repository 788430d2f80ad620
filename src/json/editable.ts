import { isDeepStrictEqual } from "node:util";
import { Json } from "./json.js";

/**
 * A JSON value as plain data, for code that knows nothing of `Json`. When the data is written back, whatever
 * has not changed keeps its bytes, so a 64-bit number is not rounded because its neighbour was edited.
 */
export class EditableJson {
  readonly value: unknown;
  /** Where each object and array came from, so that one that is moved keeps its bytes too. */
  readonly #sources = new Map<unknown, Json>();
  /** Kept, since a `Json` gives new children each time, and an unchanged one is told by its identity. */
  readonly #children = new Map<Json | undefined, ReadonlyMap<string | number, Json>>();
  /** The numbers that decoding may have rounded. `undefined` where two were rounded to the same. */
  readonly #largeNumbers = new Map<number, Json | undefined>();

  constructor(private readonly json: Json) {
    this.value = json.decode();
    this.#index(this.value, json);
  }

  /** `value` is the decoded one, edited or not, or any other. Gives the same `Json` if nothing differs. */
  encode(value: unknown): Json {
    return this.#encode(value, this.json);
  }

  #index(value: unknown, json: Json): void {
    if (isLarge(value)) {
      const isOnly =
        !this.#largeNumbers.has(value) || this.#largeNumbers.get(value)?.toString() === json.toString();
      this.#largeNumbers.set(value, isOnly ? json : undefined);
    }
    if (typeof value !== "object" || value === null) return;
    this.#sources.set(value, json);
    const children = new Map<string | number, Json>(json.isArray ? json.items().entries() : json.entries());
    this.#children.set(json, children);
    for (const [key, child] of children) this.#index((value as Record<string, unknown>)[key], child);
  }

  /** `old` is what stood in this place, if that is known. */
  #encode(given: unknown, old: Json | undefined): Json {
    const value = hasToJson(given) ? given.toJSON() : given;
    if (typeof value !== "object" || value === null) return this.#encodeScalar(value, old);
    return Array.isArray(value)
      ? this.#encodeArray(value, old)
      : this.#encodeObject(value, this.#sources.get(value) ?? old);
  }

  #encodeScalar(value: unknown, old: Json | undefined): Json {
    if (typeof value === "bigint") return Json.parse(Buffer.from(String(value)), 1);
    if (old && !old.isObject && !old.isArray && old.decode() === value) return old;
    if (!isLarge(value) || !this.#largeNumbers.has(value)) return Json.of(isJsonValue(value) ? value : null);
    const exact = this.#largeNumbers.get(value);
    if (!exact) throw new RangeError(`${value} was moved, and stands for more than one large number`);
    return exact;
  }

  #encodeArray(array: readonly unknown[], old: Json | undefined): Json {
    const isCopy = !this.#sources.has(array) && old?.isArray && isDeepStrictEqual(old.decode(), array);
    const source = isCopy ? old : this.#sources.get(array);
    const before = this.#children.get(source);
    // In an array that has grown or shrunk, or for an object that is new, a position says nothing.
    const isAligned = before?.size === array.length;
    const items = Array.from(array, (item, index) =>
      this.#encode(
        item,
        isAligned && (isCopy || typeof item !== "object" || item === null) ? before.get(index) : undefined,
      ),
    );
    return isAligned && items.every((item, index) => item === before.get(index))
      ? source!
      : Json.array(items);
  }

  /** A doubled key is written once, so that every reader gets the value that was decoded. */
  #encodeObject(object: object, old: Json | undefined): Json {
    const before = this.#children.get(old);
    const members = Object.entries(object)
      .filter(([, value]) => isJsonValue(value))
      .map(([key, value]) => [key, this.#encode(value, before?.get(key))] as const);
    const isSame =
      old?.isObject &&
      members.length === old.allEntries().length &&
      members.every(([key, json]) => json === before?.get(key));
    return isSame ? old : Json.of(Object.fromEntries(members));
  }
}

function isLarge(value: unknown): value is number {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

function isJsonValue(value: unknown): boolean {
  return value !== undefined && typeof value !== "function" && typeof value !== "symbol";
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return typeof (value as { toJSON?: unknown } | null | undefined)?.toJSON === "function";
}
