import type { HttpResponse } from "../../../net/response.js";
import { within } from "../../../util/clock.js";
import type { Json } from "../../../json/json.js";
import type { HttpRequest } from "../http/request.js";
import { sendOneWay, type HttpSetup } from "../http/setup.js";
import { RequestStream, type StreamSession } from "./request-stream.js";
import { NotificationStream } from "./notification-stream.js";
import type { Delivery, Receiver, Transport } from "../transport.js";

/** Some servers send a stream's head only with its first event, so it is not waited for long. */
const STREAM_HEAD_MS = 500;

export class StreamableHttpTransport implements Transport, StreamSession {
  readonly streamPerRequest = true;
  #offeredSessionId: string | undefined;
  /** The headers of a legacy session, once there is one. */
  #session: Readonly<Record<string, string>> | undefined;
  #notifications: NotificationStream | undefined;

  constructor(
    readonly setup: HttpSetup,
    readonly receiver: Receiver,
  ) {}

  get isStateless(): boolean {
    return this.#offeredSessionId === undefined;
  }

  get hasNotificationStream(): boolean {
    return this.#notifications?.isOffered ?? false;
  }

  request(id: number, message: Json, headers: Record<string, string> = {}): Delivery {
    return new RequestStream(this, id, this.#post(message, headers));
  }

  send(message: Json): Promise<void> {
    // A server may ping on the stream of `initialize`, before the session is agreed.
    return sendOneWay(this.setup, this.#post(message, this.#offeredSession()));
  }

  agree(version: string): void {
    this.#session = { "mcp-protocol-version": version, ...this.#offeredSession() };
  }

  async listen(): Promise<void> {
    const settled = new Promise<void>((resolve) => {
      this.#notifications = new NotificationStream(
        this.setup,
        this.receiver,
        (after) => this.#get(after),
        resolve,
      );
    });
    await within(this.setup.clock, STREAM_HEAD_MS, settled);
  }

  async close(): Promise<void> {
    const headers = { ...this.#session };
    this.#notifications?.close();
    if (headers["mcp-session-id"]) await sendOneWay(this.setup, { method: "DELETE", headers });
  }

  opened(response: HttpResponse, request: HttpRequest): void {
    // The refusal of a probe can arrive between the head of `initialize`'s response and its result.
    if (this.#session || response.status >= 300) return;
    const sessionId = response.header("mcp-session-id");
    if (sessionId === undefined) return;
    this.#offeredSessionId = sessionId;
    // A modern server, whose connection everyone shares, may send the header too.
    if (request.body?.get("method")?.string === "initialize") this.setup.client.beginSession(response);
  }

  resumption(lastEventId: string): HttpRequest | undefined {
    return this.#session && this.#get(lastEventId);
  }

  #offeredSession(): Record<string, string> {
    return this.#offeredSessionId ? { "mcp-session-id": this.#offeredSessionId } : {};
  }

  #post(body: Json, headers: Record<string, string>): HttpRequest {
    headers.accept = "application/json, text/event-stream";
    return { method: "POST", headers: Object.assign(headers, this.#session), body };
  }

  #get(lastEventId: string | undefined): HttpRequest {
    const resume = lastEventId === undefined ? undefined : { "last-event-id": lastEventId };
    return { method: "GET", headers: { accept: "text/event-stream", ...this.#session, ...resume } };
  }
}
