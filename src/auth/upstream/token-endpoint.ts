import { createPrivateKey, randomUUID } from "node:crypto";
import type { Clock } from "../../util/clock.js";
import { basicAuthorization } from "../basic.js";
import type { OAuthHttp, OAuthResponse } from "./oauth-http.js";
import { errorCodeOf, CredentialError, OAuthRefusal } from "./errors.js";

const RENEW_AHEAD_MS = 60_000;
/** Time for a request to reach the upstream. */
const EXPIRY_MARGIN_MS = 5_000;
const ASSERTION_LIFETIME_S = 60;
/** By curve, or else by type of key. */
const ALGORITHMS: Readonly<Record<string, string>> = {
  prime256v1: "ES256",
  secp384r1: "ES384",
  secp521r1: "ES512",
  rsa: "RS256",
  ed25519: "EdDSA",
};

export const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";
export const JWT = "urn:ietf:params:oauth:token-type:jwt";
/** An exchange may also give a refresh token or an ID token under the name `access_token`. */
const ACCESS_TOKEN_TYPES = [ACCESS_TOKEN, JWT];

export const NEVER = Number.MAX_SAFE_INTEGER;
/** What is safe in a header and in an environment variable. */
export const TOKEN_TEXT = /^[!-~](?:[ -~]{0,16382}[!-~])?$/;

export interface Client {
  readonly clientId: string;
  readonly clientSecret?: string | undefined;
  readonly privateKey?: string | undefined;
  readonly keyId?: string | undefined;
}

export interface TokenEndpoint {
  readonly url: string;
  /** The audience of a client assertion. */
  readonly issuer: string;
  readonly authMethods?: readonly string[] | null | undefined;
  /** Its own word for Bearer. */
  readonly tokenType: string | undefined;
}

export interface Tokens {
  readonly accessToken: string;
  readonly refreshToken?: string | undefined;
  readonly renewAt: number;
  readonly expiresAt: number;
}

/** Those that are empty are left out. */
export type Params = Readonly<Record<string, string | undefined>>;

export function formOf(params: Params): URLSearchParams {
  return new URLSearchParams(Object.entries(params).filter((entry): entry is [string, string] => !!entry[1]));
}

export async function requestTokens(
  http: OAuthHttp,
  clock: Clock,
  endpoint: TokenEndpoint,
  client: Client,
  params: Params,
): Promise<Tokens> {
  const askedAt = clock.now();
  const reply = await postAsClient(http, clock, endpoint, client, params);
  const { access_token, refresh_token, expires_in, token_type, issued_token_type, error } = reply.json ?? {};
  // Some servers report errors with status 200.
  if (reply.status >= 300 || error) throw new OAuthRefusal("a token", reply.status, error);
  const type = typeof token_type === "string" ? token_type.toLowerCase() : "";
  if (type !== "bearer" && type !== endpoint.tokenType?.toLowerCase()) {
    const word = errorCodeOf(type);
    const fix = word ? '; if it is one, put that word in "tokenType" in its credentials' : "";
    throw new CredentialError(
      `its authorization server gave a token of type "${word ?? "unknown"}", not Bearer${fix}`,
    );
  }
  if (typeof access_token !== "string" || !TOKEN_TEXT.test(access_token))
    throw new CredentialError("its authorization server gave no usable bearer token");
  if (typeof issued_token_type === "string" && !ACCESS_TOKEN_TYPES.includes(issued_token_type))
    throw new CredentialError("its authorization server gave something other than an access token");
  const lifetimeMs = Number(expires_in) * 1000;
  const isLimited = lifetimeMs > 0 && lifetimeMs < NEVER;
  return {
    accessToken: access_token,
    refreshToken: typeof refresh_token === "string" && refresh_token ? refresh_token : undefined,
    renewAt: isLimited ? askedAt + lifetimeMs - Math.min(RENEW_AHEAD_MS, lifetimeMs / 4) : NEVER,
    expiresAt: isLimited ? askedAt + lifetimeMs - Math.min(EXPIRY_MARGIN_MS, lifetimeMs / 10) : NEVER,
  };
}

export async function postAsClient(
  http: OAuthHttp,
  clock: Clock,
  { url, issuer, authMethods }: TokenEndpoint,
  { clientId, clientSecret, privateKey, keyId }: Client,
  params: Params,
): Promise<OAuthResponse> {
  const form = formOf({ ...params, client_id: clientId });
  const headers: Record<string, string> = { "content-type": "application/x-www-form-urlencoded" };
  if (privateKey) {
    form.set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    form.set("client_assertion", await signAssertion(clientId, privateKey, keyId, issuer, clock));
  } else if (clientSecret && (authMethods?.includes("client_secret_basic") ?? true)) {
    headers.authorization = basicAuthorization(clientId, clientSecret);
    form.delete("client_id");
  } else if (clientSecret) form.set("client_secret", clientSecret);
  return http.send(url, { method: "POST", headers, body: form.toString() });
}

async function signAssertion(
  clientId: string,
  pem: string,
  kid: string | undefined,
  aud: string,
  clock: Clock,
): Promise<string> {
  const key = createPrivateKey(pem);
  const alg = ALGORITHMS[key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType ?? ""];
  if (!alg) throw new CredentialError("its privateKey must be an RSA, P-256, P-384, P-521 or Ed25519 key");
  const iat = Math.floor(clock.now() / 1000);
  const claims = {
    iss: clientId,
    sub: clientId,
    aud,
    jti: randomUUID(),
    iat,
    exp: iat + ASSERTION_LIFETIME_S,
  };
  const { SignJWT } = await import("jose");
  return new SignJWT(claims).setProtectedHeader({ alg, kid }).sign(key);
}
