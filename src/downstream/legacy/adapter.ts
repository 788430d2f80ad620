import { newCall } from "../../protocol/call.js";
import type { Cancellation } from "../../protocol/cancellation.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { asLogLevel, DISCOVER, featuresIn, isTaskMethod } from "../../protocol/mcp.js";
import { complete, failure, type Outcome } from "../../protocol/outcome.js";
import { shuttingDown } from "../activity.js";
import { invalidMessage } from "../messages.js";
import type { Reply, GatewayService } from "../service.js";
import { initializeResult, legacyAnswer } from "./answers.js";
import { Rounds } from "./rounds.js";
import type { LegacyHost } from "./session.js";

const DONE = complete(Json.EMPTY);

/** Serves one message of a legacy host. Hanging up is not a cancellation in this era. */
export async function serveLegacy(
  service: GatewayService,
  session: LegacyHost,
  message: rpc.Message,
  reply: Reply,
): Promise<void> {
  if (message.kind === "invalid") return reply.end(invalidMessage(message), 400);
  if (message.kind !== "request") {
    if (message.kind === "response") session.answered(message);
    else notified(service, session, message);
    return reply.end(undefined, 202);
  }
  const { activity } = service;
  const known = session.requests.start(message.id);
  const { cancellation } = known.member;
  const running = activity.callStarted(cancellation);
  try {
    const outcome =
      activity.refusesCalls && message.method !== "ping"
        ? shuttingDown()
        : await perform(service, session, message, reply, cancellation);
    if (cancellation.reason === "host") return reply.end(undefined);
    const kept = activity.affordable(outcome, session.host.caller);
    const answer = legacyAnswer(kept, message.method, session.version, service.redact);
    reply.end(rpc.response(message.id, answer instanceof Promise ? await answer : answer));
  } finally {
    session.requests.end(known);
    activity.callEnded(running);
  }
}

function notified(service: GatewayService, session: LegacyHost, { method, params }: rpc.Notification): void {
  if (method === "notifications/cancelled") session.cancel(params.get("requestId"));
  if (method === "notifications/roots/list_changed") service.update(session.host, { kind: "roots" });
}

function perform(
  service: GatewayService,
  session: LegacyHost,
  request: rpc.Request,
  reply: Reply,
  cancellation: Cancellation,
): Outcome | Promise<Outcome> {
  const { method, params } = request;
  switch (method) {
    case "initialize":
      return initialize(service, session);
    case "ping":
      return DONE;
    case "logging/setLevel": {
      const level = asLogLevel(params.get("level"));
      if (!level) return failure("invalid_params", 'Invalid params: "level" is not a log level');
      service.update(session.host, { kind: "log_level", level });
      return session.change({ logs: level });
    }
    case "resources/subscribe":
    case "resources/unsubscribe": {
      const uri = params.get("uri")?.string;
      if (uri === undefined) return failure("invalid_params", 'Invalid params: "uri" must be a string');
      if (method === "resources/subscribe") return session.subscribe(uri, cancellation);
      return session.change({ unsubscribe: uri });
    }
    default:
      if (method === DISCOVER || isTaskMethod(method))
        return failure("unknown_method", `Method not found: ${method}`);
      return new Rounds(service, session, request, reply, cancellation).run();
  }
}

async function initialize(service: GatewayService, session: LegacyHost): Promise<Outcome> {
  const outcome = await service.handle(newCall(session.host, DISCOVER, Json.EMPTY));
  if (outcome.kind !== "complete") return outcome;
  session.features = featuresIn(outcome.result);
  return complete(initializeResult(outcome.result, session.version));
}
