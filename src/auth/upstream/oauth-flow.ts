import { isSecureUrl } from "../../config/reader/web-url.js";
import type { HttpEndpoint } from "../../net/config.js";
import { isTenantOf } from "../tenants.js";
import { unionOf, type Challenge } from "./challenge.js";
import { Clients, type Identity } from "./clients.js";
import type { OwnOAuthAccount } from "./config.js";
import { digest, type CredentialContext } from "./context.js";
import { discover, type Protection } from "./discovery.js";
import type { GrantIssuer, Grant } from "./grant.js";
import { confirmedAlias } from "./issuer-metadata.js";
import { OAuthHttp } from "./oauth-http.js";
import { errorCodeOf, Problem, OAuthRefusal } from "./problem.js";
import { verdictOf } from "./refusals.js";
import { findResourceMetadata, lists } from "./resource-metadata.js";
import { formOf, postAsClient, requestTokens } from "./token-endpoint.js";
import type { Client, Endpoint, Params, Tokens } from "./token-endpoint.js";

const PURPOSE = "authorization/1";
const PENDING_MS = 10 * 60_000;
/** Google has no `offline_access`. It gives a refresh token for these, and only with its consent screen. */
const OFFLINE_PARAMS: ReadonlyMap<string, Params> = new Map([
  ["accounts.google.com", { access_type: "offline", prompt: "consent" }],
]);

/** A signed-in browser. */
export interface Visitor {
  readonly callerId: string;
  readonly sessionId: string;
}

/** What a person agrees to before being sent to the authorization server. */
export interface FlowOptions {
  readonly issuer: string;
  readonly scopes: readonly string[];
  readonly redirectUri: string;
  /** Differs if any of the above does. */
  readonly mark: string;
}

interface Plan {
  readonly protection: Protection;
  readonly identity: Identity;
  readonly url: URL;
  readonly terms: FlowOptions;
}

interface Pending {
  readonly authority: GrantIssuer;
  readonly verifier: string;
  readonly redirectUri: string;
  readonly sendsIssuer: boolean;
  /** Another name that the issuer may give as `iss`. */
  readonly alias?: string | undefined;
  readonly isForTenants?: boolean | undefined;
  readonly expiresAt: number;
}

/** The gateway as an OAuth client that acts for people on one server. */
export class OAuthFlow {
  readonly #clients: Clients;

  constructor(
    private readonly context: CredentialContext,
    private readonly server: string,
    private readonly upstream: HttpEndpoint,
    private readonly config: OwnOAuthAccount,
  ) {
    this.#clients = new Clients(context, server, config.issuer);
  }

