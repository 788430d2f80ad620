import { randomUUID } from "node:crypto";
import type { Json } from "../../../json/json.js";
import type { HttpPayload } from "../http/request.js";
import { isConcreteType } from "./media-types.js";
import type { FormField, RequestBody } from "./operation.js";
import { addPairs, ArgumentError, itemsOf, joinedPairs, membersOf, textOf, type Pair } from "./styles.js";

/** Percent-encoding is slow, and would hold up other calls. */
const MAX_FORM_BYTES = 1024 * 1024;
const MAX_PARTS = 1000;
const UNDESCRIBED = { style: "form", explode: true, separator: ",", isFile: false, contentType: undefined };

interface Upload {
  readonly bytes: Buffer;
  readonly filename: string | undefined;
  readonly type: string | undefined;
}

/** Encodes the `body` argument. */
export function payloadOf(body: RequestBody, value: Json): HttpPayload {
  const { encoding, contentType: type } = body;
  if (value.get("_method")) checkFieldName("_method");
  if (encoding === "json") return { type, bytes: value.toBuffer() };
  if (encoding === "text") return { type, bytes: Buffer.from(textOf(value)) };
  if (encoding === "file") {
    const upload = uploadOf("body", value);
    return { type: upload.type ?? type, bytes: upload.bytes };
  }
  if (!value.isObject) throw new ArgumentError('"body" must be an object, with a member for each field');
  const described = new Map(body.fields.map((field) => [field.name, field]));
  const fields = membersOf(value).map(([name, member]): [FormField, Json] => [
    described.get(name) ?? { ...UNDESCRIBED, name },
    member,
  ]);
  if (encoding === "multipart") return multipart(fields);
  if (value.byteLength > MAX_FORM_BYTES)
    throw new ArgumentError(`a form may have at most ${MAX_FORM_BYTES} bytes`);
  const pairs: Pair[] = [];
  for (const [field, member] of fields) addPairs(pairs, field.name, member, field);
  for (const [name] of pairs) checkFieldName(name);
  if (pairs.reduce((sum, [name]) => sum + name.length, 0) > MAX_FORM_BYTES)
    throw new ArgumentError(`a form may have at most ${MAX_FORM_BYTES} bytes`);
  return { type, bytes: Buffer.from(joinedPairs(pairs)) };
}

function multipart(fields: readonly [FormField, Json][]): HttpPayload {
  const boundary = randomUUID();
  const pieces: Buffer[] = [];
  const addPart = (name: string, { bytes, filename, type }: Upload): void => {
    if (pieces.length === 3 * MAX_PARTS)
      throw new ArgumentError(`a form may have at most ${MAX_PARTS} parts`);
    const names = `name=${quoted(name)}${filename === undefined ? "" : `; filename=${quoted(filename)}`}`;
    const head = `Content-Disposition: form-data; ${names}\r\n${type ? `Content-Type: ${type}\r\n` : ""}`;
    pieces.push(Buffer.from(`--${boundary}\r\n${head}\r\n`), bytes, Buffer.from("\r\n"));
  };
  for (const [field, member] of fields) {
    const { name, isFile, contentType, explode, separator } = field;
    checkFieldName(name);
    const isList = member.isArray && (isFile || !contentType?.includes("json"));
    const items = isList ? itemsOf(member) : [member];
    if (isFile) {
      for (const { bytes, filename = name, type = contentType } of items.map((item) => uploadOf(name, item)))
        addPart(name, { bytes, filename, type: type ?? "application/octet-stream" });
      continue;
    }
    const type = contentType ?? (items[0]?.isObject ? "application/json" : undefined);
    const texts = items.map(textOf);
    for (const text of explode ? texts : [texts.join(separator)])
      addPart(name, { bytes: Buffer.from(text), filename: undefined, type });
  }
  const bytes = Buffer.concat([...pieces, Buffer.from(`--${boundary}--\r\n`)]);
  return { type: `multipart/form-data; boundary=${boundary}`, bytes };
}

function uploadOf(name: string, value: Json): Upload {
  const [text, base64, filename, type] = ["text", "base64", "filename", "contentType"].map(
    (key) => value.get(key)?.string,
  );
  if (text === undefined ? base64 === undefined : text && base64)
    throw new ArgumentError(`"${name}" is a file: give an object with either "text" or "base64"`);
  // Node would skip what is not base64, and send the rest.
  if (base64 && /[^\w+/=\s-]|=\s*[^=\s]/.test(base64))
    throw new ArgumentError(`the "base64" of "${name}" is not base64`);
  if (type && !isConcreteType(type))
    throw new ArgumentError(`the "contentType" of "${name}" is not a media type`);
  const bytes = base64 ? Buffer.from(base64, "base64") : Buffer.from(text ?? "");
  return { bytes, filename: filename || undefined, type: type || undefined };
}

/** Rails, Laravel and others take this field for the request's method. */
function checkFieldName(name: string): void {
  if (/^[_. ]method$/i.test(name)) throw new ArgumentError('"body" may not have a field named "_method"');
}

/** As browsers write it, and with no backslash that could escape the closing quote. */
function quoted(name: string): string {
  if (name.length > 1000) throw new ArgumentError("the name of a field or a file is too long");
  return `"${name.replace(/["\\\p{Cc}]/gu, encodeURIComponent)}"`;
}
