import type { NetworkSettings } from "../net/config.js";

export interface OidcConfig extends NetworkSettings {
  readonly issuer: string;
  /** A token must name one of these. Empty: the URL of the endpoint that it is presented at, or of `/mcp`. */
  readonly audience: readonly string[];
  /** The claim that is held to `audience` in a token with no `aud`. */
  readonly audienceClaim?: string | undefined;
  /** A claim's name, or a dotted path such as `realm_access.roles`. */
  readonly groupsClaim: string;
  /** The claim that identifies a person, where `sub` differs between applications. */
  readonly subjectClaim?: string | undefined;
  /** The claim that names a person for `user:` rules and the audit trail, beside `sub`. */
  readonly userClaim: string | undefined;
  /** Scopes that hosts are told to ask for. */
  readonly scopes: readonly string[];
  /** Scopes without which a token is refused. */
  readonly requiredScopes: readonly string[];
  /** RFC 9068: a JWT of any type but `at+jwt` is refused. */
  readonly requireAtJwt?: boolean | undefined;
  /** A claim that marks a JWT as an access token. */
  readonly accessTokenClaim?: string | undefined;
  /** Each runs from broad to narrow, and a scope implies those after it. */
  readonly scopeHierarchies?: readonly (readonly string[])[] | undefined;
  /** Absent: discovered. */
  readonly jwksUrl: string | undefined;
  readonly introspectionUrl: string | undefined;
  /** The gateway's own client: for signing browsers in, and with a secret for introspection and exchange. */
  readonly clientId: string | undefined;
  readonly clientSecret: string | undefined;
}

/** A server's `credentials`. */
export type CredentialsConfig = ClientCredentials | TokenExchange | OwnOAuthAccount | OwnToken;

export interface OAuthClient {
  readonly clientId: string | undefined;
  readonly clientSecret: string | undefined;
  /** PEM text, for `private_key_jwt` in place of a secret. */
  readonly privateKey: string | undefined;
  readonly keyId: string | undefined;
  /** Absent: the one that the upstream names, or for an exchange that of `auth.oidc`. */
  readonly issuer: string | undefined;
  /** The resource indicator, `false` for none, or absent for the upstream's own. */
  readonly resource: string | false | undefined;
  /** A `token_type` that also means Bearer. */
  readonly tokenType: string | undefined;
  /** Empty: those that the upstream asks for. */
  readonly scopes: readonly string[];
}

/** One token for the gateway itself, shared by all callers. */
export interface ClientCredentials extends OAuthClient {
  readonly type: "clientCredentials";
  /** Absent: discovered from the upstream. */
  readonly tokenUrl: string | undefined;
  readonly audience: string | undefined;
}

/** RFC 8693: the caller's token is exchanged for one meant for the upstream. */
export interface TokenExchange extends OAuthClient {
  readonly type: "tokenExchange";
  /** Absent: that of `auth.oidc`, as is the client. */
  readonly tokenUrl: string | undefined;
  readonly audience: string | undefined;
}

/** Each caller signs in to the upstream. With no `clientId`: a client metadata document, else registration. */
export interface OwnOAuthAccount extends OAuthClient {
  readonly type: "oauth";
  /** Where the gateway's client metadata document is published. Absent: under an https `publicUrl`. */
  readonly clientMetadataUrl: string | undefined;
  /** Whether metadata that says nothing of PKCE counts as offering S256. */
  readonly assumePkce: boolean;
  /** Added to the authorization request. An empty value leaves out one that the gateway would add. */
  readonly authorizationParams?: Readonly<Record<string, string>> | undefined;
}

/** Each caller pastes a personal token once. */
export interface OwnToken {
  readonly type: "token";
  /** For HTTP: the header, in lower case, and what goes before the token in it. */
  readonly header: string;
  readonly prefix: string;
  /** For stdio: the variable. */
  readonly env: string | undefined;
  /** Where a person can make such a token. */
  readonly helpUrl: string | undefined;
}

/** Header names in lower case, by the part of the caller's identity that each carries. */
export type IdentityHeaders = Readonly<Partial<Record<"id" | "user" | "groups", string>>>;
