import { createHash } from "node:crypto";
import type { ServerConfig } from "../config/config.js";
import type { Call, Host } from "../protocol/call.js";
import { traceContextOf } from "../telemetry/trace-context.js";

/** Headers that differ with every request, and say nothing of who is asking. */
const PER_REQUEST =
  /^(?:traceparent|tracestate|baggage|b3|x-b3-.*|(?:x-)?(?:request|correlation)-id|x-amzn-trace-id|x-cloud-trace-context)$/;

/** A server's `forwardHeaders`. Any but a tracing header may be a credential, and is treated as one. */
export class ForwardedHeaders {
  readonly #identifying: readonly string[];
  readonly #perRequest: readonly string[];

  constructor({ forwardHeaders }: ServerConfig) {
    this.#identifying = forwardHeaders.filter((name) => !PER_REQUEST.test(name));
    this.#perRequest = forwardHeaders.filter((name) => PER_REQUEST.test(name));
  }

  get identifies(): boolean {
    return this.#identifying.length > 0;
  }

  /** Those that go with everything on the host's connection. */
  forConnection(host: Host): Record<string, string> {
    return pickHeaders(host, this.#identifying);
  }

  /** Tells apart the connections of one caller. */
  keyOf(host: Host): string {
    if (!this.identifies) return "";
    return createHash("sha256")
      .update(JSON.stringify(this.forConnection(host)))
      .digest("base64url");
  }

  forCall(call: Call): Record<string, string> | undefined {
    const context = traceContextOf(call);
    return this.#perRequest.length > 0
      ? { ...pickHeaders(call.host, this.#perRequest), ...context }
      : context;
  }
}

export function pickHeaders({ headers }: Host, names: readonly string[]): Record<string, string> {
  return Object.fromEntries(
    names.flatMap((name) => (typeof headers?.[name] === "string" ? [[name, headers[name]]] : [])),
  );
}
