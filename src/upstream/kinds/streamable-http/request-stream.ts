import type { HttpResponse } from "../../../net/response.js";
import { LONGEST_TIMER_MS, type Timer } from "../../../util/clock.js";
import type { EventStreamReader } from "../../../net/event-stream.js";
import type { Message } from "../../../protocol/jsonrpc.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import type { Pieces } from "../../../json/pieces.js";
import type { PendingHttpRequest, ResponseReader } from "../http/client.js";
import { type HttpRequest, isHandshake } from "../http/request.js";
import {
  incompleteReply,
  isAboutAccess,
  isEventStream,
  readBody,
  readEvents,
  statusFailure,
} from "../http/response.js";
import type { HttpSetup } from "../http/setup.js";
import { readMessages, type Delivery, type Messages, type Receiver } from "../transport.js";

const DEFAULT_RETRY_MS = 1000;
const SHORTEST_RETRY_MS = 10;
/** How long a stream may stay open after its answer. Letting it end keeps the socket for reuse. */
const LINGER_MS = 5000;

export interface StreamSession {
  readonly setup: HttpSetup;
  readonly receiver: Receiver;
  /** Whether there is a stream on which an answer could come, other than its request's own. */
  readonly hasNotificationStream: boolean;
  /** Told of the response's head before any message in it is received. */
  opened(response: HttpResponse, request: HttpRequest): void;
  /** The request that continues a stream after an event, if streams can be continued. */
  resumption(lastEventId: string): HttpRequest | undefined;
}

export function retryDelay(askedMs: number | undefined): number {
  return Math.min(Math.max(askedMs ?? DEFAULT_RETRY_MS, SHORTEST_RETRY_MS), LONGEST_TIMER_MS);
}

/** Some HTTP+SSE servers open their stream for any method. It gets the status that the others give a POST. */
function wrongTransport(): Failure {
  return failure("rejected", "it answered a POST as an HTTP+SSE server does", { status: 405 });
}

/** One request over Streamable HTTP, from its POST to its answer, however often its stream is resumed. */
export class RequestStream implements Delivery, ResponseReader {
  #exchange: PendingHttpRequest;
  #timer: Timer | undefined;
  /** The large messages that a worker has, which may hold the answer. */
  #reading: Promise<unknown> | undefined;
  #over = false;
  #resumed = false;
  #lastEventId: string | undefined;
  #retryMs: number | undefined;

  constructor(
    private readonly session: StreamSession,
    private readonly id: number,
    private readonly request: HttpRequest,
  ) {
    this.#exchange = session.setup.client.send(request, this);
  }

  get sent(): boolean {
    return this.#resumed || this.#exchange.sent;
  }

  abandon(): void {
    if (this.#over) return;
    this.#over = true;
    this.#timer?.cancel();
    this.#exchange.abort();
    this.session.setup.client.redirects.forget();
  }

  open(response: HttpResponse): void {
    const { setup } = this.session;
    this.session.opened(response, this.request);
    if (response.status >= 400) setup.client.redirects.forget();
    if (!isEventStream(response)) {
      const use = (messages: Messages): void => this.#takeWhole(response, messages);
      return readBody(response, setup, (bytes) => ("kind" in bytes ? use(bytes) : this.#read(bytes, use)));
    }
    const takeEvent = (messages: Messages): void => this.#takeEvent(messages);
    readEvents(response, setup, {
      event: (type, data) => {
        if (type === "message") this.#read(data, takeEvent);
        else if (type === "endpoint" && isHandshake(this.request)) this.fail(wrongTransport());
      },
      end: (reader, problem) => {
        if (this.#reading) void this.#reading.then(() => this.#streamEnded(reader, problem));
        else this.#streamEnded(reader, problem);
      },
    });
  }

  fail(reason: Failure): void {
    if (this.#over) return;
    this.abandon();
    // Whatever stops a resumption, the request itself was accepted, and must not look safe to send again.
    const reported = this.#resumed && !reason.sent ? incompleteReply() : reason;
    this.session.receiver.fail(this.id, reported);
  }

  #read(bytes: Pieces, use: (messages: Messages) => void): void {
    const reading = this.#over ? undefined : readMessages(bytes, this.session.setup, use);
    if (!reading) return;
    this.#reading = Promise.allSettled([this.#reading, reading]);
    this.session.receiver.expect(reading);
  }

  #takeWhole(response: HttpResponse, messages: Messages): void {
    const { status } = response;
    const isAnsweredElsewhere = status === 202 && this.session.hasNotificationStream;
    if (!Array.isArray(messages))
      return isAnsweredElsewhere ? undefined : this.fail(status === 200 ? messages : statusFailure(response));
    if (!isAboutAccess(status)) for (const message of messages) this.#receive(message, status);
    if (this.#over || isAnsweredElsewhere) return;
    const [first] = messages;
    const detail = first?.kind === "response" ? first.error?.get("message")?.string : undefined;
    this.fail(statusFailure(response, detail && this.session.setup.redact(detail)));
  }

  #takeEvent(messages: Messages): void {
    if (this.#over) return;
    const { clock } = this.session.setup;
    if (!Array.isArray(messages)) return this.fail(messages);
    for (const message of messages) this.#receive(message, 200);
    if (this.#over) this.#timer = clock.after(LINGER_MS, () => this.#exchange.abort());
  }

  #receive(message: Message, status: number): void {
    if (this.#over) return;
    if (message.kind === "response" || message.kind === "invalid") {
      const isAnswer = message.id
        ? Number(message.id.number ?? message.id.string) === this.id
        : status === 200;
      if (!isAnswer || (message.kind === "invalid" && (status !== 200 || !message.id))) return;
      this.#over = true;
    }
    this.session.receiver.receive(message, this.id, status);
  }

  #streamEnded(reader: EventStreamReader, problem: Failure | undefined): void {
    this.#timer?.cancel();
    if (this.#over) return;
    this.#lastEventId = reader.lastEventId ?? this.#lastEventId;
    this.#retryMs = reader.retryMs ?? this.#retryMs;
    const request = this.#lastEventId === undefined ? undefined : this.session.resumption(this.#lastEventId);
    if (problem || !request) return this.fail(problem ?? incompleteReply());
    const { client, clock } = this.session.setup;
    this.#resumed = true;
    this.#timer = clock.after(retryDelay(this.#retryMs), () => (this.#exchange = client.send(request, this)));
  }
}
