import { setMaxListeners } from "node:events";
import { readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { type SecureContext, createSecureContext, rootCertificates } from "node:tls";
import { LRUCache } from "lru-cache";
import { lookupBy, systemAddresses, type Addresses } from "./addresses.js";
import type { NetworkSettings } from "./config.js";
import { DirectRoute } from "./direct-route.js";
import { createProxyAgent } from "./proxy-agents.js";
import { chooseProxy } from "./proxy-choice.js";
import { ProxyRoute } from "./proxy-route.js";
import type { Route } from "./route.js";

/** A route that is dropped goes on working for whoever holds it, and its idle sockets close by themselves. */
const MAX_ROUTES = 1024;

/** Owns every outgoing connection. Upstreams that are reached in the same way share a route. */
export class Outbound {
  readonly #env: NodeJS.ProcessEnv;
  readonly #routes = new LRUCache<string, Route>({ max: MAX_ROUTES });
  readonly #sockets = new Set<Socket>();
  readonly #secureContexts = new Map<string, SecureContext>();
  readonly #closing = new AbortController();

  /** `env` supplies NODE_EXTRA_CA_CERTS. The proxy variables are the process's own. */
  constructor(
    env: NodeJS.ProcessEnv,
    readonly addresses: Addresses = systemAddresses(),
  ) {
    this.#env = env;
    // Each tunnel listens for the end.
    setMaxListeners(Infinity, this.#closing.signal);
  }

  /**
   * Ask once per upstream, not per request. Throws if the proxy is not an HTTP or HTTPS URL.
   * With `publicOnly`, a direct route resolves no name to a private address, and shares no socket with one that may.
   */
  routeTo(url: URL, settings: NetworkSettings, publicOnly = false): Route {
    const proxy = chooseProxy(url, settings.proxy);
    const { remoteOnly = false } = settings;
    const key = JSON.stringify([url.origin, proxy?.href, settings.ca, publicOnly, remoteOnly]);
    let route = this.#routes.get(key);
    if (route) return route;
    const secureContext = settings.ca === undefined ? undefined : this.#secureContextFor(settings.ca);
    const onSocket = (socket: Socket): void => this.#track(socket);
    if (proxy) {
      const agent = createProxyAgent(url, proxy, secureContext, this.#closing.signal);
      route = new ProxyRoute(new URL(url.origin), agent, onSocket);
    } else {
      const lookup = lookupBy(this.addresses, publicOnly, remoteOnly);
      route = new DirectRoute(url.origin, { secureContext, lookup, onSocket });
    }
    this.#routes.set(key, route);
    return route;
  }

  /** Ends every connection, those in use included. */
  close(): void {
    this.#closing.abort();
    for (const socket of this.#sockets) this.#end(socket);
  }

  #track(socket: Socket): void {
    this.#sockets.add(socket.on("close", () => this.#sockets.delete(socket)));
    if (this.#closing.signal.aborted) this.#end(socket);
  }

  /** With an error, as a request that waits for its connection hears of nothing else. */
  #end(socket: Socket): void {
    socket.destroy(new Error("the connection was aborted"));
  }

  /** Parsing the roots takes tens of milliseconds, so it is done once per authority. */
  #secureContextFor(ca: string): SecureContext {
    const context = this.#secureContexts.get(ca) ?? trustAlso(ca, this.#env);
    this.#secureContexts.set(ca, context);
    return context;
  }
}

/** Trusts `ca` as well as the usual roots, which Node's own `ca` option would replace. */
function trustAlso(ca: string, env: NodeJS.ProcessEnv): SecureContext {
  return createSecureContext({ ca: [...rootCertificates, ...extraRoots(env.NODE_EXTRA_CA_CERTS), ca] });
}

function extraRoots(file: string | undefined): string[] {
  try {
    return file ? [readFileSync(file, "utf8")] : [];
  } catch {
    // Node ignores a file that it cannot read, and has already warned about it.
    return [];
  }
}
