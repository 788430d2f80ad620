import { Json } from "../../json/json.js";

/** A decoded schema, or any other object within one. */
export type Node = Record<string, unknown>;

const ONE: ReadonlySet<string> = new Set([
  "additionalItems",
  "additionalProperties",
  "contains",
  "else",
  "if",
  "items",
  "not",
  "propertyNames",
  "then",
  "unevaluatedItems",
  "unevaluatedProperties",
]);
const SEVERAL: ReadonlySet<string> = new Set(["allOf", "anyOf", "items", "oneOf", "prefixItems"]);
/** Keywords whose members are schemas, under names that are no keywords. */
export const NAMED: ReadonlySet<string> = new Set([
  "$defs",
  "definitions",
  "dependencies",
  "dependentSchemas",
  "patternProperties",
  "properties",
]);

export function isNode(value: unknown): value is Node {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Json);
}

export function isSchema(value: unknown): boolean {
  return typeof value === "boolean" || isNode(value);
}

/** Of a pointer or an address. Each is copied for every reference, so a longer one is not worked with. */
export const MAX_PATH_LENGTH = 2048;

/** The JSON pointer of a member. */
export function pointerTo(parent: string, key: string | number): string {
  const text = String(key);
  return `${parent}/${/[~/]/.test(text) ? text.replaceAll("~", "~0").replaceAll("/", "~1") : text}`;
}

/** What a `$ref` of the form `#/a/b` leads to. */
export function resolvePointer(root: Node, ref: string): unknown {
  if (ref !== "#" && !ref.startsWith("#/")) return undefined;
  let found: unknown = root;
  let last: string | undefined;
  for (const step of ref.split("/").slice(1)) {
    const key = decoded(step)?.replaceAll("~1", "/").replaceAll("~0", "~");
    const holds = key !== undefined && (isNode(found) || Array.isArray(found)) && Object.hasOwn(found, key);
    // On its way, Ajv takes a definition that is named `$id` for an identifier.
    if (!holds || (last !== undefined && last !== "properties" && (found as Node).$id)) return undefined;
    last = key;
    found = (found as Node)[key];
  }
  return found;
}

function decoded(text: string): string | undefined {
  try {
    return decodeURIComponent(text);
  } catch {
    return undefined;
  }
}

/** Gives `visit` each subschema that a keyword's value holds. `at` is the keyword's pointer. */
export function eachUnder(
  keyword: string,
  value: unknown,
  at: string,
  visit: (node: Node, at: string) => void,
): void {
  if (isNode(value) && ONE.has(keyword)) return visit(value, at);
  if (Array.isArray(value) ? !SEVERAL.has(keyword) : !isNode(value) || !NAMED.has(keyword)) return;
  for (const [key, inner] of Object.entries(value as Node))
    if (isNode(inner)) visit(inner, pointerTo(at, key));
}

/** Gives `visit` a schema and all that are nested in it. */
export function walk(node: Node, visit: (node: Node, at: string) => void, at = ""): void {
  visit(node, at);
  for (const keyword in node) {
    if (typeof node[keyword] !== "object") continue;
    eachUnder(keyword, node[keyword], `${at}/${keyword}`, (inner, where) => walk(inner, visit, where));
  }
}

/** The schema as `change` leaves it. Numbers that decoding could round stay as they were written. */
export function edited(schema: Json, change: (root: Node) => unknown): Json {
  const mayRound = /[\d.]{16}|\d[eE][+-]?\d{3}/.test(schema.toString());
  const root = (mayRound ? withExactNumbers(schema) : schema.decode()) as Node;
  change(root);
  return mayRound ? Json.of(root) : Json.parse(Buffer.from(JSON.stringify(root)), Infinity);
}

function withExactNumbers(value: Json): unknown {
  if (value.isArray) return value.items().map(withExactNumbers);
  if (!value.isObject) return value.isNumber ? value : value.decode();
  return Object.fromEntries(value.entries().map(([key, member]) => [key, withExactNumbers(member)]));
}
