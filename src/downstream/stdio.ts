import type { Readable, Writable } from "node:stream";
import { localContext, newHost, type RequestContext } from "../protocol/call.js";
import { ANONYMOUS } from "../protocol/caller.js";
import { Json } from "../json/json.js";
import * as rpc from "../protocol/jsonrpc.js";
import { LineSplitter } from "../net/line-splitter.js";
import type { Pieces } from "../json/pieces.js";
import { readInTurns } from "../net/read-in-turns.js";
import { ByteWriter } from "../json/byte-writer.js";
import type { Log } from "../telemetry/log.js";
import { serveLegacy } from "./legacy/adapter.js";
import { OpenQuestions } from "./legacy/open-questions.js";
import { serveBatch } from "./legacy/batch.js";
import { Session } from "./legacy/session.js";
import { claimsOf } from "./legacy/session-ids.js";
import {
  errorMessage,
  hasModernEnvelope,
  invalidMessage,
  parseHostMessage,
  requestIdOf,
  tooLargeMessage,
} from "./messages.js";
import { serveModern } from "./modern/adapter.js";
import { RunningRequests } from "./running-requests.js";
import type { Reply, GatewayService } from "./service.js";

/** There is one host at the other end, so all its requests belong together. */
const SESSION = "stdio";
const CONTEXT: RequestContext = { ...localContext(ANONYMOUS), session: SESSION };

/** Serves the merged catalog to the host that started this process, in either era. */
export class StdioEndpoint {
  readonly #modernRequests = new RunningRequests();
  readonly #questions: OpenQuestions;
  #session: Session | undefined;
  /** Bytes sent ahead of answers since the backlog passed `maxUnreadBytes`. */
  #sentBehind = 0;

  constructor(
    private readonly service: GatewayService,
    input: Readable,
    private readonly output: Writable,
    log: Log,
  ) {
    const { limits, clock } = service;
    this.#questions = new OpenQuestions(clock, limits);
    const lines = new LineSplitter(limits.maxRequestBytes, {
      line: (line) => {
        this.#receive(line).catch((error: unknown) =>
          log.error("a request failed inside the gateway", { error }),
        );
      },
      overlong: (ends) => this.#write(tooLargeMessage(limits, requestIdOf(ends))),
    });
    // An answer cannot be dropped, so a host that does not read its answers is not read either.
    const isBackedUp = (): boolean =>
      output.writableNeedDrain && output.writableLength > limits.maxUnreadBytes;
    readInTurns(
      input,
      (chunk) => (isBackedUp() ? chunk : lines.take(chunk)),
      (resume) => (isBackedUp() ? output.once("drain", resume) : setImmediate(resume)),
    );
    input.on("end", () => {
      lines.end();
      this.#questions.close();
    });
  }

  /** Settles when every answer has left. */
  close(): Promise<void> {
    this.#session?.close();
    return new Promise((resolve) => this.output.write("", () => resolve()));
  }

  async #receive(line: Pieces): Promise<void> {
    const { service } = this;
    if (line.every((piece) => piece.every((byte) => byte <= 0x20))) return;
    const parsed = parseHostMessage(line, service.reader);
    const message = parsed instanceof Promise ? await parsed : parsed;
    if (message instanceof Json) return this.#write(message);
    if (Array.isArray(message)) {
      return this.#session
        ? serveBatch(service, this.#session, message, this.#reply())
        : this.#write(notInitialized());
    }
    if (message.kind === "invalid") return this.#write(invalidMessage(message));
    if (message.kind === "request" && hasModernEnvelope(message)) return this.#serveModern(message);
    if (message.kind === "notification" && message.method === "notifications/cancelled") {
      this.#modernRequests.cancel(message.params.get("requestId"));
    }
    if (message.kind === "request" && message.method === "initialize") return this.#startSession(message);
    if (this.#session) return serveLegacy(service, this.#session, message, this.#reply());
    if (message.kind !== "request") return;
    this.#write(
      message.method === "ping"
        ? rpc.response(message.id, { result: Json.EMPTY })
        : notInitialized(message.id),
    );
  }

  #serveModern(request: rpc.Request): Promise<void> {
    const known = this.#modernRequests.start(request.id);
    const { cancellation } = known.member;
    // Here there is no stream whose end would tell the host.
    const tellEnded = (): void =>
      this.#write(rpc.notification("notifications/cancelled", { requestId: request.id }));
    const reply = this.#reply((last) => {
      this.#modernRequests.end(known);
      if (request.method === "subscriptions/listen" && last?.get("result")) tellEnded();
    });
    reply.onHangUp = () => {
      cancellation.cancel("host");
      tellEnded();
    };
    return serveModern(this.service, request, CONTEXT, reply, cancellation);
  }

  async #startSession(initialize: rpc.Request): Promise<void> {
    const [, version, profile, name] = claimsOf(initialize.params);
    this.#session?.close();
    const session = new Session(
      this.service,
      this.#questions,
      newHost(CONTEXT, SESSION, profile, name ?? undefined, "legacy"),
      version,
    );
    this.#session = session;
    await serveLegacy(this.service, session, initialize, this.#reply());
    // Only now, as nothing may be announced before the answer. What has changed meanwhile follows it.
    this.#openStream(session);
  }

  /** A stream that is dropped for its backlog is opened again when that has gone, which sends what it missed. */
  #openStream(session: Session): void {
    if (this.#session !== session) return;
    session.openStream(this.#reply(() => this.output.write("", () => this.#openStream(session))));
  }

  #reply(ended?: (last: Json | undefined) => void): Reply {
    let isOpen = true;
    let isStanding = false;
    const reply: Reply = {
      onHangUp: undefined,
      stream: () => (isStanding = true),
      send: (message) => {
        if (isOpen && this.#send(message)) return true;
        if (isOpen && isStanding) reply.onHangUp?.();
        return false;
      },
      end: (message) => {
        const last = isOpen ? message : undefined;
        if (last) this.#write(last);
        isOpen = false;
        ended?.(last);
      },
    };
    return reply;
  }

  /** One large answer can be all of the backlog, so what is sent behind it has an allowance of its own. */
  #send(message: Json): boolean {
    const { maxUnreadBytes } = this.service.limits;
    const backlog = this.output.writableLength;
    if (backlog <= maxUnreadBytes) this.#sentBehind = 0;
    if (this.#sentBehind > maxUnreadBytes) return false;
    this.#write(message);
    if (backlog > maxUnreadBytes) this.#sentBehind += this.output.writableLength - backlog;
    return true;
  }

  #write(message: Json): void {
    message.writeTo(new ByteWriter()).add("\n").writeTo(this.output);
  }
}

function notInitialized(id?: Json): Json {
  return errorMessage(rpc.INVALID_PARAMS, "Send initialize first, or put a protocol version in _meta", id);
}
