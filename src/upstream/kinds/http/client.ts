import type { HttpEndpoint } from "../../../net/config.js";
import { Exchange, type ExchangeListener } from "../../../net/exchange.js";
import { isRedirect, redirectOf, type Redirect } from "../../../net/redirect.js";
import type { HttpResponse } from "../../../net/response.js";
import type { Route } from "../../../net/route.js";
import type { Clock } from "../../../util/clock.js";
import { VERSION } from "../../../protocol/mcp.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import { ByteWriter } from "../../../json/byte-writer.js";
import { CookieJar } from "./cookie-jar.js";
import { isAnswer, Redirects } from "./redirects.js";
import type { HttpRequest } from "./request.js";

/** A redirect's body is read so that its socket can be used again, which is not worth more than this. */
const MAX_REDIRECT_BODY_BYTES = 16 * 1024;

export interface ResponseReader {
  open(response: HttpResponse): void;
  /** No response came. */
  fail(failure: Failure): void;
}

/** Sends one connection's requests to its upstream's origin and nowhere else, so its credentials cannot stray. */
export class HttpClient {
  readonly url: URL;
  readonly redirects: Redirects;
  /** Only a session has them. A connection without a session is shared by every caller. */
  cookies: CookieJar | undefined;
  #common: { readonly of: object; readonly list: readonly string[]; readonly cookie?: string } | undefined;
  readonly #headers: Readonly<Record<string, string>>;

  constructor(
    config: HttpEndpoint,
    private readonly route: Route,
    private readonly credentials: { readonly headers: Readonly<Record<string, string>> },
    private readonly clock: Clock,
  ) {
    this.url = new URL(config.url);
    this.redirects = new Redirects(this.url.pathname + this.url.search);
    this.#headers = { "user-agent": `mcp-manifold/${VERSION}`, ...config.headers };
  }

  send(request: HttpRequest, reader: ResponseReader): PendingHttpRequest {
    return new PendingHttpRequest(this, request, reader);
  }

  /** Keeps cookies from here on, beginning with those of the response that opens a session. */
  beginSession(response: HttpResponse): void {
    this.cookies ??= new CookieJar(this.clock);
    this.cookies.take(response.headers["set-cookie"]);
  }

  exchange(request: HttpRequest, path: string, listener: ExchangeListener): Exchange {
    const headers = this.#commonHeaders();
    for (const name in request.headers) headers.push(name, request.headers[name]!);
    const writer = request.body?.writeTo(new ByteWriter());
    if (writer) headers.push("content-type", "application/json", "content-length", `${writer.length}`);
    const { payload } = request;
    if (payload) headers.push("content-type", payload.type, "content-length", `${payload.bytes.length}`);
    const pieces = writer?.toPieces();
    const body = pieces?.length === 1 ? pieces[0] : (pieces ?? payload?.bytes);
    return new Exchange(
      this.route,
      { method: request.method, path, headers, body, connection: undefined },
      listener,
    );
  }

  #commonHeaders(): string[] {
    if (this.#common?.of !== this.credentials.headers) {
      const { cookie, ...others } = { ...this.#headers, ...this.credentials.headers };
      this.#common = { of: this.credentials.headers, list: Object.entries(others).flat(), cookie };
    }
    const { list, cookie: configured } = this.#common;
    const { cookies } = this;
    const cookie = configured && cookies ? cookies.headerBeside(configured) : configured || cookies?.header;
    return cookie ? [...list, "cookie", cookie] : list.slice();
  }
}

/** One request, across its redirects. */
export class PendingHttpRequest implements ExchangeListener {
  /** The jar when the request began, so that a late answer to a probe sets no cookie in a newer session. */
  readonly #cookies: CookieJar | undefined;
  #exchange: Exchange;
  #path: string;
  #redirects: readonly Redirect[] | undefined;
  #isAborted = false;

  constructor(
    private readonly client: HttpClient,
    private readonly request: HttpRequest,
    private readonly reader: ResponseReader,
  ) {
    this.#cookies = client.cookies;
    this.#path = request.path ?? client.redirects.path;
    this.#exchange = client.exchange(request, this.#path, this);
  }

  get sent(): boolean {
    return this.#exchange.sent;
  }

  abort(): void {
    this.#isAborted = true;
    this.#exchange.abort();
  }

  onResponse(response: HttpResponse): void {
    const { client, request } = this;
    this.#cookies?.take(response.headers["set-cookie"]);
    const redirect = isRedirect(response) && redirectOf(response, new URL(client.url.origin + this.#path));
    if (!redirect) return this.reader.open(response);
    const chain = (this.#redirects = [...(this.#redirects ?? []), redirect]);
    if (isAnswer(request, chain)) return this.reader.open(response);
    const next = client.redirects.follow(request, chain);
    let length = 0;
    response.read({
      data: (chunk) => (length += chunk.length) > MAX_REDIRECT_BODY_BYTES && response.abort(),
      end: () => {
        if (this.#isAborted) return;
        if (typeof next === "string") this.#exchange = client.exchange(request, (this.#path = next), this);
        else this.reader.fail(next);
        // Even if this request could not follow, the next can start there.
        client.redirects.remember(request, chain);
      },
    });
  }

  onError(error: NodeJS.ErrnoException, socketBatch: number | undefined): void {
    const cause =
      error.code === "UND_ERR_CONNECT_TIMEOUT" ? "connect ETIMEDOUT" : error.message || error.code;
    if (!this.sent) return this.reader.fail(failure("unreachable", `it cannot be reached (${cause})`));
    const details =
      socketBatch === undefined ? { sent: true } : { sent: true, staleSocket: true, socketBatch };
    this.reader.fail(failure("broken_reply", `the connection broke (${cause})`, details));
  }
}
