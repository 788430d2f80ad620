import type http from "node:http";
import type { Era } from "./messages.js";

const SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId";
const LOG_LEVEL = "io.modelcontextprotocol/logLevel";
const LEGACY_TASKS = { cancel: {}, requests: { tools: { call: {} } } };

/** Writes one message, or raw text in its place. */
export type Write = (message: object | string) => void;

/** A process, a legacy session, or for a stateless server everyone. */
export class Client {
  capabilities: any;
  closed = false;
  /** For a process: what it was started with. */
  process?: { pid: number; args: string[]; env: Record<string, string> };
  /** For messages that belong to no request. */
  push: Write | undefined;
  /** Ends the process, or the stream. */
  drop = () => {};
  readonly subscriptions = new Set<string>();
  readonly questions = new Map<string, (response: any) => void>();
}

/** One request, as its handler sees it. */
export class Context {
  cancelled = false;

  constructor(
    readonly server: ScriptedServer,
    readonly client: Client,
    /** The message exactly as it arrived. */
    readonly raw: string,
    readonly write: Write,
    readonly headers: http.IncomingHttpHeaders = {},
    readonly response?: http.ServerResponse,
    readonly message: any = JSON.parse(raw),
  ) {}

  get params(): any {
    return this.message.params ?? {};
  }

  notify(method: string, params?: object): void {
    this.write({ jsonrpc: "2.0", method: `notifications/${method}`, params });
  }

  progress(progress: number): void {
    this.notify("progress", { progressToken: this.params._meta?.progressToken, progress });
  }

  log(level: string, data: unknown): void {
    if (this.server.era === "legacy" || this.params._meta?.[LOG_LEVEL])
      this.notify("message", { level, data });
  }

  /** Sends a legacy server's request, and gives the whole response. */
  ask(method: string, params?: object, id = `ask-${this.client.questions.size}`): Promise<any> {
    this.write({ jsonrpc: "2.0", id, method, params });
    return new Promise((resolve) => this.client.questions.set(id, resolve));
  }
}

/** Return from a handler for a JSON-RPC error. */
export class RpcError {
  constructor(
    readonly code: number,
    readonly message = "scripted error",
    readonly data?: unknown,
  ) {}
}

export const NEVER = new Promise<never>(() => {});

export function text(value: unknown) {
  return { content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }] };
}

export function tool(name: string, rest: object = {}) {
  return { name, inputSchema: { type: "object" }, ...rest };
}

/** Gives a result, its raw JSON text, or an `RpcError`. */
export type Handler = (context: Context) => unknown;

/** An MCP server of either era, written without the SDK so that a test can make it say anything. */
export class ScriptedServer {
  tools: any[] = [tool("echo")];
  prompts: any[] = [];
  resources: any[] = [];
  resourceTemplates: any[] = [];
  instructions: string | undefined;
  /** What a modern server adds to lists and reads. */
  hints: object = { ttlMs: 60_000, cacheScope: "public" };
  capabilities: any = {
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { listChanged: true, subscribe: true },
    completions: {},
    logging: {},
  };
  /** By method, or for a tool by its name. They replace what the server would do by itself. */
  handlers: Record<string, Handler> = {};
  /** Every request and notification so far. */
  readonly received: Context[] = [];
  readonly clients: Client[] = [];

  /** One that is under load keeps no record of messages or clients. */
  constructor(
    public era: Era,
    readonly isUnderLoad = false,
  ) {}

  requests(method: string): Context[] {
    return this.received.filter(({ message }) => message.method === method);
  }

  addTool(name: string, handler: Handler, definition: object = {}): void {
    this.tools.push(tool(name, definition));
    this.handlers[name] = handler;
  }

  addClient(): Client {
    const client = new Client();
    if (!this.isUnderLoad) this.clients.push(client);
    return client;
  }

  /** The modern listen requests that are open. */
  get listens(): Context[] {
    return this.requests("subscriptions/listen").filter(
      ({ cancelled, client }) => !cancelled && !client.closed,
    );
  }

  /** How many subscriptions to a resource are in force. */
  subscribers(uri: string): number {
    const modern = this.listens.filter(({ params }) =>
      params.notifications.resourceSubscriptions?.includes(uri),
    );
    return modern.length + this.clients.filter((each) => !each.closed && each.subscriptions.has(uri)).length;
  }

