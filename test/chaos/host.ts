import http from "node:http";
import { text as readText } from "node:stream/consumers";
import { CALLERS, KeepAliveHost, type Post } from "../kit/keep-alive-host.js";
import { echo, ERAS, messagesIn, type Era, type Message } from "../kit/messages.js";
import { within } from "../kit/wait.js";
import { judge, type Attempt } from "./attempt.js";
import { REPLICA_HEADER } from "./nginx.js";
import type { Mischief } from "./upstream.js";

const REPLY_LIMIT_MS = 30_000;

/** The last port in nginx's list of the replicas that it tried. */
function replicaOf({ headers }: http.IncomingMessage): number | undefined {
  const tried = headers[REPLICA_HEADER] as string | undefined;
  return tried ? Number(tried.split(":").at(-1)) : undefined;
}

function answerTo({ params }: Message): object {
  return { action: "accept", content: { word: `re ${params.message}` } };
}

/** One caller with one call in flight. Every host counts its ids and progress tokens from 1, so that they collide. */
export class Host extends KeepAliveHost {
  #lastId = 0;

  constructor(port: number, era: Era, caller: string) {
    super(`http://127.0.0.1:${port}/mcp`, new http.Agent({ keepAlive: true }), era, caller);
  }

  /** Hosts of alternate eras, each a caller of its own. */
  static crowd(port: number, count: number, firstCaller = 0): Promise<Host[]> {
    const callers = CALLERS.slice(firstCaller, firstCaller + count);
    return Promise.all(callers.map((caller, index) => new Host(port, ERAS[index % 2]!, caller).open()));
  }

  override async open(): Promise<this> {
    if (this.era === "modern") return this;
    await super.open();
    const reply = await this.send(this.post({ method: "notifications/initialized" }));
    await reply.all();
    const { statusCode } = reply.response;
    if (statusCode !== 202) throw new Error(`notifications/initialized got HTTP ${statusCode}`);
    return this;
  }

  async call(server: string, workMs?: number, mischief?: Mischief): Promise<Attempt> {
    const id = ++this.#lastId;
    const query = `${this.caller}:${id}`;
    const startedAt = performance.now();
    const limit = setTimeout(() => this.hangUp(), REPLY_LIMIT_MS);
    let outcome: Omit<Attempt, "server" | "query" | "startedAt" | "ms">;
    try {
      const { response } = await this.send(
        this.#toolCall(id, `${server}__echo`, { arguments: { query, workMs, mischief } }),
      );
      const [status, body] = [response.statusCode!, await readText(response)];
      const messages = messagesIn(body);
      const text = echo(server, "echo", query);
      const { verdict, result } = judge(status, messages, { id, caller: this.caller, query, text });
      const detail = verdict === "right" ? undefined : `HTTP ${status} ${body.slice(-500)}`;
      const notices = messages.filter(({ method }) => method).length;
      outcome = { verdict, result, detail, notices, replica: replicaOf(response) };
    } catch (error) {
      const verdict = error instanceof SyntaxError ? "wrong" : "unanswered";
      outcome = { verdict, detail: (error as Error).message, notices: 0, replica: undefined };
    }
    clearTimeout(limit);
    return { server, query, startedAt, ms: performance.now() - startedAt, ...outcome };
  }

  /** Calls a tool that asks a question, and answers it by another replica. Says what went wrong, if anything did. */
  elicit(server: string): Promise<string | undefined> {
    return within(REPLY_LIMIT_MS, this.#elicit(server)).catch((error: Error) => error.message);
  }

  /** The session stays, and the next request connects again. */
  hangUp(): void {
    this.agent.destroy();
  }

  async #elicit(server: string): Promise<string | undefined> {
    const query = `${this.caller}:${this.#lastId + 1}`;
    const replicas: (number | undefined)[] = [];
    /** Gives all but the questions on the reply's stream, which it answers. */
    const send = async (post: Post): Promise<Message[]> => {
      const reply = await this.send(post);
      const { response } = reply;
      replicas.push(replicaOf(response));
      if (response.statusCode! >= 300)
        throw new Error(`HTTP ${response.statusCode} ${await readText(response)}`);
      const messages: Message[] = [];
      for (let at = 0, message; (message = await reply.at(at)); at++) {
        if (message.method !== "elicitation/create") messages.push(message);
        else await send(this.post({ id: message.id, result: answerTo(message) }));
      }
      return messages;
    };
    const call = (params?: object): Promise<Message[]> =>
      send(this.#toolCall(++this.#lastId, `${server}__ask`, { arguments: { query }, ...params }));

    let messages = await call();
    if (this.era === "modern") {
      const { inputRequests = {}, requestState } = messages.at(-1)?.result ?? {};
      const answers = Object.entries(inputRequests).map(([key, asked]) => [key, answerTo(asked)]);
      if (answers.length === 0) return `no question in ${JSON.stringify(messages)}`;
      messages = await call({ inputResponses: Object.fromEntries(answers), requestState });
    }
    const expected = {
      id: this.#lastId,
      caller: this.caller,
      query,
      text: echo(server, "ask", `re ${query}`),
    };
    if (judge(200, messages, expected).verdict !== "right") return JSON.stringify(messages);
    return new Set(replicas).size === 2
      ? undefined
      : `the call and the answer went to ${replicas.join(", ")}`;
  }

  #toolCall(id: number, name: string, params: object): Post {
    return this.prepare("tools/call", { name, _meta: { progressToken: id }, ...params }, id);
  }
}
