import { isRecord } from "../../../../util/is-record.js";
import { shortened } from "../../../../util/text.js";
import { ConversionError, type ApiDocument, type ApiObject } from "./document.js";
import { objectOf, listOf, textsOf } from "./document.js";

/** The part of JSON Schema that is written. It has no references. */
export interface PlainSchema {
  type?: string | string[];
  description?: string;
  properties?: Record<string, PlainSchema>;
  required?: string[];
  items?: PlainSchema;
  anyOf?: PlainSchema[];
  enum?: unknown[];
  [keyword: string]: unknown;
}

interface Detail {
  /** Of objects within objects. */
  readonly depth: number;
  readonly descriptionLength: number;
  readonly enumLength: number;
}

/** The first at which a schema fits is used. */
const DETAILS: readonly Detail[] = [
  { depth: 8, descriptionLength: 1000, enumLength: 1000 },
  { depth: 6, descriptionLength: 160, enumLength: 100 },
  { depth: 4, descriptionLength: 80, enumLength: 50 },
  { depth: 3, descriptionLength: 80, enumLength: 50 },
  { depth: 2, descriptionLength: 80, enumLength: 50 },
  { depth: 1, descriptionLength: 80, enumLength: 50 },
  { depth: 1, descriptionLength: 0, enumLength: 10 },
  { depth: 0, descriptionLength: 160, enumLength: 0 },
];
/** Of references, lists and combinators within each other. */
const MAX_NESTING = 40;
/** What each subschema counts for, even one that is merged away, so that the room bounds the work too. */
const NODE_SIZE = 16;

const TYPES: ReadonlySet<string> = new Set("array boolean integer null number object string".split(" "));
/** Validators refuse formats that they do not know. */
const FORMATS: ReadonlySet<unknown> = new Set(
  "date date-time duration email ipv4 ipv6 time uri uuid".split(" "),
);
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems"];
const BOUNDS = { minimum: "exclusiveMinimum", maximum: "exclusiveMaximum" };

const OUT_OF_ROOM = new ConversionError("out of room");

/** A schema that stands alone, in about `maxBytes`. What does not fit is left open, so nothing valid is refused. */
export function plainSchema(document: ApiDocument, schema: unknown, maxBytes: number): PlainSchema {
  for (const detail of DETAILS) {
    try {
      return new SchemaWriter(document, detail, maxBytes).write(schema, 0);
    } catch (error) {
      if (error !== OUT_OF_ROOM) throw error;
    }
  }
  return {};
}

/** Without links' addresses, images and runs of spaces, which are of no use to a model. */
export function plainText(markdown: unknown, length: number): string | undefined {
  if (typeof markdown !== "string" || length === 0) return undefined;
  const text = markdown
    .slice(0, 4 * length)
    .replace(/!?\[([^[\]]*)\]\([^()\s]*\)/g, "$1")
    .replace(/\s+/g, (space) => (space.includes("\n") ? "\n" : " "));
  return shortened(text.trim(), length) || undefined;
}

class SchemaWriter {
  /** The schemas that are being written, from the outermost in. */
  readonly #open = new Set<ApiObject>();

  constructor(
    private readonly document: ApiDocument,
    private readonly detail: Detail,
    private room: number,
  ) {}

  write(schema: unknown, depth: number): PlainSchema {
    this.#spend(NODE_SIZE);
    if (!isRecord(schema)) return {};
    if (this.#open.has(schema) || this.#open.size > MAX_NESTING) {
      const description = this.#open.has(schema)
        ? "Recursive: shaped like the one that holds it."
        : undefined;
      return this.#counted({ ...typed(typesOf(schema)), description });
    }
    this.#open.add(schema);
    let plain = this.#own(schema, depth);
    if (typeof schema.$ref === "string")
      plain = merged(plain, this.write(this.document.targetOf(schema.$ref), depth));
    for (const part of listOf(schema.allOf)) plain = merged(plain, this.write(part, depth));
    // Alternatives that have lost detail may overlap, which "oneOf" would not allow.
    const choices = listOf(schema.oneOf ?? schema.anyOf).map((choice) => this.write(choice, depth));
    if (choices.length > 0) plain = merged(plain, choices.length === 1 ? choices[0]! : { anyOf: choices });
    this.#open.delete(schema);
    if (plain.properties && plain.required) plain.required = this.#withoutReadOnly(plain.required, schema);
    return schema.nullable === true || schema["x-nullable"] === true ? orNull(plain) : plain;
  }

