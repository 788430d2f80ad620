import { LRUCache } from "lru-cache";
import type { HttpEndpoint } from "../../net/config.js";
import type { Caller } from "../../protocol/caller.js";
import { failure, type Failure } from "../../protocol/outcome.js";
import type { Credential, CredentialSource, CredentialRejection } from "../credential.js";
import type { OidcConfig } from "../oidc/config.js";
import { RECHECK_MS } from "../server/people.js";
import { Clients } from "./clients.js";
import type { TokenExchange } from "./config.js";
import { MAX_CALLERS, type CredentialContext } from "./context.js";
import { discover } from "./discovery.js";
import { discoverIssuer } from "./issuer-metadata.js";
import { IssuedToken } from "./issued-token.js";
import { OAuthHttp } from "./oauth-http.js";
import { CredentialError, errorCodeOf } from "./errors.js";
import { indicatorOf } from "./resource-metadata.js";
import { identityTokenOf, storedAccessTokenOf } from "./subject-tokens.js";
import {
  ACCESS_TOKEN,
  JWT,
  postAsClient,
  requestTokens,
  type Client,
  type TokenEndpoint,
  type Tokens,
} from "./token-endpoint.js";

const TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ID_JAG = "urn:ietf:params:oauth:token-type:id-jag";
const RENEW_AHEAD_MS = 60_000;
const JWT_TEXT = /^eyJ[\w-]*\.[\w-]+\.[\w-]+$/;
const NO_SUBJECT = failure(
  "needs_credentials",
  "it acts for a person who signed in with the identity provider, and an API key cannot stand in for one",
);

interface ExchangeTarget {
  readonly http: OAuthHttp;
  readonly endpoint: TokenEndpoint;
}

/** Each caller's token from the identity provider is traded for one that is meant for the upstream. */
export class ExchangeSource implements CredentialSource {
  readonly isPerCaller = true;
  /** By the token that a caller presented, or by the id of one who signed in at the gateway. */
  readonly #tokens = new LRUCache<string, IssuedToken>({ max: MAX_CALLERS });
  readonly #clients: Clients;
  #discovered: (ExchangeTarget & { readonly oidc: OidcConfig }) | undefined;

  constructor(
    private readonly context: CredentialContext,
    server: string,
    private readonly upstream: HttpEndpoint,
    private readonly config: TokenExchange,
  ) {
    this.#clients = new Clients(context, server, config.issuer);
  }

  for(caller: Caller): Credential | Failure | Promise<Credential | Failure> {
    return this.#tokenOf(caller)?.get() ?? NO_SUBJECT;
  }

  async replace(
    caller: Caller,
    refused: Credential,
    rejection: CredentialRejection,
  ): Promise<Credential | Failure> {
    return this.#tokenOf(caller)?.replace(refused, rejection) ?? NO_SUBJECT;
  }