  async terms(earlier: Grant | undefined): Promise<FlowOptions> {
    return (await this.#plan(earlier)).terms;
  }

  /** Gives the URL to send the browser to. `agreed` is the mark of the terms that the person saw. */
  async begin(visitor: Visitor, earlier: Grant | undefined, agreed: string): Promise<string> {
    const { store, sealer, clock } = this.context;
    const { protection, identity, url, terms } = await this.#plan(earlier);
    if (terms.mark !== agreed)
      throw new Problem("what it asks for has changed, so open your link again", "invalid_params");
    const { http, upstreamTrust, metadata, listedAs, resource } = protection;
    const { scopes, redirectUri } = terms;
    const client = await this.#clients.clientFor(identity, http, metadata);
    const { issuer, token_endpoint: tokenUrl, revocation_endpoint } = metadata;
    const oauth = await import("oauth4webapi");
    const pending: Pending = {
      authority: {
        issuer,
        listedAs,
        tokenUrl,
        revocationUrl: revocation_endpoint ?? undefined,
        trust: http.guard.trust,
        upstreamTrust,
        client,
        resource,
        scopes,
      },
      verifier: oauth.generateRandomCodeVerifier(),
      redirectUri,
      sendsIssuer: metadata.authorization_response_iss_parameter_supported === true,
      alias: await confirmedAlias(http, metadata),
      isForTenants: metadata.isForTenants,
      expiresAt: clock.now() + PENDING_MS,
    };
    const state = oauth.generateRandomState();
    await store.set(
      this.#pendingKey(visitor),
      sealer.seal(PURPOSE, this.#owner(visitor, state), pending),
      PENDING_MS,
    );
    const params = formOf({
      ...OFFLINE_PARAMS.get(url.host),
      ...this.config.authorizationParams,
      response_type: "code",
      client_id: client.clientId,
      redirect_uri: redirectUri,
      state,
      code_challenge: await oauth.calculatePKCECodeChallenge(pending.verifier),
      code_challenge_method: "S256",
      resource,
      scope: scopes.join(" "),
    });
    for (const [name, value] of params) url.searchParams.set(name, value);
    return url.href;
  }

  /** `arrival` is the URL that the browser came back to, less any path of the gateway's own URL. */
  async finish(visitor: Visitor, arrival: URL): Promise<Tokens & { oauth: GrantIssuer }> {
    const params = arrival.searchParams;
    const pending = await this.#take(visitor, params.get("state"));
    const { authority, verifier, redirectUri } = pending;
    const isAmbiguous = ["iss", "state", "code"].some((name) => params.getAll(name).length > 1);
    if (
      !isFromIssuer(params.get("iss"), pending) ||
      isAmbiguous ||
      this.context.baseUrl() + arrival.pathname !== redirectUri
    )
      throw new Problem("the answer did not come from its authorization server", "invalid_params");
    const code = params.get("code");
    if (!code || params.has("error")) {
      const why = errorCodeOf(params.get("error")) ?? "no code";
      throw new Problem(`access was not granted (${why})`, "invalid_params");
    }
    const grant = {
      grant_type: "authorization_code",
      code,
      code_verifier: verifier,
      redirect_uri: redirectUri,
    };
    const tokens = await this.#request(authority, grant);
    await this.#clients.accepted(authority.client, authority.issuer);
    return { ...tokens, oauth: authority };
  }

  /** Undefined if the grant is dead. Throws if that is not known. */
  async refresh({ oauth, refreshToken }: Grant): Promise<Tokens | undefined> {
    if (!oauth || !refreshToken) return undefined;
    try {
      const tokens = await this.#request(oauth, { grant_type: "refresh_token", refresh_token: refreshToken });
      return { ...tokens, refreshToken: tokens.refreshToken ?? refreshToken };
    } catch (error) {
      if (!(error instanceof OAuthRefusal)) throw error;
      // A configured client can be put right, and its grants then work again.
      const isClientLost = error.oauthError === "invalid_client" && oauth.client.source === "registration";
      if (verdictOf(error) === "dead" || isClientLost) return undefined;
      throw error;
    }
  }

  /** Whether the upstream is known to have left the grant's issuer. */
  async hasLeftIssuer({ oauth }: Grant, challenge: Challenge): Promise<boolean> {
    if (!oauth || !challenge.metadataUrl) return false;
    const http = new OAuthHttp(this.context, this.upstream, oauth.upstreamTrust);
    const found = await findResourceMetadata(http, this.upstream, this.config, challenge).catch(
      () => undefined,
    );
    return found !== undefined && ![oauth.issuer, oauth.listedAs].some((name) => name && lists(found, name));
  }

  /** Whether the authorization server confirmed it. */
  async revoke({ oauth, accessToken, refreshToken }: Grant): Promise<boolean> {
    if (!oauth?.revocationUrl) return false;
    const params = refreshToken
      ? { token: refreshToken, token_type_hint: "refresh_token" }
      : { token: accessToken, token_type_hint: "access_token" };
    const target = this.#target(oauth, oauth.revocationUrl);
    const reply = await postAsClient(this.#httpFor(oauth), this.context.clock, ...target, params).catch(
      () => undefined,
    );
    return reply !== undefined && reply.status < 300;
  }

  async #plan(earlier: Grant | undefined): Promise<Plan> {
    const { config } = this;
    const protection = await discover(this.context, this.upstream, config);
    const { http, metadata } = protection;
    const methods = metadata.code_challenge_methods_supported;
    if (!(methods?.includes("S256") ?? config.assumePkce)) {
      const fix = methods ? "" : '; if it has that, set "assumePkce" in its credentials';
      throw new Problem(`its authorization server does not declare PKCE with S256${fix}`);
    }
    const url = http.guard.check(metadata.authorization_endpoint ?? "");
    const identity = this.#clients.identityAt(metadata, config);
    const { redirectUri } = identity;
    requireSecure(url);
    requireSecure(new URL(redirectUri), '; give the gateway an https "publicUrl"');
    const first = config.scopes.length > 0 ? config.scopes : protection.scopes;
    const needed = unionOf(first, protection.neededScopes, earlier?.oauth?.scopes, earlier?.missingScopes);
    // On its own it would replace the default scopes.
    const wantsOffline = needed.length > 0 && metadata.scopes_supported?.includes("offline_access");
    const scopes = unionOf(needed, wantsOffline ? ["offline_access"] : []);
    const mark = digest(metadata.issuer, scopes.toSorted(), redirectUri);
    return { protection, identity, url, terms: { issuer: metadata.issuer, scopes, redirectUri, mark } };
  }

  #httpFor({ trust }: GrantIssuer): OAuthHttp {
    return new OAuthHttp(this.context, this.upstream, trust);
  }

