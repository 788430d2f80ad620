import { isNode, isSchema, type Node } from "./tree.js";

type Test = (value: unknown) => boolean;

const TYPES: ReadonlySet<unknown> = new Set([
  "array",
  "boolean",
  "integer",
  "null",
  "number",
  "object",
  "string",
]);

const string: Test = (value) => typeof value === "string";
const number: Test = (value) => typeof value === "number";
const type: Test = (value) => TYPES.has(value);
const arrayOf =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && value.every(test);
const mapOf =
  (test: Test): Test =>
  (value) =>
    isNode(value) && Object.values(value).every(test);
const either =
  (one: Test, other: Test): Test =>
  (value) =>
    one(value) || other(value);
const entriesFor = (keywords: string, test: Test): [string, Test][] =>
  keywords.split(" ").map((keyword) => [keyword, test]);

/** What the keywords that constrain a value must hold, in draft-07 and later. */
const TESTS: ReadonlyMap<string, Test> = new Map([
  ...entriesFor("$ref $dynamicRef $recursiveRef $dynamicAnchor format pattern", string),
  ...entriesFor("maximum minimum exclusiveMaximum exclusiveMinimum multipleOf", number),
  ...entriesFor(
    "maxLength minLength maxItems minItems maxContains minContains maxProperties minProperties",
    number,
  ),
  ...entriesFor("uniqueItems $recursiveAnchor", (value) => typeof value === "boolean"),
  ...entriesFor("if then else not contains propertyNames additionalItems additionalProperties", isSchema),
  ...entriesFor("unevaluatedItems unevaluatedProperties", isSchema),
  ...entriesFor("allOf anyOf oneOf prefixItems", arrayOf(isSchema)),
  ...entriesFor("properties patternProperties dependentSchemas", mapOf(isSchema)),
  ["items", either(isSchema, arrayOf(isSchema))],
  ["type", either(type, arrayOf(type))],
  ["enum", Array.isArray],
  ["required", arrayOf(string)],
  ["dependentRequired", mapOf(arrayOf(string))],
  ["dependencies", mapOf(either(isSchema, arrayOf(string)))],
]);

/** The first of a schema's own keywords whose value is of the wrong kind. */
export function invalidKeyword(node: Node): string | undefined {
  for (const keyword in node) if (TESTS.get(keyword)?.(node[keyword]) === false) return keyword;
  return undefined;
}
