import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import { McpEndpoint } from "../downstream/http/endpoint.js";
import { auditRefusal, type Sender } from "../downstream/http/refusals.js";
import { refuse } from "../downstream/http/request-guard.js";
import type { Controls } from "./admin/controls.js";
import { originOf } from "./http-server.js";
import type { Runtime } from "./runtime.js";

function anyOf(...paths: string[]): RegExp {
  return new RegExp(`^/(?:${paths.join("|")})/?(?:\\?|$)`);
}

// The paths that the gateway takes from a program that has routes of its own. `/` stays the program's.
const API_PATHS = anyOf(
  "mcp(?:/[^/?]+)?",
  "healthz|readyz|metrics",
  "admin/api(?:/[^?]*)?",
  "\\.well-known/oauth-protected-resource(?:/[^?]*)?",
);
const PAGE_PATHS = anyOf(
  "admin(?:/(?:catalog|calls|usage|changes|homes))?|me(?:/approvals)?",
  "admin/people(?:/end(?:-all)?)?|me/sign-ins(?:/(?:end|keys))?",
  "sign-in(?:/(?:start|callback))?|sign-out",
  "accounts(?:/[^?]+/(?:connect|callback|status|remove|client\\.json))?",
  "assets/(?:manifold\\.\\w+|client/[^?]+|styles/[^?]+)",
);

// Only with `oauthServer`, as the program may be an authorization server itself.
const OAUTH_PATHS = anyOf(
  "oauth/(?:authorize|token|register|revoke)",
  "\\.well-known/oauth-authorization-server(?:/[^?]*)?",
);

/** Serves everything that the gateway has over HTTP, on its own port or in a program's server. */
export class HttpHandler {
  readonly #mcp: McpEndpoint;
  /** Express and all that it serves load at their first request, since hosts' first lists need none of it. */
  #pages: Promise<RequestListener> | undefined;
  #isClosed = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly controls: Controls,
  ) {
    const { service, services } = runtime;
    this.#mcp = new McpEndpoint(service, services, services.log, (response, sender) =>
      this.#auditIfRefused(response, sender),
    );
  }

  /** Express sets `baseUrl` to the prefix under which a handler is mounted. */
  readonly handle = (
    request: IncomingMessage & { baseUrl?: string },
    response: ServerResponse,
    next?: () => void,
  ): void => {
    const { url = "" } = request;
    if (next && !API_PATHS.test(url) && !this.#isPage(url)) return next();
    if (this.#isClosed) return refuse(response, 503, "The gateway has been closed");
    if (!this.runtime.origin) this.#learnOrigin(request);
    const { requestGuard } = this.runtime.generation;
    if (!requestGuard.admit(request, response))
      return this.#auditIfRefused(response, { address: request.socket.remoteAddress });
    if (this.#mcp.serve(request, response, requestGuard)) return;
    // Their links and forms start at the root, and would send a person's key to the program's routes.
    if (request.baseUrl && this.#isPage(url))
      return refuse(response, 501, "The gateway's pages need its handler mounted with no path prefix");
    this.#servePage(request, response);
  };

  /** Takes no more requests, and settles when every answer has left. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.#mcp.close();
  }

  #isPage(url: string): boolean {
    if (PAGE_PATHS.test(url)) return true;
    return this.runtime.generation.authenticator?.gatewayTokens !== undefined && OAUTH_PATHS.test(url);
  }

  /** From the socket, never from `Host`: links and tokens' audiences rest on it, and any sender sets that. */
  #learnOrigin({ socket }: IncomingMessage): void {
    const { generation, services } = this.runtime;
    const host = socket.localAddress?.replace(/^::ffff:|%.*/g, "") ?? "localhost";
    const origin = (this.runtime.origin = originOf(socket instanceof TLSSocket, host, socket.localPort));
    if (typeof generation.config.auth === "object" && !generation.config.listen.publicUrl)
      services.log.warn(`links and sign-in use ${origin}; set listen.publicUrl if hosts use another URL`);
  }

  #servePage(request: IncomingMessage, response: ServerResponse): void {
    const address = request.socket.remoteAddress;
    // Not on "finish", which a sender can prevent by hanging up.
    response.on("close", () => this.#auditIfRefused(response, { address, caller: callerNotedOn(response) }));
    this.#pages ??= import("./pages.js").then(({ createPages }) => createPages(this.runtime, this.controls));
    this.#pages.then(
      (serve) => serve(request, response),
      (error: unknown) => {
        this.runtime.services.log.error("the pages cannot be loaded", { error });
        response.destroy();
      },
    );
  }

  #auditIfRefused(response: ServerResponse, sender: Sender): void {
    const { audit } = this.runtime.generation;
    if (audit) auditRefusal(audit, this.runtime.services.clock.now(), response, sender);
  }
}

/** The pages note whom they have identified. */
function callerNotedOn(response: ServerResponse & { locals?: Pick<Sender, "caller"> }): Sender["caller"] {
  return response.locals?.caller;
}
