import type * as oauth from "oauth4webapi";
import type { Claims } from "./claims.js";
import type { Provider } from "./provider.js";
import { ProviderUnavailable } from "../rejection.js";

/** The allowance for tokens that have never been found active. One that turns out active costs nothing. */
const BURST = 100;
const MS_PER_TOKEN = 100;
const ASSUMED_LIFETIME_S = 3_600;

/** RFC 7662: asks the provider about a token that cannot be read. */
export class Introspection {
  readonly #provider: Provider;
  #allowance = BURST;
  #refilledAt = 0;

  constructor(provider: Provider) {
    this.#provider = provider;
  }

  /** Undefined if the token is not active, or there is no way to ask. A flood of junk cannot hold up a known token. */
  async claimsOf(token: string, isKnown: boolean): Promise<Claims | undefined> {
    const { oidc, clock, log, metadata } = this.#provider;
    if (oidc.clientId === undefined || oidc.clientSecret === undefined) return undefined;
    const server = oidc.introspectionUrl
      ? { issuer: oidc.issuer, introspection_endpoint: oidc.introspectionUrl }
      : await metadata.get();
    if (!server.introspection_endpoint) return undefined;
    if (!isKnown && !this.#spend()) {
      log.warn("Too many unknown tokens to ask the identity provider about");
      throw new ProviderUnavailable();
    }

    const answer = await this.#ask(server, { client_id: oidc.clientId }, token);
    if (!answer.active) return undefined;
    if (!isKnown) this.#allowance++;
    // The standard makes all three optional here. A client's own token has no other subject than the client.
    return {
      iss: oidc.issuer,
      sub: answer.username ?? answer.client_id,
      exp: clock.now() / 1000 + ASSUMED_LIFETIME_S,
      ...answer,
    };
  }

  async #ask(
    server: oauth.AuthorizationServer,
    client: oauth.Client,
    token: string,
  ): Promise<oauth.IntrospectionResponse> {
    const library = await import("oauth4webapi");
    const provider = this.#provider;
    const methods =
      server.introspection_endpoint_auth_methods_supported ?? server.token_endpoint_auth_methods_supported;
    const options = {
      ...provider.requestOptions(library),
      additionalParameters: { token_type_hint: "access_token" },
    };
    let response: Response | undefined;
    try {
      const authentication = provider.clientAuthentication(library, methods);
      response = await library.introspectionRequest(server, client, authentication, token, options);
      return await library.processIntrospectionResponse(server, client, response);
    } catch (error) {
      // Only the message: the rest of the error holds the answer, which may repeat the token.
      const problem = (error as Error).message;
      provider.log.warn("Could not introspect a token", { problem, status: response?.status });
      throw new ProviderUnavailable();
    }
  }

  #spend(): boolean {
    const now = this.#provider.clock.monotonic();
    this.#allowance = Math.min(BURST, this.#allowance + (now - this.#refilledAt) / MS_PER_TOKEN);
    this.#refilledAt = now;
    if (this.#allowance < 1) return false;
    this.#allowance--;
    return true;
  }
}
