export type Members = Record<string, unknown>;

/** Past this, a schema that refers to itself is followed no further. */
const MAX_DEPTH = 6;
const MAX_SKELETON_VALUES = 200;

export const isObject = (value: unknown): value is Members =>
  typeof value === "object" && value !== null && !Array.isArray(value);
/** A schema is an upstream's, and any part of it may have any shape. */
export const membersOf = (value: unknown): Members => (isObject(value) ? value : {});

/** A schema with its `$ref` followed, and a choice of one thing or null read as that thing. */
export function simplified(given: unknown, root: unknown): Members {
  let schema = membersOf(given);
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    const { $ref, anyOf, oneOf, allOf, ...own } = schema;
    const options = [anyOf ?? oneOf ?? allOf ?? []]
      .flat()
      .map(membersOf)
      .filter(({ type }) => type !== "null");
    if (typeof $ref === "string") schema = { ...pointedAt($ref, root), ...own };
    else if (options.length === 1) schema = { ...options[0], ...own };
    else if (options.length > 0 && options.every((each) => "const" in each))
      return { ...own, enum: options.map((each) => each.const) };
    else break;
  }
  return "const" in schema ? { ...schema, enum: [schema.const] } : schema;
}

/** Its one type other than null, if it has one. */
export function typeOf({ type, properties, items }: Members): unknown {
  const types = [type ?? (properties ? "object" : items && "array")].flat().filter((each) => each !== "null");
  return types.length === 1 ? types[0] : undefined;
}

/** A value of the right shape, to be filled in. */
export function skeletonOf(given: unknown, root: unknown): unknown {
  let values = 0;
  const build = (part: unknown, depth: number): unknown => {
    if (depth > MAX_DEPTH || ++values > MAX_SKELETON_VALUES) return undefined;
    const schema = simplified(part, root);
    if (Array.isArray(schema.enum)) return schema.enum[0];
    const [option] = [schema.anyOf ?? schema.oneOf].flat();
    switch (typeOf(schema)) {
      case "object":
        return Object.fromEntries(
          Object.entries(membersOf(schema.properties)).map(([name, each]) => [name, build(each, depth + 1)]),
        );
      case "array":
        return [build(schema.items, depth + 1)].filter((each) => each !== undefined);
      case "string":
        return schema.default ?? "";
      case "number":
      case "integer":
        return schema.default ?? 0;
      case "boolean":
        return schema.default ?? false;
      default:
        return option === undefined ? undefined : build(option, depth + 1);
    }
  };
  return build(given, 0);
}

function pointedAt(reference: string, root: unknown): Members {
  const [start, ...steps] = reference.split("/");
  if (start !== "#") return {};
  return steps.reduce<Members>(
    (at, step) => membersOf(at[step.replaceAll("~1", "/").replaceAll("~0", "~")]),
    membersOf(root),
  );
}
