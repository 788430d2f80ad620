import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair, SignJWT, type JWK } from "jose";
import * as oauth from "oauth4webapi";
// @ts-expect-error The package ships no types.
import Provider from "oidc-provider";
// @ts-expect-error As above.
import MemoryAdapter from "oidc-provider/lib/adapters/memory_adapter.js";
import type { OidcConfig } from "../../src/auth/oidc/config.js";
import { systemClock, type Clock } from "../../src/util/clock.js";
import { listenOnLoopback } from "./net.js";
import { vitest } from "./runner.js";

export const TOKEN_LIFETIME_MS = 3_600_000;
/** Confidential clients. They may redirect to any loopback URL. */
export const GATEWAY_CLIENT = { clientId: "manifold", clientSecret: "gateway secret:+%" };
const ROBOT_CLIENT = { clientId: "robot", clientSecret: "robot-secret" };
const HOST_REDIRECT = "http://127.0.0.1/callback";
const LOGIN_FORM = `<!doctype html><title>Sign in</title>
  <form method="post"><label>Login <input name="login"></label><button>Sign in</button></form>`;

type Claims = Record<string, unknown>;

export interface IdentityProviderOptions {
  /** The claims of each login or client, such as `{ alice: { groups: ["eng"] } }`. Any other login has none. */
  readonly accounts?: Readonly<Record<string, Claims>>;
  readonly format?: "jwt" | "opaque";
  /** The scopes that every resource has. */
  readonly scopes?: readonly string[];
  /** Tokens expire `TOKEN_LIFETIME_MS` after this clock's time. Their `expires_in` counts from the real time. */
  readonly clock?: Clock;
  /** `rotating`: each works once, and a second use ends its grant. */
  readonly refreshTokens?: "none" | "rotating";
  /** Awaited after the token endpoint has done its work, and before it answers. */
  readonly beforeTokens?: () => unknown;
}

export type IdentityProvider = Awaited<ReturnType<typeof startIdentityProvider>>;

/**
 * A real OpenID provider on loopback. Its login form has one field, `login`, and consent is implied. If a test
 * starts it, it stops when the test ends.
 */
