import { AjvJsonSchemaValidator as Validator2 } from "@modelcontextprotocol/client/validators/ajv";
import { AjvJsonSchemaValidator as Validator1 } from "@modelcontextprotocol/sdk/validation/ajv";
import fc from "fast-check";
import { beforeEach, expect, test, vi } from "vitest";
import { fitInputSchema } from "../../src/catalog/schemas/input-schema.js";
import { fitOutputSchema } from "../../src/catalog/schemas/output-schema.js";
import { Json } from "../../src/json/json.js";

type Schema = Record<string, any>;

const RUNS = Number(process.env.SCHEMA_RUNS ?? 600);
const DIALECTS = ["draft/2020-12", "draft/2019-09", "draft-07"].map(
  (name) => `https://json-schema.org/${name}/schema#`,
);
const one = fc.constantFrom;
const parsed = (schema: object): Json => Json.parse(Buffer.from(JSON.stringify(schema)), Infinity);
const copy = (schema: object): Schema => JSON.parse(JSON.stringify(schema));
const members = (member: fc.Arbitrary<[string, unknown]>, maxLength: number): fc.Arbitrary<Schema> =>
  fc.array(member, { maxLength }).map((entries) => Object.fromEntries(entries));
const keyed = (keys: string, value: fc.Arbitrary<unknown>) => fc.tuple(one(...keys.split(" ")), value);
const NAME = one("a", "b", "A", "id", "$id", "a/b c");

const SOUND = fc.oneof(
  keyed("type", one<unknown>("string", "object", "array", ["array", "null"], "integer")),
  keyed("required", fc.uniqueArray(one("a", "b"))),
  keyed("minimum exclusiveMaximum minItems maxLength minProperties", one(0, 1, 2)),
  keyed("pattern", one("^a", "\\p{L}")),
  keyed("format", one("date", "uri", "int32", "own")),
  keyed("enum", one<unknown>(["a"], [1, null, { $ref: "#/gone" }])),
  keyed("const default", one<unknown>("a", { $id: "a", pattern: "(" })),
);
const ODD = fc.oneof(
  keyed(
    "type required enum pattern format minimum exclusiveMinimum multipleOf uniqueItems nullable id $id $anchor " +
      "$ref $async $schema $comment $dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor $defs items not " +
      "properties anyOf prefixItems dependencies dependentRequired formatMinimum minContains discriminator " +
      "description contentSchema patternProperties example $vocabulary",
    one<unknown>(
      null,
      true,
      false,
      1,
      "",
      "a",
      "(",
      "\\_",
      "#",
      "null",
      [],
      [1],
      ["a"],
      [null],
      {},
      { "(": {} },
      { a: null },
    ),
  ),
  keyed("$id", one("a", "b", "#a", "urn:a", "https://example.com/a", "http://[")),
  keyed("$anchor $dynamicAnchor", one("a", "b", "1")),
  keyed(
    "$ref $ref $dynamicRef",
    one(
      ..."# #/ #a a b urn:a a#/not #/$defs/a #/$defs/b #/$defs/a~1b%20c #/properties/a #/properties #/anyOf/0 #/const #/% #/type https://example.com/a".split(
        " ",
      ),
    ),
  ),
);

function schemas(leaf: fc.Arbitrary<[string, unknown]>, depth: number): fc.Arbitrary<Schema> {
  if (depth === 0) return members(leaf, 2);
  const inner = fc.oneof({ arbitrary: schemas(leaf, depth - 1), weight: 8 }, fc.boolean());
  return members(
    fc.oneof(
      { arbitrary: leaf, weight: 3 },
      keyed("items not if then else contains additionalProperties propertyNames", inner),
      keyed("allOf anyOf oneOf prefixItems", fc.array(inner, { minLength: 1, maxLength: 2 })),
      keyed("properties properties $defs dependentSchemas", fc.dictionary(NAME, inner, { maxKeys: 2 })),
    ),
    3,
  );
}

function documents(leaf: fc.Arbitrary<[string, unknown]>): fc.Arbitrary<Schema> {
  return fc
    .tuple(one(undefined, ...DIALECTS), schemas(leaf, 1), schemas(leaf, 1), schemas(leaf, 2))
    .map(([$schema, a, b, root]) => ({ $schema, $defs: { a, b }, ...root }));
}

// Ajv warns of each format that it does not know.
beforeEach(() => void vi.spyOn(console, "warn").mockImplementation(() => {}));

test("whatever outputSchema is let through compiles in both SDKs, beside all those before it", () => {
  const validators = [new Validator1(), new Validator2()];
  const verdicts = { kept: 0, mended: 0, dropped: 0 };
  const property = fc.property(documents(fc.oneof({ arbitrary: SOUND, weight: 2 }, ODD)), (schema) => {
    const given = parsed(schema);
    const fitted = fitOutputSchema(given);
    verdicts[typeof fitted === "string" ? "dropped" : fitted === given ? "kept" : "mended"]++;
    if (typeof fitted === "string") return;
    for (const validator of validators) validator.getValidator(fitted.decode() as Schema);
  });
  fc.assert(property, { numRuns: RUNS * 5 });
  for (const count of Object.values(verdicts)) expect(count).toBeGreaterThan(RUNS / 20);
}, 600_000);

