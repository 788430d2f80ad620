import type * as oauth from "oauth4webapi";
import { scopesToAskFor } from "../challenge.js";
import { ProviderUnavailable, TokenError } from "../rejection.js";
import {
  callerOf,
  claimAt,
  CLOCK_TOLERANCE_MS,
  proofOf,
  scopesOf,
  type Claims,
  type UserCaller,
} from "./claims.js";
import type { OidcConfig } from "./config.js";
import { readJwt } from "./jwt.js";
import type { OAuth, Provider } from "./provider.js";

const OFFLINE = "offline_access";
const GOOGLE = "https://accounts.google.com";
const ENTRA_HOST = /(?:^|\.)(?:microsoftonline\.(?:com|us|cn)|windows\.net|ciamlogin\.com)$/;
const EMAIL_CLAIMS = ["email_verified", "hd"];
const ASSUMED_LIFETIME_S = 3_600;
/** Errors that are about the person. Any other may be about the gateway's client, and must sign nobody out. */
const REFUSALS = [
  "invalid_grant",
  "access_denied",
  "interaction_required",
  "login_required",
  "consent_required",
];

/** What the provider issued to the gateway for one person. */
export interface ProviderTokens {
  readonly issuer: string;
  readonly clientId: string;
  /** The ID token's `sub`. */
  readonly subject: string;
  readonly accessToken: string;
  /** That of the access token. */
  readonly expiresAt: number;
  readonly idToken: string | undefined;
  readonly refreshToken: string | undefined;
  /** Absent unless the sign-in is a lasting one. */
  readonly scope: string | undefined;
}

export interface ProviderIdentity {
  readonly caller: UserCaller;
  readonly tokens: ProviderTokens;
}

/** What the browser must bring back, sealed, to finish. */
export interface PendingSignIn {
  /** Whom the browser was sent to, since a reload may change the issuer meanwhile. */
  readonly issuer: string;
  readonly state: string;
  readonly nonce: string;
  readonly verifier: string;
  /** What a lasting sign-in asked for. */
  readonly scope?: string;
}

/** Signs a person in by the authorization code flow. `begin` and `finish` throw an error that can be shown to them. */
export class BrowserSignIn {
  /** That of the callers that it gives. */
  readonly proof: string;
  readonly issuer: string;
  /** What a lasting sign-in asks for, besides the person's claims. */
  readonly ownScopes: readonly string[];
  readonly #provider: Provider;
  readonly #clientId: string;

  constructor(provider: Provider, clientId: string) {
    this.proof = proofOf(provider.oidc);
    this.issuer = provider.oidc.issuer;
    this.ownScopes = scopesToAskFor(provider.oidc);
    this.#provider = provider;
    this.#clientId = clientId;
  }

