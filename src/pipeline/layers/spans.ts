import type { ServerConfig } from "../../config/config.js";
import type { Call, Layer, RoutedCall } from "../../protocol/call.js";
import { errorCode } from "../../protocol/jsonrpc.js";
import { isListing, isTaskMethod, mayAsk, withMeta } from "../../protocol/mcp.js";
import type { Outcome } from "../../protocol/outcome.js";
import {
  readTraceparent,
  traceContextOf,
  writeTraceparent,
  type TraceContext,
} from "../../telemetry/trace-context.js";
import type { Attributes, Span, Tracing } from "../../telemetry/tracing.js";
import { summaryOf } from "./observe.js";

// Spans follow OpenTelemetry's conventions for MCP. URIs and error messages are left out, as either may
// quote an argument.

/** A span for each request of a host. Its trace's id becomes the request's. */
export function serverSpans(tracing: Tracing): Layer {
  return async (call, next) => {
    const { host, params, trace } = call;
    const given = traceContextOf(call);
    const parent = given && readTraceparent(given.traceparent);
    const span = tracing.start("server", methodOf(call), parent, given?.tracestate);
    trace.traceId = span.ids.traceId;
    trace.traceparent = writeTraceparent(span.ids);
    const outcome = await next(call);
    // Until it has been routed, a name is any text that a host cared to send.
    end(span, call, trace.target && params.get("name")?.string, outcome, {
      "network.transport": host.headers ? "tcp" : "pipe",
      "client.address": host.address,
      "mcp.session.id": host.session,
    });
    return outcome;
  };
}

/** A span for each call to a server, which is told of it as its parent. */
export function clientSpans(tracing: Tracing, configOf: (server: string) => ServerConfig): Layer<RoutedCall> {
  return async (call, next) => {
    const { target, trace } = call;
    const given = traceContextOf(call);
    const parent = trace.traceparent === undefined ? undefined : readTraceparent(trace.traceparent);
    const span = tracing.start("client", methodOf(call), parent, given?.tracestate);
    let outcome: Outcome | undefined;
    try {
      return (outcome = await next(carrying(call, { ...given, traceparent: writeTraceparent(span.ids) })));
    } finally {
      end(span, call, target.name, outcome, addressOf(configOf(target.server)));
    }
  };
}

/** With tracing off: a context that came in headers goes into `_meta`, which every transport carries. */
export const passContext: Layer<RoutedCall> = (call, next) => {
  const given = call.host.headers?.traceparent === undefined ? undefined : traceContextOf(call);
  return next(given ? carrying(call, given) : call);
};

function carrying(call: RoutedCall, context: TraceContext): RoutedCall {
  return { ...call, params: withMeta(call.params, context) };
}

function methodOf({ method }: Call): string {
  const isKnown =
    mayAsk(method) || isListing(method) || isTaskMethod(method) || method === "completion/complete";
  return isKnown ? method : "_OTHER";
}

function end(
  span: Span,
  call: Call,
  name: string | undefined,
  outcome: Outcome | undefined,
  rest: Attributes,
): void {
  const method = methodOf(call);
  const tool = method === "tools/call" ? name : undefined;
  const prompt = method === "prompts/get" ? name : undefined;
  const code = outcome?.kind === "error" ? `${errorCode(outcome.error) ?? "_OTHER"}` : undefined;
  const summary = outcome ? summaryOf(outcome) : "internal";
  const hasFailed = !outcome || outcome.kind === "failed" || summary === "tool_error";
  const subject = tool ?? prompt;
  span.end(subject === undefined ? method : `${method} ${subject}`, {
    "mcp.method.name": method,
    "gen_ai.operation.name": method === "tools/call" ? "execute_tool" : undefined,
    "gen_ai.tool.name": tool,
    "gen_ai.prompt.name": prompt,
    "error.type": hasFailed ? summary : code,
    "rpc.response.status_code": code,
    "manifold.server": call.trace.target?.server,
    ...rest,
  });
}

function addressOf({ transport: { endpoint } }: ServerConfig): Attributes {
  if (!endpoint) return { "network.transport": "pipe" };
  // Which of several is used is decided further in.
  if (endpoint.urls) return { "network.transport": "tcp" };
  const { hostname, port, protocol } = new URL(endpoint.url);
  const usualPort = protocol === "https:" ? 443 : 80;
  return { "network.transport": "tcp", "server.address": hostname, "server.port": Number(port || usualPort) };
}
