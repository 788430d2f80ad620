import type { ServerResponse } from "node:http";
import type { Limits } from "../../config/config.js";
import type { Clock, Timer } from "../../util/clock.js";
import type { Json } from "../../json/json.js";
import { rpcCodeOf, type Failure } from "../../protocol/outcome.js";
import { Bag } from "../../util/bag.js";
import { ByteWriter } from "../../json/byte-writer.js";
import { Reservation, type ByteQuota } from "../../resilience/byte-quota.js";
import { SMALL_BYTES } from "../activity.js";
import { errorMessage } from "../messages.js";
import type { Reply } from "../service.js";

/** A quiet response hears a keep-alive after one to two of these, well inside proxies' usual 60 seconds. */
const TICK_MS = 10_000;
/** Ticks after which a host that has not taken its answer is dropped. */
const UNREAD_TICKS = 30;
/** The same, while its caller has filled `maxBufferedBytes`. */
const CROWDED_TICKS = 3;
const STREAM_HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

export interface Accepted {
  readonly json: boolean;
  readonly events: boolean;
}

const BOTH: Accepted = { json: true, events: true };

export function acceptedBy(header: string | undefined): Accepted {
  if (header === "application/json, text/event-stream" || !header || header.includes("*/*")) return BOTH;
  return { json: /application\/(json|\*)/i.test(header), events: /text\/(event-stream|\*)/i.test(header) };
}

export function sendJson(response: ServerResponse, status: number, message: Json): void {
  const writer = message.writeTo(new ByteWriter());
  response.writeHead(status, { "content-type": "application/json", "content-length": writer.length });
  writer.endTo(response);
}

/** The body for a 503. Sets its `Retry-After` too. */
export function busyMessage(response: ServerResponse, reason: Failure, id?: Json): Json {
  response.setHeader("retry-after", 1);
  return errorMessage(rpcCodeOf(reason), reason.reason, id);
}

export function sendBusy(response: ServerResponse, reason: Failure, id?: Json): void {
  sendJson(response, 503, busyMessage(response, reason, id));
}

/** Answers as plain JSON, unless there is something to send first: then the response becomes an event stream. */
export class HttpReply implements Reply {
  onHangUp: (() => void) | undefined;
  #state: "new" | "streaming" | "ended" = "new";
  #isStanding = false;
  #isClosed = false;
  #quietTicks = 0;
  /** Present while the host has much of it unread. */
  #unread: Reservation | undefined;

  constructor(
    private readonly response: ServerResponse,
    private readonly accepted: Accepted,
    private readonly limits: Limits,
    private readonly bytes: ByteQuota,
    private readonly callerId: string,
  ) {}

  send(message: Json): boolean {
    if (this.response.destroyed || !this.#openStream()) return false;
    this.#countUnread();
    if (this.#isCrowding() || this.response.writableLength > this.limits.maxUnreadBytes) {
      // A call stays open, so that it can still be answered; it only loses its progress and logs.
      if (this.#isStanding) this.response.destroy();
      return false;
    }
    this.#quietTicks = 0;
    eventOf(message).writeTo(this.response);
    this.#countUnread();
    return true;
  }

  end(message: Json | undefined, status = 200): void {
    const { response } = this;
    if (this.#state === "ended") return;
    const needsStream = status === 200 && (!message || !this.accepted.json);
    if (this.#state === "streaming" || (needsStream && this.#openStream())) {
      (message ? eventOf(message) : new ByteWriter()).endTo(response);
    } else if (message) {
      sendJson(response, status, message);
    } else {
      response.writeHead(202, { "content-length": 0 }).end();
    }
    this.#state = "ended";
    this.#quietTicks = 0;
    this.#countUnread();
  }

  stream(): boolean {
    this.#isStanding = this.#openStream();
    if (this.#isStanding) this.response.flushHeaders();
    return this.#isStanding;
  }

  tick(): void {
    this.#quietTicks++;
    this.#countUnread();
    if (this.response.req.socket.destroyed) {
      // Node never closes a pipelined response that was still waiting for its turn on the connection.
      this.response.emit("close");
    } else if (this.#state === "ended") {
      if (this.#quietTicks > (this.#isCrowding() ? CROWDED_TICKS : UNREAD_TICKS)) this.response.destroy();
    } else if (this.#quietTicks > 1 && this.#openStream() && this.response.writableLength === 0) {
      this.response.write(":\n\n");
    }
  }

  closed(): void {
    this.#isClosed = true;
    this.#countUnread();
    if (this.#state === "ended") return;
    this.#state = "ended";
    this.onHangUp?.();
  }

  #isCrowding(): boolean {
    return this.#unread !== undefined && this.bytes.isCrowdedBy(this.callerId);
  }

  #countUnread(): void {
    const backlog = this.#isClosed ? 0 : this.response.writableLength;
    if (backlog > SMALL_BYTES)
      return (this.#unread ??= new Reservation(this.bytes, this.callerId)).resize(backlog);
    this.#unread?.release();
    this.#unread = undefined;
  }

  #openStream(): boolean {
    if (this.#state === "new" && this.accepted.events) {
      this.response.writeHead(200, STREAM_HEADERS).on("drain", () => this.#countUnread());
      this.#state = "streaming";
    }
    return this.#state === "streaming";
  }
}

function eventOf(message: Json): ByteWriter {
  return message.writeTo(new ByteWriter("event: message\ndata: ")).add("\n\n");
}

/** The responses that are open. One timer keeps them all alive. */
export class Replies {
  readonly #open = new Bag<HttpReply>();
  #ticker: Timer;
  #onFlushed: (() => void) | undefined;

  constructor(
    private readonly limits: Limits,
    private readonly clock: Clock,
    private readonly bytes: ByteQuota,
  ) {
    this.#ticker = clock.after(TICK_MS, () => this.#tick());
  }

  to(response: ServerResponse, accepted: Accepted, callerId: string): HttpReply {
    const reply = new HttpReply(response, accepted, this.limits, this.bytes, callerId);
    const entry = this.#open.add(reply);
    const closed = (): void => {
      this.#open.remove(entry);
      reply.closed();
      if (this.#open.size === 0) this.#onFlushed?.();
    };
    if (response.destroyed) queueMicrotask(closed);
    else response.on("close", closed);
    return reply;
  }

  /** Settles when every answer has left. */
  close(): Promise<void> {
    this.#ticker.cancel();
    return this.#open.size === 0 ? Promise.resolve() : new Promise((resolve) => (this.#onFlushed = resolve));
  }

  #tick(): void {
    for (const reply of this.#open.members()) reply.tick();
    this.#ticker = this.clock.after(TICK_MS, () => this.#tick());
  }
}
