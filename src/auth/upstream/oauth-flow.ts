import { isSecureUrl } from "../../config/reader/web-url.js";
import type { HttpEndpoint } from "../../net/config.js";
import { isTenantOf } from "../tenants.js";
import { unionOf, type Challenge } from "./challenge.js";
import { Clients, registrationUrlOf, type ClientIdentity } from "./clients.js";
import type { OwnOAuthAccount } from "./config.js";
import { digest, type CredentialContext } from "./context.js";
import { discover, type ProtectedResource } from "./discovery.js";
import type { GrantIssuer, Grant, RevocableTokens } from "./grant.js";
import { confirmedAlias } from "./issuer-metadata.js";
import { OAuthHttp } from "./oauth-http.js";
import { errorCodeOf, CredentialError, OAuthRefusal, classifyRefusal } from "./errors.js";
import { findResourceMetadata, lists } from "./resource-metadata.js";
import {
  formOf,
  postAsClient,
  requestTokens,
  type Client,
  type TokenEndpoint,
  type Params,
  type Tokens,
} from "./token-endpoint.js";

const PURPOSE = "authorization/1";
const PENDING_MS = 10 * 60_000;
/** Google has no `offline_access`. It gives a refresh token for these, and only with its consent screen. */
const OFFLINE_PARAMS: ReadonlyMap<string, Params> = new Map([
  ["accounts.google.com", { access_type: "offline", prompt: "consent" }],
]);

/** A signed-in browser. */
export interface SignedInBrowser {
  readonly callerId: string;
  readonly sessionId: string;
}

/** What a person agrees to before being sent to the authorization server. */
export interface ConsentTerms {
  readonly issuer: string;
  readonly scopes: readonly string[];
  readonly redirectUri: string;
  /** Differs if any of the above does. */
  readonly digest: string;
}

interface AuthorizationPlan {
  readonly discovered: ProtectedResource;
  readonly identity: ClientIdentity;
  readonly url: URL;
  readonly terms: ConsentTerms;
}

/** Stored under these names while the person is at the authorization server. */
interface PendingAuthorization {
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

  /** Throws what would stop a person from connecting, as far as metadata shows. It registers nothing. */
  async check(): Promise<void> {
    const { discovered, identity } = await this.#plan(undefined);
    if (identity.source === "registration") registrationUrlOf(discovered.metadata);
  }

