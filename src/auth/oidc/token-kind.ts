import { claimAt, scopesOf, type Claims } from "./claims.js";
import type { OidcConfig } from "./config.js";
import { mediaTypeOf, type Jwt } from "./jwt.js";
import { TokenError } from "../rejection.js";

const NOT_FOR_ACCESS = "The token is not an access token";
const ACCESS_LABEL = /^(?:bearer|access|access_token)$/i;
/** Where providers say what a token is for, in a JWT and in an introspection answer alike. */
const LABELS = ["typ", "token_use"];
const OTHER_KINDS_CLAIMS = ["nonce", "at_hash", "c_hash", "events"];
/** What an application's own access token has in place of a scope: Entra ID's two, and Auth0's. */
const APPLICATION_CLAIMS = ["azpacr", "appidacr", "gty"];

/**
 * A provider signs its ID and logout tokens with the same keys, and an ID token need not carry any mark of its
 * kind. So a JWT must show that it is an access token (RFC 8725, 3.12).
 */
export function requireAccessJwt(
  { header, claims }: Jwt,
  { requireAtJwt, accessTokenClaim }: OidcConfig,
): void {
  const type = header.typ === undefined ? "application/jwt" : mediaTypeOf(header.typ);
  const isTyped = type === "application/at+jwt";
  if (!isTyped && (requireAtJwt || type !== "application/jwt"))
    throw new TokenError("typ", NOT_FOR_ACCESS, { found: header.typ, expected: "at+jwt" });
  if (checkLabels(claims, LABELS) || isTyped) return;

  const otherKindClaim = OTHER_KINDS_CLAIMS.find((name) => name in claims);
  if (otherKindClaim) throw new TokenError(otherKindClaim, NOT_FOR_ACCESS);
  if (accessTokenClaim !== undefined && claimAt(claims, accessTokenClaim) !== undefined) return;
  if (scopesOf(claims).length === 0 && !APPLICATION_CLAIMS.some((name) => name in claims)) {
    throw new TokenError("scope", NOT_FOR_ACCESS, {
      hint: 'with no scope and no type of at+jwt it could be an ID token: name a scope in "scopes", or set "accessTokenClaim"',
    });
  }
}

/** A provider calls a refresh token active too, whatever kind it was asked about (RFC 7662, 2.1). */
export function requireAccessAnswer(answer: Claims): void {
  checkLabels(answer, [...LABELS, "token_type"]);
}

/** The gateway checks no proof of possession, so it must not take a token that calls for one. */
export function requireBearer(claims: Claims): void {
  if (claims.cnf !== undefined)
    throw new TokenError("cnf", "The token is bound to a key, not a bearer token");
}

/** Throws if a label names another kind, and says whether there is any. */
function checkLabels(claims: Claims, names: readonly string[]): boolean {
  const present = names.filter((name) => typeof claims[name] === "string");
  const other = present.find((name) => !ACCESS_LABEL.test(claims[name] as string));
  if (other) throw new TokenError(other, NOT_FOR_ACCESS, { found: claims[other] });
  return present.length > 0;
}
