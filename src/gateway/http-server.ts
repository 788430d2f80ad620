import { once } from "node:events";
import http, { type RequestListener, type ServerResponse } from "node:http";
import https from "node:https";
import net, { isIPv6, type AddressInfo } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import type { ListenConfig } from "../config/config.js";
import { McpEndpoint } from "../downstream/http/endpoint.js";
import { auditRefusal, type Sender } from "../downstream/http/refusals.js";
import type { Controls } from "./admin/controls.js";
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
  /** Settles when every answer has left. */
  flush(): Promise<void>;
  close(): void;
}

/** The pages note whom they have identified. */
function callerNotedOn(response: ServerResponse & { locals?: Pick<Sender, "caller"> }): Sender["caller"] {
  return response.locals?.caller;
}

export async function listenHttp(runtime: Runtime, controls: Controls): Promise<HttpServer> {
  const { log, clock } = runtime.services;
  const { host, port, tls } = runtime.generation.config.listen;
  const auditIfRefused = (response: ServerResponse, sender: Sender): void => {
    const { audit } = runtime.generation;
    if (audit) auditRefusal(audit, clock.now(), response, sender);
  };
  const mcp = new McpEndpoint(runtime.service, runtime.services, log, auditIfRefused);
  // Express and all that it serves load at their first request, since hosts' first lists need none of it.
  let loading: Promise<RequestListener> | undefined;
  const pages: RequestListener = (request, response) => {
    const address = request.socket.remoteAddress;
    // Not on "finish", which a sender can prevent by hanging up.
    response.on("close", () => auditIfRefused(response, { address, caller: callerNotedOn(response) }));
    loading ??= import("./pages.js").then(({ createPages }) => createPages(runtime, controls));
    loading.then(
      (serve) => serve(request, response),
      (error: unknown) => {
        log.error("the pages cannot be loaded", { error });
        response.destroy();
      },
    );
  };
  let isWithdrawn = false;
  const listener: RequestListener = (request, response) => {
    const { requestGuard } = runtime.generation;
    if (isWithdrawn) response.shouldKeepAlive = false;
    if (!requestGuard.admit(request, response))
      auditIfRefused(response, { address: request.socket.remoteAddress });
    else if (!mcp.serve(request, response, requestGuard)) pages(request, response);
  };
  const server = tls
    ? https.createServer({ ...tls, ...HEADERS }, listener)
    : http.createServer(HEADERS, listener);
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), "listening");
  } catch (error) {
    void mcp.close();
    const { code, message } = error as NodeJS.ErrnoException;
    const why =
      code === "EADDRINUSE" ? "the port is in use; choose another with --port or listen.port" : message;
    throw new Error(`Cannot listen on ${host}:${port}: ${why}`, { cause: error });
  }
  server.on("error", (error) => log.error("the listener failed", { error }));
  const authority = `${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  runtime.origin = `${tls ? "https" : "http"}://${authority}`;
  return {
    url: `${runtime.origin}/mcp`,
    useTls: (renewed) => renewed && server instanceof https.Server && server.setSecureContext(renewed),
    async withdraw() {
      isWithdrawn = true;
      // The HTTP server's own `close` would also cut idle connections, on which a request may be on its way.
      const closed = new Promise((resolve) => net.Server.prototype.close.call(server, resolve));
      await Promise.race([closed, delay(IDLE_CONNECTIONS_MS, undefined, { ref: false })]);
    },
    flush: () => mcp.close(),
    close: () => server.close().closeAllConnections(),
  };
}
