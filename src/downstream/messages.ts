import type { Limits } from "../config/config.js";
import type { Host } from "../protocol/call.js";
import { peekMessage } from "../protocol/peek.js";
import { Json } from "../json/json.js";
import type { JsonReader } from "../json/reader.js";
import { JsonError } from "../json/scanner.js";
import { whyMessageTooLarge } from "../protocol/bounds.js";
import * as rpc from "../protocol/jsonrpc.js";
import { asLogLevel, META_VERSION, wantsLog, type LogWish } from "../protocol/mcp.js";
import type { Pieces } from "../json/pieces.js";

const MAX_BATCH = 100;

/** An error that answers no request in particular, unless an id is given. MCP has no null id. */
export function errorMessage(code: number, message: string, id?: Json): Json {
  return rpc.response(id, rpc.refusal(code, message));
}

export function tooLargeMessage({ maxRequestBytes }: Limits, id?: Json): Json {
  return errorMessage(
    rpc.INVALID_REQUEST,
    `The request is larger than limits.maxRequestBytes (${maxRequestBytes})`,
    id,
  );
}

/** Without its id, a host on a shared channel would wait for ever for a request that was past a limit. */
export function requestIdOf(message: Pieces): Json | undefined {
  const { id, isRequest } = peekMessage(message);
  return isRequest ? id : undefined;
}

export function invalidMessage({ problem, id }: rpc.Invalid): Json {
  return errorMessage(rpc.INVALID_REQUEST, `Invalid request: ${problem}`, id);
}

/** A host's message or batch of them, or else the error to send back. */
type HostInput = rpc.Message | rpc.Message[] | Json;

export function parseHostMessage(bytes: Pieces, reader: JsonReader): HostInput | Promise<HostInput> {
  try {
    const json = reader.readAnySize(bytes);
    if (!(json instanceof Promise)) return readHostInput(json, bytes);
    return json.then(
      (each) => readHostInput(each, bytes),
      (error: unknown) => unreadable(error, bytes),
    );
  } catch (error) {
    return unreadable(error, bytes);
  }
}

function unreadable(error: unknown, bytes: Pieces): Json {
  if (!(error instanceof JsonError)) throw error;
  if (error.problem === "depth") return errorMessage(rpc.INVALID_REQUEST, error.message, requestIdOf(bytes));
  return errorMessage(rpc.PARSE_ERROR, `Parse error: ${error.message}`);
}

function readHostInput(json: Json, bytes: Pieces): HostInput {
  if (!json.isArray) return readHostMessage(json, bytes);
  const batch = json.items(MAX_BATCH + 1);
  if (batch.length > 0 && batch.length <= MAX_BATCH) return batch.map((each) => readHostMessage(each));
  return errorMessage(rpc.INVALID_REQUEST, `A batch must hold between 1 and ${MAX_BATCH} messages`);
}

function readHostMessage(json: Json, bytes?: Pieces): rpc.Message {
  const problem = whyMessageTooLarge(json);
  if (!problem) return rpc.readMessage(json);
  return { kind: "invalid", id: requestIdOf(bytes ?? [json.toBuffer()]), problem };
}

export function hasModernEnvelope(message: rpc.Message): boolean {
  return "params" in message && message.params.get("_meta")?.get(META_VERSION) !== undefined;
}

/** To a host, the gateway is "this server", so its context would be that of every server behind it. */
export function questionFor({ endpoint }: Host, params: Json): Json {
  const asksForOthers = endpoint === undefined && params.get("includeContext")?.string === "thisServer";
  return asksForOthers ? params.with({ includeContext: "none" }) : params;
}

export function logNotification(params: Json, logs: LogWish): Json | undefined {
  return wantsLog(logs, asLogLevel(params.get("level")))
    ? rpc.notification("notifications/message", params)
    : undefined;
}
