import type { HttpResponse } from "../../../net/response.js";
import { ignore } from "../../../protocol/call.js";
import type { Json } from "../../../json/json.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import { joined } from "../../../json/pieces.js";
import type { PendingHttpRequest } from "../http/client.js";
import type { HttpRequest } from "../http/request.js";
import { isEventStream, readEvents, statusFailure } from "../http/response.js";
import { sendOneWay, type HttpSetup } from "../http/setup.js";
import { receiveShared, receiveSkipped, type Delivery, type Receiver, type Transport } from "../transport.js";

/** The transport of 2024-11-05: one event stream brings everything, and names the address to POST to. */
export class HttpSseTransport implements Transport {
  readonly streamPerRequest = false;
  readonly #stream: PendingHttpRequest;
  readonly #endpoint: Promise<string>;
  #endpointFound: (path: string) => void = ignore;
  #version: Record<string, string> | undefined;
  #closed = false;

  constructor(
    private readonly setup: HttpSetup,
    private readonly receiver: Receiver,
  ) {
    this.#endpoint = new Promise((resolve) => (this.#endpointFound = resolve));
    this.#stream = setup.client.send(
      { method: "GET", headers: { accept: "text/event-stream" } },
      { open: (response) => this.#read(response), fail: (reason) => this.#ended(reason) },
    );
  }

  request(id: number, message: Json, headers?: Record<string, string>): Delivery {
    let exchange: PendingHttpRequest | undefined;
    let abandoned = false;
    let accepted = false;
    void this.#endpoint.then((path) => {
      if (abandoned) return;
      exchange = this.setup.client.send(this.#post(path, message, headers), {
        open: (response) => {
          accepted = true;
          if (response.status >= 300) this.receiver.fail(id, statusFailure(response));
        },
        fail: (reason) => this.receiver.fail(id, reason),
      });
    });
    return {
      get sent() {
        return exchange?.sent ?? false;
      },
      abandon() {
        abandoned = true;
        // The answer can overtake the POST's own response, and then the socket is still good.
        if (!accepted) setImmediate(() => accepted || exchange?.abort());
      },
    };
  }

  async send(message: Json): Promise<void> {
    await sendOneWay(this.setup, this.#post(await this.#endpoint, message));
  }

  agree(version: string): void {
    this.#version = { "mcp-protocol-version": version };
  }

  close(): Promise<void> {
    this.#closed = true;
    this.#stream.abort();
    return Promise.resolve();
  }

  #post(path: string, body: Json, headers?: Record<string, string>): HttpRequest {
    return { method: "POST", path, headers: { ...headers, ...this.#version }, body };
  }

  #read(response: HttpResponse): void {
    if (!isEventStream(response)) return this.#ended(statusFailure(response));
    this.setup.client.beginSession(response);
    readEvents(response, this.setup, {
      event: (type, data) => {
        if (type === "message") receiveShared(data, this.setup, this.receiver);
        else if (type === "endpoint") this.#useEndpoint(joined(data).toString().trim());
      },
      skipped: (ends, reason) => receiveSkipped(ends, reason, this.receiver),
      end: () => this.#ended(failure("broken_reply", "its event stream ended")),
    });
  }

  #useEndpoint(address: string): void {
    const { url } = this.setup.client;
    const endpoint = URL.parse(address, url.href);
    if (endpoint?.origin === url.origin) this.#endpointFound(endpoint.pathname + endpoint.search);
    else this.#ended(failure("unreachable", "it names an endpoint on another origin"));
  }

  #ended(reason: Failure): void {
    if (this.#closed) return;
    void this.close();
    this.receiver.closed(reason);
  }
}
