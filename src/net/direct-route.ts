// oxlint-disable-next-line typescript/triple-slash-reference -- for projects that reach this file without including all of src
/// <reference path="./undici.d.ts" />
import type { LookupFunction, Socket } from "node:net";
import type { SecureContext } from "node:tls";
import type { Dispatcher } from "undici";
import buildConnector from "undici/lib/core/connect.js";
import Client from "undici/lib/dispatcher/client.js";
import Pool from "undici/lib/dispatcher/pool.js";
import { IDLE_MARGIN_MS, IDLE_MS, KeepAlive, PooledSocket } from "./keep-alive.js";
import {
  CONNECT_TIMEOUT_MS,
  MAX_HEADER_BYTES,
  type Route,
  type RouteConnection,
  type RouteHandler,
  type RouteRequest,
} from "./route.js";

const TCP_KEEP_ALIVE_MS = 30_000;
const CLIENT_OPTIONS = {
  // undici sends a request again only if it was pipelined behind one that failed.
  pipelining: 1,
  headersTimeout: 0,
  bodyTimeout: 0,
  maxHeaderSize: MAX_HEADER_BYTES,
  keepAliveTimeout: IDLE_MS,
  keepAliveMaxTimeout: IDLE_MS,
  keepAliveTimeoutThreshold: IDLE_MARGIN_MS,
} as const;

export interface DirectRouteOptions {
  /** Absent: Node's default roots. */
  readonly secureContext: SecureContext | undefined;
  readonly lookup: LookupFunction;
  readonly onSocket: (socket: Socket) => void;
}

type Connect = (...args: Parameters<buildConnector.connector>) => PooledSocket;

/** Keep-alive connections straight to one origin. */
export class DirectRoute implements Route {
  readonly isDirect = true;
  readonly #newPool: () => Pool;
  #calls: Pool | undefined;
  /** A pool looks through its busy connections for each request, and a GET holds one for a whole session. */
  #streams: Pool | undefined;

  constructor(origin: string, { secureContext, lookup, onSocket }: DirectRouteOptions) {
    const keepAlive = new KeepAlive();
    const connector = buildConnector({
      secureContext,
      lookup,
      timeout: CONNECT_TIMEOUT_MS,
      keepAliveInitialDelay: TCP_KEEP_ALIVE_MS,
    });
    const connect: Connect = (options, callback) => {
      // The connector returns its socket, though its type does not say so.
      const socket = connector(options, callback) as unknown as Socket;
      onSocket(socket);
      return new PooledSocket(socket, keepAlive);
    };
    const options = { connect: connector, factory: () => new DirectConnection(origin, connect) };
    this.#newPool = () => new Pool(origin, options);
  }

  dispatch(request: RouteRequest, handler: RouteHandler): void {
    const pool =
      request.method === "GET" ? (this.#streams ??= this.#newPool()) : (this.#calls ??= this.#newPool());
    pool.dispatch(request as Dispatcher.DispatchOptions, handler);
  }
}

/** A client that knows its socket. It connects again by itself when that has closed. */
class DirectConnection extends Client implements RouteConnection {
  socket: PooledSocket | undefined;

  constructor(origin: string, connect: Connect) {
    super(origin, { ...CLIENT_OPTIONS, connect: (...args) => void (this.socket = connect(...args)) });
  }

  override dispatch(request: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    (request as RouteRequest).connection = this;
    this.socket?.closeIfDoubtful();
    const isFree = super.dispatch(request, handler);
    // A client that refuses a malformed request says that it is busy, and the pool would never use it again.
    return isFree || (request as RouteRequest).connection === undefined;
  }

  cancel(reason: Error): void {
    this.socket?.use();
    this.socket?.socket.destroy(reason);
  }
}
