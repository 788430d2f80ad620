import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { ignore, type RequestContext } from "../../protocol/call.js";
import type { Caller } from "../../protocol/caller.js";
import { Cancellation } from "../../protocol/cancellation.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { LEGACY_VERSIONS, MODERN_VERSION } from "../../protocol/mcp.js";
import type { Failure } from "../../protocol/outcome.js";
import type { Pieces } from "../../json/pieces.js";
import type { Log } from "../../telemetry/log.js";
import { serveLegacy } from "../legacy/adapter.js";
import { serveBatch } from "../legacy/batch.js";
import { Session, type LegacyHost } from "../legacy/session.js";
import { SessionlessHosts } from "../legacy/sessionless.js";
import { Sessions, type SessionStorage } from "../legacy/sessions.js";
import { hasModernEnvelope, invalidMessage, parseHostMessage } from "../messages.js";
import { serveModern } from "../modern/adapter.js";
import type { Reply, GatewayService } from "../service.js";
import { Admission, isWork } from "./admission.js";
import { BodyReader } from "./body-reader.js";
import { refuse, type RequestGuard } from "./request-guard.js";
import type { Sender } from "./refusals.js";
import { acceptedBy, busyMessage, Replies, sendBusy, sendJson } from "./reply.js";

const MCP_PATH = /^\/mcp(?:\/([^/?]+))?\/?(?:\?|$)/;
const NO_SESSION = "Session not found: send initialize again";
const NO_REPLY: Readonly<Reply> = {
  send: () => false,
  end: ignore,
  stream: () => false,
  onHangUp: undefined,
};

/** Streamable HTTP at `/mcp` and `/mcp/<server>`, for both eras. Plain `node:http`, as every call comes through. */
export class McpEndpoint {
  readonly #sessions: Sessions;
  readonly #sessionless: SessionlessHosts;
  readonly #bodyReader: BodyReader;
  readonly #replies: Replies;

  constructor(
    private readonly service: GatewayService,
    storage: SessionStorage,
    private readonly log: Log,
    /** Is told of each request that has been turned away for its credential. */
    private readonly refused: (response: ServerResponse, sender: Sender) => void,
  ) {
    this.#sessions = new Sessions(service, storage);
    this.#sessionless = new SessionlessHosts(service.clock, log);
    service.activity.countSessions = () => this.#sessions.size;
    this.#bodyReader = new BodyReader(service.limits, service.clock);
    this.#replies = new Replies(service.limits, service.clock, service.activity.bytes);
  }

  /** Says whether the path is one of its own. */
  serve(request: IncomingMessage, response: ServerResponse, requestGuard: RequestGuard): boolean {
    const match = MCP_PATH.exec(request.url ?? "");
    if (!match) return false;
    const name = match[1];
    const address = request.socket.remoteAddress;
    const caller = requestGuard.identify(request, response, name === undefined ? "/mcp" : `/mcp/${name}`);
    if (caller instanceof Promise)
      this.#guard(
        response,
        caller.then((each) => this.#serve(request, response, each, name, address)),
      );
    else this.#serve(request, response, caller, name, address);
    return true;
  }

  /** Settles when every answer has left. */
  close(): Promise<void> {
    this.#sessions.close();
    this.#bodyReader.close();
    return this.#replies.close();
  }