test("a sound outputSchema is left as it is", () => {
  const property = fc.property(documents(SOUND), (schema) => {
    const references = [{ $ref: "#/$defs/a" }, { $ref: "#/$defs/b" }, { items: { $ref: "#" } }];
    const given = parsed({ ...schema, $defs: { a: {}, b: schema.$defs.b ?? true }, allOf: references });
    expect(fitOutputSchema(given)).toBe(given);
  });
  fc.assert(property, { numRuns: RUNS });
});

test("the longest chain of references that is let through compiles in both SDKs", () => {
  const chain = (length: number) => {
    const link = (to: number) => ({ properties: { next: { $ref: `#/$defs/${to}` } } });
    const links = Array.from({ length }, (_, index) => [index, link((index + 1) % length)]);
    return { ...link(0), $defs: Object.fromEntries(links) };
  };
  let length = 1;
  while (length < 1000 && typeof fitOutputSchema(parsed(chain(length + 1))) !== "string") length++;
  expect(length).toBeGreaterThan(40);
  for (const validator of [new Validator1(), new Validator2()]) validator.getValidator(chain(length));
});

test.each<[string, (branches: object[]) => object]>([
  ["anyOf", (anyOf) => ({ anyOf })],
  ["oneOf", (oneOf) => ({ oneOf })],
  ["not", (branches) => ({ not: { properties: Object.fromEntries(branches.entries()) } })],
])("an outputSchema is let through with a wide %s only while the SDKs' stack holds it", (_title, wrap) => {
  const wide = (length: number) => wrap(Array.from({ length }, (_, index) => ({ const: index })));
  expect(fitOutputSchema(parsed(wide(950)))).toBeInstanceOf(Json);
  for (const validator of [new Validator1(), new Validator2()]) validator.getValidator(wide(1000));
  expect(fitOutputSchema(parsed(wide(1000)))).toContain("too many branches");
});

test("a mended inputSchema accepts exactly what it did", () => {
  const validator = new Validator2();
  const part = fc.oneof(
    keyed("properties", fc.dictionary(one("a", "b"), schemas(SOUND, 1), { maxKeys: 2 })),
    keyed(
      "properties",
      fc.dictionary(one("a", "b"), one<unknown>({ type: "array" }, { type: "array", items: false })),
    ),
    keyed("required", fc.uniqueArray(one("a", "b"))),
  );
  const closing = keyed("additionalProperties unevaluatedProperties", fc.boolean());
  const branch = members(fc.oneof({ arbitrary: part, weight: 6 }, closing), 2);
  const root = members(
    fc.oneof(
      part,
      closing,
      { arbitrary: keyed("allOf anyOf oneOf", fc.array(branch, { minLength: 1, maxLength: 2 })), weight: 2 },
      keyed("not if then else", branch),
    ),
    4,
  );
  const values = [undefined, "a", 1, [], [1], {}];
  const samples = values.flatMap((a) => values.map((b) => copy({ a, b })));
  let mended = 0;
  const property = fc.property(root, (rest) => {
    const given = parsed({ type: "object", ...rest });
    const { schema } = fitInputSchema(given);
    if (schema === given) return;
    mended++;
    const [before, after] = [given, schema].map((each) => validator.getValidator(each.decode() as Schema));
    for (const sample of samples)
      expect(after!(sample).valid, JSON.stringify(sample)).toBe(before!(sample).valid);
  });
  fc.assert(property, { numRuns: RUNS });
  expect(mended).toBeGreaterThan(RUNS / 10);
}, 600_000);

const LONG = "n".repeat(300_000);
const many = (item: object) => Array.from({ length: 15_000 }, () => item);

test.each<[string, Schema]>([
  ["a reference of many steps", { $ref: `#${"/a".repeat(300_000)}` }],
  ["many references to a long name", { $defs: { [LONG]: { $id: "a" } }, anyOf: many({ $ref: "a" }) }],
  ["many references under a long $id", { $id: `https://example.com/${LONG}`, anyOf: many({ $ref: "a" }) }],
  [
    "many schemas under a long name",
    { not: { dependentSchemas: { [LONG]: { anyOf: many({ $anchor: "a" }) } } } },
  ],
  [
    "many branches that are one wide schema",
    {
      $defs: { a: { properties: Object.fromEntries(many({}).entries()) } },
      allOf: many({ $ref: "#/$defs/a" }),
    },
  ],
])("the work on %s does not grow with the square of its size", (_title, schema) => {
  const given = parsed({ type: "object", ...schema });
  const before = process.cpuUsage();
  fitInputSchema(given);
  fitOutputSchema(given);
  expect(process.cpuUsage(before).user).toBeLessThan(1_500_000);
});
