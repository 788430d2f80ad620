import type { IncomingMessage, ServerResponse } from "node:http";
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
import { Sessions, type Keeping } from "../legacy/sessions.js";
import { hasModernEnvelope, invalidMessage, parseHostMessage } from "../messages.js";
import { serveModern } from "../modern/adapter.js";
import type { Reply, GatewayService } from "../service.js";
import { Admission, isWork, type Share } from "./admission.js";
import { Bodies } from "./bodies.js";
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

/** One admitted request. */
interface Visit {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly arrival: RequestContext;
}

/** Streamable HTTP at `/mcp` and `/mcp/<server>`, for both eras. Plain `node:http`, as every call comes through. */
export class McpEndpoint {
  readonly #sessions: Sessions;
  readonly #sessionless: SessionlessHosts;
  readonly #admission: Admission;
  readonly #bodies: Bodies;
  readonly #replies: Replies;

  constructor(
    private readonly service: GatewayService,
    keeping: Keeping,
    private readonly log: Log,
    /** Is told of each request that has been turned away for its credential. */
    private readonly refused: (response: ServerResponse, sender: Sender) => void,
  ) {
    this.#sessions = new Sessions(service, keeping);
    this.#sessionless = new SessionlessHosts(service.clock, log);
    service.activity.countSessions = () => this.#sessions.size;
    this.#admission = new Admission(service.activity, service.limits);
    this.#bodies = new Bodies(service.limits, service.clock);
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
    this.#bodies.close();
    return this.#replies.close();
  }