export async function startIdentityProvider(options: IdentityProviderOptions = {}) {
  const { accounts = {}, format = "jwt", scopes = ["mcp"], clock = systemClock } = options;
  const server = http.createServer();
  const issuer = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  const requests: string[] = [];
  let keys = [await newKey()];
  let provider = build();
  let isDown = false;
  const disabled = new Set<string>();

  function build() {
    const lifetime = (): number => Math.ceil((clock.now() - Date.now() + TOKEN_LIFETIME_MS) / 1000);
    const claimNames = Object.values(accounts).flatMap((claims) => Object.keys(claims));
    const client = { redirect_uris: [HOST_REDIRECT], grant_types: ["authorization_code", "refresh_token"] };
    const built = new Provider(issuer, {
      // The default, given by name so that it is not warned about.
      adapter: (model: string) => new MemoryAdapter(model),
      jwks: { keys },
      cookies: { keys: ["test"], names: cookieNames(new URL(issuer).port) },
      clients: [
        { ...client, client_id: "host", token_endpoint_auth_method: "none" },
        ...[GATEWAY_CLIENT, ROBOT_CLIENT].map(({ clientId, clientSecret }) => ({
          ...client,
          client_id: clientId,
          client_secret: clientSecret,
          grant_types: [...client.grant_types, "client_credentials"],
        })),
      ],
      scopes: ["openid", "offline_access", ...scopes],
      claims: { openid: ["sub"], profile: claimNames },
      findAccount: (_: unknown, sub: string) =>
        disabled.has(sub) ? undefined : { accountId: sub, claims: () => ({ sub, ...accounts[sub] }) },
      extraTokenClaims: (_: unknown, token: { accountId?: string; clientId: string }) =>
        accounts[token.accountId ?? token.clientId],
      issueRefreshToken: (_: unknown, asker: { grantTypeAllowed(type: string): boolean }) =>
        options.refreshTokens !== "none" && asker.grantTypeAllowed("refresh_token"),
      ...(options.refreshTokens === "rotating" && { rotateRefreshToken: true }),
      expiresWithSession: () => false,
      clientBasedCORS: () => true,
      renderError: (context: { body: unknown }, problem: unknown) => void (context.body = problem),
      ttl: {
        ...Object.fromEntries(
          ["Grant", "Interaction", "RefreshToken", "Session"].map((name) => [name, 86_400]),
        ),
        AccessToken: lifetime,
        ClientCredentials: lifetime,
        IdToken: lifetime,
      },
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        introspection: { enabled: true, allowedPolicy: () => true },
        registration: { enabled: true },
        revocation: { enabled: true },
        resourceIndicators: {
          useGrantedResource: () => true,
          getResourceServerInfo: (_: unknown, audience: string) => ({
            audience,
            scope: scopes.join(" "),
            accessTokenFormat: format,
          }),
        },
      },
    });
    built.use(async (context: { path: string }, next: () => Promise<void>) => {
      await next();
      if (context.path === "/token") await options.beforeTokens?.();
    });
    // A gateway under test learns its port after the provider has started.
    built.Client.prototype.redirectUriAllowed = (uri: string) =>
      ["127.0.0.1", "localhost"].includes(new URL(uri).hostname);
    return built;
  }

  async function interact(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const { prompt, params, session } = await provider.interactionDetails(request, response);
    if (prompt.name === "login" && request.method === "GET") {
      return void response.writeHead(200, { "content-type": "text/html" }).end(LOGIN_FORM);
    }
    const accountId =
      prompt.name === "login" ? new URLSearchParams(await text(request)).get("login") : session?.accountId;
    if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope ?? "openid");
    for (const resource of [params.resource ?? []].flat())
      grant.addResourceScope(resource, params.scope ?? "");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  }

  server.on("request", (request: http.IncomingMessage, response: http.ServerResponse) => {
    requests.push(`${request.method} ${request.url?.split("?")[0]}`);
    if (isDown) return void request.socket.destroy();
    if (!request.url?.startsWith("/interaction/")) return void provider.callback()(request, response);
    interact(request, response).catch((error: Error) => response.writeHead(500).end(error.message));
  });

  /** Plays a new browser, up to the URL that it is sent back to. An empty login declines. */
  async function signIn(authorizationUrl: string | URL, login: string): Promise<URL> {
    const cookies = new Map<string, string>();
    let url = new URL(authorizationUrl);
    while (url.origin === issuer) {
      const form = url.pathname.startsWith("/interaction/") && {
        method: "POST",
        body: new URLSearchParams({ login }),
      };
      const headers = { cookie: [...cookies.values()].join("; ") };
      const response = await fetch(url, { redirect: "manual", headers, ...form });
      for (const cookie of response.headers.getSetCookie())
        cookies.set(cookie.split("=")[0]!, cookie.split(";")[0]!);
      const [location, body] = [response.headers.get("location"), await response.text()];
      if (!location) throw new Error(`sign-in stopped at ${url.pathname}: ${body}`);
      url = new URL(location, url);
    }
    return url;
  }

  async function post(path: string, form: Record<string, string>): Promise<string> {
    const response = await fetch(issuer + path, { method: "POST", body: new URLSearchParams(form) });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.text();
  }

  async function grant(form: Record<string, string>): Promise<string> {
    return (JSON.parse(await post("/token", form)) as { access_token: string }).access_token;
  }

  async function close(): Promise<void> {
    const closed = once(server.close(), "close");
    server.closeAllConnections();
    await closed;
  }

  if (vitest?.TestRunner.getCurrentTest()) vitest.onTestFinished(close);
  return {
    issuer,
    /** Request lines, such as `GET /jwks` and `POST /token/introspection`. */
    requests,
    signIn,

    /** A person's access token, by the code flow of a public client. */
    async accessToken(login: string, resource: string, scope = scopes.join(" ")): Promise<string> {
      const verifier = oauth.generateRandomCodeVerifier();
      const common = { client_id: "host", redirect_uri: HOST_REDIRECT, resource };
      const query = new URLSearchParams({
        ...common,
        scope,
        response_type: "code",
        code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
        code_challenge_method: "S256",
      });
      const code = (await signIn(`${issuer}/auth?${query.toString()}`, login)).searchParams.get("code") ?? "";
      return grant({ ...common, grant_type: "authorization_code", code, code_verifier: verifier });
    },

    /** The access token of `ROBOT_CLIENT` itself. */
    clientToken(resource: string, scope = scopes.join(" ")): Promise<string> {
      const { clientId: client_id, clientSecret: client_secret } = ROBOT_CLIENT;
      return grant({ grant_type: "client_credentials", client_id, client_secret, resource, scope });
    },

    /** Revokes an opaque token from `accessToken`. */
    revoke: (token: string) => post("/token/revocation", { client_id: "host", token }),

    /** An access token with any claims, signed with the current key. `iss` and `exp` are filled in. */
    sign(claims: Claims, header: Claims = {}): Promise<string> {
      const [key] = keys as [JWK];
      return new SignJWT({
        iss: issuer,
        exp: Math.floor((clock.now() + TOKEN_LIFETIME_MS) / 1000),
        ...claims,
      })
        .setProtectedHeader({ alg: "RS256", kid: key.kid, typ: "at+jwt", ...header })
        .sign(key);
    },

    /** Signs with a new key from now on. */
    async rotateKeys({ keepOld }: { keepOld: boolean }): Promise<void> {
      keys = [await newKey(), ...(keepOld ? keys : [])];
      provider = build();
    },

    /** Their refresh tokens stop working. */
    disable: (login: string) => void disabled.add(login),

    /** While it is down, every request has its connection cut. */
    setDown: (down: boolean) => void (isDown = down),

    close,
  };
}

/** `auth.oidc` as the config reader would give it. */
export function oidcConfig(issuer: string, settings?: Partial<OidcConfig>): OidcConfig {
  const defaults = {
    issuer,
    audience: [],
    groupsClaim: "groups",
    scopes: [],
    requiredScopes: [],
    proxy: false,
  };
  return { ...defaults, ...settings } as OidcConfig;
}

async function newKey(): Promise<JWK> {
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  return { ...(await exportJWK(privateKey)), kid: randomUUID() };
}

/** Cookies ignore the port, so two providers in one browser need names of their own. */
function cookieNames(port: string): Record<string, string> {
  return Object.fromEntries(["session", "interaction", "resume"].map((name) => [name, `_${name}_${port}`]));
}