  async #request(authority: GrantIssuer, params: Params): Promise<Tokens> {
    const { resource, client, issuer, tokenUrl } = authority;
    const target = this.#target(authority, tokenUrl);
    try {
      return await requestTokens(this.#httpFor(authority), this.context.clock, ...target, {
        ...params,
        resource,
      });
    } catch (error) {
      if (error instanceof OAuthRefusal && error.oauthError === "invalid_client")
        await this.#clients.rejected(client, issuer);
      throw error;
    }
  }

  #target({ issuer, client }: GrantIssuer, url: string): [Endpoint, Client] {
    const endpoint = { url, issuer, authMethods: client.authMethods, tokenType: this.config.tokenType };
    return [endpoint, client.source === "config" ? { ...this.config, clientId: client.clientId } : client];
  }

  async #take(visitor: Visitor, state: string | null): Promise<Pending> {
    const { store, sealer, clock } = this.context;
    const key = this.#pendingKey(visitor);
    const open = (sealed = ""): Pending | undefined =>
      sealer.open(PURPOSE, this.#owner(visitor, state), sealed);
    // Looked at first, so that a forged answer does not use up the real one's turn.
    const pending = open(await store.get(key)) && open(await store.take(key));
    if (pending && clock.now() < pending.expiresAt) return pending;
    throw new Problem(
      "this attempt has expired, was already used, or began in another browser",
      "invalid_params",
    );
  }

  /** One for each caller and server, which bounds them. */
  #pendingKey({ callerId }: Visitor): string {
    return `authorization:${digest(callerId, this.server)}`;
  }

  #owner({ callerId, sessionId }: Visitor, state: string | null): string {
    const { url, urls } = this.upstream;
    const { clientId, issuer, resource } = this.config;
    return digest(callerId, sessionId, state, this.server, urls ?? url, clientId, issuer, resource);
  }
}

function isFromIssuer(
  iss: string | null,
  { authority: { issuer }, alias, isForTenants, sendsIssuer }: Pending,
): boolean {
  if (iss === null) return !sendsIssuer;
  return iss === issuer || iss === alias || (isForTenants === true && isTenantOf(issuer, iss));
}

function requireSecure(url: URL, fix = ""): void {
  if (!isSecureUrl(url))
    throw new Problem(`signing in would pass through ${url.origin}, which is not https${fix}`);
}