  #guard(response: ServerResponse, work: Promise<void>, share?: Share): void {
    work.then(
      () => share?.release(),
      (error: unknown) => {
        share?.release();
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
    const arrival = { caller, endpoint, view, headers: request.headers, address };
    const visit = { request, response, arrival };
    if (request.method === "POST") return this.#read(visit);
    const hasSession = request.headers["mcp-session-id"] !== undefined;
    if (hasSession && request.method === "GET") return this.#guard(response, this.#openStream(visit));
    if (hasSession && request.method === "DELETE") return this.#guard(response, this.#endSession(visit));
    response.setHeader("allow", hasSession ? "GET, POST, DELETE" : "POST");
    refuse(response, 405, "This is a Streamable HTTP endpoint: POST to it. GET and DELETE need a session");
  }

  #read(visit: Visit): void {
    const { request, response, arrival } = visit;
    const share = this.#admission.shareFor(arrival.caller.id);
    // Not when the response closes: a legacy host's call goes on after it has hung up.
    this.#bodies.read(request, response, share, (body) =>
      this.#guard(response, this.#post(visit, body, share), share),
    );
  }

  async #post(visit: Visit, body: Pieces, share: Share): Promise<void> {
    const { service } = this;
    const { request, response, arrival } = visit;
    const { headers } = request;
    // The body may come long after the headers, and a reload may have removed the key between them.
    if (!service.admits(arrival.caller)) {
      response.setHeader("www-authenticate", 'Bearer error="invalid_token"');
      refuse(response, 401, "The key or token is no longer valid");
      return this.refused(response, arrival);
    }
    const accepted = acceptedBy(headers.accept);
    if (!accepted.json && !accepted.events) {
      return refuse(response, 406, "Accept must allow application/json or text/event-stream");
    }
    const message = parseHostMessage(body, service.reader);
    if (message instanceof Json) return sendJson(response, 400, message);
    const overload = share.admit(message);
    if (Array.isArray(message)) {
      const session = await this.#hostOf(visit);
      if (session && overload) {
        // Its cancellations and answers count all the same.
        const vital = message.filter((each) => !isWork(each));
        await serveBatch(service, session, vital, NO_REPLY);
        return sendBusy(response, overload);
      }
      return (
        session &&
        serveBatch(service, session, message, this.#replies.to(response, accepted, visit.arrival.caller.id))
      );
    }
    if (message.kind === "invalid") return sendJson(response, 400, invalidMessage(message));
    if (overload) return sendBusy(response, overload, message.kind === "request" ? message.id : undefined);

    const isInitialize = message.kind === "request" && message.method === "initialize";
    const isModern = hasModernEnvelope(message) || (!isInitialize && !hasLegacyVersion(request));
    if (message.kind === "request" && isModern) {
      const reply = this.#replies.to(response, accepted, visit.arrival.caller.id);
      const cancellation = new Cancellation();
      reply.onHangUp = () => cancellation.cancel("host");
      const carriage = { arrival, session: undefined, cancellation, bodyBytes: share.largeBytes };
      return serveModern(service, message, carriage, reply);
    }
    if (message.kind === "notification" && isSessionless(request)) {
      return this.#replies.to(response, accepted, visit.arrival.caller.id).end(undefined, 202);
    }
    const found = isInitialize
      ? this.#startSession(visit, message)
      : message.kind === "request"
        ? this.#hostOf(visit, message.id)
        : this.#sessionOf(visit);
    const session = found instanceof Promise ? await found : found;
    return (
      session &&
      serveLegacy(service, session, message, this.#replies.to(response, accepted, visit.arrival.caller.id))
    );
  }

  async #openStream(visit: Visit): Promise<void> {
    const { request, response } = visit;
    const accepted = acceptedBy(request.headers.accept);
    if (!accepted.events) return refuse(response, 406, "Accept must allow text/event-stream");
    const session = await this.#sessionOf(visit);
    // The host may have gone while its session was being rebuilt.
    if (!session || response.destroyed) return;
    const reply = this.#replies.to(response, accepted, visit.arrival.caller.id);
    const refusal = session.openStream(reply);
    if (refusal) reply.end(busyMessage(response, refusal), 503);
  }

  async #endSession(visit: Visit): Promise<void> {
    const { response, arrival } = visit;
    const sealedId = sessionIdOf(visit);
    if (sealedId === undefined) return;
    const ended = await this.#sessions.end(arrival, sealedId);
    if (ended === true) response.writeHead(200, { "content-length": 0 }).end();
    else if (ended) sendBusy(response, ended);
    else refuse(response, 404, NO_SESSION);
  }

  /** `undefined` if the request has been refused. */
  #startSession({ response, arrival }: Visit, { id, params }: rpc.Request): Session | undefined {
    const started = this.#sessions.start(arrival, params);
    if ("kind" in started) {
      sendBusy(response, started, id);
      return undefined;
    }
    response.setHeader("mcp-session-id", started.sealedId);
    return started.session;
  }

  /** `undefined` if the request has been refused. */
  #hostOf(visit: Visit, id?: Json): LegacyHost | undefined | Promise<LegacyHost | undefined> {
    const { request, arrival } = visit;
    return request.headers["mcp-session-id"] === undefined && hasLegacyVersion(request)
      ? this.#sessionless.hostFor(arrival, request.headers["mcp-protocol-version"] as string | undefined)
      : this.#sessionOf(visit, id);
  }

  /** `undefined` if the request has been refused. */
  #sessionOf(visit: Visit, id?: Json): Session | undefined | Promise<Session | undefined> {
    const sealedId = sessionIdOf(visit, id);
    if (sealedId === undefined) return undefined;
    const found = this.#sessions.find(visit.arrival, sealedId);
    return found instanceof Promise
      ? found.then((each) => orRefuse(each, visit, id))
      : orRefuse(found, visit, id);
  }
}

function orRefuse(found: Session | Failure | undefined, { response }: Visit, id?: Json): Session | undefined {
  if (found instanceof Session) return found;
  if (found) sendBusy(response, found, id);
  else refuse(response, 404, NO_SESSION, id);
  return undefined;
}

/** `undefined` if the request has been refused. */
function sessionIdOf({ request, response }: Visit, id?: Json): string | undefined {
  const sealedId = request.headers["mcp-session-id"] as string | undefined;
  if (sealedId !== undefined && hasLegacyVersion(request)) return sealedId;
  const problem =
    sealedId === undefined
      ? "Send initialize first and then its Mcp-Session-Id, or use 2026-07-28"
      : "MCP-Protocol-Version is not one that has sessions";
  refuse(response, 400, problem, id);
  return undefined;
}

/** Such a notification has nothing to act on: hosts of one caller use the same request ids. */
function isSessionless(request: IncomingMessage): boolean {
  const { headers } = request;
  if (headers["mcp-protocol-version"] === MODERN_VERSION) return true;
  return headers["mcp-session-id"] === undefined && hasLegacyVersion(request);
}

/** The header is absent in the oldest revisions. */
function hasLegacyVersion({ headers }: IncomingMessage): boolean {
  const version = headers["mcp-protocol-version"] as string | undefined;
  return version === undefined || LEGACY_VERSIONS.includes(version);
}
