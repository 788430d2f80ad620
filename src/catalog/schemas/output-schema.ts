import type { Json } from "../../json/json.js";
import { locationsIn, removeIds } from "./identifiers.js";
import { invalidKeyword } from "./keywords.js";
import { eachUnder, edited, isNode, isSchema, MAX_PATH_LENGTH, resolvePointer, type Node } from "./tree.js";

const DIALECT = /^https?:\/\/json-schema\.org\/(draft\/2020-12|draft\/2019-09|draft-0[67])\/schema#?$/;
const ANCHOR = /^[a-z_][-\w.]*$/i;
/** Subschemas and references within each other. A validator compiles by recursion, and its stack is small. */
const MAX_NESTING = 100;
/** Ajv nests the code of each alternative within the last, and under `not` or `if` that of every subschema. */
const BRANCHES_PER_LEVEL = 10;
const ORDERED_FORMATS: ReadonlySet<unknown> = new Set([
  "date",
  "time",
  "date-time",
  "iso-time",
  "iso-date-time",
]);

/**
 * The schema in a form that the validators of the official SDKs compile, or why there is none. Compiling it here
 * would take milliseconds for each tool, so it is read once for what Ajv, which they use, refuses.
 */
export function fitOutputSchema(schema: Json): Json | string {
  const root = schema.decode();
  if (!isNode(root)) return "it is not an object";
  const { $schema } = root;
  if (typeof $schema === "string" && !DIALECT.test($schema))
    return "its $schema is a dialect that hosts lack";
  const text = schema.toString();
  const mayHaveNames = /\$id|[aA]nchor"|\\u00/.test(text);
  const locations = mayHaveNames ? locationsIn(root) : [];
  if (locations.some(({ at }) => at.length > MAX_PATH_LENGTH)) return "its names are too long to check";
  const hasIds = locations.some(({ node }) => "$id" in node);
  const problem = (hasIds ? removeIds(root) : undefined) ?? new CompileCheck(root).problem(mayHaveNames);
  return problem ?? (hasIds ? edited(schema, removeIds) : schema);
}

/** Goes through a schema as a compiler does: from its root, and to a definition only by way of a reference. */
class CompileCheck {
  /** What each anchor, and each reference that has been followed, leads to. */
  readonly #targets = new Map<string, unknown>();
  readonly #seen = new Set<Node>();
  readonly #allowsTuples: boolean;
  #problem: string | undefined;

  constructor(private readonly root: Node) {
    this.#allowsTuples = typeof root.$schema === "string" && !root.$schema.includes("2020-12");
  }

  problem(mayHaveAnchors: boolean): string | undefined {
    if (mayHaveAnchors) this.#findAnchors();
    this.#visit(this.root, "", 0, false);
    return this.#problem;
  }

  #findAnchors(): void {
    for (const { node, at } of locationsIn(this.root)) {
      for (const anchor of [node.$anchor, node.$dynamicAnchor]) {
        if (typeof anchor !== "string") continue;
        if (!ANCHOR.test(anchor) || this.#targets.has(`#${anchor}`))
          this.#problem ??= `the anchor at #${at} is not valid, or not the only one of its name`;
        // Ajv looks for none at the root, or in an array that draft-07 lacks.
        const isFound = at !== "" && !/(?<!\/(allOf|anyOf|oneOf|items))\/\d+(\/|$)/.test(at);
        this.#targets.set(`#${anchor}`, isFound ? node : undefined);
      }
    }
  }

  #visit(node: Node, at: string, depth: number, isTested: boolean): void {
    if (this.#problem || this.#seen.has(node)) return;
    if (depth > MAX_NESTING) return void (this.#problem = "it is too deep, or has too many branches");
    this.#seen.add(node);
    const keyword = invalidKeyword(node) ?? this.#refusedKeyword(node);
    if (keyword) return void (this.#problem = `the "${keyword}" at #${at} is not valid`);
    if (typeof node.$ref === "string") this.#follow(node, at, depth, isTested);
    for (const key in node) {
      if (typeof node[key] !== "object" || key === "$defs" || key === "definitions") continue;
      const step = isTested || key === "anyOf" || key === "oneOf" ? 1 / BRANCHES_PER_LEVEL : 0;
      let before = 0;
      eachUnder(key, node[key], `${at}/${key}`, (inner, where) =>
        this.#visit(inner, where, depth + 1 + step * before++, isTested || key === "not" || key === "if"),
      );
    }
  }

  #follow(node: Node, at: string, depth: number, isTested: boolean): void {
    const target = this.#targetOf(node);
    if (!isSchema(target)) return void (this.#problem = `the $ref at #${at} leads to nothing in the schema`);
    let end = target;
    for (let steps = 0; isNode(end) && typeof end.$ref === "string"; steps++) {
      if (steps > MAX_NESTING) return void (this.#problem = `the $ref at #${at} goes in a circle`);
      end = this.#targetOf(end);
    }
    if (isNode(target)) this.#visit(target, (node.$ref as string).slice(1), depth + 1, isTested);
  }

  #targetOf({ $ref }: Node): unknown {
    const ref = $ref as string;
    if (!this.#targets.has(ref))
      this.#targets.set(ref, resolvePointer(this.root, ref === "" || ref === "#/" ? "#" : ref));
    return this.#targets.get(ref);
  }

  /** What the kind of a keyword's value does not show. */
  #refusedKeyword(node: Node): string | undefined {
    for (const keyword in node) if (!this.#accepts(node, keyword, node[keyword])) return keyword;
    return undefined;
  }

  #accepts(node: Node, keyword: string, value: unknown): boolean {
    switch (keyword) {
      case "pattern":
        return isPattern(value as string);
      case "patternProperties":
        return Object.keys(value as Node).every(isPattern);
      case "enum":
        return (value as unknown[]).length > 0;
      case "items":
        return this.#allowsTuples || !Array.isArray(value);
      case "$dynamicRef":
      case "$recursiveRef":
        return (value as string).startsWith("#");
      case "nullable": {
        const types = [node.type ?? []].flat();
        return value === true
          ? types.length > 0
          : value === false && types.length > 0 && !types.includes("null");
      }
      case "formatMinimum":
      case "formatMaximum":
      case "formatExclusiveMinimum":
      case "formatExclusiveMaximum":
        return typeof value === "string" && ORDERED_FORMATS.has(node.format);
      case "$async":
        return !value;
      // Draft-04's `$id`. An `$id` that is still here was reached by a reference into data.
      case "id":
      case "$id":
        return false;
      default:
        return true;
    }
  }
}

function isPattern(source: string): boolean {
  try {
    return new RegExp(source, "u").unicode;
  } catch {
    return false;
  }
}
