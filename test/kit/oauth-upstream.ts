import { createHash, randomUUID } from "node:crypto";
import type http from "node:http";
import express, { type Request, type Response } from "express";
import { serveHttp } from "./net.js";
import type { Era } from "./raw-host.js";
import { startUpstream, type Upstream } from "./upstream.js";

interface Access {
  person: string;
  scopes: string[];
}

/** An authorization server on its own port. It rotates refresh tokens, and refuses one that is used twice. */
export class AuthorizationServer {
  issuer = "";
  /** Laid over its metadata. */
  metadata: Record<string, unknown> = {};
  metadataPath = "/.well-known/oauth-authorization-server";
  /** For other well-known paths. */
  statusElsewhere = 404;
  /** If set, this person approves at once. Otherwise a page asks for "Name" and has an "Allow" button. */
  person: string | undefined;
  /** Laid over its token responses. */
  answer: Record<string, unknown> = {};
  /** If set, a secret that is sent in another way is refused, whatever the metadata says. */
  onlyAuthMethod: string | undefined;
  /** If set, every token request gets this, and nothing is redeemed. */
  refusal: { status: number; body: object | string } | undefined;
  /** The `iss` of its authorization responses, if not `issuer`. */
  iss: string | undefined;
  lifetimeS = 3600;
  isDown = false;
  /** Awaited after a token is issued and before it is sent. */
  beforeAnswer?: () => unknown;
  /** Secrets by client id. Registration adds to it. */
  readonly clients = new Map<string, string | undefined>([["manifold", "client-secret"]]);
  readonly registrations: any[] = [];
  /** Laid over its registration responses. */
  registered: Record<string, unknown> = {};
  readonly authorizations: Record<string, string>[] = [];
  readonly tokenRequests: Record<string, string>[] = [];
  readonly accessTokens = new Map<string, Access>();
  readonly refreshTokens = new Map<string, Access>();
  readonly #codes = new Map<string, Record<string, string>>();

  /** It stops when the test ends. */
  async start(): Promise<this> {
    const app = express().use(express.json(), express.urlencoded());
    app.use((_request, response, next) => (this.isDown ? void response.sendStatus(503) : next()));
    app.get("{/*tenant}/.well-known/*rest", ({ path }, response) => {
      if (path === this.metadataPath) response.json(this.document);
      else response.sendStatus(this.statusElsewhere);
    });
    app.all("/authorize", (request, response) => this.#authorize(request, response));
    app.post("/token", (request, response) => this.#token(request, response));
    app.post("/register", ({ body }, response) => {
      const client = { client_id: randomUUID(), client_secret: randomUUID() };
      this.registrations.push(body);
      this.clients.set(client.client_id, client.client_secret);
      response.status(201).json({ ...body, ...client, ...this.registered });
    });
    app.post("/revoke", ({ body }, response) => {
      this.refreshTokens.delete(body.token);
      this.accessTokens.delete(body.token);
      response.end();
    });
    this.issuer = await serveHttp(app);
    return this;
  }

  get document(): object {
    return {
      issuer: this.issuer,
      authorization_endpoint: `${this.issuer}/authorize`,
      token_endpoint: `${this.issuer}/token`,
      registration_endpoint: `${this.issuer}/register`,
      revocation_endpoint: `${this.issuer}/revoke`,
      response_types_supported: ["code"],
      code_challenge_methods_supported: ["S256"],
      token_endpoint_auth_methods_supported: ["client_secret_basic"],
      authorization_response_iss_parameter_supported: true,
      ...this.metadata,
    };
  }

  get refreshes(): number {
    return this.tokenRequests.filter((request) => request.grant_type === "refresh_token").length;
  }

  #authorize(request: Request, response: Response): void {
    const query = { ...request.query } as Record<string, string>;
    const person = request.body?.person ?? this.person;
    if (!person)
      return void response.send(
        `<form method="post"><label>Name <input name="person"></label><button>Allow</button></form>`,
      );
    const code = randomUUID();
    this.authorizations.push(query);
    this.#codes.set(code, { ...query, person });
    response.redirect(
      303,
      `${query.redirect_uri}?${new URLSearchParams({ code, state: query.state!, iss: this.iss ?? this.issuer })}`,
    );
  }

  async #token({ body, headers }: Request, response: Response): Promise<void> {
    const basic =
      headers.authorization && atob(headers.authorization.slice(6)).split(":").map(decodeURIComponent);
    const [id, secret] = basic || [body.client_id, body.client_secret];
    const authMethod = basic ? "client_secret_basic" : "client_secret_post";
    this.tokenRequests.push({ ...body, client_id: id, authMethod });
    if (this.refusal) return void response.status(this.refusal.status).send(this.refusal.body);
    if (
      (this.onlyAuthMethod ?? authMethod) !== authMethod ||
      !this.clients.has(id) ||
      this.clients.get(id) !== secret
    )
      return void response.status(401).json({ error: "invalid_client" });
    const access = this.#redeem(body, id);
    if (!access)
      return void response
        .status(400)
        .json({ error: "invalid_grant", error_description: JSON.stringify(body) });
    const [access_token, refresh_token] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    this.accessTokens.set(access_token, access);
    this.refreshTokens.set(refresh_token, access);
    await this.beforeAnswer?.();
    response.json({
      access_token,
      refresh_token,
      token_type: "Bearer",
      expires_in: this.lifetimeS,
      ...this.answer,
    });
  }

