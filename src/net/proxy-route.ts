import http, { type Agent, type ClientRequest, type IncomingMessage } from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import type { Dispatcher } from "undici";
import { KeepAlive, PooledSocket } from "./keep-alive.js";
import {
  MAX_HEADER_BYTES,
  type Route,
  type RouteConnection,
  type RouteHandler,
  type RouteRequest,
} from "./route.js";

/** Keep-alive connections to one origin through a proxy's agent, which only `node:http` can drive. */
export class ProxyRoute implements Route {
  readonly isDirect = false;
  readonly #keepAlive = new KeepAlive();
  readonly #sockets = new WeakMap<Socket, PooledSocket>();

  constructor(
    private readonly origin: URL,
    private readonly agent: Agent,
    private readonly onSocket: (socket: Socket) => void,
  ) {}

  dispatch(request: RouteRequest, handler: RouteHandler): void {
    const { method, path, headers: list, body = [] } = request;
    // Node sends a list as it is, and the agent has to add to the headers.
    const headers = Object.fromEntries(list.flatMap((name, at) => (at % 2 ? [] : [[name, list[at + 1]]])));
    this.#closeDoubtfulSockets();
    const options = { method, path, headers, agent: this.agent, maxHeaderSize: MAX_HEADER_BYTES };
    const outgoing = (this.origin.protocol === "https:" ? https : http).request(this.origin, options);
    request.connection = new ProxiedRequest(outgoing, handler, (socket) => this.#keep(socket));
    for (const piece of [body].flat()) outgoing.write(piece);
    outgoing.end();
  }

  /** The agent takes the last free socket that is still open. */
  #closeDoubtfulSockets(): void {
    for (const free of Object.values(this.agent.freeSockets)) {
      free?.findLast((socket) => {
        this.#sockets.get(socket)?.closeIfDoubtful();
        return !socket.destroyed;
      });
    }
  }

  #keep(socket: Socket): PooledSocket {
    if (!this.#sockets.has(socket)) {
      this.#sockets.set(socket, new PooledSocket(socket, this.#keepAlive));
      this.onSocket(socket);
    }
    return this.#sockets.get(socket)!;
  }
}

/** Tells a handler of a `node:http` request what undici would of its own. */
class ProxiedRequest implements RouteConnection, Dispatcher.DispatchController {
  socket: PooledSocket | undefined;
  reason: Error | null = null;
  #response: IncomingMessage | undefined;

  constructor(
    private readonly request: ClientRequest,
    handler: RouteHandler,
    keep: (socket: Socket) => PooledSocket,
  ) {
    const start = (): void => handler.onRequestStart(this, undefined);
    const fail = (error: Error): void => handler.onResponseError(this, error);
    request.on("error", fail).once("socket", (socket) => {
      this.socket = keep(socket);
      if (socket instanceof TLSSocket && !socket.authorized) socket.once("secureConnect", start);
      else start();
    });
    // With no listener, Node closes the connection and reports neither a response nor an error.
    request.on("upgrade", (_response, socket) => {
      socket.destroy();
      fail(new Error("it switched to another protocol"));
    });
    request.on("response", (response) => {
      this.#response = response;
      handler.onResponseStart(this, response.statusCode!, response.headers);
      response.on("data", (chunk: Buffer) => handler.onResponseData(this, chunk));
      response.on("end", () => handler.onResponseEnd(this, {})).on("error", fail);
    });
  }

  get aborted(): boolean {
    return this.reason !== null;
  }

  get paused(): boolean {
    return this.#response?.isPaused() ?? false;
  }

  pause(): void {
    this.#response?.pause();
  }

  resume(): void {
    this.#response?.resume();
  }

  abort(reason: Error): void {
    this.reason = reason;
    this.request.destroy(reason);
  }

  cancel(reason: Error): void {
    this.abort(reason);
  }
}
