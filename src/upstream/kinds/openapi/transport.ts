import { Json } from "../../../json/json.js";
import { ignore } from "../../../protocol/call.js";
import { INVALID_PARAMS, METHOD_NOT_FOUND, refusal, type Answer } from "../../../protocol/jsonrpc.js";
import {
  DISCOVER,
  LISTEN,
  listChangedMethod,
  META_SERVER_INFO,
  MODERN_VERSION,
} from "../../../protocol/mcp.js";
import type { Failure } from "../../../protocol/outcome.js";
import type { HttpClient } from "../http/client.js";
import type { Delivery, Receiver, Transport, TransportContext, TransportCredentials } from "../transport.js";
import type { CallChannel } from "./call.js";
import { exchangeWhole } from "./description-reader.js";
import type { DescriptionSource } from "./description-source.js";

const LIST_HINTS = { resultType: "complete", ttlMs: 300_000, cacheScope: "public" };
const NOT_SENT: Delivery = { sent: false, abandon: ignore };

/** Answers as a modern, stateless MCP server would, by calling a REST API. It holds only a credential. */
export class OpenApiTransport implements Transport, CallChannel {
  readonly streamPerRequest = true;
  readonly isStateless = true;

  constructor(
    private readonly source: DescriptionSource,
    readonly client: HttpClient,
    readonly context: TransportContext,
    private readonly credentials: TransportCredentials,
    private readonly receiver: Receiver,
  ) {}

  get hasRenewableCredential(): boolean {
    return this.credentials.credential?.token !== undefined;
  }

  request(id: number, message: Json, headers?: Record<string, string>): Delivery {
    const { api } = this.source;
    const method = message.get("method")?.string;
    if (method === "tools/call" && api) {
      const call = api.call(this, id, message.get("params") ?? Json.EMPTY, headers);
      if (!call) return this.#answerSoon(id, refusal(INVALID_PARAMS, "Unknown tool"));
      return call instanceof Json ? this.#answerSoon(id, { result: call }) : call;
    }
    if (method === "tools/list" && api)
      return this.#answerSoon(id, { result: Json.of({ tools: api.tools, ...LIST_HINTS }) });
    if (method === LISTEN) return this.#listen(id);
    if (method !== DISCOVER) return this.#answerSoon(id, refusal(METHOD_NOT_FOUND, "Method not found"));
    void this.#discover().then((outcome) => this.settle(id, outcome));
    return NOT_SENT;
  }

  async send(): Promise<void> {}

  async close(): Promise<void> {}

  redact(text: string): string {
    return this.credentials.redact(text);
  }

  settle(id: number, outcome: Json | Failure): void {
    if (outcome instanceof Json)
      return this.receiver.receive({ kind: "response", id: undefined, result: outcome }, id);
    if (outcome.code === "unreachable") this.source.isReached = false;
    this.receiver.fail(id, outcome);
  }

  /** It is also the health check, so it fails while the API cannot be reached. Any status shows that it can. */
  async #discover(): Promise<Json | Failure> {
    const { source, credentials } = this;
    const api = await source.get(credentials.isPerCaller ? undefined : credentials);
    if ("kind" in api) return api;
    const { title, version, basePath } = api.conversion;
    if (!source.isReached) {
      const request = { method: "HEAD", path: `${basePath}/`, headers: {}, isRest: true };
      const reply = await exchangeWhole(this.client, request, this.context);
      if ("kind" in reply) return reply;
      source.isReached = true;
    }
    return Json.of({
      supportedVersions: [MODERN_VERSION],
      capabilities: { tools: { listChanged: true } },
      _meta: { [META_SERVER_INFO]: { name: title, version } },
      ...LIST_HINTS,
    });
  }

  #listen(id: number): Delivery {
    const notify = (method: string, params: object): void =>
      this.receiver.receive({ kind: "notification", method, params: Json.of(params) }, id);
    const agreed = { notifications: { toolsListChanged: true } };
    queueMicrotask(() => notify("notifications/subscriptions/acknowledged", agreed));
    return { sent: false, abandon: this.source.watch(() => notify(listChangedMethod("tools"), {})) };
  }

  #answerSoon(id: number, answer: Answer): Delivery {
    setImmediate(() => this.receiver.receive({ kind: "response", id: undefined, ...answer }, id));
    return NOT_SENT;
  }
}
