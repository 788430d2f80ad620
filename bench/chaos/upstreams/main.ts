// An upstream's process: node main.js SETTINGS_AS_JSON
import { randomUUID } from "node:crypto";
import http from "node:http";
import { createInterface } from "node:readline";
import { rpc, type Message } from "../messages.js";
import { Server, type Line, type Settings } from "./server.js";

const settings: Settings = JSON.parse(process.argv[2]!);
const server = new Server(settings);
const sessions = new Set<unknown>();

function isRequest({ id, method }: Message): boolean {
  return id !== undefined && method !== undefined;
}

function serveStdio(): void {
  const send = (text: string): void => void process.stdout.write(`${text}\n`);
  const line = { revision: process.env.REVISION, send, finish: send };
  createInterface({ input: process.stdin }).on("line", (text) => {
    const message: Message = JSON.parse(text);
    if (isRequest(message)) void server.serve(message, line);
    else server.hear(message);
  });
}

/** Answers in JSON, unless something comes before the answer. */
function lineTo(request: http.IncomingMessage, response: http.ServerResponse): Line {
  return {
    revision: request.headers["x-revision"] as string | undefined,
    send(text) {
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
      response.write(`data: ${text}\n\n`);
    },
    finish(text) {
      if (response.headersSent) response.end(`data: ${text}\n\n`);
      else response.setHeader("content-type", "application/json").end(text);
    },
  };
}

function receive(request: http.IncomingMessage, response: http.ServerResponse, message: Message): void {
  const session = request.headers["mcp-session-id"];
  if (settings.era === "legacy" && message.method === "initialize") {
    const id = randomUUID();
    sessions.add(id);
    response.setHeader("mcp-session-id", id);
  } else if (settings.era === "legacy" && !sessions.has(session)) {
    response.writeHead(session ? 404 : 400, { "content-type": "application/json" });
    response.end(rpc({ id: null, error: { code: -32000, message: "No such session" } }));
    return;
  }
  if (message.params?.arguments?.mischief === "break") return void response.writeHead(500).end();
  if (isRequest(message)) return void server.serve(message, lineTo(request, response));
  server.hear(message);
  response.writeHead(202).end();
}

function serveHttp(port: number): void {
  http
    .createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
      if (request.method === "DELETE") sessions.delete(request.headers["mcp-session-id"]);
      if (request.method !== "POST")
        return void response.writeHead(request.method === "DELETE" ? 200 : 405).end();
      let body = "";
      request.setEncoding("utf8").on("data", (chunk: string) => (body += chunk));
      request.on("end", () => receive(request, response, JSON.parse(body)));
    })
    .listen(port, "127.0.0.1", () => console.log("listening"));
}

if (settings.port === undefined) serveStdio();
else serveHttp(settings.port);
