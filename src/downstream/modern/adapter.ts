import { newCall, newHost, type RequestContext, type CallEvent } from "../../protocol/call.js";
import type { Cancellation } from "../../protocol/cancellation.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { LISTEN } from "../../protocol/mcp.js";
import type { Outcome } from "../../protocol/outcome.js";
import { shuttingDown } from "../activity.js";
import { CallNotifications } from "../call-notifications.js";
import type { Reply, GatewayService } from "../service.js";
import { modernAnswer, statusOf, urlDeclined } from "./answers.js";
import { readEnvelope } from "./envelope.js";
import { listen } from "./listen.js";

/** Serves one request of a modern host. */
export async function serveModern(
  service: GatewayService,
  request: rpc.Request,
  context: RequestContext,
  reply: Reply,
  cancellation: Cancellation,
  bodyBytes = 0,
): Promise<void> {
  const { id, method, params } = request;
  const { headers } = context;
  const envelope = readEnvelope(request, headers);
  if (!("profile" in envelope)) return reply.end(rpc.response(id, envelope), 400);
  const { profile, logs, name } = envelope;
  const host = newHost(context, context.session, profile, name);
  const finish = (outcome: Outcome): void => {
    const answer = modernAnswer(outcome, method, host, service.redact);
    reply.end(rpc.response(id, answer), statusOf(answer, outcome));
  };

  if (method === LISTEN) {
    const refusal = listen(service, host, request, reply, cancellation);
    return refusal && finish(refusal);
  }
  const declined = urlDeclined(request);
  if (declined) return reply.end(rpc.response(id, declined));
  const { activity } = service;
  // A retry with answers belongs to a call that is already running.
  if (activity.refusesCalls && !params.get("requestState")) return finish(shuttingDown());

  let notifications: CallNotifications | undefined;
  const emit = (event: CallEvent): void => {
    const message = (notifications ??= new CallNotifications(request, host)).of(event, logs);
    if (message) reply.send(message);
  };
  const running = activity.callStarted(cancellation);
  try {
    const outcome = await service.handle(
      newCall(host, method, params, {
        logs,
        emit,
        cancellation,
        bodyBytes,
        mirrorsParams: headers !== undefined,
      }),
    );
    if (cancellation.reason === "host") reply.end(undefined);
    else finish(activity.affordable(outcome, host.caller));
  } finally {
    activity.callEnded(running);
  }
}
