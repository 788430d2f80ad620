import type { IncomingMessage, ServerResponse } from "node:http";
import {
  challenge,
  hostIssuerOf,
  METADATA_PATH,
  type Authenticator,
  type Rejection,
} from "../../auth/authenticator.js";
import type { Config } from "../../config/config.js";
import { ANONYMOUS, type Caller } from "../../protocol/caller.js";
import type { Json } from "../../json/json.js";
import { INVALID_REQUEST } from "../../protocol/jsonrpc.js";
import { errorMessage } from "../messages.js";
import { sendJson } from "./reply.js";

const LOOPBACK_HOST = /^(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])(?::(\d+))?$/i;
const LOOPBACK_ADDRESS = /^(?:(?:::ffff:)?127\.|::1$)/;
const PROXY_HEADERS = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"];
const EXPOSED_HEADERS = "Mcp-Session-Id, MCP-Protocol-Version, WWW-Authenticate, Retry-After";
const RETRY_AFTER_S = 5;
const PREFLIGHT_MAX_AGE_S = "600";

export function refuse(response: ServerResponse, status: number, message: string, id?: Json): void {
  sendJson(response, status, errorMessage(INVALID_REQUEST, message, id));
}

/** Decides which requests come in at all, and who they are from. */
export class RequestGuard {
  readonly #origins: ReadonlySet<string>;

  /** `baseUrl` gives the origin at which hosts reach the gateway. */
  constructor(
    private readonly config: Config,
    private readonly authenticator: Authenticator | undefined,
    private readonly baseUrl: () => string,
  ) {
    const { listen } = config;
    this.#origins = new Set([
      ...listen.allowedOrigins,
      ...(listen.publicUrl ? [new URL(listen.publicUrl).origin] : []),
    ]);
  }

  /** Says whether to go on. If not, the request has been answered. */
  admit(request: IncomingMessage, response: ServerResponse): boolean {
    const { headers } = request;
    const { included } = this.config;
    if (included && headers.via?.includes(included.via)) {
      refuse(response, 508, "The URL of an included server leads back to this gateway");
      return false;
    }
    const problem = this.config.auth === undefined ? whyNotLocal(request) : undefined;
    if (problem) {
      refuse(
        response,
        403,
        `${problem}. Without "auth" in its config, the gateway serves this machine alone`,
      );
      return false;
    }
    return headers.origin === undefined || this.#admitBrowser(headers.origin, request, response);
  }

  /** `undefined` if the request has been refused. `endpoint` is the path of the MCP endpoint asked for, if one is. */
  identify(
    request: IncomingMessage,
    response: ServerResponse,
    endpoint?: string,
  ): Caller | undefined | Promise<Caller | undefined> {
    if (!this.authenticator) return ANONYMOUS;
    const path = endpoint ?? "/mcp";
    const found = this.authenticator.identify(
      request.headers,
      () => [this.baseUrl() + path, `${this.baseUrl()}/mcp`],
      endpoint,
    );
    if (found instanceof Promise) return found.then((each) => this.#letIn(each, response, path));
    return this.#letIn(found, response, path);
  }

  #letIn(found: Caller | Rejection, response: ServerResponse, path: string): Caller | undefined {
    if ("id" in found) return found;
    const issuer = hostIssuerOf(this.config.auth, this.baseUrl());
    if (found.status === 503) response.setHeader("retry-after", RETRY_AFTER_S);
    else
      response.setHeader("www-authenticate", challenge(found, issuer, this.baseUrl() + METADATA_PATH + path));
    refuse(response, found.status, found.message);
    return undefined;
  }

  #admitBrowser(origin: string, request: IncomingMessage, response: ServerResponse): boolean {
    response.setHeader("vary", "Origin");
    if (!this.#origins.has(origin) && !isOwnOrigin(origin, request)) {
      refuse(response, 403, "This Origin is not in listen.allowedOrigins");
      return false;
    }
    response.setHeader("access-control-allow-origin", origin);
    response.setHeader("access-control-expose-headers", EXPOSED_HEADERS);
    if (request.method !== "OPTIONS") return true;
    response.writeHead(204, {
      "access-control-allow-methods": "GET, POST, DELETE",
      // Echoed, since tools name their own Mcp-Param headers.
      "access-control-allow-headers": request.headers["access-control-request-headers"] ?? "",
      "access-control-max-age": PREFLIGHT_MAX_AGE_S,
    });
    response.end();
    return false;
  }
}

export function whyNotLocal({ headers, socket }: IncomingMessage): string | undefined {
  // A program that mounts the gateway may listen on any address.
  if (!LOOPBACK_ADDRESS.test(socket.remoteAddress ?? ""))
    return "The request did not come from a loopback address";
  if (!LOOPBACK_HOST.test(headers.host ?? "")) return "The Host header names another machine";
  for (const name of PROXY_HEADERS)
    if (headers[name] !== undefined) return "The request came through a proxy";
  return undefined;
}

/** A page on another port of this machine is somebody else's. */
function isOwnOrigin(origin: string, { socket }: IncomingMessage): boolean {
  const match = LOOPBACK_HOST.exec(origin.replace(/^https?:\/\//, ""));
  return match !== null && Number(match[1]) === socket.localPort;
}
