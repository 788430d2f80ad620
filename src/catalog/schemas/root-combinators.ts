import { Json } from "../../json/json.js";
import { isNode, MAX_PATH_LENGTH, resolvePointer, walk, type Node } from "./tree.js";

/** What model APIs refuse at the root of an input schema. */
export const COMBINATORS = ["allOf", "anyOf", "oneOf", "not"] as const;
const CONDITIONAL = ["if", "then", "else"] as const;
const MAX_MERGED = 32;
const MERGEABLE: ReadonlySet<string> = new Set(["type", "properties", "required", "title", "description"]);

/** Says the same without a combinator at the root, where that can be done. Says whether anything changed. */
export function removeRootCombinators(root: Node): boolean {
  if (!COMBINATORS.some((keyword) => keyword in root) || dependsOnLayout(root)) return false;
  let isChanged = false;
  for (const keyword of ["allOf", "anyOf", "oneOf"]) isChanged = merge(root, keyword) || isChanged;
  return makeConditional(root) || isChanged;
}

/** Whether a reference could lead elsewhere, or a neighbour be read otherwise, once the keywords have moved. */
function dependsOnLayout(root: Node): boolean {
  let depends = "$ref" in root || /draft-0[346]/.test(typeof root.$schema === "string" ? root.$schema : "");
  walk(root, (node) => {
    const { $ref = "#" } = node;
    depends ||= node !== root && "$id" in node;
    depends ||= typeof $ref !== "string" || !/^#($|\/(\$defs|definitions|properties)\/)/.test($ref);
  });
  return depends;
}

/** Branches that all apply, and only add properties, become part of the root. */
function merge(root: Node, keyword: string): boolean {
  const branches = root[keyword];
  if (!Array.isArray(branches) || branches.length > MAX_MERGED) return false;
  if (keyword !== "allOf" && branches.length !== 1) return false;
  // It would stop applying to the properties that move beside it.
  if ((root.additionalProperties ?? true) !== true) return false;
  const properties = new Map(Object.entries(root.properties ?? {}));
  const required = new Set(root.required as unknown[] | undefined);
  let { description } = root;
  for (const given of branches as unknown[]) {
    const isReference = isNode(given) && typeof given.$ref === "string" && Object.keys(given).length === 1;
    const branch = isReference ? resolvePointer(root, given.$ref as string) : given;
    if (!isNode(branch) || !Object.keys(branch).every((key) => MERGEABLE.has(key))) return false;
    const { type = "object", properties: more = {}, required: names = [] } = branch;
    if (type !== "object" || !isNode(more) || !Array.isArray(names)) return false;
    description ??= branch.description;
    if ((branch.description ?? description) !== description) return false;
    for (const [name, schema] of Object.entries(more)) {
      if (properties.has(name) && !isSame(properties.get(name), schema)) return false;
      properties.set(name, schema);
    }
    for (const name of names) required.add(name);
  }
  delete root[keyword];
  root.properties = Object.fromEntries(properties);
  if (required.size > 0) root.required = [...required];
  if (description !== undefined) root.description = description;
  return true;
}

/**
 * Rules about properties that the root declares, such as "one of these is required", move under a condition that
 * always holds. Branches that bring properties of their own stay, as a host that drops `then` would lose those.
 */
function makeConditional(root: Node): boolean {
  const moved = COMBINATORS.filter((keyword) => keyword in root);
  // Hosts must get a schema's own condition where it stands, as the conformance suite checks.
  if (moved.length === 0 || CONDITIONAL.some((keyword) => keyword in root)) return false;
  const rules = Object.fromEntries(moved.map((keyword) => [keyword, root[keyword]]));
  const declared = isNode(root.properties) ? root.properties : {};
  let bringsProperties = false;
  walk(rules, ({ $ref, properties }, at) => {
    if (at.length <= MAX_PATH_LENGTH && at.includes("/properties/")) return;
    const names = isNode(properties) ? Object.keys(properties) : [];
    bringsProperties ||= $ref !== undefined || names.some((name) => !Object.hasOwn(declared, name));
  });
  if (bringsProperties) return false;
  for (const keyword of moved) delete root[keyword];
  // oxlint-disable-next-line unicorn/no-thenable -- the keyword of JSON Schema
  Object.assign(root, { if: { type: "object" }, then: rules });
  return true;
}

function isSame(one: unknown, other: unknown): boolean {
  return one === other || Json.of(one).toString() === Json.of(other).toString();
}
