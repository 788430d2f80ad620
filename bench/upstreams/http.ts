import http from "node:http";
import { ACKNOWLEDGED, question } from "../../test/kit/messages.js";
import { listenOnLoopback } from "../../test/kit/net.js";
import { TOOLS, toolsOf, type Tool } from "../data/catalog.js";
import { byteLength, parse, serialise, type Parts } from "../data/payload.js";
import { event, EVENT_STREAM, LIST_CHANGED, subscriptionEvent, type Message } from "../protocol.js";
import type { Workload } from "../scenarios.js";
import { answer } from "./answer.js";
import { answerRest } from "./rest.js";

/** One id for all upstreams, because through the relay a host's one session reaches all ten. */
const SESSION_ID = "7f0c1d52-5b0e-4c7a-9a43-2f6e8b1d9c30";
const NO_SESSION = { jsonrpc: "2.0", id: null, error: { code: -32000, message: "Bad Request: no session" } };

export interface HttpUpstream {
  readonly name: string;
  readonly port: number;
  close(): void;
}

export interface WatchedUpstream extends HttpUpstream {
  /** How many requests it has had, of one method or of all. */
  requests(method?: string): number;
  /** Adds a tool, announces that, and returns the tool's name. */
  addTool(): string;
}

/** A Streamable HTTP server that does as little as it can. */
export async function startHttpUpstream(name: string, workload: Workload): Promise<WatchedUpstream> {
  const behaviour = { ...workload, toolList: toolsOf(workload) };
  const counts = new Map<string | undefined, number>();
  const listeners = new Map<http.ServerResponse, Message["id"]>();
  /** Legacy calls that wait for an answer, by the id of their question. */
  const waiting = new Map<Message["id"], () => void>();
  let lastQuestion = 0;

  function listen(response: http.ServerResponse, { id }: Message): void {
    listeners.set(
      response.on("close", () => listeners.delete(response)),
      id,
    );
    response
      .writeHead(200, EVENT_STREAM)
      .write(subscriptionEvent(id, ACKNOWLEDGED, { notifications: { toolsListChanged: true } }));
  }

  function ask(response: http.ServerResponse, call: Message): void {
    const id = ++lastQuestion;
    waiting.set(id, () => response.end(event(answer(name, behaviour, call))));
    response.writeHead(200, EVENT_STREAM).write(event({ id, ...question(call.params?.arguments?.query) }));
  }

  function addTool(): string {
    const tool = { ...(TOOLS[0] as Tool), name: `added_${behaviour.toolList.length}` };
    behaviour.toolList.push(tool);
    for (const [response, id] of listeners) response.write(subscriptionEvent(id, LIST_CHANGED));
    return tool.name;
  }

  function respond(request: http.IncomingMessage, response: http.ServerResponse, message: Message): void {
    if (workload.upstream === "legacy") {
      if (message.method === "initialize") response.setHeader("mcp-session-id", SESSION_ID);
      else if (request.headers["mcp-session-id"] !== SESSION_ID) {
        response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify(NO_SESSION));
        return;
      }
    }
    const { id, method } = message;
    if (message.result?.action === "accept") {
      waiting.get(id)?.();
      waiting.delete(id);
    }
    if (id === undefined || method === undefined) return void response.writeHead(202).end();
    for (const key of [method, undefined]) counts.set(key, (counts.get(key) ?? 0) + 1);
    if (method === "subscriptions/listen" && workload.announces) return listen(response, message);
    if (method === "tools/call" && workload.asks && workload.upstream === "legacy")
      return ask(response, message);

    let parts = serialise(answer(name, behaviour, message), workload.result);
    if (workload.reply === "event-stream") {
      response.writeHead(200, EVENT_STREAM);
      parts = asEvent(parts);
    } else {
      response.writeHead(200, { "content-type": "application/json", "content-length": byteLength(parts) });
    }
    for (const part of parts) response.write(part);
    response.end();
  }

  const server = http.createServer((request, response) => {
    if (workload.openapi) return answerRest(name, behaviour.toolList, request, response);
    if (request.method !== "POST") return void response.writeHead(405).end();
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => respond(request, response, parse(Buffer.concat(chunks), workload.argument)));
  });
  // Each server sits idle while the other is measured, and should not have to reconnect afterwards.
  server.keepAliveTimeout = 0;
  return {
    name,
    port: await listenOnLoopback(server),
    requests: (method) => counts.get(method) ?? 0,
    addTool,
    close: () => server.close().closeAllConnections(),
  };
}

function asEvent(json: Parts): Parts {
  const parts = ["event: message\ndata: ", ...json, "\n\n"];
  // A small event is one HTTP chunk, as it is from a real server.
  return json.length === 1 ? [parts.join("")] : parts;
}