  async terms(earlier: Grant | undefined): Promise<ConsentTerms> {
    return (await this.#plan(earlier)).terms;
  }

  /** Gives the URL to send the browser to. `agreed` is the digest of the terms that the person saw. */
  async begin(browser: SignedInBrowser, earlier: Grant | undefined, agreed: string): Promise<string> {
    const { store, sealer, clock } = this.context;
    const { discovered, identity, url, terms } = await this.#plan(earlier);
    if (terms.digest !== agreed)
      throw new CredentialError("what it asks for has changed, so open your link again", "invalid_params");
    const { http, upstreamTrust, metadata, listedAs, resource } = discovered;
    const { scopes, redirectUri } = terms;
    const client = await this.#clients.clientFor(identity, http, metadata);
    const { issuer, token_endpoint: tokenUrl, revocation_endpoint } = metadata;
    const oauth = await import("oauth4webapi");
    const pending: PendingAuthorization = {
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
      this.#pendingKey(browser),
      sealer.seal(PURPOSE, this.#owner(browser, state), pending),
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

  /** `callbackUrl` is the URL that the browser came back to, less any path of the gateway's own URL. */
  async finish(browser: SignedInBrowser, callbackUrl: URL): Promise<Tokens & { oauth: GrantIssuer }> {
    const params = callbackUrl.searchParams;
    const pending = await this.#take(browser, params.get("state"));
    const { authority, verifier, redirectUri } = pending;
    const isAmbiguous = ["iss", "state", "code"].some((name) => params.getAll(name).length > 1);
    if (
      !isFromIssuer(params.get("iss"), pending) ||
      isAmbiguous ||
      this.context.baseUrl() + callbackUrl.pathname !== redirectUri
    )
      throw new CredentialError("the answer did not come from its authorization server", "invalid_params");
    const code = params.get("code");
    if (!code || params.has("error")) {
      const why = errorCodeOf(params.get("error")) ?? "no code";
      throw new CredentialError(`access was not granted (${why})`, "invalid_params");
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
      if (classifyRefusal(error) === "dead" || isClientLost) return undefined;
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
  async revoke({ oauth, accessToken, refreshToken }: RevocableTokens): Promise<boolean> {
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

  async #plan(earlier: Grant | undefined): Promise<AuthorizationPlan> {
    const { config } = this;
    const discovered = await discover(this.context, this.upstream, config);
    const { http, metadata } = discovered;
    const methods = metadata.code_challenge_methods_supported;
    if (!(methods?.includes("S256") ?? config.assumePkce)) {
      const fix = methods ? "" : '; if it has that, set "assumePkce" in its credentials';
      throw new CredentialError(`its authorization server does not declare PKCE with S256${fix}`);
    }
    const url = http.guard.check(metadata.authorization_endpoint ?? "");
    const identity = this.#clients.identityAt(metadata, config);
    const { redirectUri } = identity;
    requireSecure(url);
    requireSecure(new URL(redirectUri), '; give the gateway an https "publicUrl"');
    const first = config.scopes.length > 0 ? config.scopes : discovered.scopes;
    const needed = unionOf(first, discovered.neededScopes, earlier?.oauth?.scopes, earlier?.missingScopes);
    // On its own it would replace the default scopes.
    const wantsOffline = needed.length > 0 && metadata.scopes_supported?.includes("offline_access");
    const scopes = unionOf(needed, wantsOffline ? ["offline_access"] : []);
    const termsDigest = digest(metadata.issuer, scopes.toSorted(), redirectUri);
    return {
      discovered,
      identity,
      url,
      terms: { issuer: metadata.issuer, scopes, redirectUri, digest: termsDigest },
    };
  }

  #httpFor({ trust }: GrantIssuer): OAuthHttp {
    return new OAuthHttp(this.context, this.upstream, trust);
  }

  async #request(oauth: GrantIssuer, params: Params): Promise<Tokens> {
    const { resource, client, issuer, tokenUrl } = oauth;
    const target = this.#target(oauth, tokenUrl);
    try {
      return await requestTokens(this.#httpFor(oauth), this.context.clock, ...target, {
        ...params,
        resource,
      });
    } catch (error) {
      if (error instanceof OAuthRefusal && error.oauthError === "invalid_client")
        await this.#clients.rejected(client, issuer);
      throw error;
    }
  }

  #target({ issuer, client }: GrantIssuer, url: string): [TokenEndpoint, Client] {
    const endpoint = { url, issuer, authMethods: client.authMethods, tokenType: this.config.tokenType };
    return [endpoint, client.source === "config" ? { ...this.config, clientId: client.clientId } : client];
  }

  async #take(browser: SignedInBrowser, state: string | null): Promise<PendingAuthorization> {
    const { store, sealer, clock } = this.context;
    const key = this.#pendingKey(browser);
    const open = (sealed = ""): PendingAuthorization | undefined =>
      sealer.open(PURPOSE, this.#owner(browser, state), sealed);
    // Looked at first, so that a forged answer does not use up the real one's turn.
    const pending = open(await store.get(key)) && open(await store.take(key));
    if (pending && clock.now() < pending.expiresAt) return pending;
    throw new CredentialError(
      "this attempt has expired, was already used, or began in another browser",
      "invalid_params",
    );
  }

  /** One for each caller and server, which bounds them. */
  #pendingKey({ callerId }: SignedInBrowser): string {
    return `authorization:${digest(callerId, this.server)}`;
  }

  #owner({ callerId, sessionId }: SignedInBrowser, state: string | null): string {
    const { url, urls } = this.upstream;
    const { clientId, issuer, resource } = this.config;
    return digest(callerId, sessionId, state, this.server, urls ?? url, clientId, issuer, resource);
  }
}

function isFromIssuer(
  iss: string | null,
  { authority: { issuer }, alias, isForTenants, sendsIssuer }: PendingAuthorization,
): boolean {
  if (iss === null) return !sendsIssuer;
  return iss === issuer || iss === alias || (isForTenants === true && isTenantOf(issuer, iss));
}

function requireSecure(url: URL, fix = ""): void {
  if (!isSecureUrl(url))
    throw new CredentialError(`signing in would pass through ${url.origin}, which is not https${fix}`);
}
