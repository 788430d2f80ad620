import { isRecord } from "../../../../util/is-record.js";
import { essenceOf, isJsonType } from "../media-types.js";
import type { Parameter, Style } from "../operation.js";
import { ConversionError, objectOf, listOf, textOf, type ApiDocument, type ApiObject } from "./document.js";
import type { ReservedNames } from "./reserved.js";
import { plainSchema, plainText, type PlainSchema } from "./schema.js";

const MAX_PARAMETERS = 500;
const MAX_SCHEMA_BYTES = 4096;
const PLACES: readonly Parameter["in"][] = ["path", "query", "header", "cookie"];
const PATH_NAME = /(?:path|(?:^|[_-])(?:dir|branch|ref|tag|basehead))(?:[_-]?name)?$/i;
/** By OpenAPI 3's `style`, and by Swagger's `collectionFormat`. */
const SEPARATORS: ReadonlyMap<unknown, string> = new Map([
  ["spaceDelimited", " "],
  ["pipeDelimited", "|"],
  ["ssv", " "],
  ["pipes", "|"],
  ["tsv", "\t"],
]);

/** An operation's parameters, and those of its path that it does not replace. */
export function declaredParameters(
  document: ApiDocument,
  pathItem: ApiObject,
  operation: ApiObject,
): ApiObject[] {
  const lists = [listOf(pathItem.parameters), listOf(operation.parameters)];
  if (lists[0]!.length + lists[1]!.length > MAX_PARAMETERS)
    throw new ConversionError(`it has more than ${MAX_PARAMETERS} parameters`);
  const all = lists.flat().map((each) => document.resolve(each));
  if (all.some((each) => !textOf(each.name) && each.in !== "body"))
    throw new ConversionError("one of its parameters has no name");
  const keyOf = ({ in: place, name }: ApiObject): string =>
    `${textOf(place)} ${place === "header" ? textOf(name)!.toLowerCase() : textOf(name)}`;
  return [...new Map(all.map((each) => [keyOf(each), each])).values()];
}

/** Each parameter that an argument may set, with that argument's schema. */
export function convertParameters(
  document: ApiDocument,
  declared: readonly ApiObject[],
  inPath: readonly string[],
  reserved: ReservedNames,
): [Parameter, PlainSchema][] {
  const pathParameters = [...new Set(inPath)].map(
    (name): ApiObject =>
      declared.find((each) => each.in === "path" && textOf(each.name) === name) ?? { in: "path", name },
  );
  const taken = new Set(["body"]);
  return [...pathParameters, ...declared.filter((each) => each.in !== "path")].flatMap((fields) => {
    const place = PLACES.find((each) => each === fields.in);
    const name = textOf(fields.name)!;
    if (!place || reserved.has(place, name)) return [];
    const [mediaType = "", media] = Object.entries(objectOf(fields.content))[0] ?? [];
    const given = fields.schema ?? objectOf(media).schema ?? schemaInParameter(fields);
    const schema = plainSchema(document, given, MAX_SCHEMA_BYTES);
    schema.description = plainText(fields.description, 1000) ?? schema.description;
    const style = styleOf(document, fields, place === "query" || place === "cookie");
    const parameter: Parameter = {
      ...style,
      style: isJsonType(essenceOf(mediaType)) ? "json" : style.style,
      argument: argumentName(name, place, taken),
      name,
      in: place,
      isNumeric: schema.type === "integer" || schema.type === "number",
      isRequired: place === "path" || fields.required === true,
      takesSlashes: place === "path" && takesSlashes(name, fields, schema),
    };
    return [[parameter, schema] as [Parameter, PlainSchema]];
  });
}

/** Whether the description shows that a value is a path of its own, such as a file's or a branch's. */
function takesSlashes(name: string, fields: ApiObject, { type, description = "" }: PlainSchema): boolean {
  if (type === "integer" || type === "number") return false;
  return (
    fields["x-multi-segment"] === true ||
    fields.allowReserved === true ||
    PATH_NAME.test(name.replace(/([a-z])([A-Z])/g, "$1_$2")) ||
    /\b(?:encoded|file) path\b|\bbranch\b/i.test(description)
  );
}

/** Swagger has a schema's keywords in the parameter itself. */
export function schemaInParameter(parameter: ApiObject): ApiObject {
  return { ...parameter, type: parameter.type ?? (isRecord(parameter.items) ? "array" : "string") };
}

export function styleOf({ isSwagger }: ApiDocument, fields: ApiObject, isForm: boolean): Style {
  const { collectionFormat, explode } = fields;
  const style = textOf(fields.style)?.slice(0, 20) ?? (isForm ? "form" : "simple");
  return {
    style,
    explode: isSwagger
      ? collectionFormat === "multi"
      : typeof explode === "boolean"
        ? explode
        : style === "form",
    separator: SEPARATORS.get(collectionFormat ?? style) ?? ",",
  };
}

/** One that model APIs accept, and that differs from the others in more than case. */
function argumentName(name: string, place: string, taken: Set<string>): string {
  const words = name
    .slice(0, 200)
    .split(/[^\w.-]+/)
    .filter(Boolean);
  const plain =
    words
      .join("_")
      .replace(/^__proto__$/, "proto")
      .slice(0, 64) || place;
  let argument = plain;
  for (let count = 1; taken.has(argument.toLowerCase()); count++)
    argument = `${plain.slice(0, 50)}_${place}${count > 1 ? count : ""}`;
  taken.add(argument.toLowerCase());
  return argument;
}
