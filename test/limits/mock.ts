import { ACKNOWLEDGED, PUBLIC, question, rpc, VERSIONS, type Era, type Message } from "../kit/messages.js";
import { NEVER, text, tool, type Context } from "../kit/scripted-server.js";
import { Upstream } from "../kit/upstream.js";

const CAPABILITIES = { tools: {}, resources: { subscribe: true } };

export const QUESTION = question("Sure?");
export const DESCRIPTION = { supportedVersions: [VERSIONS.modern], capabilities: CAPABILITIES, ...PUBLIC };
export const GREETING = {
  protocolVersion: VERSIONS.legacy,
  capabilities: CAPABILITIES,
  serverInfo: { name: "mock", version: "1.0.0" },
};

/** What a script can do with one request. */
export interface Responder {
  readonly id: Message["id"];
  /** Turns the response into a stream, and sends these ahead of the answer. Settles when there is room for more. */
  readonly send: (...messages: readonly object[]) => Promise<unknown>;
  /** Writes a reply of this type from these bytes, with no copy. Only a `null` ends it. */
  readonly pour: (type: string, ...bytes: readonly (string | Buffer | null)[]) => Promise<never>;
  /** As a legacy server asks. */
  readonly ask: () => Promise<Message>;
}

/** Agrees to a `subscriptions/listen`. */
export function acknowledge({ id, send }: Responder, notifications: object): Promise<unknown> {
  return send({
    method: ACKNOWLEDGED,
    params: { notifications, _meta: { "io.modelcontextprotocol/subscriptionId": id } },
  });
}

/** By method. Each gives a result, or as a string the whole reply. */
export type Script = Readonly<
  Record<
    string,
    (params: Message["params"], responder: Responder) => object | string | Promise<object | string>
  >
>;

/** The kit's upstream, with one tool, `work`, and a row's script. */
export class Mock extends Upstream {
  override tools = [tool("work")];
  override capabilities = CAPABILITIES;
  override hints = PUBLIC;
  readonly #counts = new Map<string, number>();

  constructor(era: Era, script: Script = {}) {
    super(era, "http", { isUnderLoad: true });
    this.intercept = (_request, _response, message) => {
      if (message?.method) this.#counts.set(message.method, this.count(message.method) + 1);
    };
    this.handlers["tools/call"] = () => text("done");
    for (const [method, step] of Object.entries(script)) {
      this.handlers[method] = async (context) => {
        const given = await step(context.params, responderFor(context));
        if (typeof given !== "string") return given;
        const response = context.response!;
        if (response.headersSent) response.end(`data: ${given}\n\n`);
        else response.setHeader("content-type", "application/json").end(given);
        // Not `NEVER`, which would keep each request that waits on it.
        return new Promise(() => {});
      };
    }
  }

  /** Gives its entry in `mcpServers`. */
  async listen(): Promise<object> {
    return { ...(await this.start()).config, era: this.era };
  }

  count(method = "tools/call"): number {
    return this.#counts.get(method) ?? 0;
  }
}

function responderFor(context: Context): Responder {
  const response = context.response!;
  return {
    id: context.message.id,
    send(...messages) {
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
      const events = messages.map((message) => `data: ${rpc(message)}\n\n`).join("");
      return new Promise((resolve) => response.write(events, resolve));
    },
    pour(type, ...bytes) {
      response.setHeader("content-type", type);
      for (const piece of bytes) {
        if (piece) response.write(piece);
        else response.end();
      }
      return NEVER;
    },
    ask: () => context.ask(QUESTION.method, QUESTION.params),
  };
}
