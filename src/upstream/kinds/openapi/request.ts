import { unescape } from "node:querystring";
import type { Json } from "../../../json/json.js";
import type { HttpRequest } from "../http/request.js";
import { payloadOf } from "./body.js";
import type { Conversion, Operation, Parameter } from "./operation.js";
import { matchRoute } from "./routes.js";
import { addPairs, ArgumentError, expanded, joinedPairs, type Pair } from "./styles.js";

/** Of the arguments outside the body. Servers refuse a request's head long before this. */
const MAX_HEAD_BYTES = 64 * 1024;
const ENCODED_SLASH = /%(?:25)*(?:2f|5c)/i;
const DOT_SEGMENT = /(?:^|[/\\]|%2f|%5c)(?:\.|%2e){1,2}(?:[/\\;]|%2f|%5c|$)/i;

export interface RequestRules extends Pick<Conversion, "routes" | "reservedQueryNames"> {
  /** The query of the entry's `url`, which goes with every request. */
  readonly baseQuery: string;
  /** Those that the config lets hold a "/" in the path. */
  readonly slashArguments: readonly string[];
}

const asItIs = (text: string): string => text;

/** Throws an `ArgumentError` unless the arguments make a request for this operation and no other. */
export function requestFor(
  operation: Operation,
  args: Json,
  rules: RequestRules,
): HttpRequest & { path: string } {
  checkNames(operation, args);
  const inPath = new Map<string, string>();
  const query: Pair[] = [];
  const cookies: Pair[] = [];
  const headers: Record<string, string> = { accept: operation.accept };
  let size = 0;
  for (const parameter of operation.parameters) {
    const { argument, name } = parameter;
    const value = args.get(argument);
    if (!value || value.isNull) {
      if (parameter.isRequired) throw new ArgumentError(`"${argument}" is required`);
      continue;
    }
    if ((size += value.byteLength) > MAX_HEAD_BYTES) throw headTooLarge();
    if (parameter.in === "path") inPath.set(name, pathValue(parameter, value, rules));
    else if (parameter.in === "header") headers[name.toLowerCase()] = headerValue(parameter, value);
    else if (parameter.in === "cookie") addPairs(cookies, name, value, { ...parameter, explode: false });
    else addToQuery(query, parameter, value, operation, rules);
  }
  if (cookies.length > 0) headers.cookie = joinedPairs(cookies, "; ");

  let path = operation.path[0]!;
  for (let index = 1; index < operation.path.length; index += 2)
    path += inPath.get(operation.path[index]!)! + operation.path[index + 1]!;
  if (inPath.size > 0) checkPath(path, operation, rules);
  for (const part of [rules.baseQuery, joinedPairs(query)])
    if (part) path += (path.includes("?") ? "&" : "?") + part;

  const body = args.get("body");
  const hasBody = operation.body && body && !body.isNull;
  if (!hasBody && operation.body?.isRequired) throw new ArgumentError('"body" is required');
  const payload = hasBody ? payloadOf(operation.body, body) : undefined;
  return { method: operation.method, path, headers, payload, isRest: true };
}

/** An argument that was left out in silence could turn a narrow request into a broad one. */
function checkNames({ parameters, body }: Operation, args: Json): void {
  if (!args.isObject) throw new ArgumentError("the arguments must be an object");
  const unknown = args.findKey((key) =>
    key === "body" ? !body : !parameters.some(({ argument }) => argument === key),
  );
  if (unknown === undefined) return;
  const known = [...parameters.map(({ argument }) => argument), ...(body ? ["body"] : [])];
  throw new ArgumentError(
    `there is no argument "${unknown.slice(0, 100)}"; it takes ${known.join(", ") || "none"}`,
  );
}

function pathValue(parameter: Parameter, value: Json, { slashArguments }: RequestRules): string {
  const { argument, takesSlashes } = parameter;
  const text = expanded(parameter.name, value, parameter);
  if (/^(?:%2F)*$/.test(text)) throw new ArgumentError(`"${argument}" may not be empty`);
  // A server that decodes it could reach a route that the description does not list.
  if (!takesSlashes && ENCODED_SLASH.test(text) && !slashArguments.includes(argument))
    throw new ArgumentError(
      `"${argument}" may not hold a slash, unless the server's "slashArguments" lists it`,
    );
  return text;
}

/** Many servers and proxies decode a path before they route it, so it is judged as they would see it. */
function checkPath(path: string, { method, route }: Operation, { routes }: RequestRules): void {
  const [encoded = ""] = path.split("?", 1);
  const decoded = encoded.includes("%") ? unescape(encoded) : encoded;
  if (DOT_SEGMENT.test(decoded))
    throw new ArgumentError('an argument in the path may not hold "." or ".." as a segment');
  if ((matchRoute(routes, method, decoded) ?? route) !== route)
    throw new ArgumentError("with these arguments, the path is that of another operation");
}

function headerValue(parameter: Parameter, value: Json): string {
  const text = expanded(parameter.name, value, parameter, asItIs);
  if (/[^\t -~]/.test(text)) throw new ArgumentError(`"${parameter.argument}" may hold only printable ASCII`);
  return text;
}

/** An exploded object names query parameters of its own, which must not stand in for others. */
function addToQuery(
  query: Pair[],
  parameter: Parameter,
  value: Json,
  operation: Operation,
  rules: RequestRules,
): void {
  const start = query.length;
  addPairs(query, parameter.name, value, parameter);
  if (!value.isObject && !value.isArray) return;
  let size = 0;
  for (const [name] of query.slice(start)) {
    if ((size += name.length) > MAX_HEAD_BYTES) throw headTooLarge();
    if (name === parameter.name || parameter.style === "deepObject") continue;
    const key = name.toLowerCase().split("[", 1)[0]!;
    const isTaken = (other: Parameter): boolean =>
      other !== parameter && other.in === "query" && other.name.toLowerCase() === key;
    // PHP reads a dot or a space in a name as an underscore.
    const isReserved = [key, key.replace(/[. ]/g, "_")].some((each) =>
      rules.reservedQueryNames.includes(each),
    );
    if (isReserved || operation.parameters.some(isTaken))
      throw new ArgumentError(`"${parameter.argument}" may not have a member named "${key}"`);
  }
}

function headTooLarge(): ArgumentError {
  return new ArgumentError(`the arguments outside "body" may have at most ${MAX_HEAD_BYTES} bytes`);
}
