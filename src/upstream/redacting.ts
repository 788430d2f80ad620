import type { Json } from "../json/json.js";
import type { Message } from "../protocol/jsonrpc.js";
import type { Receiver } from "./kinds/transport.js";

export interface Redaction {
  /** For a JSON-RPC error, a tool's error or a log message. */
  diagnostic(json: Json): Json;
  /** For all else, where a secret that is also an ordinary word must be left alone. */
  content(json: Json): Json;
}

/** Hides the credentials that an upstream repeats. */
export function redacting(receiver: Receiver, redaction: Redaction): Receiver {
  return {
    receive: (message, requestId, status) =>
      receiver.receive(redactMessage(message, redaction), requestId, status),
    fail: (requestId, failure) => receiver.fail(requestId, failure),
    dropped: (failure) => receiver.dropped(failure),
    listening: (open, failure) => receiver.listening(open, failure),
    closed: (failure) => receiver.closed(failure),
  };
}

function redactMessage(message: Message, redaction: Redaction): Message {
  if (message.kind === "invalid") return message;
  if (message.kind !== "response") {
    const isLog = message.method === "notifications/message";
    const params = isLog ? redaction.diagnostic(message.params) : redaction.content(message.params);
    return params === message.params ? message : { ...message, params };
  }
  if (message.error) return { ...message, error: redaction.diagnostic(message.error) };
  const isError = message.result.get("isError")?.boolean;
  const result = isError ? redaction.diagnostic(message.result) : redaction.content(message.result);
  return result === message.result ? message : { ...message, result };
}
