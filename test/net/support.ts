import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { Exchange } from "../../src/net/exchange.js";
import type { Route, RouteRequest } from "../../src/net/route.js";

/** Starts a POST. Its `answer` is the response's body, or an error that has `isStale`. */
export function start(route: Route, path: string, text = "hello") {
  const body = Buffer.from(text);
  const headers = ["content-length", `${body.length}`];
  const request: RouteRequest = { method: "POST", path, headers, body, connection: undefined };
  let exchange!: Exchange;
  const answer = new Promise<Readable>((resolve, reject) => {
    exchange = new Exchange(route, request, {
      onResponse: (response) => resolve(response.stream()),
      onError: (error, staleBatch) => reject(Object.assign(error, { isStale: staleBatch !== undefined })),
    });
  });
  return { request, exchange, answer };
}

export const send = (route: Route, path: string, text?: string) => start(route, path, text).answer;

/** Unlike `once`, it does not mind an error first. */
export const closing = (socket: Socket) => new Promise((resolve) => socket.once("close", resolve));