  announce(feature: "tools" | "prompts" | "resources", only?: Client): void {
    this.#broadcast(
      `${feature}/list_changed`,
      {},
      (filter) => filter[`${feature}ListChanged`],
      (client) => !only || client === only,
      only,
    );
  }

  update(uri: string): void {
    const isListed = (filter: any) => filter.resourceSubscriptions?.includes(uri);
    this.#broadcast("resources/updated", { uri }, isListed, (client) => client.subscriptions.has(uri));
  }

  /** Gives the text of the response, or nothing for a notification or a response. */
  async receive(context: Context): Promise<string | undefined> {
    const { message, client, params } = context;
    if (!message.method) {
      client.questions.get(message.id)?.(message);
      return undefined;
    }
    if (!this.isUnderLoad) this.received.push(context);
    if (message.method === "notifications/cancelled") {
      const target = this.received.find(
        (each) => each.client === client && each.message.id === params.requestId,
      );
      if (target) target.cancelled = true;
    }
    if (message.id === undefined) return undefined;
    const handler =
      (message.method === "tools/call" && this.handlers[params.name]) || this.handlers[message.method];
    const answer: any = await (handler ? handler(context) : this.answer(context));
    const { id } = message;
    if (answer instanceof RpcError) return JSON.stringify({ jsonrpc: "2.0", id, error: answer });
    const typed =
      this.era === "modern" && typeof answer !== "string" ? { resultType: "complete", ...answer } : answer;
    return `{"result":${typeof answer === "string" ? answer : JSON.stringify(typed)},"jsonrpc":"2.0","id":${JSON.stringify(id)}}`;
  }

  /** What the server does with no handler. */
  answer(context: Context): unknown {
    const { message, client, params } = context;
    const hints = this.era === "modern" ? this.hints : {};
    const { capabilities, instructions } = this;
    const serverInfo = { name: "scripted", version: "1" };
    const scope = ["initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"];
    const isOtherEra = (this.era === "modern" ? scope : ["server/discover", "subscriptions/listen"]).includes(
      message.method,
    );
    switch (isOtherEra ? "" : message.method) {
      case "initialize": {
        client.capabilities = params.capabilities;
        const tasks = this.tools.some((each) => each?.execution) ? LEGACY_TASKS : undefined;
        const { protocolVersion } = params;
        return { protocolVersion, capabilities: { tasks, ...capabilities }, serverInfo, instructions };
      }
      case "server/discover": {
        const _meta = { "io.modelcontextprotocol/serverInfo": serverInfo };
        return { supportedVersions: ["2026-07-28"], capabilities, instructions, _meta, ...hints };
      }
      case "subscriptions/listen":
        context.notify("subscriptions/acknowledged", {
          _meta: { [SUBSCRIPTION]: message.id },
          notifications: params.notifications,
        });
        return NEVER;
      case "resources/subscribe":
        client.subscriptions.add(params.uri);
        return {};
      case "resources/unsubscribe":
        client.subscriptions.delete(params.uri);
        return {};
      case "ping":
      case "logging/setLevel":
        return {};
      case "tools/list":
        return { tools: this.tools, ...hints };
      case "prompts/list":
        return { prompts: this.prompts, ...hints };
      case "resources/list":
        return { resources: this.resources, ...hints };
      case "resources/templates/list":
        return { resourceTemplates: this.resourceTemplates, ...hints };
      case "tools/call":
        return text({ name: params.name, arguments: params.arguments });
      case "prompts/get":
        return { messages: [{ role: "user", content: { type: "text", text: params.name } }] };
      case "resources/read":
        return {
          contents: [{ uri: params.uri, text: `read ${this.requests("resources/read").length}` }],
          ...hints,
        };
      case "completion/complete":
        return { completion: { values: [params.ref.name ?? params.ref.uri] } };
      default:
        return new RpcError(-32601, "Method not found");
    }
  }

  #broadcast(
    method: string,
    params: object,
    listens: (filter: any) => boolean,
    hears: (client: Client) => boolean,
    only?: Client,
  ): void {
    for (const listen of this.listens) {
      if (!listens(listen.params.notifications) || (only && listen.client !== only)) continue;
      listen.notify(method, { ...params, _meta: { [SUBSCRIPTION]: listen.message.id } });
    }
    if (this.era === "modern") return;
    for (const client of this.clients) {
      if (!client.closed && hears(client))
        client.push?.({ jsonrpc: "2.0", method: `notifications/${method}`, params });
    }
  }
}