  #guard(response: ServerResponse, work: Promise<void>, admission?: Admission): void {
    work.then(
      () => admission?.release(),
      (error: unknown) => {
        admission?.release();
        this.log.error("a request failed inside the gateway", { error });
        response.destroy();
      },
    );
  }

  #serve(
    request: IncomingMessage,
    response: ServerResponse,
    caller: Caller | undefined,
    name: string | undefined,
    address: string | undefined,
  ): void {
    if (!caller) return this.refused(response, { address });
    const kind = name === undefined ? undefined : this.service.endpointKind(name, caller);
    if (name !== undefined && !kind) return refuse(response, 404, "No server or view has that name");
    const [endpoint, view] = kind === "view" ? [undefined, name] : [name, undefined];
    const context = { caller, endpoint, view, headers: request.headers, address };
    if (request.method === "POST") {
      const admission = new Admission(caller.id, this.service.activity);
      // It is not released when the response closes: a legacy host's call goes on after it has hung up.
      return this.#bodyReader.read(request, response, admission, (body) =>
        this.#guard(response, this.#post(context, response, body, admission), admission),
      );
    }
    const hasSession = request.headers["mcp-session-id"] !== undefined;
    if (hasSession && request.method === "GET")
      return this.#guard(response, this.#openStream(context, response));
    if (hasSession && request.method === "DELETE")
      return this.#guard(response, this.#endSession(context, response));
    response.setHeader("allow", hasSession ? "GET, POST, DELETE" : "POST");
    refuse(response, 405, "This is a Streamable HTTP endpoint: POST to it. GET and DELETE need a session");
  }

  async #post(
    context: RequestContext,
    response: ServerResponse,
    body: Pieces,
    admission: Admission,
  ): Promise<void> {
    const { service } = this;
    const { headers } = response.req;
    // The body may come long after the headers, and a reload may have removed the key between them.
    if (!service.admits(context.caller)) {
      response.setHeader("www-authenticate", 'Bearer error="invalid_token"');
      refuse(response, 401, "The key or token is no longer valid");
      return this.refused(response, context);
    }
    const accepted = acceptedBy(headers.accept);
    if (!accepted.json && !accepted.events) {
      return refuse(response, 406, "Accept must allow application/json or text/event-stream");
    }
    const parsed = parseHostMessage(body, service.reader);
    const message = parsed instanceof Promise ? await parsed : parsed;
    if (message instanceof Json) return sendJson(response, 400, message);
    const overload = admission.admit(message);
    if (Array.isArray(message)) {
      const session = await this.#hostOf(context, response);
      if (session && overload) {
        // Its cancellations and answers count all the same.
        const exempt = message.filter((each) => !isWork(each));
        await serveBatch(service, session, exempt, NO_REPLY);
        return sendBusy(response, overload);
      }
      return (
        session &&
        serveBatch(service, session, message, this.#replies.to(response, accepted, context.caller.id))
      );
    }
    if (message.kind === "invalid") return sendJson(response, 400, invalidMessage(message));
    if (overload) return sendBusy(response, overload, message.kind === "request" ? message.id : undefined);

    const isInitialize = message.kind === "request" && message.method === "initialize";
    const isModern = hasModernEnvelope(message) || (!isInitialize && !hasLegacyVersion(headers));
    if (message.kind === "request" && isModern) {
      const reply = this.#replies.to(response, accepted, context.caller.id);
      const cancellation = new Cancellation();
      reply.onHangUp = () => cancellation.cancel("host");
      return serveModern(service, message, context, reply, cancellation, admission.largeBytes);
    }
    if (message.kind === "notification" && isSessionless(headers)) {
      return this.#replies.to(response, accepted, context.caller.id).end(undefined, 202);
    }
    const found = isInitialize
      ? this.#startSession(context, response, message)
      : message.kind === "request"
        ? this.#hostOf(context, response, message.id)
        : this.#sessionOf(context, response);
    const session = found instanceof Promise ? await found : found;
    return (
      session &&
      serveLegacy(service, session, message, this.#replies.to(response, accepted, context.caller.id))
    );
  }

  async #openStream(context: RequestContext, response: ServerResponse): Promise<void> {
    const accepted = acceptedBy(response.req.headers.accept);
    if (!accepted.events) return refuse(response, 406, "Accept must allow text/event-stream");
    const session = await this.#sessionOf(context, response);
    // The host may have gone while its session was being rebuilt.
    if (!session || response.destroyed) return;
    const reply = this.#replies.to(response, accepted, context.caller.id);
    const refusal = session.openStream(reply);
    if (refusal) reply.end(busyMessage(response, refusal), 503);
  }

  async #endSession(context: RequestContext, response: ServerResponse): Promise<void> {
    const sealedId = sessionIdOf(response);
    if (sealedId === undefined) return;
    const ended = await this.#sessions.end(context, sealedId);
    if (ended === true) response.writeHead(200, { "content-length": 0 }).end();
    else if (ended) sendBusy(response, ended);
    else refuse(response, 404, NO_SESSION);
  }

  /** `undefined` if the request has been refused. */
  #startSession(
    context: RequestContext,
    response: ServerResponse,
    { id, params }: rpc.Request,
  ): Session | undefined {
    const started = this.#sessions.start(context, params);
    if ("kind" in started) {
      sendBusy(response, started, id);
      return undefined;
    }
    response.setHeader("mcp-session-id", started.sealedId);
    return started.session;
  }

  /** `undefined` if the request has been refused. */
  #hostOf(
    context: RequestContext,
    response: ServerResponse,
    id?: Json,
  ): LegacyHost | undefined | Promise<LegacyHost | undefined> {
    const { headers } = response.req;
    return headers["mcp-session-id"] === undefined && hasLegacyVersion(headers)
      ? this.#sessionless.hostFor(context, headers["mcp-protocol-version"] as string | undefined)
      : this.#sessionOf(context, response, id);
  }

  /** `undefined` if the request has been refused. */
  #sessionOf(
    context: RequestContext,
    response: ServerResponse,
    id?: Json,
  ): Session | undefined | Promise<Session | undefined> {
    const sealedId = sessionIdOf(response, id);
    if (sealedId === undefined) return undefined;
    const found = this.#sessions.find(context, sealedId);
    return found instanceof Promise
      ? found.then((each) => orRefuse(each, response, id))
      : orRefuse(found, response, id);
  }
}

function orRefuse(
  found: Session | Failure | undefined,
  response: ServerResponse,
  id?: Json,
): Session | undefined {
  if (found instanceof Session) return found;
  if (found) sendBusy(response, found, id);
  else refuse(response, 404, NO_SESSION, id);
  return undefined;
}

/** `undefined` if the request has been refused. */
function sessionIdOf(response: ServerResponse, id?: Json): string | undefined {
  const { headers } = response.req;
  const sealedId = headers["mcp-session-id"] as string | undefined;
  if (sealedId !== undefined && hasLegacyVersion(headers)) return sealedId;
  const problem =
    sealedId === undefined
      ? "Send initialize first and then its Mcp-Session-Id, or use 2026-07-28"
      : "MCP-Protocol-Version is not one that has sessions";
  refuse(response, 400, problem, id);
  return undefined;
}

/** Such a notification has nothing to act on: hosts of one caller use the same request ids. */
function isSessionless(headers: IncomingHttpHeaders): boolean {
  if (headers["mcp-protocol-version"] === MODERN_VERSION) return true;
  return headers["mcp-session-id"] === undefined && hasLegacyVersion(headers);
}

/** The header is absent in the oldest revisions. */
function hasLegacyVersion(headers: IncomingHttpHeaders): boolean {
  const version = headers["mcp-protocol-version"] as string | undefined;
  return version === undefined || LEGACY_VERSIONS.includes(version);
}
