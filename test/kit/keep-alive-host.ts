import { EventEmitter, once } from "node:events";
import http from "node:http";
import { messagesIn, rpc, type Era, type Message } from "./messages.js";
import { RawHost } from "./raw-host.js";

export const CALLERS = Array.from({ length: 50 }, (_, index) => `caller-${index}`);
export const KEYS = CALLERS.map((name) => ({ name, key: keyOf(name) }));

export function keyOf(caller: string): string {
  return `the-key-of-${caller}-0123456789abcdef`;
}

export interface Post {
  readonly headers: Record<string, string>;
  readonly body: string;
}

/**
 * Sends a `RawHost`'s messages under load: it reuses connections, keeps nothing, and reads a response only when
 * asked to. It never retries and never renews its session.
 */
export class KeepAliveHost {
  readonly #host: RawHost;

  constructor(
    url: string,
    protected readonly agent: http.Agent,
    readonly era: Era,
    readonly caller: string,
  ) {
    this.#host = new RawHost(url, era, { key: keyOf(caller), capabilities: { elicitation: { form: {} } } });
  }

  /** Begins a legacy session in place of any other, and gives the answer, which may be a refusal. */
  async initialize(version?: string): Promise<Message> {
    this.#host.sessionId = undefined;
    const reply = await this.send(this.post(this.#host.initializeMessage(version)));
    this.#host.sessionId = reply.response.headers["mcp-session-id"] as string | undefined;
    return reply.answer();
  }

  async open(): Promise<this> {
    if (this.era === "modern") return this;
    const answer = await this.initialize();
    if (!answer.result || !this.#host.sessionId) throw new Error(`initialize gave ${JSON.stringify(answer)}`);
    return this;
  }

  post(message: Message): Post {
    const headers = Object.entries(this.#host.headers(message)).filter(([, value]) => value !== undefined);
    return { headers: Object.fromEntries(headers) as Post["headers"], body: rpc(message) };
  }

  /** A request of this era, with the next id unless it is given one. */
  prepare(method: string, params?: object, id?: string | number): Post {
    return this.post(this.#host.message(method, params, id));
  }

  /** Sends the headers, and leaves the body to the caller. */
  begin(headers: Post["headers"], method = "POST"): [http.ClientRequest, Promise<Reply>] {
    const request = http.request(this.#host.url, { method, headers, agent: this.agent });
    const reply = new Promise<Reply>((resolve, reject) =>
      request.on("response", (response) => resolve(new Reply(response))).on("error", reject),
    );
    return [request, reply];
  }

  send({ headers, body }: Post, method?: string): Promise<Reply> {
    const [request, reply] = this.begin(headers, method);
    request.end(body);
    return reply;
  }

  async exchange(post: Post): Promise<Message> {
    return (await this.send(post)).answer();
  }

  request(method: string, params?: object): Promise<Message> {
    return this.exchange(this.prepare(method, params));
  }

  /** Opens a stream of notifications. */
  listen(notifications: object = { toolsListChanged: true }): Promise<Reply> {
    return this.era === "modern"
      ? this.send(this.prepare("subscriptions/listen", { notifications }))
      : this.send({ ...this.post({}), body: "" }, "GET");
  }
}

/** A response from the gateway, in JSON or as a stream. Nothing is read until a message is asked for. */
export class Reply {
  readonly messages: Message[] = [];
  readonly #news = new EventEmitter();
  #isReading = false;

  constructor(readonly response: http.IncomingMessage) {
    response.on("error", () => {}).on("close", () => this.#news.emit("news"));
  }

  /** The message at this place, or nothing if the response ends before it. */
  async at(index: number): Promise<Message | undefined> {
    if (!this.#isReading) this.#read();
    while (index >= this.messages.length && !this.response.closed) await once(this.#news, "news");
    return this.messages[index];
  }

  /** Waits for the end. */
  async all(): Promise<Message[]> {
    await this.at(Infinity);
    return this.messages;
  }

  /** Waits for the end, and requires that there was exactly one answer. */
  async answer(): Promise<Message> {
    const answers = (await this.all()).filter(({ method }) => !method);
    if (answers.length === 1) return answers[0]!;
    throw new Error(`HTTP ${this.response.statusCode} held ${answers.length} answers`);
  }

  #read(): void {
    this.#isReading = true;
    let pending = "";
    const take = (): void => {
      for (const message of messagesIn(pending)) this.messages.push(message);
      pending = "";
      this.#news.emit("news");
    };
    this.response.setEncoding("utf8").on("end", take);
    this.response.on("data", (chunk: string) => {
      pending += chunk;
      if (chunk.endsWith("\n") && pending.endsWith("\n\n")) take();
    });
  }
}
