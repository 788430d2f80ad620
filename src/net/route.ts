import type { Dispatcher } from "undici";
import type { PooledSocket } from "./keep-alive.js";

export const MAX_HEADER_BYTES = 128 * 1024;
/** For a socket, its tunnel and its TLS handshake. All other time limits are the caller's. */
export const CONNECT_TIMEOUT_MS = 30_000;

export interface RouteRequest {
  readonly method: string;
  readonly path: string;
  /** Names and values in turn, without `host`. With `content-length`, if there is a body. */
  readonly headers: string[];
  readonly body: Buffer | Buffer[] | undefined;
  /** Set by the route, and cleared by the handler when the request fails. */
  connection: RouteConnection | undefined;
}

/** What a route has given a request to. */
export interface RouteConnection {
  /** Known by the time of `onRequestStart`. */
  readonly socket: PooledSocket | undefined;
  /** For a request that has not started, and so has no controller yet. */
  cancel(reason: Error): void;
}

export type RouteHandler = Required<
  Pick<
    Dispatcher.DispatchHandler,
    "onRequestStart" | "onResponseStart" | "onResponseData" | "onResponseEnd" | "onResponseError"
  >
>;

/** The way to one origin. It sends a request at most once, and only after `onRequestStart`. */
export interface Route {
  readonly isDirect: boolean;
  dispatch(request: RouteRequest, handler: RouteHandler): void;
}
