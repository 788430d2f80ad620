import type { Dispatcher } from "undici";
import type { PooledSocket } from "./keep-alive.js";
import { HttpResponse } from "./response.js";
import type { Route, RouteHandler, RouteRequest } from "./route.js";

type Controller = Dispatcher.DispatchController;

export interface ExchangeListener {
  onResponse(response: HttpResponse): void;
  /** No response came. There is a `staleBatch` if a kept-alive socket closed before any byte of one. */
  onError(error: NodeJS.ErrnoException, staleBatch: number | undefined): void;
}

/** One HTTP request and its response. The listener is called once at most, and never by the constructor. */
export class Exchange implements RouteHandler {
  /** Whether the request was written to a connection. */
  sent = false;
  #controller: Controller | undefined;
  #socket: PooledSocket | undefined;
  #response: HttpResponse | undefined;
  #isOver = false;

  constructor(
    private readonly route: Route,
    private readonly request: RouteRequest,
    private readonly listener: ExchangeListener,
  ) {
    this.#dispatch();
  }

  get remoteAddress(): string | undefined {
    return this.#socket?.socket.remoteAddress;
  }

  /** Closes the socket, unless the response has ended. A body that is being read ends as incomplete. */
  abort(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    const reason = new Error("the request was aborted");
    if (!this.#controller) return this.request.connection?.cancel(reason);
    // Not from inside undici's parser, which is where a reader finds that it has had enough.
    queueMicrotask(() => {
      this.#controller!.abort(reason);
      this.#response?.sink.end(false);
    });
  }

  onRequestStart(controller: Controller): void {
    if (this.#isOver) return controller.abort(new Error("the request was aborted"));
    this.sent = true;
    this.#controller = controller;
    this.#socket = this.request.connection!.socket;
    this.#socket!.use();
  }

  onResponseStart(controller: Controller, status: number, headers: HttpResponse["headers"]): void {
    if (this.#isOver || status < 200) return;
    this.#response = new HttpResponse(status, headers, controller, this);
    this.listener.onResponse(this.#response);
  }

  onResponseData(_controller: Controller, chunk: Buffer): void {
    if (!this.#isOver && chunk.length > 0) this.#response!.receive(chunk);
  }

  onResponseEnd(): void {
    this.#socket!.free();
    if (this.#isOver) return;
    this.#isOver = true;
    this.#response!.sink.end(true);
  }

  onResponseError(_controller: Controller | undefined, error: Error): void {
    if (this.#isOver) return;
    const staleBatch = this.request.connection?.socket?.noteFailure();
    this.request.connection = undefined;
    queueMicrotask(() => {
      if (this.#isOver) return;
      // The socket was found dead before anything was written to it.
      if (staleBatch !== undefined && !this.sent) return this.#dispatch();
      this.#isOver = true;
      if (this.#response) this.#response.sink.end(false);
      else this.listener.onError(error, staleBatch);
    });
  }

  #dispatch(): void {
    try {
      this.route.dispatch(this.request, this);
    } catch (error) {
      // An upstream's own text, such as an event id, can be illegal in a header.
      this.onResponseError(undefined, error as Error);
    }
  }
}
