import type { ConfigSummary } from "../../admin/api/contract.js";
import { PERSONAL_KEY_PREFIX } from "../../auth/personal/record.js";
import { Outbound } from "../../net/outbound.js";
import { requestBuffered } from "../../net/buffered-request.js";
import { attempt } from "../../util/attempt.js";
import { EXIT_BAD_CONFIG } from "../output.js";
import { EXIT_REFUSED, EXIT_UNREACHABLE, RemoteError } from "./remote-error.js";

/** Longer than the gateway waits for a server that it has restarted. */
const TIMEOUT_MS = 30_000;
const KNOWN_PATH = /(?:\/mcp(?:\/[^/]+)?|\/admin)?\/?$/;

export interface GatewayResponse {
  readonly status: number;
  readonly type: string;
  readonly text: string;
}

/** Requests to a running gateway. No redirect is followed, so the key goes nowhere else. */
export class GatewayClient {
  readonly base: string;
  /** `/mcp`, or the server or view that the URL names. */
  readonly endpoint: string;

  constructor(
    private readonly url: URL,
    private readonly key: string | undefined,
  ) {
    const [suffix] = KNOWN_PATH.exec(url.pathname)!;
    this.base = url.origin + url.pathname.slice(0, url.pathname.length - suffix.length);
    this.endpoint = this.base + (suffix.startsWith("/mcp") ? suffix : "/mcp");
  }

  get<T>(
    path: string,
    query: Record<string, string | number | readonly string[] | undefined> = {},
  ): Promise<T> {
    const pairs = Object.entries(query).flatMap(([name, value]) =>
      [value ?? []].flat().map((each): [string, string] => [name, String(each)]),
    );
    return this.#admin(`${path}?${new URLSearchParams(pairs).toString()}`, undefined);
  }

  /** `hasAuth` is asked for if it is not given, which only an admin may do. */
  post<T>(path: string, body: object = {}, hasAuth?: boolean): Promise<T> {
    return this.#admin(path, JSON.stringify(body), hasAuth);
  }

  /** A POST if there is a body. A `timeoutMs` of 0 leaves the limit to the gateway. */
  async send(
    url: string,
    headers: Record<string, string>,
    body: string | undefined,
    timeoutMs = TIMEOUT_MS,
  ): Promise<GatewayResponse> {
    const route = new Outbound(process.env).routeTo(this.url, { proxy: undefined, ca: undefined });
    const request = {
      url: new URL(url),
      method: body === undefined ? "GET" : "POST",
      headers: {
        "content-type": "application/json",
        ...headers,
        ...(this.key && { authorization: `Bearer ${this.key}` }),
      },
      body: body === undefined ? undefined : Buffer.from(body),
    };
    let reply: GatewayResponse;
    try {
      const signal = timeoutMs > 0 ? AbortSignal.timeout(timeoutMs) : undefined;
      const { response, body: bytes } = await requestBuffered(route, request, signal);
      reply = {
        status: response.status,
        type: response.header("content-type") ?? "",
        text: bytes.toString(),
      };
    } catch (error) {
      throw this.#unreachable(error as NodeJS.ErrnoException);
    }
    if (reply.status !== 401) return reply;
    const problem = this.key
      ? `the gateway refused the key: ${problemIn(reply) ?? "HTTP 401"}`
      : "the gateway wants a key";
    const fix = this.key?.startsWith(PERSONAL_KEY_PREFIX)
      ? `sign in at ${this.base}/me/sign-ins to see your keys, or to make another`
      : "set MANIFOLD_KEY to a key of auth.keys, a personal key, or the identity provider's access token";
    throw new RemoteError(EXIT_REFUSED, problem, fix);
  }

  notAGateway({ status }: GatewayResponse): RemoteError {
    const problem = `what answers at ${this.base} is not the gateway (HTTP ${status})`;
    return new RemoteError(
      EXIT_UNREACHABLE,
      problem,
      "give the gateway's address with --url or MANIFOLD_URL",
    );
  }

  async #admin<T>(path: string, body: string | undefined, hasAuth?: boolean): Promise<T> {
    // A gateway with no `auth` acts only on what comes from its own origin.
    const wantsOrigin = body !== undefined && !(hasAuth ?? (await this.get<ConfigSummary>("config")).hasAuth);
    const reply = await this.send(
      `${this.base}/admin/api/${path}`,
      wantsOrigin ? { origin: this.url.origin } : {},
      body,
    );
    const answer = jsonIn(reply);
    if (reply.status === 200 && answer !== undefined) return answer as T;
    const problem = problemIn(reply);
    if (!problem) throw this.notAGateway(reply);
    if (reply.status === 422) throw new RemoteError(EXIT_BAD_CONFIG, problem);
    if (reply.status !== 403) throw new Error(problem);
    if (path.startsWith("approvals")) throw new RemoteError(EXIT_REFUSED, problem);
    throw new RemoteError(
      EXIT_REFUSED,
      problem,
      "set MANIFOLD_KEY to a key that the config's auth.admins names",
    );
  }

  #unreachable({ code, name, message }: NodeJS.ErrnoException): RemoteError {
    if (code === "ECONNREFUSED") {
      const fix = "start it with `mcp-manifold serve`, or say where it is with --url or MANIFOLD_URL";
      return new RemoteError(EXIT_UNREACHABLE, `nothing listens at ${this.base}`, fix);
    }
    const why = name === "TimeoutError" ? `it took over ${TIMEOUT_MS / 1000} s` : message;
    const fix = /CERT|SIGNATURE/.test(code ?? "")
      ? "use the name on its certificate in --url, and name a private authority in NODE_EXTRA_CA_CERTS"
      : "check the address and the gateway's log; what was asked may have been done";
    return new RemoteError(EXIT_UNREACHABLE, `no answer from ${this.base}: ${why}`, fix);
  }
}

function jsonIn({ text }: GatewayResponse): unknown {
  return attempt(() => JSON.parse(text));
}

/** As the admin API or an MCP endpoint words it. */
function problemIn(reply: GatewayResponse): string | undefined {
  const { error } = (jsonIn(reply) ?? {}) as { error?: string | { message?: string } | null };
  return typeof error === "string" ? error : error?.message;
}
