import http from "node:http";
import { createParser } from "eventsource-parser";
import { VERSIONS, type Era } from "./messages.js";
import { vitest } from "./runner.js";

export { ERAS, type Era } from "./messages.js";

/** The parameter that `Mcp-Name` repeats, by method. */
const NAME_PARAMS: Record<string, string> = {
  "tools/call": "name",
  "prompts/get": "name",
  "resources/read": "uri",
  "tasks/get": "taskId",
  "tasks/update": "taskId",
  "tasks/cancel": "taskId",
};

function encodeHeaderValue(value: string): string {
  const isPlain = /^[ -~]*$/.test(value) && value === value.trim() && !/^=\?base64\?.*\?=$/.test(value);
  return isPlain ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

/** A response as it arrives. */
export interface Exchange {
  status: number;
  headers: http.IncomingHttpHeaders;
  /** The body so far, exactly as sent. */
  text: string;
  /** Its JSON-RPC messages so far. */
  messages: any[];
  opened: Promise<Exchange>;
  ended: Promise<Exchange>;
  hangUp(): void;
}

export interface RawRequest {
  method?: string;
  headers?: Record<string, string | undefined>;
  body?: string | Buffer;
  onMessage?: (message: any) => void;
}

export function exchange(
  url: string,
  { method = "POST", headers = {}, body, onMessage }: RawRequest,
): Exchange {
  const given = Object.entries(headers).filter(([, value]) => value !== undefined);
  const request = http.request(url, { method, headers: Object.fromEntries(given), agent: false });
  const state = { status: 0, headers: {}, text: "", messages: [], hangUp: () => request.destroy() } as any;
  const receive = (text: string) => {
    for (const message of [JSON.parse(text)].flat()) {
      state.messages.push(message);
      onMessage?.(message);
    }
  };
  state.opened = new Promise((resolve) =>
    request.on("response", () => resolve(state)).on("close", () => resolve(state)),
  );
  state.ended = new Promise((resolve) => {
    request.on("error", () => resolve(state));
    request.on("response", (response) => {
      Object.assign(state, { status: response.statusCode, headers: response.headers });
      const type = response.headers["content-type"] ?? "";
      const parser = type.includes("event-stream")
        ? createParser({ onEvent: ({ data }) => receive(data) })
        : undefined;
      response.setEncoding("utf8").on("data", (text) => {
        state.text += text;
        parser?.feed(text);
      });
      response.on("end", () => type.includes("json") && receive(state.text));
      response.on("error", () => {}).on("close", () => resolve(state));
    });
  });
  vitest?.onTestFinished(() => void request.destroy());
  request.end(body);
  return state;
}

export interface HostOptions {
  key?: string;
  capabilities?: object;
  /** A legacy revision. */
  version?: string;
  headers?: Record<string, string>;
}

/** A host that shows the wire. */
export class RawHost {
  sessionId: string | undefined;
  /** The result of `initialize`. */
  greeting: any;
  #lastId = 0;

  constructor(
    public url: string,
    readonly era: Era,
    readonly options: HostOptions = {},
  ) {}

  get version(): string {
    return this.era === "modern" ? VERSIONS.modern : (this.options.version ?? VERSIONS.legacy);
  }

  message(method: string, params: any = {}, id: unknown = ++this.#lastId): any {
    if (this.era === "legacy") return { jsonrpc: "2.0", id, method, params };
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": this.version,
      "io.modelcontextprotocol/clientCapabilities": this.options.capabilities ?? {},
      ...params._meta,
    };
    return { jsonrpc: "2.0", id, method, params: { ...params, _meta } };
  }

  initializeMessage(protocolVersion = this.version): any {
    const { capabilities = {} } = this.options;
    return this.message("initialize", {
      protocolVersion,
      capabilities,
      clientInfo: { name: "test", version: "1" },
    });
  }

  headers(message?: any): Record<string, string | undefined> {
    const modern = this.era === "modern" ? message : undefined;
    const name = modern?.params?.[NAME_PARAMS[modern.method] ?? ""];
    return {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      authorization: this.options.key && `Bearer ${this.options.key}`,
      "mcp-protocol-version": this.version,
      "mcp-session-id": this.sessionId,
      "mcp-method": modern?.method,
      "mcp-name": typeof name === "string" ? encodeHeaderValue(name) : undefined,
      ...this.options.headers,
    };
  }

  /** `body` replaces the message's text, for JSON that `JSON.stringify` would not write. */
  post(message: any, rest: RawRequest = {}): Exchange {
    const headers = { ...this.headers(message), ...rest.headers };
    return exchange(this.url, { body: JSON.stringify(message), ...rest, headers });
  }

  start(method: string, params?: object, rest?: RawRequest): Exchange {
    return this.post(this.message(method, params), rest);
  }

  /** The JSON-RPC response. */
  async request(method: string, params?: object, rest?: RawRequest): Promise<any> {
    return (await this.start(method, params, rest).ended).messages.at(-1);
  }

  async result(method: string, params?: object): Promise<any> {
    const response = await this.request(method, params);
    if (!response?.result) throw new Error(`${method} gave ${JSON.stringify(response)}`);
    return response.result;
  }

  call(name: string, args: object = {}): Promise<any> {
    return this.result("tools/call", { name, arguments: args });
  }

  async toolNames(): Promise<string[]> {
    return (await this.result("tools/list")).tools.map((tool: any) => tool.name);
  }

  notify(method: string, params?: object): Promise<Exchange> {
    return this.post({ jsonrpc: "2.0", method, params }).ended;
  }

  /** Opens this era's stream for list changes and updates to `uris`, and waits until it is in force. */
  async listen(uris: string[] = []): Promise<Exchange> {
    if (this.era === "legacy") {
      const stream = await exchange(this.url, { method: "GET", headers: this.headers() }).opened;
      for (const uri of uris) await this.result("resources/subscribe", { uri });
      return stream;
    }
    const lists = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
    const params = { notifications: { ...lists, resourceSubscriptions: uris } };
    return new Promise((resolve) => {
      const stream: Exchange = this.start("subscriptions/listen", params, {
        onMessage: () => resolve(stream),
      });
    });
  }
}

export async function connect(url: string, era: Era, options: HostOptions = {}): Promise<RawHost> {
  const host = new RawHost(url, era, options);
  if (era === "modern") return host;
  const { headers, messages, text } = await host.post(host.initializeMessage()).ended;
  host.sessionId = headers["mcp-session-id"] as string;
  host.greeting = messages.at(-1)?.result;
  if (!host.greeting) throw new Error(`initialize gave ${text}`);
  await host.notify("notifications/initialized");
  return host;
}

/** The notifications of one method that a stream has carried. */
export function heard({ messages }: Exchange, method: string): any[] {
  return messages.filter((message) => message.method === `notifications/${method}`);
}
