import { LRUCache } from "lru-cache";
import type { HttpEndpoint } from "../../net/config.js";
import type { Caller } from "../../protocol/caller.js";
import { failure, type Failure } from "../../protocol/outcome.js";
import type { Credential, CredentialSource, CredentialRejection } from "../credential.js";
import type { OidcConfig } from "../oidc/config.js";
import type { TokenExchange } from "./config.js";
import { MAX_CALLERS, type CredentialContext } from "./context.js";
import { discoverIssuer } from "./issuer-metadata.js";
import { IssuedToken } from "./issued-token.js";
import { OAuthHttp } from "./oauth-http.js";
import { CredentialError } from "./errors.js";
import { indicatorOf } from "./resource-metadata.js";
import { ACCESS_TOKEN, JWT, requestTokens, type TokenEndpoint, type Tokens } from "./token-endpoint.js";

const JWT_TEXT = /^eyJ[\w-]*\.[\w-]+\.[\w-]+$/;
const NO_SUBJECT = failure(
  "needs_credentials",
  "it acts for a person who signed in with the identity provider, and an API key cannot stand in for one",
);

interface ExchangeTarget {
  readonly http: OAuthHttp;
  readonly endpoint: TokenEndpoint;
}

/** RFC 8693: each caller's token is traded for one that is meant for the upstream. */
export class ExchangeSource implements CredentialSource {
  readonly isPerCaller = true;
  /** By subject token, which belongs to one caller. */
  readonly #tokens = new LRUCache<string, IssuedToken>({ max: MAX_CALLERS });
  #discovered: (ExchangeTarget & { readonly oidc: OidcConfig }) | undefined;

  constructor(
    private readonly context: CredentialContext,
    private readonly upstream: HttpEndpoint,
    private readonly config: TokenExchange,
  ) {}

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

  #tokenOf({ user }: Caller): IssuedToken | undefined {
    const subjectToken = user?.token;
    if (!subjectToken) return undefined;
    let token = this.#tokens.get(subjectToken);
    if (!token) {
      token = new IssuedToken(this.context, () => this.#exchange(subjectToken));
      this.#tokens.set(subjectToken, token);
    }
    return token;
  }

  async #exchange(subjectToken: string): Promise<Tokens> {
    const { config, context, upstream } = this;
    const oidc = context.oidc();
    const client = config.clientId ? config : { clientSecret: oidc?.clientSecret, clientId: oidc?.clientId };
    const { clientId } = client;
    if (!oidc || !clientId)
      throw new CredentialError("exchanging tokens for it needs auth.oidc and a clientId");
    const { http, endpoint } = await this.#targetOf(oidc);
    // "Access token" means one that the same server issued. Another server is told the token's format.
    const isForeign = ![undefined, oidc.issuer, config.tokenUrl].includes(config.issuer);
    const params = {
      grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
      subject_token: subjectToken,
      subject_token_type: isForeign && JWT_TEXT.test(subjectToken) ? JWT : ACCESS_TOKEN,
      requested_token_type: ACCESS_TOKEN,
      scope: config.scopes.join(" "),
      audience: config.audience,
      resource: indicatorOf(config, upstream),
    };
    const tokens = await requestTokens(http, context.clock, endpoint, { ...client, clientId }, params);
    if (tokens.accessToken === subjectToken)
      throw new CredentialError("the exchange gave back the caller's own token, which is never passed on");
    return tokens;
  }

  async #targetOf(oidc: OidcConfig): Promise<ExchangeTarget> {
    const { config, context, upstream } = this;
    const { tokenUrl, tokenType } = config;
    if (tokenUrl) {
      const endpoint = { url: tokenUrl, issuer: config.issuer ?? tokenUrl, tokenType };
      return { http: OAuthHttp.startingAt(tokenUrl, context, upstream), endpoint };
    }
    if (this.#discovered?.oidc === oidc) return this.#discovered;
    const named = config.issuer ?? oidc.issuer;
    const http = OAuthHttp.startingAt(named, context, named === oidc.issuer ? oidc : upstream);
    const metadata = await discoverIssuer(http, named, "config");
    const { issuer, token_endpoint: url, token_endpoint_auth_methods_supported: authMethods } = metadata;
    this.#discovered = { oidc, http, endpoint: { url, issuer, authMethods, tokenType } };
    return this.#discovered;
  }
}
