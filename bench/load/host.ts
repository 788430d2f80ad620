import { echo, VERSIONS } from "../../test/kit/messages.js";
import { mergedTools, PROMPT, SERVERS, serversOf, toolsOf, type Tool } from "../data/catalog.js";
import {
  byteLength,
  isPayload,
  payloadOf,
  PLACEHOLDER,
  serialise,
  type Parts,
  type Payload,
} from "../data/payload.js";
import type { Workload } from "../scenarios.js";
import type { Subject } from "../servers/subject.js";
import type { Channel } from "./connection.js";
import { checkReply, type Expectation, type Result } from "./reply.js";
import { headerOf } from "./response-reader.js";

const CLIENT_INFO = { name: "bench", version: "1.0.0" };
const RECORDS = 100;

/** An HTTP request (its head, then the parts of its body), and what its reply must be. */
export interface Exchange extends Expectation {
  readonly request: Parts;
  /** The request that must follow for the work to be done. */
  followUp?(result: Result): Exchange;
}

interface Request {
  readonly id?: number;
  readonly method: string;
  readonly params?: { readonly name?: string; readonly uri?: string; readonly [key: string]: unknown };
}

/** An MCP host of either era, which writes a workload's requests and knows their answers. */
export class Host {
  readonly #subject: Subject;
  readonly #workload: Workload;
  readonly #tokens: readonly string[];
  readonly #servers: readonly string[];
  readonly #tools: readonly Tool[];
  readonly #meta: object;
  readonly #headers: string;
  #catalog: Payload | undefined;
  #session = "";
  #lastId = 0;
  #turn = 0;