  /**
   * A lasting sign-in also asks for a refresh token, and for the scopes that a host would ask for. With
   * `asksWho`, the provider is not to go by the session that it has.
   */
  begin(
    redirectUri: string,
    isLasting = false,
    asksWho = false,
  ): Promise<{ url: string; pending: PendingSignIn }> {
    return this.#withServer(async (server, library) => {
      if (!server.authorization_endpoint)
        throw new Error("the identity provider has no authorization endpoint");
      // OAuth 2.1 (7.5.1) lets the nonce stand in for PKCE in a confidential client alone. Entra ID lists no methods.
      if (
        this.#provider.oidc.clientSecret === undefined &&
        !server.code_challenge_methods_supported?.includes("S256")
      )
        throw new Error(
          'the identity provider does not say that it checks PKCE, so the gateway needs a "clientSecret"',
        );
      const scopes = this.#scopes(server, isLasting);
      const pending = {
        issuer: server.issuer,
        state: library.generateRandomState(),
        nonce: library.generateRandomNonce(),
        verifier: library.generateRandomCodeVerifier(),
        ...(isLasting && { scope: scopes.join(" ") }),
      };
      const url = new URL(server.authorization_endpoint);
      for (const [name, value] of Object.entries({
        response_type: "code",
        client_id: this.#clientId,
        redirect_uri: redirectUri,
        scope: scopes.join(" "),
        state: pending.state,
        nonce: pending.nonce,
        code_challenge: await library.calculatePKCECodeChallenge(pending.verifier),
        code_challenge_method: "S256",
        ...(asksWho && { prompt: server.issuer === GOOGLE ? "select_account" : "login" }),
        ...(isLasting && offlineParameters(server, scopes)),
      })) {
        url.searchParams.set(name, value);
      }
      return { url: url.href, pending };
    });
  }

  /** The ID token comes straight from the token endpoint, so the connection vouches for it, not its signature. */
  finish(redirectUri: string, callback: URLSearchParams, pending: PendingSignIn): Promise<ProviderIdentity> {
    const provider = this.#provider;
    return this.#withServer(async (server, library) => {
      if (pending.issuer !== server.issuer)
        throw new Error("this sign-in began at another identity provider");
      const client = this.#client(library);
      const response = await library.authorizationCodeGrantRequest(
        server,
        client,
        provider.clientAuthentication(library, server.token_endpoint_auth_methods_supported),
        library.validateAuthResponse(server, client, callback, pending.state),
        redirectUri,
        pending.verifier,
        provider.requestOptions(library),
      );
      const expectations = { expectedNonce: pending.nonce, requireIdToken: true };
      const answer = await library.processAuthorizationCodeResponse(server, client, response, expectations);
      const claims = library.getValidatedIdTokenClaims(answer)!;
      const tokens = this.#tokensIn(answer, { subject: claims.sub, scope: pending.scope });
      return { caller: await this.#callerOf(library, server, tokens, claims), tokens };
    });
  }

  /** False once the config names another provider or client, which must not be sent them. */
  hasIssued({ issuer, clientId }: ProviderTokens): boolean {
    return issuer === this.issuer && clientId === this.#clientId;
  }

  /**
   * Asks about someone again, with their refresh token. Gives undefined if they are refused, and throws
   * `ProviderUnavailable` if there is no verdict. `keep` gets the new tokens first, as the old may be spent.
   */
  async recheck(
    earlier: ProviderIdentity,
    keep: (tokens: ProviderTokens) => Promise<void>,
  ): Promise<ProviderIdentity | undefined> {
    const provider = this.#provider;
    const library = await import("oauth4webapi");
    const client = this.#client(library);
    try {
      const server = await provider.metadata.get();
      const response = await library.refreshTokenGrantRequest(
        server,
        client,
        provider.clientAuthentication(library, server.token_endpoint_auth_methods_supported),
        earlier.tokens.refreshToken!,
        provider.requestOptions(library),
      );
      const answer = await library.processRefreshTokenResponse(server, client, response);
      const tokens = this.#tokensIn(answer, earlier.tokens);
      await keep(tokens);
      const claims = library.getValidatedIdTokenClaims(answer);
      const saysNothing = !claims && !server.userinfo_endpoint;
      if (saysNothing && earlier.caller.proof === this.proof) return { caller: earlier.caller, tokens };
      const caller = await this.#callerOf(library, server, tokens, claims);
      if (caller.id !== earlier.caller.id) throw new TokenError("sub", "The token names another person");
      return { caller, tokens };
    } catch (error) {
      const details = { caller: earlier.caller.id, problem: describe(library, error as Error) };
      const isRefusal = error instanceof library.ResponseBodyError && REFUSALS.includes(error.error);
      if (isRefusal || error instanceof TokenError) {
        provider.log.info("A person must sign in again", details);
        return undefined;
      }
      provider.log.warn("Could not ask the identity provider about a person", details);
      throw new ProviderUnavailable("the identity provider cannot be asked now");
    }
  }

  #client(library: OAuth): oauth.Client {
    return {
      client_id: this.#clientId,
      // The library reads the system's time.
      [library.clockSkew]: Math.round((this.#provider.clock.now() - Date.now()) / 1000),
      [library.clockTolerance]: CLOCK_TOLERANCE_MS / 1000,
    };
  }

  /** An answer leaves out what has not changed (RFC 6749, 5.1 and 6). */
  #tokensIn(
    answer: oauth.TokenEndpointResponse,
    earlier: Pick<ProviderTokens, "subject" | "scope"> & Partial<ProviderTokens>,
  ): ProviderTokens {
    const { oidc, clock } = this.#provider;
    return {
      issuer: oidc.issuer,
      clientId: this.#clientId,
      subject: earlier.subject,
      accessToken: answer.access_token,
      expiresAt: clock.now() + (answer.expires_in ?? ASSUMED_LIFETIME_S) * 1000,
      idToken: answer.id_token,
      refreshToken: answer.refresh_token ?? earlier.refreshToken,
      scope: earlier.scope === undefined ? undefined : (answer.scope ?? earlier.scope),
    };
  }

  /** Providers spread a person's claims over the ID token, the UserInfo endpoint and the access token. */
  async #callerOf(
    library: OAuth,
    server: oauth.AuthorizationServer,
    tokens: ProviderTokens,
    idClaims: Claims | undefined,
  ): Promise<UserCaller> {
    const { oidc, clock } = this.#provider;
    const { accessToken, subject, scope } = tokens;
    const wanted = [oidc.groupsClaim, oidc.userClaim, oidc.subjectClaim, ...requiredClaimsOf(oidc)];
    const isComplete = wanted.every((path) => path === undefined || claimAt(idClaims, path) !== undefined);
    // Entra ID's endpoint refuses a token that was asked for with an application's scopes.
    const mayAsk = server.userinfo_endpoint && !(isEntra(server) && this.ownScopes.length > 0 && scope);
    let userInfo: Claims = {};
    if (!isComplete && mayAsk) {
      const client = this.#client(library);
      const requestOptions = this.#provider.requestOptions(library);
      const response = await library.userInfoRequest(server, client, accessToken, requestOptions);
      userInfo = await library.processUserInfoResponse(server, client, subject, response);
    }
    const jwt = await readJwt(accessToken);
    const accessClaims = jwt?.claims.iss === oidc.issuer ? jwt.claims : {};
    const own = { iss: oidc.issuer, sub: subject, exp: tokens.expiresAt / 1000 };
    const claims = { ...accessClaims, ...userInfo, ...own, ...idClaims };
    if (scope === undefined)
      return callerOf({ ...claims, ...scopeIn(idClaims) }, undefined, oidc, clock.now());

    const granted = scopesOf(accessClaims).length > 0 ? scopesOf(accessClaims) : scope.split(" ");
    // Entra ID is asked for `<application>/<scope>` and grants `<scope>`.
    const scopes = isEntra(server) ? granted.map((each) => each.replace(/^.*\//, "")) : granted;
    const caller = callerOf({ ...claims, scope: scopes }, undefined, oidc, clock.now());
    if (!oidc.requiredScopes.every((each) => caller.user.scopes.includes(each)))
      throw new TokenError("scope", "the identity provider did not grant you a scope that is required");
    return caller;
  }

  /** A claim such as `email` or `groups` often comes only with the scope of the same name. */
  #scopes(server: oauth.AuthorizationServer, isLasting: boolean): string[] {
    const { oidc } = this.#provider;
    const required = requiredClaimsOf(oidc).map((name) => (EMAIL_CLAIMS.includes(name) ? "email" : name));
    const wanted = ["profile", oidc.userClaim, oidc.groupsClaim, ...required, isLasting && OFFLINE];
    const offered = (server.scopes_supported ?? ["profile"]).filter((scope) => wanted.includes(scope));
    return [...new Set(["openid", ...offered, ...(isLasting ? this.ownScopes : [])])];
  }

  async #withServer<T>(step: (server: oauth.AuthorizationServer, library: OAuth) => Promise<T>): Promise<T> {
    const library = await import("oauth4webapi");
    let problem: string;
    let details = {};
    try {
      return await step(await this.#provider.metadata.get(), library);
    } catch (error) {
      // The library's error is not kept as the cause, since it may hold the code or the tokens.
      problem = describe(library, error as Error);
      if (error instanceof TokenError) details = { claim: error.claim, ...error.details };
    }
    this.#provider.log.info("A browser could not sign in", { problem, ...details });
    throw new Error(`Could not sign in: ${problem}`);
  }
}

function describe(library: OAuth, error: Error): string {
  if (error instanceof library.AuthorizationResponseError || error instanceof library.ResponseBodyError) {
    return `the identity provider said ${[error.error, error.error_description].filter(Boolean).join(": ")}`;
  }
  if (error instanceof library.WWWAuthenticateChallengeError) {
    return "the identity provider refused the gateway's credentials";
  }
  return error.message;
}

function isEntra({ issuer }: oauth.AuthorizationServer): boolean {
  return ENTRA_HOST.test(new URL(issuer).hostname);
}

/** What a provider needs, besides the scopes, before it gives a refresh token. */
function offlineParameters(server: oauth.AuthorizationServer, scopes: string[]): Record<string, string> {
  if (server.issuer === GOOGLE) return { access_type: "offline", prompt: "consent" };
  // OpenID Connect Core (11) requires the prompt. Entra ID does not, and would ask for an admin's approval.
  return scopes.includes(OFFLINE) && !isEntra(server) ? { prompt: "consent" } : {};
}

function scopeIn(claims: Claims = {}): Claims {
  return { scope: scopesOf(claims) };
}

function requiredClaimsOf({ requireClaims = {} }: OidcConfig): string[] {
  return Object.keys(requireClaims);
}
