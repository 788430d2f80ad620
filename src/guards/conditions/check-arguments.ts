import { unescape } from "node:querystring";
import type { SoughtKeys } from "./condition.js";
import { looseKey, MisfitError, pathTo, type ArgumentValue } from "./read-arguments.js";

type SchemaNode = Readonly<Record<string, unknown>>;

/** References and alternatives can multiply without end, so each value may meet only so many schemas. */
const MAX_STEPS = 1_000;

const looseNames = new WeakMap<object, ReadonlyMap<string, string>>();

/**
 * Throws a `MisfitError` unless arguments match a JSON Schema in their types, their choices and the spelling of
 * their keys. Those are what servers read loosely; the rest of the schema is for the server to enforce.
 * Keys that conditions look for must be spelt alike even where the schema is silent.
 */
export function checkArguments(args: ArgumentValue, root: unknown, sought: readonly SoughtKeys[]): void {
  function check(value: ArgumentValue, schemas: readonly unknown[], path: string): void {
    const fitting: SchemaNode[] = [];
    const budget = { steps: MAX_STEPS };
    for (const schema of schemas) {
      const expected = collect(value, schema, fitting, budget);
      if (expected !== undefined) throw new MisfitError(`${path} must be ${expected}`);
    }
    const among = (pick: (schema: SchemaNode) => unknown): unknown[] => {
      const found = fitting.map(pick).filter(isNode);
      // Which alternative is meant is not known, so what lies inside need fit only one.
      return found.length > 1 ? [{ anyOf: found }] : found;
    };
    if (Array.isArray(value))
      value.forEach((item, index) =>
        check(
          item,
          among((each) => itemOf(each, index)),
          pathTo(path, index),
        ),
      );
    if (!(value instanceof Map)) return;
    for (const [key, member] of value) {
      const declared = among(({ properties }) => own(properties, key));
      if (declared.length === 0) checkSpelling(key, fitting, path);
      const rest = ({ patternProperties, additionalProperties }: SchemaNode): unknown =>
        patternProperties ? undefined : additionalProperties;
      check(member, declared.length > 0 ? declared : among(rest), pathTo(path, key));
    }
  }

  function checkSpelling(key: string, schemas: readonly SchemaNode[], path: string): void {
    if (schemas.some(({ properties }) => own(properties, key) !== undefined)) return;
    const loose = looseKey(key);
    const named = sought.map(({ outer, inner }) => (path === "args" ? outer : inner));
    const meant =
      schemas.map(({ properties }) => isNode(properties) && namesIn(properties).get(loose)).find(Boolean) ||
      (!named.some((keys) => keys.includes(key)) &&
        named.map((keys) => namesIn(keys).get(loose)).find(Boolean));
    if (meant) throw new MisfitError(`${pathTo(path, key)} must be spelt "${meant}"`);
    const listing = schemas.filter(({ properties }) => isNode(properties));
    if (
      listing.length > 0 &&
      listing.every((each) => each.additionalProperties === false && !each.patternProperties)
    )
      throw new MisfitError(`${pathTo(path, key)} is not in the tool's inputSchema`);
  }

  /** Adds to `fitting` the schemas that speak of this value, or says what it should have been. */
  function collect(
    value: ArgumentValue,
    schema: unknown,
    fitting: SchemaNode[],
    budget: { steps: number },
  ): string | undefined {
    if (!isNode(schema) || fitting.includes(schema)) return undefined;
    if (--budget.steps < 0) throw new MisfitError("the tool's inputSchema is too intricate to check");
    const expected = expectedInstead(value, schema);
    if (expected !== undefined) return expected;
    const start = fitting.push(schema) - 1;
    const failed = (instead: string): string => ((fitting.length = start), instead);
    for (const part of [referent(root, schema.$ref), ...listIn(schema.allOf)]) {
      const instead = collect(value, part, fitting, budget);
      if (instead !== undefined) return failed(instead);
    }
    for (const options of [schema.anyOf, schema.oneOf]) {
      const insteads = listIn(options).map((option) => collect(value, option, fitting, budget));
      if (insteads.length > 0 && !insteads.includes(undefined))
        return failed([...new Set(insteads)].slice(0, 5).join(" or "));
    }
    return undefined;
  }

  check(args, [root], "args");
}

function expectedInstead(value: ArgumentValue, schema: SchemaNode): string | undefined {
  if (value === null && schema.nullable === true) return undefined;
  const types =
    typeof schema.type === "string"
      ? [schema.type]
      : listIn(schema.type).filter((type) => typeof type === "string");
  if (types.length > 0 && !types.some((type) => hasType(value, type))) return `of type ${types.join(" or ")}`;
  const choices = "const" in schema ? [schema.const] : listIn(schema.enum);
  if (choices.length === 0 || choices.includes(typeof value === "bigint" ? Number(value) : value))
    return undefined;
  if (typeof value === "object" && choices.some((choice) => choice instanceof Object)) return undefined;
  return `one of ${JSON.stringify(choices).slice(0, 200)}`;
}

function hasType(value: ArgumentValue, type: unknown): boolean {
  if (value === null) return type === "null";
  if (typeof value === "object") return type === (Array.isArray(value) ? "array" : "object");
  if (type === "integer") return typeof value === "bigint" || Number.isInteger(value);
  return type === (typeof value === "bigint" ? "number" : typeof value);
}

function itemOf({ prefixItems, items }: SchemaNode, index: number): unknown {
  return listIn(prefixItems)[index] ?? (Array.isArray(items) ? items[index] : items);
}

/** Only a pointer within the schema is followed. */
function referent(root: unknown, reference: unknown): unknown {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
  const steps = reference.split("/").slice(1);
  return steps.reduce(
    (at, step) => own(at, unescape(step).replaceAll("~1", "/").replaceAll("~0", "~")),
    root,
  );
}

function namesIn(holder: object): ReadonlyMap<string, string> {
  let names = looseNames.get(holder);
  if (!names) {
    const all = Array.isArray(holder)
      ? holder.filter((each) => typeof each === "string")
      : Object.keys(holder);
    looseNames.set(holder, (names = new Map(all.map((name) => [looseKey(name), name]))));
  }
  return names;
}

function own(holder: unknown, key: string): unknown {
  return isNode(holder) && Object.hasOwn(holder, key) ? holder[key] : undefined;
}

function isNode(value: unknown): value is SchemaNode {
  return typeof value === "object" && value !== null;
}

function listIn(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}
