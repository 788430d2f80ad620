import type { HeaderParam, Headers } from "./call.js";
import type { Json } from "../json/json.js";
import { isTaskMethod } from "./mcp.js";

const ENCODED = /^=\?base64\?(.*)\?=$/s;
const SAFE_AS_IT_IS = /^(?:[!-~](?:[ -~]*[!-~])?)?$/;

export function encodeHeaderValue(value: string): string {
  if (SAFE_AS_IT_IS.test(value) && !ENCODED.test(value)) return value;
  return `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

/** `undefined` if the header is absent or malformed. */
export function decodeHeaderValue(header: string | string[] | undefined): string | undefined {
  if (typeof header !== "string" || /[^\t -~]/.test(header)) return undefined;
  const encoded = ENCODED.exec(header)?.[1];
  if (encoded === undefined) return header;
  const decoded = Buffer.from(encoded, "base64").toString();
  return Buffer.from(decoded).toString("base64") === encoded ? decoded : undefined;
}

/** The parameter that `Mcp-Name` mirrors for this method. */
export function nameParamOf(method: string): string | undefined {
  if (method === "tools/call" || method === "prompts/get") return "name";
  if (method === "resources/read") return "uri";
  return isTaskMethod(method) ? "taskId" : undefined;
}

function argumentAt(params: Json, path: readonly string[]): Json | undefined {
  return path.reduce((value, key) => value?.get(key), params.get("arguments"));
}

function headerText(value: Json | undefined): string | undefined {
  if (!value?.isNumber) return value?.string ?? value?.boolean?.toString();
  return Number.isSafeInteger(value.number) ? String(value.number) : value.toString();
}

export function addParamHeaders(
  headers: Record<string, string>,
  mirrored: readonly HeaderParam[],
  params: Json,
): void {
  for (const { header, path } of mirrored) {
    const text = headerText(argumentAt(params, path));
    if (text !== undefined) headers[header] = encodeHeaderValue(text);
  }
}

/** The first parameter whose header does not say what the arguments say. */
export function mismatchedParam(
  headers: Headers,
  mirrored: readonly HeaderParam[],
  params: Json,
): HeaderParam | undefined {
  return mirrored.find(({ header, path }) => {
    const value = argumentAt(params, path);
    const expected = headerText(value);
    if (expected === undefined) return headers[header] !== undefined;
    const given = decodeHeaderValue(headers[header]);
    if (given === expected) return false;
    return !(/^-?\d+(\.\d+)?$/.test(given ?? "") && Number(given) === value?.number);
  });
}
