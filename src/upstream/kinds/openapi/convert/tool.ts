import { essenceOf, isConcreteType, isJsonType } from "../media-types.js";
import type { Operation } from "../operation.js";
import { convertBody } from "./body.js";
import {
  ConversionError,
  objectOf,
  listOf,
  textOf,
  textsOf,
  type ApiDocument,
  type ApiObject,
} from "./document.js";
import { convertParameters, declaredParameters } from "./parameters.js";
import type { ReservedNames } from "./reserved.js";
import { plainText } from "./schema.js";

const MAX_DESCRIPTION_LENGTH = 1000;

/** An operation as the description has it. */
export interface DescribedOperation {
  readonly name: string;
  readonly method: string;
  /** From the origin's root. */
  readonly template: string;
  readonly route: string;
  readonly pathItem: ApiObject;
  readonly fields: ApiObject;
}

/** Throws a `ConversionError` if the operation cannot be a tool. */
export function convertOperation(
  document: ApiDocument,
  { name, method, template, route, pathItem, fields }: DescribedOperation,
  reserved: ReservedNames,
): { readonly tool: object; readonly operation: Operation } {
  const path = splitTemplate(template);
  const declared = declaredParameters(document, pathItem, fields);
  const inPath = path.filter((_, index) => index % 2 === 1);
  const converted = convertParameters(document, declared, inPath, reserved);
  const parameters = converted.map(([parameter]) => parameter);
  const [body, bodySchema] = convertBody(document, fields, declared) ?? [];
  const required = parameters.filter(({ isRequired }) => isRequired).map(({ argument }) => argument);
  if (body?.isRequired) required.push("body");
  const properties = Object.fromEntries(converted.map(([{ argument }, schema]) => [argument, schema]));
  const tool = {
    name,
    description: descriptionOf(fields) ?? `${method} ${template}`,
    inputSchema: {
      type: "object",
      properties: { ...properties, body: bodySchema },
      required: required.length > 0 ? required : undefined,
    },
    annotations: method === "GET" || method === "HEAD" ? { readOnlyHint: true } : undefined,
  };
  return { tool, operation: { method, path, route, parameters, body, accept: acceptOf(document, fields) } };
}

/** Some descriptions tell operations on one path apart by a fragment, or give a path a fixed query. */
function splitTemplate(template: string): string[] {
  const [path = ""] = template.split("#", 1);
  if (/(?:^|[/\\])(?:\.|%2e){1,2}(?:[/\\;?]|$)/i.test(path))
    throw new ConversionError('its path has a "." or ".." in it');
  if (/\?.*\{/s.test(path)) throw new ConversionError("its path has a parameter in a query");
  const encode = (text: string): string => encodeURI(Buffer.from(text).toString()).replaceAll("%25", "%");
  return path.split(/\{([^{}]+)\}/).map((piece, index) => (index % 2 === 0 ? encode(piece) : piece));
}

function descriptionOf({ summary, description, deprecated }: ApiObject): string | undefined {
  const [short = "", long = ""] = [summary, description].map((text) =>
    plainText(text, MAX_DESCRIPTION_LENGTH),
  );
  const lines = [deprecated === true ? "Deprecated." : "", long.startsWith(short) ? "" : short, long];
  return plainText(lines.join("\n"), MAX_DESCRIPTION_LENGTH);
}

/** JSON if the operation can give it. */
function acceptOf(document: ApiDocument, { produces, responses }: ApiObject): string {
  const success = Object.entries(objectOf(responses)).find(([status]) => status.startsWith("2"))?.[1];
  // A reply that is described in another document is no reason to give up the operation.
  const isLocal = textOf(objectOf(success).$ref)?.startsWith("#");
  const offered = document.isSwagger
    ? textsOf(listOf(produces ?? document.root.produces).slice(0, 100))
    : Object.keys(objectOf((isLocal ? document.resolve(success) : objectOf(success)).content));
  const types = offered.filter(isConcreteType);
  const best =
    types.find((type) => type === "application/json") ?? types.find((type) => isJsonType(essenceOf(type)));
  return `${best ?? types[0] ?? "application/json"}, */*;q=0.8`;
}