  #redeem(body: Record<string, string>, clientId: string): Access | undefined {
    if (body.grant_type === "refresh_token") return take(this.refreshTokens, body.refresh_token!);
    if (body.grant_type !== "authorization_code")
      return {
        person: body.subject_token ? `for ${body.subject_token}` : clientId,
        scopes: body.scope?.split(" ") ?? [],
      };
    const asked = take(this.#codes, body.code!);
    const challenge = createHash("sha256")
      .update(body.code_verifier ?? "")
      .digest("base64url");
    const sent = {
      code_challenge: challenge,
      client_id: clientId,
      redirect_uri: body.redirect_uri,
      resource: body.resource,
    };
    if (!asked || Object.entries(sent).some(([name, value]) => asked[name] !== value)) return undefined;
    return { person: asked.person!, scopes: asked.scope?.split(" ") ?? [] };
  }
}

function take<T>(map: Map<string, T>, key: string): T | undefined {
  const value = map.get(key);
  map.delete(key);
  return value;
}

/** An MCP server that takes only its authorization server's tokens. */
export class OAuthUpstream {
  /** Whose token each accepted message carried. */
  readonly calls: { person: string; method: string; name: string | undefined }[] = [];
  /** The scope that a tool needs, by its name. */
  readonly scopes: Record<string, string> = {};
  /** Laid over its protected resource metadata. */
  metadata: Record<string, unknown> = {};
  challenge: string;

  constructor(
    readonly upstream: Upstream,
    public authorizationServer: AuthorizationServer,
  ) {
    this.challenge = `Bearer resource_metadata="${this.#metadataUrl}", scope="read"`;
    upstream.intercept = (request, response, message) => this.#guard(request, response, message);
  }

  /** Its entry in `mcpServers`. */
  get config(): any {
    return { url: this.upstream.url, credentials: { type: "oauth" } };
  }

  get #metadataUrl(): string {
    return new URL("/.well-known/oauth-protected-resource/mcp", this.upstream.url).href;
  }

  #guard(request: http.IncomingMessage, response: http.ServerResponse, message: any): boolean {
    const answer = (status: number, headers = {}, body?: object) =>
      Boolean(response.writeHead(status, headers).end(JSON.stringify(body)));
    if (request.url === new URL(this.#metadataUrl).pathname) {
      const own = { resource: this.upstream.url, authorization_servers: [this.authorizationServer.issuer] };
      return answer(200, { "content-type": "application/json" }, { ...own, ...this.metadata });
    }
    const access = this.authorizationServer.accessTokens.get(request.headers.authorization?.slice(7) ?? "");
    if (!access) return answer(401, { "www-authenticate": this.challenge });
    const name = message?.params?.name;
    const scope = this.scopes[name];
    if (scope && !access.scopes.includes(scope))
      return answer(403, { "www-authenticate": `Bearer error="insufficient_scope", scope="${scope}"` });
    if (message?.method) this.calls.push({ person: access.person, method: message.method, name });
    return false;
  }
}

export async function startOAuthUpstream(era: Era = "modern"): Promise<OAuthUpstream> {
  return new OAuthUpstream(await startUpstream(era), await new AuthorizationServer().start());
}
