import { Json } from "../json/json.js";

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

export interface Request {
  readonly kind: "request";
  readonly id: Json;
  readonly method: string;
  readonly params: Json;
}

export interface Notification {
  readonly kind: "notification";
  readonly method: string;
  readonly params: Json;
}

/** The answer to a request: exactly one of the two. */
export type Answer =
  | { readonly result: Json; readonly error?: undefined }
  | { readonly result?: undefined; readonly error: Json };

export type Response = Answer & { readonly kind: "response"; readonly id: Json | undefined };

export interface Invalid {
  readonly kind: "invalid";
  readonly id: Json | undefined;
  readonly problem: string;
}

export type Message = Request | Notification | Response | Invalid;

const VERSION = Json.of("2.0");

export function readMessage(json: Json): Message {
  const givenId = json.get("id");
  const id = givenId?.isNumber || givenId?.isString ? givenId : undefined;
  if (json.get("jsonrpc")?.string !== "2.0")
    return invalid(id, 'a message is an object with "jsonrpc": "2.0"');
  const method = json.get("method")?.string;
  if (method === undefined) {
    const error = json.get("error");
    if (error?.isObject) return { kind: "response", id, error };
    const result = json.get("result");
    if (result?.isObject) return { kind: "response", id, result };
    return invalid(id, 'a message needs a "method" string, or a "result" or "error" object');
  }
  const givenParams = json.get("params");
  const params = givenParams === undefined || givenParams.isNull ? Json.EMPTY : givenParams;
  if (!params.isObject) return invalid(id, '"params" must be an object');
  if (givenId === undefined) return { kind: "notification", method, params };
  return id ? { kind: "request", id, method, params } : invalid(id, '"id" must be a string or a number');
}

function invalid(id: Json | undefined, problem: string): Invalid {
  return { kind: "invalid", id, problem };
}

export function request(id: number | string, method: string, params: Json): Json {
  return Json.of({ jsonrpc: VERSION, id, method, params });
}

export function notification(method: string, params?: unknown): Json {
  return Json.of({ jsonrpc: VERSION, method, params });
}

export function response(id: Json | undefined, { result, error }: Answer): Json {
  return Json.of({ jsonrpc: VERSION, id, result, error });
}

export function refusal(code: number, message: string, data?: unknown): { readonly error: Json } {
  return { error: Json.of({ code, message, data }) };
}

export function errorCode(error: Json): number | undefined {
  return error.get("code")?.number;
}

/** Tells `1` from `"1"`, but not two spellings of one string. */
export function idKey(id: Json): string {
  return id.isString ? `"${id.string}` : id.toString();
}
