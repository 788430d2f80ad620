import { once } from "node:events";
import http, { type RequestListener } from "node:http";
import https from "node:https";
import net, { isIPv6, type AddressInfo } from "node:net";
import type { ListenConfig } from "../downstream/http/config.js";
import { systemClock, within } from "../util/clock.js";
import type { Runtime } from "./runtime.js";

/** Longer than load balancers keep an idle connection, so that they never reuse one that is being closed. */
const KEEP_ALIVE_MS = 75_000;
const BACKLOG = 4096;
/** A token that names 200 groups can be over Node's default of 16 KB. */
const HEADERS = { maxHeaderSize: 32 * 1024 };
/** How long a balancer's idle connections stay open once no new ones are taken. Real time, as it waits for the network. */
const IDLE_CONNECTIONS_MS = 1000;

export interface HttpServer {
  readonly url: string;
  /** For a renewed certificate. */
  useTls(tls: ListenConfig["tls"]): void;
  /** Takes no new connections, and lets each open one end after its next request. */
  withdraw(): Promise<void>;
  close(): void;
}

export function originOf(isSecure: boolean, host: string, port: number | undefined): string {
  return `${isSecure ? "https" : "http"}://${isIPv6(host) ? `[${host}]` : host}${port ? `:${port}` : ""}`;
}

/** Serves `handler` on the gateway's own port. */
export async function listenHttp(runtime: Runtime, handler: RequestListener): Promise<HttpServer> {
  const { log } = runtime.services;
  const { host, port, tls } = runtime.generation.config.listen;
  let isWithdrawn = false;
  const listener: RequestListener = (request, response) => {
    if (isWithdrawn) response.shouldKeepAlive = false;
    handler(request, response);
  };
  const server = tls
    ? https.createServer({ ...tls, ...HEADERS }, listener)
    : http.createServer(HEADERS, listener);
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), "listening");
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const why =
      code === "EADDRINUSE" ? "the port is in use; choose another with --port or listen.port" : message;
    throw new Error(`Cannot listen on ${host}:${port}: ${why}`, { cause: error });
  }
  server.on("error", (error) => log.error("the listener failed", { error }));
  runtime.origin = originOf(tls !== undefined, host, (server.address() as AddressInfo).port);
  return {
    url: `${runtime.origin}/mcp`,
    useTls: (renewed) => renewed && server instanceof https.Server && server.setSecureContext(renewed),
    async withdraw() {
      isWithdrawn = true;
      // The HTTP server's own `close` would also cut idle connections, on which a request may be on its way.
      const closed = new Promise((resolve) => net.Server.prototype.close.call(server, resolve));
      await within(systemClock, IDLE_CONNECTIONS_MS, closed);
    },
    close: () => server.close().closeAllConnections(),
  };
}
