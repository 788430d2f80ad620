import type { HttpEndpoint } from "../../net/config.js";
import type { CredentialSource } from "../credential.js";
import { Clients } from "./clients.js";
import type { ClientCredentials } from "./config.js";
import type { CredentialContext } from "./context.js";
import { discover } from "./discovery.js";
import { IssuedToken } from "./issued-token.js";
import { OAuthHttp } from "./oauth-http.js";
import { CredentialError, OAuthRefusal } from "./errors.js";
import { indicatorOf } from "./resource-metadata.js";
import { requestTokens, type TokenEndpoint, type Tokens } from "./token-endpoint.js";

const BASIC = "client_secret_basic";
const IN_FORM = "client_secret_post";

/** One token for the gateway itself. */
export function clientCredentialsSource(
  context: CredentialContext,
  server: string,
  upstream: HttpEndpoint,
  config: ClientCredentials,
): CredentialSource {
  const { clientId, tokenUrl, audience, tokenType } = config;
  const clients = new Clients(context, server, config.issuer);

  async function issue(): Promise<Tokens> {
    if (!clientId) throw new CredentialError("its credentials need a clientId");
    const request = (
      http: OAuthHttp,
      endpoint: TokenEndpoint,
      resource: string | undefined,
      asked: readonly string[],
    ): Promise<Tokens> => {
      const scope = (config.scopes.length > 0 ? config.scopes : asked).join(" ");
      const params = { grant_type: "client_credentials", scope, audience, resource };
      const send = (at: TokenEndpoint): Promise<Tokens> =>
        requestTokens(http, context.clock, at, { ...config, clientId }, params);
      return config.clientSecret ? withSecretInForm(endpoint, send) : send(endpoint);
    };
    if (tokenUrl) {
      const http = OAuthHttp.startingAt(tokenUrl, context, upstream);
      return request(
        http,
        { url: tokenUrl, issuer: config.issuer ?? tokenUrl, tokenType, authMethods: [IN_FORM, BASIC] },
        indicatorOf(config, upstream),
        [],
      );
    }

    const { http, metadata, resource, scopes } = await discover(context, upstream, config);
    const { issuer, token_endpoint: url, token_endpoint_auth_methods_supported: authMethods } = metadata;
    await clients.checkIssuer(clientId, issuer);
    const tokens = await request(http, { url, issuer, authMethods, tokenType }, resource, scopes);
    await clients.accepted({ source: "config", clientId, authMethods }, issuer);
    return tokens;
  }

  const token = new IssuedToken(context, issue);
  return {
    isPerCaller: false,
    for: () => token.get(),
    replace: (_caller, refused, rejection) => token.replace(refused, rejection),
  };
}

/** MCP's extension puts the secret in the form. A server may list both ways and still hold a client to Basic. */
async function withSecretInForm(
  endpoint: TokenEndpoint,
  send: (at: TokenEndpoint) => Promise<Tokens>,
): Promise<Tokens> {
  if (!endpoint.authMethods?.includes(IN_FORM)) return send(endpoint);
  try {
    return await send({ ...endpoint, authMethods: [IN_FORM] });
  } catch (first) {
    // A server that looks only for Basic words its refusal in many ways.
    if (!(first instanceof OAuthRefusal && endpoint.authMethods.includes(BASIC))) throw first;
    return send(endpoint).catch((second: unknown) => {
      throw second instanceof OAuthRefusal && second.oauthError === "invalid_client" ? first : second;
    });
  }
}
