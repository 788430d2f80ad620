import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text as readText } from "node:stream/consumers";
import type { Era } from "./messages.js";
import { ROOT } from "./paths.js";
import { vitest } from "./runner.js";
import { Client, Context, ScriptedServer, type Write } from "./scripted-server.js";

export type Transport = "http" | "sse" | "stdio";

/** Every kind of upstream there is. */
export const UPSTREAMS: { era: Era; transport: Transport }[] = [
  { era: "modern", transport: "http" },
  { era: "modern", transport: "stdio" },
  { era: "legacy", transport: "http" },
  { era: "legacy", transport: "sse" },
  { era: "legacy", transport: "stdio" },
];

const UNDER_LOAD = { keepAliveTimeout: 0, requestTimeout: 0 };
const BACKLOG = 4096;

export const serialise = (message: object | string) =>
  typeof message === "string" ? message : JSON.stringify(message);

function eventWriter(response: http.ServerResponse): Write {
  return (message) => {
    if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
    if (!response.writableEnded) response.write(`data: ${serialise(message)}\n\n`);
  };
}

/** A scripted server on a real transport. For stdio, each client is a real child process. */
export class Upstream extends ScriptedServer {
  port = 0;
  /** Sees each HTTP request first. Returning true means that it has dealt with it. */
  intercept?: (request: http.IncomingMessage, response: http.ServerResponse, message: any) => unknown;
  /** What an unknown legacy session is answered with. */
  unknownSessionStatus = 404;
  readonly sessions = new Map<string, Client>();
  readonly #everyone = new Client();
  readonly #sockets = new Set<net.Socket>();
  readonly listener: net.Server;

  constructor(
    era: Era,
    readonly transport: Transport,
    /** Under load it also offers no GET stream, never closes an idle connection, and sends JSON in one piece. */
    { isUnderLoad = false } = {},
  ) {
    super(era, isUnderLoad);
    this.listener =
      transport === "stdio"
        ? net.createServer({ noDelay: true }, (socket) => this.#serveProcess(socket))
        : http.createServer(
            isUnderLoad ? UNDER_LOAD : {},
            (request, response) => void this.#serveHttp(request, response).catch(() => response.destroy()),
          );
    this.listener.on("connection", (socket) =>
      this.#sockets.add(socket.on("close", () => this.#sockets.delete(socket))),
    );
  }

  get url(): string {
    return `http://127.0.0.1:${this.port}/mcp`;
  }

  /** Its entry in `mcpServers`. */
  get config(): any {
    if (this.transport !== "stdio") return { url: this.url };
    return { command: process.execPath, args: [join(ROOT, "test/kit/stdio-bridge.mjs"), this.port] };
  }

  /** After `stop`, it comes back on the same port, knowing no session. */
  async start(): Promise<this> {
    await once(this.listener.listen(this.port, "127.0.0.1", BACKLOG), "listening");
    this.port = (this.listener.address() as net.AddressInfo).port;
    return this;
  }

  async stop(): Promise<void> {
    for (const client of this.clients) client.closed = true;
    this.sessions.clear();
    const closed = new Promise((resolve) => this.listener.close(resolve));
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }

  #serveProcess(socket: net.Socket): void {
    const client = this.addClient();
    const write: Write = (message) => socket.writable && socket.write(`${serialise(message)}\n`);
    Object.assign(client, { push: write, drop: () => socket.end() });
    socket.on("error", () => {}).on("close", () => (client.closed = true));
    createInterface({ input: socket })
      .on("error", () => {})
      .on("line", (line) => {
        if (!client.process) return void (client.process = JSON.parse(line));
        void this.receive(new Context(this, client, line, write)).then((answer) => answer && write(answer));
      });
  }

  async #serveHttp(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const body = await readText(request);
    const message = body ? JSON.parse(body) : undefined;
    if ((await this.intercept?.(request, response, message)) === true) return;
    if (this.transport === "sse") return this.#serveSse(request, response, body);
    if (this.isUnderLoad && request.method === "GET") return void response.writeHead(405).end();
    const client = this.era === "modern" ? this.#everyone : this.#sessionOf(request, response, message);
    if (!client) return;
    if (request.method === "GET" && this.era === "legacy") return this.#openStream(client, response);
    if (request.method === "DELETE") client.closed = true;
    if (client.closed && this.isUnderLoad) this.sessions.delete(request.headers["mcp-session-id"] as string);
    if (request.method !== "POST") return void response.writeHead(this.era === "legacy" ? 200 : 405).end();

    const write = eventWriter(response);
    const context = new Context(
      this,
      client,
      this.isUnderLoad ? "" : body,
      write,
      request.headers,
      response,
      message,
    );
    response.on("close", () => (context.cancelled ||= this.era === "modern" && !response.writableEnded));
    const answer = await this.receive(context);
    if (this.isUnderLoad && answer && !response.headersSent)
      return void response.setHeader("content-type", "application/json").end(answer);
    if (response.headersSent) write(answer!);
    else response.writeHead(answer ? 200 : 202, { "content-type": "application/json" }).write(answer ?? "");
    response.end();
  }

  #sessionOf(request: http.IncomingMessage, response: http.ServerResponse, message: any): Client | undefined {
    const given = request.headers["mcp-session-id"] as string | undefined;
    if (message?.method === "initialize") {
      const id = randomUUID();
      response.setHeader("mcp-session-id", id);
      return this.sessions.set(id, this.addClient()).get(id);
    }
    if (this.sessions.has(given!)) return this.sessions.get(given!);
    response.writeHead(given ? this.unknownSessionStatus : 400, { "content-type": "application/json" });
    response.end(
      JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message: "No such session" } }),
    );
    return undefined;
  }

  #openStream(client: Client, response: http.ServerResponse): void {
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    Object.assign(client, { push: eventWriter(response), drop: () => response.end() });
  }

  async #serveSse(request: http.IncomingMessage, response: http.ServerResponse, body: string): Promise<void> {
    if (request.method === "GET") {
      const [id, client] = [randomUUID(), this.addClient()];
      this.sessions.set(`/messages?session=${id}`, client);
      this.#openStream(
        client,
        response.on("close", () => (client.closed = true)),
      );
      return void response.write(`event: endpoint\ndata: /messages?session=${id}\n\n`);
    }
    const client = this.sessions.get(request.url!);
    response.writeHead(client ? 202 : 404).end();
    const answer =
      client && (await this.receive(new Context(this, client, body, client.push!, request.headers)));
    if (answer) client.push!(answer);
  }
}

/** It stops when the test ends. */
export async function startUpstream(era: Era, transport: Transport = "http"): Promise<Upstream> {
  const upstream = await new Upstream(era, transport).start();
  vitest?.onTestFinished(() => upstream.stop());
  return upstream;
}
