import type { HttpResponse } from "../../../net/response.js";
import type { Timer } from "../../../util/clock.js";
import type { Failure } from "../../../protocol/outcome.js";
import { Backoff, STEADY_MS } from "../../../resilience/backoff.js";
import type { PendingHttpRequest, ResponseReader } from "../http/client.js";
import type { HttpRequest } from "../http/request.js";
import { isEventStream, readEvents, statusFailure } from "../http/response.js";
import type { HttpSetup } from "../http/setup.js";
import { retryDelay } from "./request-stream.js";
import { receiveShared, receiveSkipped, type Receiver } from "../transport.js";

/** No deadline ends this stream, so a server that closes it with `retry: 0` would be polled flat out. */
const SHORTEST_GAP_MS = 250;

/** A legacy session's GET stream, reopened whenever it ends, unless the upstream has none. */
export class NotificationStream implements ResponseReader {
  /** False once the upstream has said that it has no such stream. */
  isOffered = true;
  readonly #backoff = new Backoff();
  #exchange: PendingHttpRequest | undefined;
  #timer: Timer | undefined;
  #lastEventId: string | undefined;
  /** What the server last asked for, on whichever stream. */
  #retryMs: number | undefined;
  #hasOpened = false;
  #closed = false;

  /** `settled` is called when an attempt has succeeded or failed. */
  constructor(
    private readonly setup: HttpSetup,
    private readonly receiver: Receiver,
    private readonly request: (lastEventId: string | undefined) => HttpRequest,
    private readonly settled: () => void,
  ) {
    this.#connect();
  }

  close(): void {
    this.#closed = true;
    this.#timer?.cancel();
    this.#exchange?.abort();
    this.settled();
  }

  open(response: HttpResponse): void {
    if (!isEventStream(response)) {
      response.abort();
      return this.fail(statusFailure(response));
    }
    const { clock } = this.setup;
    const openedAt = clock.monotonic();
    this.#hasOpened = true;
    this.receiver.listening(true);
    this.settled();
    readEvents(response, this.setup, {
      event: (type, data) => type === "message" && receiveShared(data, this.setup, this.receiver),
      skipped: (ends, reason) => receiveSkipped(ends, reason, this.receiver),
      end: ({ lastEventId, retryMs }) => {
        if (this.#closed) return;
        this.#lastEventId = lastEventId ?? this.#lastEventId;
        if (clock.monotonic() - openedAt >= STEADY_MS) this.#backoff.reset();
        this.receiver.listening(false);
        if (retryMs !== undefined) this.#retryMs = Math.max(retryDelay(retryMs), SHORTEST_GAP_MS);
        this.#reconnectIn(this.#retryMs ?? this.#backoff.next());
      },
    });
  }

  fail(failure: Failure): void {
    this.settled();
    const { status = 500 } = failure;
    if (status === 405 || (!this.#hasOpened && status < 500 && status !== 429)) this.isOffered = false;
    if (!this.isOffered) return;
    this.setup.client.redirects.forget();
    if (status === 400) this.#lastEventId = undefined;
    this.receiver.listening(false, failure);
    this.#reconnectIn(Math.max(this.#retryMs ?? 0, this.#backoff.next()));
  }

  #connect(): void {
    this.#exchange = this.setup.client.send(this.request(this.#lastEventId), this);
  }

  #reconnectIn(delayMs: number): void {
    if (!this.#closed) this.#timer = this.setup.clock.after(delayMs, () => this.#connect());
  }
}