  #own(schema: ApiObject, depth: number): PlainSchema {
    const types = typesOf(schema);
    const plain = this.#counted({ ...typed(types), ...this.#scalarKeywords(schema) });
    if (types.includes("array") && isRecord(schema.items)) plain.items = this.write(schema.items, depth);
    if (depth >= this.detail.depth) return plain;
    if (isRecord(schema.properties)) {
      const properties: [string, PlainSchema][] = [];
      for (const name in schema.properties) {
        const property = schema.properties[name];
        this.#spend(name.length + 4);
        // Validators throw at a name with half of a character.
        if (!this.#isReadOnly(property) && !/\p{Cs}/u.test(name))
          properties.push([name, this.write(property, depth + 1)]);
      }
      plain.properties = Object.fromEntries(properties);
    }
    this.#spend(listOf(schema.required).length);
    const required = [...new Set(textsOf(schema.required))];
    if (required.length > 0) Object.assign(plain, this.#counted({ required }));
    if (isRecord(schema.additionalProperties))
      plain.additionalProperties = this.write(schema.additionalProperties, depth + 1);
    return plain;
  }

  #scalarKeywords(schema: ApiObject): PlainSchema {
    const { format, pattern } = schema;
    const plain: PlainSchema = { description: plainText(schema.description, this.detail.descriptionLength) };
    const values = "const" in schema ? [schema.const] : listOf(schema.enum);
    if (values.length > 0 && values.length <= this.detail.enumLength && values.every(isExactScalar))
      plain.enum = [...new Set(values)];
    if (isExactScalar(schema.default) && schema.default !== null) plain.default = schema.default;
    if (FORMATS.has(format)) plain.format = format;
    if (format === "byte" || schema.contentEncoding === "base64") plain.contentEncoding = "base64";
    if (isPattern(pattern)) plain.pattern = pattern;
    for (const key of COUNTS)
      if (Number.isSafeInteger(schema[key]) && Number(schema[key]) > 0) plain[key] = schema[key];
    for (const [key, exclusive] of Object.entries(BOUNDS)) {
      if (isExactNumber(schema[key])) plain[schema[exclusive] === true ? exclusive : key] = schema[key];
      if (isExactNumber(schema[exclusive])) plain[exclusive] = schema[exclusive];
    }
    return plain;
  }

  #isReadOnly(property: unknown): boolean {
    const { readOnly, $ref } = objectOf(property);
    return (
      (readOnly ?? (typeof $ref === "string" && objectOf(this.document.targetOf($ref)).readOnly)) === true
    );
  }

  /** A property that is read-only is required in replies alone. */
  #withoutReadOnly(required: readonly string[], schema: ApiObject): string[] | undefined {
    const rest = required.filter((name) => !this.#isReadOnly(objectOf(schema.properties)[name]));
    return rest.length > 0 ? rest : undefined;
  }

  #counted(plain: PlainSchema): PlainSchema {
    for (const text of [plain.default, ...(plain.enum ?? []), ...(plain.required ?? [])])
      if (typeof text === "string" && text.length > this.room) throw OUT_OF_ROOM;
    this.#spend(Math.max(0, Buffer.byteLength(JSON.stringify(plain)) - NODE_SIZE));
    return plain;
  }

  #spend(bytes: number): void {
    if ((this.room -= bytes) < 0) throw OUT_OF_ROOM;
  }
}

function typesOf({ type, properties, items }: ApiObject): string[] {
  const written = Array.isArray(type) ? textsOf(type.slice(0, TYPES.size)) : textsOf([type]);
  const types = [...new Set(written.map((each) => (each === "file" ? "string" : each)))];
  if (types.length === 0) return isRecord(properties) ? ["object"] : isRecord(items) ? ["array"] : [];
  return types.every((each) => TYPES.has(each)) ? types : [];
}

/** Hosts refuse an array with no "items". */
function typed(types: string[]): PlainSchema {
  return { type: types.length > 1 ? types : types[0], items: types.includes("array") ? {} : undefined };
}

/** What both schemas say. Where they disagree, the first wins. */
function merged(first: PlainSchema, second: PlainSchema): PlainSchema {
  const both = { ...second };
  for (const key in first) if (first[key] !== undefined) both[key] = first[key];
  if (first.required && second.required)
    both.required = [...new Set([...first.required, ...second.required])];
  if (first.items && second.items) both.items = merged(first.items, second.items);
  if (first.properties && second.properties) {
    const properties = new Map(Object.entries(first.properties));
    for (const [name, property] of Object.entries(second.properties))
      properties.set(name, merged(properties.get(name) ?? {}, property));
    both.properties = Object.fromEntries(properties);
  }
  return both;
}

function orNull(plain: PlainSchema): PlainSchema {
  if (plain.type) plain.type = plain.type === "null" ? "null" : [...new Set([plain.type, "null"].flat())];
  if (plain.enum) plain.enum = [...new Set([...plain.enum, null])];
  if (plain.anyOf) plain.anyOf = [...plain.anyOf, { type: "null" }];
  return plain;
}

/** A larger number may have been rounded when it was parsed. */
function isExactNumber(value: unknown): boolean {
  return typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER;
}

function isExactScalar(value: unknown): boolean {
  return value === null || typeof value === "string" || typeof value === "boolean" || isExactNumber(value);
}

function isPattern(source: unknown): boolean {
  try {
    return typeof source === "string" && source.length <= 200 && new RegExp(source, "u").unicode;
  } catch {
    return false;
  }
}
