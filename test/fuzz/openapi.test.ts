import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fitSchemas } from "../../src/catalog/schemas/fit-schemas.js";
import { Json } from "../../src/json/json.js";
import { convertDescription } from "../../src/upstream/kinds/openapi/convert/description.js";
import { requestFor } from "../../src/upstream/kinds/openapi/request.js";
import { ArgumentError } from "../../src/upstream/kinds/openapi/styles.js";
import { convert, described } from "../openapi/support.js";

const SCHEMA_KEYS =
  "type format enum const default pattern minimum exclusiveMinimum maxLength required nullable readOnly description $ref";
const WORDS = [
  ..."string integer array object null file binary uuid a b ( __proto__ constructor form deepObject multi".split(
    " ",
  ),
  "#/components/schemas/a",
  "#/components/schemas/b",
  "#/paths",
  "#",
  "other.json",
  "\ud800",
  "a b\r\n",
];
const junk = fc.oneof(
  { weight: 4, arbitrary: fc.constantFrom<unknown>(...WORDS, true, -1, 0.5, 1e300) },
  fc.array(fc.constantFrom<unknown>(...WORDS, null, 1), { maxLength: 3 }),
  fc.jsonValue({ maxDepth: 2 }),
);
const or = (good: fc.Arbitrary<unknown>) => fc.oneof({ weight: 9, arbitrary: good }, junk);
const some = (fields: Record<string, fc.Arbitrary<unknown>>) => or(fc.record(fields, { requiredKeys: [] }));
const few = (item: fc.Arbitrary<unknown>) => or(fc.array(item, { maxLength: 3 }));
const named = (names: string[], value: fc.Arbitrary<unknown>) =>
  or(fc.dictionary(fc.constantFrom(...names), value, { maxKeys: 3 }));

function schemaOf(depth: number): fc.Arbitrary<unknown> {
  const own = fc.dictionary(fc.constantFrom(...SCHEMA_KEYS.split(" ")), junk, { maxKeys: 4 });
  if (depth === 0) return own;
  const inner = schemaOf(depth - 1);
  const nested = some({
    properties: named(WORDS, inner),
    items: inner,
    allOf: few(inner),
    oneOf: few(inner),
  });
  return fc.tuple(own, nested).map(([one, other]) => ({ ...one, ...(other as object) }));
}

const schema = schemaOf(2);
const TYPES = [
  "application/json",
  "multipart/form-data",
  "application/x-www-form-urlencoded",
  "text/plain",
  "*/*",
];
const PLACES = ["path", "query", "header", "cookie", "body", "formData"];
const parameter = or(
  fc.record({ name: junk, in: fc.constantFrom(...PLACES), schema, style: junk, type: junk }),
);
const operation = some({
  operationId: junk,
  description: junk,
  parameters: few(parameter),
  consumes: few(fc.constantFrom(...TYPES)),
  requestBody: some({ content: named(TYPES, some({ schema, encoding: junk })) }),
  responses: named(["200"], schema),
  servers: few(some({ url: junk, variables: junk })),
});
const description = fc
  .record({
    version: fc.constantFrom({ swagger: "2.0" }, { openapi: "3.1.0" }),
    paths: named(["/a", "/a/{b}", "/{a}{b}/é", "//x", "/a?b", "/{"], named(["get", "post"], operation)),
    components: some({ schemas: fc.record({ a: schema, b: schema }), securitySchemes: junk }),
  })
  .map(({ version, ...rest }) => ({ ...version, ...rest }));

test("any description gives a reason, or tools that compile and that hosts accept", () => {
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  let tools = 0;
  const property = fc.property(description, (document) => {
    const conversion = convertDescription({
      bytes: Buffer.from(JSON.stringify(document)),
      descriptionUrl: "https://api.test/d",
      baseUrl: undefined,
      filter: { includeTags: undefined, excludeTags: undefined, includeMethods: undefined },
      configuredHeaders: [],
      maxListBytes: 1e7,
    });
    if (typeof conversion === "string") return;
    for (const tool of Json.fromBytes(conversion.tools).items()) {
      tools++;
      expect(tool.get("name")!.string).toMatch(/^[\w-]{1,128}$/);
      expect(fitSchemas(tool).problems).toEqual([]);
      ajv.compile(tool.get("inputSchema")!.decode() as object);
    }
  });
  fc.assert(property, { numRuns: 400 });
  expect(tools).toBeGreaterThan(50);
}, 60_000);

test("any arguments are refused, or make a request for their own operation with no other header", () => {
  const text = fc.string({
    unit: fc.constantFrom(..."./\\%2eEf?#&=;\r\n a".split(""), "..", "\ud800", "é", "key"),
    maxLength: 6,
  });
  const value = fc.oneof(
    text,
    fc.array(text, { maxLength: 2 }),
    fc.dictionary(text, text, { maxKeys: 2 }),
    junk,
  );
  const style = fc.constantFrom("simple", "label", "matrix", "form", "deepObject", "pipeDelimited");
  const args = fc.record({ p: value, q: value, h: text, c: value, body: value }, { requiredKeys: ["p"] });
  const components = { securitySchemes: { key: { in: "query", name: "key" } } };
  let sent = 0;
  const property = fc.property(
    style,
    fc.boolean(),
    fc.constantFrom(...TYPES),
    args,
    fc.subarray(["p"]),
    (style, explode, type, given, slashArguments) => {
      const parameters = ["path", "query", "header", "cookie"].map((place) => ({
        name: place[0],
        in: place,
        style,
        explode,
      }));
      const post = { operationId: "op", parameters, requestBody: { content: { [type]: {} } } };
      const conversion = convert(described({ "/a/{p}/z": { post } }, { components }));
      let request;
      try {
        request = requestFor(JSON.parse(conversion.operations.get("op")!), Json.of(given), {
          ...conversion,
          baseQuery: "",
          slashArguments,
        });
      } catch (error) {
        expect(error).toBeInstanceOf(ArgumentError);
        return;
      }
      sent++;
      const url = new URL(request.path, "https://api.test");
      expect([url.host, url.hash, url.searchParams.has("key")]).toEqual(["api.test", "", false]);
      expect(url.pathname).toMatch(/^\/a\/[^/]+\/z$/);
      if (slashArguments.length === 0) expect(url.pathname).not.toMatch(/%2f/i);
      expect(decodeURIComponent(url.pathname).split(/[/\\]/)).not.toContain("..");
      expect(["accept", "h", "cookie"]).toEqual(expect.arrayContaining(Object.keys(request.headers)));
      for (const each of [request.path, ...Object.values(request.headers)]) expect(each).toMatch(/^[ -~]*$/);
    },
  );
  fc.assert(property, { numRuns: 2000 });
  expect(sent).toBeGreaterThan(200);
}, 60_000);
