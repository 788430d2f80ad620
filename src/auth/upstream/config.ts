import { z } from "zod";
import { text, type Loaded } from "../../config/reader/fields.js";
import type { HttpEndpoint } from "../../net/config.js";
import type { SectionOf } from "../../config/reader/section.js";
import type { AuthSetting } from "../config.js";
import { CLIENT_KEYS, scopes } from "../oidc/config.js";

const allowHttp = z
  .boolean()
  .default(false)
  .describe("Send tokens to a plain http server, on a network that encrypts them itself.");

const oauthClient = {
  type: text.describe("The kind of credentials."),
  ...CLIENT_KEYS,
  privateKey: text.optional().describe("That client's private key as PEM text, in place of a secret."),
  keyId: text.optional().describe("The id under which that key is registered."),
  issuer: text.optional().describe("The identifier of the authorization server that knows the client."),
  resource: z
    .union([text, z.literal(false)])
    .optional()
    .describe("The resource indicator, or false to send none. Absent: the server's own."),
  tokenType: text.optional().describe('What the authorization server calls a bearer token, if not "Bearer".'),
  scopes: scopes.default([]).describe("Scopes to ask for. Absent: those that the server asks for."),
  allowHttp,
};

const tokenGrantSchema = z.object({
  ...oauthClient,
  tokenUrl: text.optional().describe("The token endpoint. Absent: discovered."),
  audience: text.optional().describe("The audience to ask for."),
});

const exchangeSchema = tokenGrantSchema.extend({
  grant: z
    .enum(["rfc8693", "onBehalfOf", "identityAssertion"])
    .optional()
    .describe('How to exchange: "rfc8693" (the default), "onBehalfOf" for Entra ID, or "identityAssertion".'),
});

const ownOAuthSchema = z.object({
  ...oauthClient,
  clientMetadataUrl: text.optional().describe("Where the gateway's client metadata document is published."),
  assumePkce: z.boolean().default(false).describe("Go on if the authorization server says nothing of PKCE."),
  authorizationParams: z
    .record(z.string(), z.string())
    .optional()
    .describe("More parameters for the authorization request."),
});

const ownTokenSchema = z.object({
  type: oauthClient.type,
  header: text.optional().describe("The header that carries the token. Absent: Authorization."),
  prefix: z
    .string()
    .regex(/^[\x20-\x7e]*$/, "printable ASCII")
    .optional()
    .describe('What goes before the token. Absent: "Bearer " in Authorization, else nothing.'),
  env: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "a variable's name, such as GITHUB_TOKEN")
    .optional()
    .describe("The variable in which a program gets the token."),
  helpUrl: text.optional().describe("Where a person can make such a token."),
  allowHttp,
});

const credentialsSchema = z.object({
  ...exchangeSchema.shape,
  ...ownOAuthSchema.shape,
  ...ownTokenSchema.shape,
  type: z
    .enum(["clientCredentials", "tokenExchange", "oauth", "token"])
    .describe('It is "clientCredentials", "tokenExchange", "oauth" or "token".'),
});

const identityHeadersSchema = z.object({
  id: text.optional().describe("The header for the caller's unique id."),
  user: text.optional().describe("The header for the caller's name."),
  groups: text.optional().describe("The header for the caller's groups."),
});

export const CREDENTIAL_KEYS = {
  credentials: credentialsSchema
    .optional()
    .describe("How the gateway or each caller signs in to the server."),
  identityHeaders: identityHeadersSchema.optional().describe("Headers that tell the server who is calling."),
};

export const CREDENTIALS = { where: 'in "credentials"', shape: credentialsSchema.shape };
export const IDENTITY_HEADERS = { where: 'in "identityHeaders"', shape: identityHeadersSchema.shape };

/** `allowHttp` matters only while the config is checked. */
type CredentialSettings<Schema extends z.ZodType> = Omit<Loaded<Schema>, "type" | "allowHttp">;

/** A server's `credentials`. */
export type CredentialsConfig = ClientCredentials | TokenExchange | OwnOAuthAccount | OwnToken;

/** With no `issuer`: the one that the upstream names, or for an exchange that of `auth.oidc`. */
export type OAuthClient = CredentialSettings<z.ZodObject<typeof oauthClient>>;

/** One token for the gateway itself, shared by all callers. */
export interface ClientCredentials extends CredentialSettings<typeof tokenGrantSchema> {
  readonly type: "clientCredentials";
}

/**
 * The caller's token is exchanged for one meant for the upstream, by default with the client of `auth.oidc`.
 * For an identity assertion, the client and the issuer are those at the upstream's authorization server.
 */
export interface TokenExchange extends CredentialSettings<typeof exchangeSchema> {
  readonly type: "tokenExchange";
}

/** Each caller signs in to the upstream. With no `clientId`: a client metadata document, else registration. */
export interface OwnOAuthAccount extends CredentialSettings<typeof ownOAuthSchema> {
  readonly type: "oauth";
}

/** Each caller pastes a personal token once. */
export interface OwnToken extends CredentialSettings<typeof ownTokenSchema> {
  readonly type: "token";
  /** In lower case. */
  readonly header: string;
  readonly prefix: string;
}

/** Header names in lower case, by what each says of the caller. */
export type IdentityHeaders = Loaded<typeof identityHeadersSchema>;

export type CredentialsSection = SectionOf<typeof CREDENTIALS>;
export type CredentialType = CredentialsConfig["type"];
export type CredentialKey = keyof typeof CREDENTIALS.shape;

export interface CredentialsOptions {
  readonly kind: { readonly markers: readonly string[]; readonly credentialsIn?: "env" | "headers" };
  readonly endpoint: HttpEndpoint | undefined;
  /** Whether `isolation` is "shared". */
  readonly isShared: boolean;
  readonly auth: AuthSetting;
}

export const SCHEMAS = {
  clientCredentials: tokenGrantSchema,
  tokenExchange: exchangeSchema,
  oauth: ownOAuthSchema,
  token: ownTokenSchema,
} as const;
