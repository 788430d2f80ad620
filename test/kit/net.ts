import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { text } from "node:stream/consumers";
import { vitest } from "./runner.js";

/** Listens on a free loopback port, and gives it. */
export async function listenOnLoopback(server: net.Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as net.AddressInfo).port;
}

export async function freePort(): Promise<number> {
  const server = net.createServer();
  const port = await listenOnLoopback(server);
  await once(server.close(), "close");
  return port;
}

/** Gives its origin. It stops when the test ends, and keeps no process running. */
export async function serveHttp(
  listener: http.RequestListener,
  options: http.ServerOptions = {},
): Promise<string> {
  const server = http.createServer(options, listener).unref();
  vitest?.onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${await listenOnLoopback(server)}`;
}

/** An identity provider that says what it is told to. Paths that `answer` gives nothing for get 404. */
export async function scriptedProvider(
  answer: (path: string, origin: string, body: string) => unknown,
): Promise<string> {
  const origin: string = await serveHttp((request, response) => {
    void text(request).then(async (body) => {
      const json: unknown = await answer(request.url ?? "", origin, body);
      response.writeHead(json ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(json));
    });
  });
  return origin;
}
