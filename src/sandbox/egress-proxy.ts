import { EventEmitter, once } from "node:events";
import http from "node:http";
import net from "node:net";
import { pipeline, type Duplex } from "node:stream";
import type { HttpsProxyAgent } from "https-proxy-agent";
import { createProxyAgent } from "../net/proxy-agents.js";
import { chooseProxy } from "../net/proxy-choice.js";
import type { Log } from "../telemetry/log.js";

const MAX_CONNECTIONS = 256;
const HOST = /^(\*\.)?([^\s/:@?#*[\]]+|\[[\da-f:.]+\])(?::(\d{1,5}))?$/i;

/** An entry of `sandbox.network` as URLs spell it, or `undefined` if it is not a host. */
export function normalHost(entry: string): string | undefined {
  const [, wildcard = "", name, port] = HOST.exec(entry) ?? [];
  const hostname = name && URL.parse(`http://${name}`)?.hostname.replace(/\.$/, "");
  return hostname ? `${wildcard}${hostname}${port ? `:${Number(port)}` : ""}` : undefined;
}

export function isListed(hosts: readonly string[], url: URL): boolean {
  const name = url.hostname.replace(/\.$/, "");
  return hosts.some((host) =>
    [name, `${name}:${portOf(url)}`].some((each) =>
      host.startsWith("*.") ? each.endsWith(host.slice(1)) : each === host,
    ),
  );
}

/** The HTTP proxy on loopback that is one process's only way out. It leads to the listed hosts alone. */
export class EgressProxy {
  readonly port: Promise<number>;
  readonly #server = http.createServer({ requestTimeout: 0 });
  readonly #sockets = new Set<Duplex>();
  readonly #closing = new AbortController();

  constructor(
    private readonly hosts: readonly string[],
    private readonly log: Log,
  ) {
    const server = this.#server;
    server.maxConnections = MAX_CONNECTIONS;
    server.on("connection", (socket) =>
      this.#sockets.add(socket.on("close", () => this.#sockets.delete(socket))),
    );
    server.on("request", (request, response) => {
      this.#forward(request, response).catch(() =>
        response.headersSent ? response.destroy() : response.writeHead(502).end(),
      );
    });
    server.on("connect", (request, socket, head) => {
      socket.on("error", () => {});
      this.#tunnel(request, socket, head).catch(() => socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n"));
    });
    server.on("error", () => {}).listen(0, "127.0.0.1");
    this.port = once(server, "listening").then(() => (server.address() as net.AddressInfo).port);
  }

  static variables(port: number): Record<string, string> {
    const url = `http://127.0.0.1:${port}`;
    const names = { HTTP_PROXY: url, HTTPS_PROXY: url, ALL_PROXY: url, NO_PROXY: "" };
    const lower = Object.entries(names).map(([name, value]): [string, string] => [name.toLowerCase(), value]);
    return { ...names, ...Object.fromEntries(lower), NODE_USE_ENV_PROXY: "1" };
  }

  close(): void {
    this.#server.close();
    this.#closing.abort();
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Says why not, if the URL's host is not listed. */
  #refusal(url: URL): string | undefined {
    if (isListed(this.hosts, url)) return undefined;
    const refusal = `${url.host} is not in "sandbox.network"`;
    this.log.warn(`a connection was refused: ${refusal}`);
    return refusal;
  }

  async #forward(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const url = URL.parse(request.url!);
    if (url?.protocol !== "http:") return void response.writeHead(400).end();
    const refusal = this.#refusal(url);
    if (refusal) return void response.writeHead(403).end(refusal);
    const proxy = chooseProxy(url, undefined);
    const agent = proxy && createProxyAgent(url, proxy, undefined, this.#closing.signal);
    const { "proxy-connection": _, "proxy-authorization": __, ...headers } = request.headers;
    const options = {
      method: request.method,
      headers: { ...headers, host: url.host },
      agent: agent ?? false,
    };
    const onward = http.request(url, options).on("error", () => {});
    response.on("close", () => (onward.destroy(), agent?.destroy()));
    request.pipe(onward);
    const [answer] = (await once(onward, "response")) as [http.IncomingMessage];
    pipeline(answer, response.writeHead(answer.statusCode!, answer.rawHeaders), () => {});
  }

  async #tunnel(request: http.IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const url = new URL(`https://${request.url}`);
    const refusal = this.#refusal(url);
    if (refusal) return void socket.end(`HTTP/1.1 403 Forbidden\r\n\r\n${refusal}`);
    const onward = await this.#connect(url);
    onward.write(head);
    socket.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    pipeline(socket, onward, socket, () => onward.destroy());
  }

  /** Through the gateway's own proxy, if it has one. */
  async #connect(url: URL): Promise<net.Socket> {
    const target = { host: url.hostname.replace(/^\[|\]$/g, ""), port: portOf(url) };
    const proxy = chooseProxy(url, undefined);
    if (proxy) {
      const agent = createProxyAgent(url, proxy, undefined, this.#closing.signal) as HttpsProxyAgent<string>;
      // The agent only tells a request how its tunnel fared. The process does its own TLS.
      return agent.connect(new EventEmitter() as http.ClientRequest, { ...target, secureEndpoint: false });
    }
    const socket = net.connect({ ...target, noDelay: true, allowHalfOpen: true });
    await once(socket, "connect");
    return socket;
  }
}

function portOf({ port, protocol }: URL): number {
  return Number(port) || (protocol === "https:" ? 443 : 80);
}
