import http from "node:http";
import type { Socket } from "node:net";
import type { SecureContext } from "node:tls";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { IDLE_MS } from "./keep-alive.js";
import { CONNECT_TIMEOUT_MS } from "./route.js";

/** An agent's `timeout` closes pooled sockets only: one in use merely emits "timeout", which is to be ignored. */
const POOL = { keepAlive: true, maxFreeSockets: 1024, noDelay: true, timeout: IDLE_MS } as const;

/** `signal` ends connections to the proxy that are not yet in the agent's pool. */
export function createProxyAgent(
  target: URL,
  proxy: URL,
  secureContext: SecureContext | undefined,
  signal: AbortSignal,
): http.Agent {
  return target.protocol === "https:"
    ? new TunnelAgent(proxy, secureContext, signal)
    : new ForwardAgent(proxy, secureContext);
}

/** The proxy would not open a tunnel, so the upstream saw nothing. */
class ProxyRefusedError extends Error {
  override readonly name = "ProxyRefusedError";
  readonly code = "ERR_PROXY_REFUSED";

  constructor(
    proxy: URL,
    readonly status: number,
  ) {
    const meaning = http.STATUS_CODES[status] ?? "Unknown Status";
    super(`the proxy at ${proxy.host} refused to connect: HTTP ${status} ${meaning}`);
  }
}

/** Sends `http:` requests to a proxy, in plain text unless the proxy itself is `https:`. */
class ForwardAgent extends HttpProxyAgent<string> {
  constructor(proxy: URL, secureContext: SecureContext | undefined) {
    super(proxy, POOL);
    this.connectOpts.secureContext = secureContext;
  }

  /** The library would work this out from a stack trace, on every request. */
  override isSecureEndpoint(): boolean {
    return false;
  }
}

/** Sends `https:` requests through a CONNECT tunnel. */
class TunnelAgent extends HttpsProxyAgent<string> {
  constructor(proxy: URL, secureContext: SecureContext | undefined, signal: AbortSignal) {
    // Destroying a request does not end a CONNECT that the proxy never answers, so that has its own bound.
    super(proxy, { ...POOL, timeout: CONNECT_TIMEOUT_MS });
    // `connectOpts` govern the connection to the proxy, and `options` the one inside the tunnel.
    Object.assign(this.connectOpts, { secureContext, signal });
    Object.assign(this.options, { secureContext, timeout: IDLE_MS });
  }

  /** The library would work this out from a stack trace, on every request. */
  override isSecureEndpoint(): boolean {
    return true;
  }

  /** The library replays a refusal as a response, where a proxy's 403 would pass for the upstream's. */
  override async connect(...args: Parameters<HttpsProxyAgent<string>["connect"]>): Promise<Socket> {
    const [request] = args;
    let status = 0;
    request.once("proxyConnect", (answer: { statusCode: number }) => (status = answer.statusCode));
    const socket = await super.connect(...args);
    if (status === 200) return socket;
    socket.destroy();
    throw new ProxyRefusedError(this.proxy, status);
  }
}
