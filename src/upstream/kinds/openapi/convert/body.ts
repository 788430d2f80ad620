import { essenceOf, isConcreteType, isJsonType, isTextType } from "../media-types.js";
import type { FormField, RequestBody } from "../operation.js";
import { objectOf, listOf, textOf, textsOf, type ApiDocument, type ApiObject } from "./document.js";
import { schemaInParameter, styleOf } from "./parameters.js";
import { plainSchema, plainText, type PlainSchema } from "./schema.js";

const MAX_SCHEMA_BYTES = 16 * 1024;
const FORM = "application/x-www-form-urlencoded";
const MULTIPART = "multipart/form-data";
/** The first that an operation takes is used. */
const PREFERENCE: readonly RequestBody["encoding"][] = ["json", "multipart", "form", "text", "file"];

const FILE: PlainSchema = {
  type: "object",
  properties: {
    filename: { type: "string" },
    contentType: { type: "string" },
    text: { type: "string", description: "The file's content, if it is text." },
    base64: { type: "string", description: "Its content otherwise." },
  },
};

/** How an operation's body is sent, with the schema of the `body` argument. */
export function convertBody(
  document: ApiDocument,
  operation: ApiObject,
  declared: readonly ApiObject[],
): [RequestBody, PlainSchema] | undefined {
  const body = document.isSwagger
    ? swaggerBody(document, operation, declared)
    : document.resolve(operation.requestBody);
  const [chosen] = Object.entries(objectOf(body.content))
    .slice(0, 100)
    .map(([type, media]) => ({ type, media: objectOf(media), encoding: encodingOf(document, type, media) }))
    .sort((one, other) => rankOf(one) - rankOf(other));
  if (!chosen) return undefined;
  const { type, media, encoding } = chosen;
  let schema = encoding === "file" ? { ...FILE } : plainSchema(document, media.schema, MAX_SCHEMA_BYTES);
  if (encoding === "text" && schema.type !== "string")
    schema = { type: "string", description: `Text of the type ${essenceOf(type).slice(0, 100)}.` };
  schema.description = plainText(body.description, 1000) ?? schema.description;
  const fields = encoding === "form" || encoding === "multipart" ? formFields(document, media, schema) : [];
  if (encoding === "multipart") showFiles(schema, fields);
  const fallback = { json: "application/json", text: "text/plain" }[encoding as string];
  const contentType = isConcreteType(type) ? type : (fallback ?? "application/octet-stream");
  return [{ encoding, contentType, isRequired: body.required === true, fields }, schema];
}

function rankOf({ type, encoding }: { type: string; encoding: RequestBody["encoding"] }): number {
  return type === "application/json" ? -1 : PREFERENCE.indexOf(encoding);
}

function encodingOf(document: ApiDocument, type: string, media: unknown): RequestBody["encoding"] {
  const essence = essenceOf(type);
  if (essence === FORM) return "form";
  if (essence === MULTIPART) return "multipart";
  if (isJsonType(essence)) return "json";
  if (isTextType(essence)) return "text";
  const { schema } = objectOf(media);
  return essence === "*/*" && schema && !isBinary(document.resolve(schema)) ? "json" : "file";
}

/** In the shape of OpenAPI 3's `requestBody`. */
function swaggerBody({ root }: ApiDocument, operation: ApiObject, declared: readonly ApiObject[]): ApiObject {
  const types = textsOf(listOf(operation.consumes ?? root.consumes).slice(0, 100));
  const whole = declared.find((each) => each.in === "body");
  if (whole) {
    const content = (types.length > 0 ? types : ["*/*"]).map((type) => [
      type,
      { schema: whole.schema ?? {} },
    ]);
    return { ...whole, content: Object.fromEntries(content) };
  }
  const fields = declared.filter((each) => each.in === "formData");
  if (fields.length === 0) return {};
  const required = fields.filter((each) => each.required === true).map(({ name }) => name);
  const byName = (valueOf: (field: ApiObject) => ApiObject): ApiObject =>
    Object.fromEntries(fields.map((field) => [textOf(field.name), valueOf(field)]));
  const isMultipart = fields.some(isBinary) || (types.includes(MULTIPART) && !types.includes(FORM));
  const schema = { type: "object", properties: byName(schemaInParameter), required };
  const media = { schema, encoding: byName((field) => field) };
  return { required: required.length > 0, content: { [isMultipart ? MULTIPART : FORM]: media } };
}

function formFields(document: ApiDocument, media: ApiObject, { properties = {} }: PlainSchema): FormField[] {
  const root = document.resolve(media.schema);
  const parts = [
    root,
    ...listOf(root.allOf)
      .slice(0, 100)
      .map((part) => document.resolve(part)),
  ];
  return Object.keys(properties).map((name) => {
    const encoding = objectOf(objectOf(media.encoding)[name]);
    const contentType = textOf(encoding.contentType);
    return {
      ...styleOf(document, encoding, true),
      name,
      isFile: parts.some((part) => holdsFiles(document, objectOf(part.properties)[name])),
      contentType: contentType && isConcreteType(contentType) ? contentType : undefined,
    };
  });
}

/** A file, a list of files, or either of those or null. */
function holdsFiles(document: ApiDocument, property: unknown): boolean {
  const schema = document.resolve(property);
  return [schema, ...listOf(schema.anyOf ?? schema.oneOf).slice(0, 10)]
    .map((each) => document.resolve(each))
    .some((each) => isBinary(each) || isBinary(document.resolve(each.items)));
}

function isBinary({ type, format, contentMediaType, contentEncoding }: ApiObject): boolean {
  return type === "file" || format === "binary" || (contentMediaType !== undefined && !contentEncoding);
}

function showFiles({ properties }: PlainSchema, fields: readonly FormField[]): void {
  for (const { name } of fields.filter(({ isFile }) => isFile)) {
    const { description, items, anyOf } = properties![name]!;
    const isList = items ?? anyOf?.some((each) => each.items);
    properties![name] = { ...(isList ? { type: "array", items: FILE } : FILE), description };
  }
}
