import type { Json } from "../json/json.js";
import type { HeaderParam } from "../protocol/call.js";

const ANNOTATION = "x-mcp-header";
const TOKEN = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;
const MIRRORED_TYPES: ReadonlySet<unknown> = new Set(["string", "integer", "boolean"]);
/** Keywords whose values are data, and keywords whose members are named schemas. */
const DATA_KEYWORDS: ReadonlySet<string> = new Set(["const", "default", "enum", "examples"]);
const NAMED_SCHEMAS: ReadonlySet<string> = new Set([
  "properties",
  "patternProperties",
  "dependentSchemas",
  "definitions",
  "$defs",
]);

interface Annotated {
  readonly schema: Record<string, unknown>;
  /** `undefined` unless it is reached through `properties` alone. */
  readonly path: readonly string[] | undefined;
}

function* annotated(node: unknown, path: readonly string[] | undefined): Generator<Annotated> {
  if (typeof node !== "object" || node === null) return;
  const schema = node as Record<string, unknown>;
  if (ANNOTATION in schema) yield { schema, path };
  for (const [keyword, value] of Object.entries(schema)) {
    if (DATA_KEYWORDS.has(keyword)) continue;
    if (!NAMED_SCHEMAS.has(keyword)) yield* annotated(value, undefined);
    else {
      for (const [name, inner] of Object.entries(value ?? {})) {
        yield* annotated(inner, keyword === "properties" && path ? [...path, name] : undefined);
      }
    }
  }
}

/** The parameters that a tool wants mirrored into headers, or what is wrong with its annotations. */
export function headerParamsOf(inputSchema: Json): HeaderParam[] | string {
  const text = inputSchema.toString();
  if (!text.includes(ANNOTATION) && !text.includes("\\u00")) return [];
  const params = new Map<string, HeaderParam>();
  for (const { schema, path } of annotated(JSON.parse(text), [])) {
    const name = schema[ANNOTATION];
    const types = [schema.type].flat().filter((type) => type !== "null");
    if (typeof name !== "string" || !TOKEN.test(name)) return `an ${ANNOTATION} is not a valid header name`;
    if (!path?.length) return `${ANNOTATION} "${name}" is not on a plain chain of properties`;
    if (types.length === 0 || !types.every((type) => MIRRORED_TYPES.has(type))) {
      return `${ANNOTATION} "${name}" is not on a string, an integer or a boolean`;
    }
    const header = `mcp-param-${name.toLowerCase()}`;
    if (params.has(header)) return `${ANNOTATION} "${name}" is used twice`;
    params.set(header, { header, path });
  }
  return [...params.values()];
}
