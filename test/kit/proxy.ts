import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net, { type Socket } from "node:net";
import { pipeline } from "node:stream";
import { listenOnLoopback } from "./net.js";

export interface ProxyOptions {
  /** `user:password`. Without them a request gets 407. */
  readonly credentials?: string;
  /** Answers everything with this status. */
  readonly refuseWith?: number;
  /** Makes the proxy itself `https:`. */
  readonly tls?: { readonly cert: string; readonly key: string };
}

export interface TestProxy {
  readonly url: string;
  /** Request lines, such as `CONNECT upstream.test:443` and `POST http://upstream.test/mcp`. */
  readonly seen: readonly string[];
  close(): Promise<void>;
}

/** A forward proxy to which every host name means 127.0.0.1, so `upstream.test` is reachable only through it. */
export async function startProxy({ credentials, refuseWith, tls }: ProxyOptions = {}): Promise<TestProxy> {
  const seen: string[] = [];
  const sockets = new Set<Socket>();
  const server = tls ? https.createServer(tls) : http.createServer();
  // Left idle, a connection is the client's to close.
  server.keepAliveTimeout = 0;

  function refusalOf(request: http.IncomingMessage): number | undefined {
    seen.push(`${request.method} ${request.url}`);
    const expected = credentials && `Basic ${Buffer.from(credentials).toString("base64")}`;
    return expected && request.headers["proxy-authorization"] !== expected ? 407 : refuseWith;
  }

  server.on("connection", (socket: Socket) => sockets.add(socket));

  server.on("request", (request: http.IncomingMessage, response: http.ServerResponse) => {
    const refusal = refusalOf(request);
    if (refusal) return void response.writeHead(refusal).end();
    const { port, pathname, search } = new URL(request.url ?? "");
    const { "proxy-authorization": _, "proxy-connection": __, ...headers } = request.headers;
    const target = { host: "127.0.0.1", port, path: pathname + search };
    const onward = http.request({ ...target, method: request.method, headers, agent: false }, (answer) => {
      const { "keep-alive": _, connection: __, ...answerHeaders } = answer.headers;
      response.writeHead(answer.statusCode ?? 502, answerHeaders).flushHeaders();
      pipeline(answer, response, () => {});
    });
    onward.on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end()));
    response.on("close", () => onward.destroy());
    request.pipe(onward);
  });

  server.on("connect", (request: http.IncomingMessage, client: Socket) => {
    const refuse = (status: number): void => void client.end(`HTTP/1.1 ${status} Refused\r\n\r\n`);
    client.on("error", () => {});
    const refusal = refusalOf(request);
    if (refusal) return refuse(refusal);
    const onward = net.connect(Number(request.url?.split(":").at(-1)), "127.0.0.1", () => {
      onward.removeAllListeners("error");
      client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
      pipeline(client, onward, client, () => {});
    });
    onward.on("error", () => refuse(502));
    sockets.add(onward);
  });

  return {
    url: `${tls ? "https" : "http"}://127.0.0.1:${await listenOnLoopback(server)}`,
    seen,
    async close() {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), "close");
    },
  };
}
