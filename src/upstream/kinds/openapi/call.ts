import { Json } from "../../../json/json.js";
import { joined, lengthOf, type Pieces } from "../../../json/pieces.js";
import type { HttpResponse } from "../../../net/response.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import { runInWorker } from "../../../util/worker-pool.js";
import type { HttpClient, PendingHttpRequest, ResponseReader } from "../http/client.js";
import type { HttpRequest } from "../http/request.js";
import { readBody, statusFailure } from "../http/response.js";
import type { Delivery, TransportContext } from "../transport.js";
import { contentBytesOf, contentOf } from "./content.js";
import type { Operation } from "./operation.js";
import { headerNotes, statusLine } from "./reply-notes.js";

/** Encoding this much takes a few milliseconds. */
const MAX_INLINE_BYTES = 1024 * 1024;
const MAX_ERROR_BYTES = 16 * 1024;
const COMPLETE = Json.of("complete");

/** What a call needs of the transport that it is made on. */
export interface CallChannel {
  readonly client: HttpClient;
  readonly context: TransportContext;
  /** Whether a token that the API refuses can be replaced. */
  readonly hasRenewableCredential: boolean;
  redact(text: string): string;
  settle(id: number, outcome: Json | Failure): void;
}

export function toolResult(content: readonly unknown[], isError: boolean): Json {
  return Json.of({ resultType: COMPLETE, content, isError: isError || undefined });
}

/** One tool call, from its HTTP request to its result. */
export class ApiCall implements Delivery, ResponseReader {
  readonly #pending: PendingHttpRequest;

  constructor(
    private readonly channel: CallChannel,
    private readonly id: number,
    private readonly operation: Operation,
    private readonly request: HttpRequest & { readonly path: string },
  ) {
    this.#pending = channel.client.send(request, this);
  }

  get sent(): boolean {
    return this.#pending.sent;
  }

  abandon(): void {
    this.#pending.abort();
  }

  fail(reason: Failure): void {
    this.channel.settle(this.id, reason);
  }

  open(response: HttpResponse): void {
    // It has the headers of a body, such as its compression, and none to read.
    if (this.operation.method === "HEAD" || response.status === 204 || response.status === 304)
      return void setImmediate(() => this.#finish(response, []));
    readBody(response, this.channel.context, (body) =>
      "kind" in body ? this.fail(body) : this.#finish(response, body),
    );
  }

  #finish(response: HttpResponse, pieces: Pieces): void {
    const { status } = response;
    if (status >= 400) {
      const message = this.channel.redact(joined(pieces).toString("utf8", 0, 2 * MAX_ERROR_BYTES));
      if (this.#isFailure(response)) return this.fail(statusFailure(response, message.trim()));
      return this.#answer(response, undefined, message.slice(0, MAX_ERROR_BYTES).trim());
    }
    if (lengthOf(pieces) === 0) return this.#answer(response, undefined);
    const { server, reader, backpressure } = this.channel.context;
    const body = {
      bytes: joined(pieces),
      contentType: response.header("content-type") ?? "",
      uri: `openapi://${server.name}${this.request.path.split("?", 1)[0]}`,
    };
    if (body.bytes.length <= MAX_INLINE_BYTES) return this.#answer(response, contentOf(body));
    const encoding = runInWorker("upstream/kinds/openapi/content.js", contentBytesOf, body).then((bytes) =>
      reader.readAnySize([Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)]),
    );
    backpressure.holdUntil(body.bytes.length, encoding);
    encoding.then(
      (content) => this.#answer(response, content),
      (error: unknown) =>
        this.fail(failure("too_large", `its reply could not be encoded (${String(error)})`, { sent: true })),
    );
  }

  /** These are for the breaker and the credentials to act on. Any other status is the API's answer. */
  #isFailure(response: HttpResponse): boolean {
    const { status } = response;
    const lacksScope = status === 403 && response.header("www-authenticate")?.includes("insufficient_scope");
    return (
      status >= 500 ||
      status === 407 ||
      (this.channel.hasRenewableCredential && (status === 401 || lacksScope === true))
    );
  }

  #answer(response: HttpResponse, content: Json | undefined, message?: string): void {
    const { status } = response;
    const notes = headerNotes(response, this.operation, this.request.path);
    if (!content || status === 202 || status >= 300)
      notes.unshift(statusLine(response) + (message ? `: ${message}` : ""));
    const blocks: unknown[] = content ? [content] : [];
    if (notes.length > 0) blocks.push({ type: "text", text: notes.join("\n") });
    this.channel.settle(this.id, toolResult(blocks, status >= 400));
  }
}
