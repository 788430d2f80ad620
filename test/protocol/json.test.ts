import fc from "fast-check";
import { expect, test } from "vitest";
import { Json } from "../../src/json/json.js";
import { JsonReader } from "../../src/json/reader.js";
import { JsonError } from "../../src/json/scanner.js";
import { chunked, cuts, jsonText, KEYS, SEEDED } from "./arbitraries.js";

const parse = (text: string, maxDepth = 100) => Json.parse(Buffer.from(text), maxDepth);
const oneLine = (text: string) => text.replaceAll(/[\r\n]/g, " ").trim();

/** Plain data, by way of every accessor. */
function walk(json: Json): unknown {
  if (json.isObject) return Object.fromEntries(json.entries().map(([key]) => [key, walk(json.get(key)!)]));
  if (json.isArray) return json.items().map(walk);
  return json.isNull ? null : (json.string ?? json.number ?? json.boolean);
}

function accepts(read: () => unknown, refusal: Function): boolean {
  try {
    read();
    return true;
  } catch (error) {
    if (error instanceof refusal) return false;
    throw error;
  }
}

test("the scanner accepts exactly what JSON.parse does", () => {
  const byte = fc.oneof(fc.constantFrom(...Buffer.from('{}[]",:\\u01-+.eEtn \n\0\x1f\x7f')), fc.nat(255));
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.array(byte, { maxLength: 2 })), { maxLength: 2 });
  const verdicts = new Set<boolean>();
  fc.assert(
    fc.property(jsonText.value, edits, (text, changes) => {
      const bytes = [...Buffer.from(text)];
      for (const [at, removed, added] of changes) bytes.splice(at % (bytes.length + 1), removed, ...added);
      const expected = accepts(() => JSON.parse(Buffer.from(bytes).toString()), SyntaxError);
      verdicts.add(expected);
      return accepts(() => Json.parse(Buffer.from(bytes), 100), JsonError) === expected;
    }),
    { ...SEEDED, numRuns: 10_000 },
  );
  expect(verdicts.size).toBe(2);
});

test("nesting is allowed up to the limit, and refused by its name beyond", () => {
  expect(parse('[{"a":[]}]', 3).isArray).toBe(true);
  expect(() => parse('[{"a":[]}]', 2)).toThrow("limits.maxDepth (2)");
  expect(() => parse("[".repeat(1_000_000))).toThrow("limits.maxDepth");
});

test("a value reads as JSON.parse reads it, and is written as it came but on one line", () => {
  fc.assert(
    fc.property(jsonText.value, (text) => {
      expect(walk(parse(text))).toEqual(JSON.parse(text));
      expect(parse(text).toBuffer().toString()).toBe(oneLine(text));
    }),
    SEEDED,
  );
});

test("Json.of writes what JSON.stringify does", () => {
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: "binary" }), (value) => {
      expect(Json.of(value).toString()).toBe(JSON.stringify(value));
    }),
    SEEDED,
  );
});

test("with and update agree with a plain object, and leave other members' bytes alone", () => {
  const step = fc.tuple(
    fc.constantFrom("with", "update"),
    fc.constantFrom(...KEYS),
    fc.option(jsonText.value, { nil: undefined }),
  );
  fc.assert(
    fc.property(jsonText.object, fc.array(step, { maxLength: 4 }), (text, steps) => {
      const original = parse(text);
      const model = new Map(Object.entries(JSON.parse(text)));
      let json = original;
      for (const [how, key, given] of steps) {
        const value = given === undefined ? undefined : parse(given);
        json = how === "with" ? json.with({ [key]: value }) : json.update(key, () => value);
        if (given === undefined) model.delete(key);
        else if (how === "with" || model.has(key)) model.set(key, JSON.parse(given));
      }
      const written = json.toString();
      expect(written).not.toMatch(/[\r\n]/);
      expect(JSON.parse(written)).toEqual(Object.fromEntries(model));
      expect(walk(json)).toEqual(Object.fromEntries(model));
      for (const key of KEYS.filter((each) => !steps.some(([, changed]) => changed === each))) {
        expect(parse(written).get(key)?.toString()).toBe(original.get(key)?.toString());
      }
      expect(walk(original)).toEqual(JSON.parse(text));
    }),
    SEEDED,
  );
});

test("a change replaces every member that a lenient parser could take for it", () => {
  const json = parse('{"name":1,"n":9007199254740993,"NAME":2,"n\\u0061me":3,"f":1.10}');
  expect(json.with({ name: "x" }).toString()).toBe('{"name":"x","n":9007199254740993,"f":1.10}');
});

test("map agrees with a plain array, and gives the same value when nothing changes", () => {
  fc.assert(
    fc.property(fc.array(jsonText.value, { maxLength: 5 }), (items) => {
      const json = parse(`[${items.join(",")}]`);
      const expected = items.map(oneLine).map((item) => (item.startsWith('"') ? `[${item}]` : item));
      expect(
        json
          .map((item) => (item.isString ? Json.array([item]) : item))
          .items()
          .map(String),
      ).toEqual(expected);
      expect(json.map((item) => item)).toBe(json);
    }),
    SEEDED,
  );
});

test.each([
  ["long text", (filler: string) => JSON.stringify(filler.repeat(40_000))],
  ["many items", (filler: string) => JSON.stringify(Array(2000).fill(filler.repeat(20)))],
  ["a few long items", (filler: string) => JSON.stringify(Array(8).fill({ text: filler.repeat(5000) }))],
])("a large message of %s survives any chunking, and the next read", (_, large) => {
  const reader = new JsonReader(100, true);
  fc.assert(
    fc.property(jsonText.value, fc.constantFrom("", "\n"), cuts, (small, gap, places) => {
      const inner = gap ? small : JSON.stringify(JSON.parse(small));
      const message = (filler: string) =>
        `{"id":9007199254740993,${gap}"r\\u00e9sult":{"small":[${inner}],"large":${large(filler)},"last":1.10}}`;
      const json = reader.read(chunked(Buffer.from(message("é\n")), places));
      reader.read(chunked(Buffer.from(message("zzzz")), [1]));
      const expected = oneLine(message("é\n"));
      expect(json.toBuffer().equals(Buffer.from(expected))).toBe(true);
      expect(JSON.stringify(walk(json)) === JSON.stringify(JSON.parse(expected))).toBe(true);
    }),
    { ...SEEDED, numRuns: 25 },
  );
});

test("bytes that are not UTF-8 are refused by a reader that requires it, and replaced by another", () => {
  const bytes = Buffer.from([0x22, 0xff, 0x22]);
  expect(() => new JsonReader(1, true).read([bytes])).toThrow("not UTF-8");
  expect(new JsonReader(1, false).read([bytes]).toBuffer()).toEqual(Buffer.from('"\uFFFD"'));
});

test("byteLength is the length of what is written, however the value was made", () => {
  fc.assert(
    fc.property(jsonText.value, fc.string({ unit: "binary" }), (text, key) => {
      const made = Json.of(JSON.parse(text));
      const wide = parse(`[${"0,".repeat(2000)}0]`).map(() => Json.of(key));
      const mixed = Json.array([made, Buffer.from('1,"é"'), Json.EMPTY, Json.array([]), wide]);
      for (const json of [parse(text), made, wide, parse(`{"a":${text}}`).with({ [key]: mixed })])
        expect(json.byteLength).toBe(json.toBuffer().length);
    }),
    { ...SEEDED, numRuns: 50 },
  );
});
