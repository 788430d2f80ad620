import { Connection } from "../../load/connection.js";
import { headerOf, type HttpResponse } from "../../load/response-reader.js";
import { echo, type Era } from "../../protocol.js";
import type { Mischief } from "../messages.js";
import { REPLICA_HEADER } from "../rig/nginx.js";
import { judge, messagesOf, type Attempt } from "./attempt.js";
import { CALLERS, INITIALIZE, postOf, type Outgoing, type Post } from "./post.js";

const REPLY_LIMIT_MS = 30_000;

export const ERAS = ["modern", "legacy"] as const;

/** The last port in nginx's list of the replicas that it tried. */
export function replicaIn(header: string | null | undefined): number | undefined {
  return header ? Number(header.slice(header.lastIndexOf(":") + 1)) : undefined;
}

/**
 * One caller with one request in flight. It never retries and never renews its session. Every host counts its ids
 * and progress tokens from 1, so that they collide.
 */
export class Host {
  #connection: Connection | undefined;
  #session: string | undefined;
  #lastId = 0;

  constructor(
    readonly port: number,
    readonly era: Era,
    readonly caller: string,
  ) {}

  /** Hosts of alternate eras, each a caller of its own. */
  static crowd(port: number, count: number, firstCaller = 0): Promise<Host[]> {
    const callers = CALLERS.slice(firstCaller, firstCaller + count);
    return Promise.all(callers.map((caller, index) => new Host(port, ERAS[index % 2]!, caller).open()));
  }

  /** A legacy host begins a session, and abandons any that it had. */
  async open(): Promise<this> {
    if (this.era === "modern") return this;
    this.#session = undefined;
    const { head, body } = await this.#exchange(this.post(INITIALIZE));
    this.#session = headerOf(head, "mcp-session-id");
    if (!this.#session) throw new Error(`initialize began no session:\n${head}\n${body.toString()}`);
    const { status } = await this.#exchange(this.post({ method: "notifications/initialized" }));
    if (status !== 202) throw new Error(`notifications/initialized got HTTP ${status}`);
    return this;
  }

  /** The id and the query of a new call. */
  next(): { readonly id: number; readonly query: string } {
    const id = ++this.#lastId;
    return { id, query: `${this.caller}:${id}` };
  }

  async call(server: string, workMs?: number, mischief?: Mischief): Promise<Attempt> {
    const { id, query } = this.next();
    const startedAt = performance.now();
    let outcome: Omit<Attempt, "server" | "query" | "startedAt" | "ms">;
    try {
      const response = await this.#exchange(
        this.toolCall(id, `${server}__echo`, { arguments: { query, workMs, mischief } }),
      );
      const { status, head, body } = response;
      const messages = messagesOf(response);
      const text = echo(server, "echo", query);
      const { verdict, result } = judge(status, messages, { id, caller: this.caller, query, text });
      const detail = verdict === "right" ? undefined : `HTTP ${status} ${body.toString().slice(-500)}`;
      const notices = messages.filter(({ method }) => method).length;
      outcome = { verdict, result, detail, notices, replica: replicaIn(headerOf(head, REPLICA_HEADER)) };
    } catch (error) {
      const verdict = error instanceof SyntaxError ? "wrong" : "unanswered";
      outcome = { verdict, detail: (error as Error).message, notices: 0, replica: undefined };
    }
    return { server, query, startedAt, ms: performance.now() - startedAt, ...outcome };
  }

  /** The session stays, and the next request connects again. */
  hangUp(): void {
    this.#connection?.close();
    this.#connection = undefined;
  }

  toolCall(id: number, name: string, params: object): Post {
    return this.post({ id, method: "tools/call", params: { name, _meta: { progressToken: id }, ...params } });
  }

  post(message: Outgoing): Post {
    return postOf(this.era, this.caller, this.#session, message);
  }

  async #exchange({ headers, body }: Post): Promise<HttpResponse> {
    const connection = (this.#connection ??= new Connection(this.port, new AbortController().signal));
    let request = `POST /mcp HTTP/1.1\r\nhost: 127.0.0.1:${this.port}\r\ncontent-length: ${body.length}\r\n`;
    for (const name in headers) request += `${name}: ${headers[name]}\r\n`;
    const limit = setTimeout(() => connection.close(), REPLY_LIMIT_MS);
    let isReusable = false;
    try {
      const response = await connection.exchange([`${request}\r\n${body}`]);
      isReusable = headerOf(response.head, "connection") !== "close";
      return response;
    } finally {
      clearTimeout(limit);
      if (!isReusable) this.hangUp();
    }
  }
}