  /** Requests go round `tokens`. */
  constructor(subject: Subject, workload: Workload, port: number, tokens?: readonly string[]) {
    this.#subject = subject;
    this.#workload = workload;
    this.#tokens = tokens ?? (workload.apiKey ? [workload.apiKey] : []);
    this.#servers = workload.transport === "stdio" ? [SERVERS[0]] : serversOf(workload);
    this.#tools = toolsOf(workload);
    this.#meta = {
      "io.modelcontextprotocol/protocolVersion": VERSIONS.modern,
      "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
      "io.modelcontextprotocol/clientCapabilities": workload.asks ? { elicitation: { form: {} } } : {},
    };
    this.#headers = `Host: 127.0.0.1:${port}\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n`;
    if (subject.mergesLists) this.#catalog = this.#expectedCatalog();
  }

  /** Does what a host does before its first call. */
  async open(channel: Channel): Promise<void> {
    if (this.#workload.method === "initialize") return;
    if (this.#workload.host === "legacy") await this.#shakeHands(channel);
    if (this.#subject.mergesLists) await perform(channel, this.list());
  }

  next(): Exchange {
    const turn = ++this.#turn;
    const server = this.#servers[turn % this.#servers.length] as string;
    const lap = Math.floor(turn / this.#servers.length);
    const query = `owner:me order ${turn}`;
    switch (this.#workload.method) {
      case "tools/call":
        return this.#call(server, this.#tools[lap % this.#tools.length]?.name as string, query);
      case "tools/list":
        return this.list();
      case "resources/read":
        return this.#read(server, `records://all/${lap % RECORDS}`);
      case "prompts/get":
        return this.#prompt(server, query);
      case "completion/complete":
        return this.#complete(server, query);
      case "initialize":
        return this.#initialize();
    }
  }

  list(): Exchange {
    const payload = this.#catalog as Payload;
    const names = (tools: unknown): string =>
      (tools as Tool[])
        .map(({ name }) => name)
        .sort()
        .join();
    const expected = this.#workload.results
      ? [...(payload.value as Tool[]), { name: "read_result" }]
      : payload.value;
    const isChanged = this.#subject.rewritesTools || this.#workload.openapi || this.#workload.results;
    const accepts = ({ tools }: Result): boolean =>
      (!this.#workload.results && isPayload(tools, payload)) ||
      (!!isChanged && names(tools) === names(expected));
    return this.#exchange(SERVERS[0], "tools/list", undefined, accepts, payload);
  }

  /** A request for a stream of changes to the tools. */
  listen(): Parts {
    const params = { notifications: { toolsListChanged: true } };
    return this.#post(SERVERS[0], { id: ++this.#lastId, method: "subscriptions/listen", params });
  }

  /** From now on, lists must have this upstream's new tool after its others. */
  expectTool(server: string, name: string): void {
    const tools = [...((this.#catalog as Payload).value as Tool[])];
    const prefix = this.#subject.nameOf(server, "");
    const last = tools.findLastIndex((tool) => tool.name.startsWith(prefix));
    tools.splice(last + 1, 0, { ...(this.#tools[0] as Tool), name: prefix + name });
    this.#catalog = payloadOf(tools);
  }

  #expectedCatalog(): Payload {
    const tools = mergedTools(this.#workload, (server, tool) => this.#subject.nameOf(server, tool));
    const isFiltered = this.#workload.rules === "no-deleting";
    return payloadOf(isFiltered ? tools.filter(({ name }) => !name.includes("delete_")) : tools);
  }

  async #shakeHands(channel: Channel): Promise<void> {
    const exchange = this.#initialize();
    const response = await channel.exchange(exchange.request, exchange.id);
    checkReply(response, exchange);
    const session = headerOf(response.head, "mcp-session-id");
    if (!session) throw new Error("initialize gave no session id");
    this.#session = `MCP-Protocol-Version: ${VERSIONS.legacy}\r\nMcp-Session-Id: ${session}\r\n`;
    const { status } = await channel.exchange(
      this.#post(SERVERS[0], { method: "notifications/initialized" }),
      0,
    );
    if (status !== 202) throw new Error(`notifications/initialized got HTTP ${status}`);
  }

  #initialize(): Exchange {
    const params = { protocolVersion: VERSIONS.legacy, capabilities: {}, clientInfo: CLIENT_INFO };
    return this.#exchange(
      SERVERS[0],
      "initialize",
      params,
      (result) => result.protocolVersion === VERSIONS.legacy,
    );
  }

  #call(server: string, tool: string, query: string): Exchange {
    const { argument, result: payload, asks } = this.#workload;
    const params = {
      name: this.#subject.nameOf(server, tool),
      arguments: { query, limit: 20, body: argument && PLACEHOLDER },
    };
    const isDone = ({ content, structuredContent }: Result): boolean =>
      content?.[0]?.text === echo(server, tool, query) &&
      (!payload || isPayload(structuredContent ?? content[1]?.text, payload));
    if (!asks) return this.#exchange(server, "tools/call", params, isDone, payload);

    const isAsked = ({ inputRequests = {} }: Result): boolean =>
      Object.values(inputRequests)[0]?.params?.message === query;
    const followUp = ({ inputRequests = {}, requestState }: Result): Exchange => {
      const inputResponses = {
        [Object.keys(inputRequests)[0] as string]: { action: "accept", content: { sure: true } },
      };
      return this.#exchange(
        server,
        "tools/call",
        { ...params, inputResponses, requestState },
        isDone,
        payload,
      );
    };
    return { ...this.#exchange(server, "tools/call", params, isAsked), followUp };
  }

  #read(server: string, uri: string): Exchange {
    const params = { uri: this.#subject.uriOf?.(server, uri) ?? uri };
    return this.#exchange(
      server,
      "resources/read",
      params,
      ({ contents }) => contents?.[0]?.text === echo(server, "read", uri),
    );
  }

  #prompt(server: string, query: string): Exchange {
    const params = { name: this.#subject.nameOf(server, PROMPT.name), arguments: { query } };
    return this.#exchange(
      server,
      "prompts/get",
      params,
      ({ messages }) => messages?.[0]?.content?.text === echo(server, PROMPT.name, query),
    );
  }

  #complete(server: string, value: string): Exchange {
    const params = {
      ref: { type: "ref/prompt", name: this.#subject.nameOf(server, PROMPT.name) },
      argument: { name: "query", value },
    };
    return this.#exchange(
      server,
      "completion/complete",
      params,
      ({ completion }) => completion?.values?.[0] === echo(server, PROMPT.name, value),
    );
  }

  #exchange(
    server: string,
    method: string,
    params: Request["params"],
    accepts: Expectation["accepts"],
    payload?: Payload,
  ): Exchange {
    const id = ++this.#lastId;
    return { id, request: this.#post(server, { id, method, params }), payload, accepts };
  }

  #post(server: string, { id, method, params }: Request): Parts {
    const isModern = this.#workload.host === "modern";
    const message = {
      jsonrpc: "2.0",
      id,
      method,
      params: isModern ? { ...params, _meta: this.#meta } : params,
    };
    const body = serialise(message, this.#workload.argument);
    const token = this.#tokens[this.#turn % this.#tokens.length];
    const name = params?.name ?? params?.uri;
    let head = `POST ${this.#subject.pathTo(server)} HTTP/1.1\r\n${this.#headers}${this.#session}`;
    if (token) head += `Authorization: Bearer ${token}\r\n`;
    if (isModern) head += `MCP-Protocol-Version: ${VERSIONS.modern}\r\nMcp-Method: ${method}\r\n`;
    if (isModern && name) head += `Mcp-Name: ${name}\r\n`;
    return [`${head}Content-Length: ${byteLength(body)}\r\n\r\n`, ...body];
  }
}

/** Sends the request and any that follow from it, checks each reply, and returns when the last one came. */
export async function perform(channel: Channel, exchange: Exchange): Promise<number> {
  const response = await channel.exchange(exchange.request, exchange.id);
  const answeredAt = performance.now();
  const result = checkReply(response, exchange);
  return exchange.followUp ? perform(channel, exchange.followUp(result)) : answeredAt;
}
