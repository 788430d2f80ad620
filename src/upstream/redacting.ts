import type { Json } from "../json/json.js";
import type { Backpressure } from "../resilience/backpressure.js";
import type { Receiver } from "./kinds/transport.js";

/** A large value is redacted by a worker, and gives a promise. */
export interface Redaction {
  /** For a JSON-RPC error, a tool's error or a log message. */
  diagnostic(json: Json): Json | Promise<Json>;
  /** For all else, where a secret that is also an ordinary word must be left alone. */
  content(json: Json): Json | Promise<Json>;
}

/** Hides the credentials that an upstream repeats. */
export function redacting(receiver: Receiver, redaction: Redaction, backpressure: Backpressure): Receiver {
  return {
    receive(message, requestId, status) {
      if (message.kind === "invalid") return receiver.receive(message, requestId, status);
      const key = message.kind !== "response" ? "params" : message.error ? "error" : "result";
      const body = message.kind !== "response" ? message.params : (message.error ?? message.result);
      const isDiagnostic =
        message.kind === "response"
          ? key === "error" || body.get("isError")?.boolean
          : message.method === "notifications/message";
      const redacted = isDiagnostic ? redaction.diagnostic(body) : redaction.content(body);
      if (redacted === body) return receiver.receive(message, requestId, status);
      if (!(redacted instanceof Promise))
        return receiver.receive({ ...message, [key]: redacted }, requestId, status);
      backpressure.holdUntil(body.byteLength, redacted);
      receiver.expect(
        redacted.then((json) => receiver.receive({ ...message, [key]: json }, requestId, status)),
      );
    },
    fail: (requestId, failure) => receiver.fail(requestId, failure),
    dropped: (failure) => receiver.dropped(failure),
    listening: (open, failure) => receiver.listening(open, failure),
    expect: (work) => receiver.expect(work),
    closed: (failure) => receiver.closed(failure),
  };
}