  #tokenOf({ id, user }: Caller): IssuedToken | undefined {
    if (!user) return undefined;
    const presented = this.config.grant === "identityAssertion" ? undefined : user.token;
    let token = this.#tokens.get(presented ?? id);
    if (!token) {
      token = new IssuedToken(this.context, () =>
        presented ? this.#exchange(presented) : this.#exchangeStored(id),
      );
      this.#tokens.set(presented ?? id, token);
    }
    return token;
  }

  /** A stored sign-in goes on for months, so the provider is asked as often as it is about the person. */
  async #exchangeStored(callerId: string): Promise<Tokens> {
    const { config, context } = this;
    const tokens = await (config.grant === "identityAssertion"
      ? this.#assertIdentity(callerId)
      : this.#exchange(await storedAccessTokenOf(context, callerId)));
    const limit = context.clock.now() + RECHECK_MS;
    return {
      ...tokens,
      renewAt: Math.min(tokens.renewAt, limit - RENEW_AHEAD_MS),
      expiresAt: Math.min(tokens.expiresAt, limit),
    };
  }

  async #exchange(subjectToken: string): Promise<Tokens> {
    const { config, context, upstream } = this;
    const { oidc, client } = this.#clientOf(config.clientId ? config : undefined);
    const { http, endpoint } = await this.#targetOf(oidc);
    const scope = config.scopes.join(" ");
    if (config.grant === "onBehalfOf") {
      const params = {
        grant_type: JWT_BEARER,
        requested_token_use: "on_behalf_of",
        assertion: subjectToken,
        scope,
      };
      const inForm = { ...endpoint, authMethods: ["client_secret_post"] };
      return otherThan(subjectToken, await requestTokens(http, context.clock, inForm, client, params));
    }
    // "Access token" means one that the same server issued. Another server is told the token's format.
    const isForeign = ![undefined, oidc.issuer, config.tokenUrl].includes(config.issuer);
    const params = {
      grant_type: TOKEN_EXCHANGE,
      subject_token: subjectToken,
      subject_token_type: isForeign && JWT_TEXT.test(subjectToken) ? JWT : ACCESS_TOKEN,
      requested_token_type: ACCESS_TOKEN,
      scope,
      audience: config.audience,
      resource: indicatorOf(config, upstream),
    };
    return otherThan(subjectToken, await requestTokens(http, context.clock, endpoint, client, params));
  }

  /** The provider vouches for the person to the upstream's authorization server, which sees none of their tokens. */
  async #assertIdentity(callerId: string): Promise<Tokens> {
    const { config, context } = this;
    const subject = await identityTokenOf(context, callerId);
    const { oidc, client: atProvider } = this.#clientOf(undefined);
    const { client } = this.#clientOf(config);
    const { http, endpoint, resource, scopes } = await this.#upstreamTarget();
    await this.#clients.checkIssuer(client.clientId, endpoint.issuer);
    const provider = await this.#issuerTarget(oidc, oidc.issuer);
    const { status, json } = await postAsClient(provider.http, context.clock, provider.endpoint, atProvider, {
      grant_type: TOKEN_EXCHANGE,
      requested_token_type: ID_JAG,
      subject_token: subject.token,
      subject_token_type: subject.type,
      audience: endpoint.issuer,
      resource,
      scope: (config.scopes.length > 0 ? config.scopes : scopes).join(" "),
    });
    const { access_token: assertion, issued_token_type: type, error } = json ?? {};
    if (status >= 300 || error) {
      const reason = errorCodeOf(error) ?? `HTTP ${status}`;
      throw new CredentialError(`the identity provider refused an identity assertion for it (${reason})`);
    }
    if (type !== ID_JAG || typeof assertion !== "string" || assertion === subject.token)
      throw new CredentialError("the identity provider gave something other than an identity assertion");
    const tokens = await requestTokens(http, context.clock, endpoint, client, {
      grant_type: JWT_BEARER,
      assertion,
    });
    const { clientId } = client;
    await this.#clients.accepted(
      { source: "config", clientId, authMethods: endpoint.authMethods },
      endpoint.issuer,
    );
    return tokens;
  }

  /** The server's own client if it is given, else that of `auth.oidc`. */
  #clientOf(own: TokenExchange | undefined): { oidc: OidcConfig; client: Client } {
    const oidc = this.context.oidc();
    const client = own ?? { clientSecret: oidc?.clientSecret, clientId: oidc?.clientId };
    const { clientId } = client;
    if (!oidc || !clientId)
      throw new CredentialError("exchanging tokens for it needs auth.oidc and a clientId");
    return { oidc, client: { ...client, clientId } };
  }

  async #upstreamTarget(): Promise<
    ExchangeTarget & { resource: string | undefined; scopes: readonly string[] }
  > {
    const { config, context, upstream } = this;
    if (config.tokenUrl)
      return { ...this.#urlTarget(config.tokenUrl), resource: indicatorOf(config, upstream), scopes: [] };
    const { http, metadata, resource, scopes } = await discover(context, upstream, config);
    const { issuer, token_endpoint: url, token_endpoint_auth_methods_supported: authMethods } = metadata;
    return { http, endpoint: { url, issuer, authMethods, tokenType: config.tokenType }, resource, scopes };
  }

  async #targetOf(oidc: OidcConfig): Promise<ExchangeTarget> {
    const { tokenUrl, issuer = oidc.issuer } = this.config;
    return tokenUrl ? this.#urlTarget(tokenUrl) : this.#issuerTarget(oidc, issuer);
  }

  #urlTarget(url: string): ExchangeTarget {
    const { issuer = url, tokenType } = this.config;
    return {
      http: OAuthHttp.startingAt(url, this.context, this.upstream),
      endpoint: { url, issuer, tokenType },
    };
  }

  async #issuerTarget(oidc: OidcConfig, named: string): Promise<ExchangeTarget> {
    if (this.#discovered?.oidc === oidc) return this.#discovered;
    const http = OAuthHttp.startingAt(named, this.context, named === oidc.issuer ? oidc : this.upstream);
    const metadata = await discoverIssuer(http, named, "config");
    const { issuer, token_endpoint: url, token_endpoint_auth_methods_supported: authMethods } = metadata;
    this.#discovered = {
      oidc,
      http,
      endpoint: { url, issuer, authMethods, tokenType: this.config.tokenType },
    };
    return this.#discovered;
  }
}

function otherThan(subjectToken: string, tokens: Tokens): Tokens {
  if (tokens.accessToken === subjectToken)
    throw new CredentialError("the exchange gave back the caller's own token, which is never passed on");
  return tokens;
}
