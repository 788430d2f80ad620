import type { User } from "../../protocol/caller.js";
import { tenantTemplateOf } from "../tenants.js";
import { settingsDigest, type AdmittedCaller } from "../auth-method.js";
import { TokenError } from "../rejection.js";
import type { OidcConfig } from "./config.js";

export type Claims = Readonly<Record<string, unknown>>;
export type UserCaller = AdmittedCaller & { readonly user: User };

export const CLOCK_TOLERANCE_MS = 30_000;

/** Changes with any setting that decides whose tokens are trusted, or what is read from them. */
export function proofOf(oidc: OidcConfig): string {
  const { issuer, audience, requiredScopes, jwksUrl, subjectClaim, groupsClaim, userClaim } = oidc;
  const trusted = [issuer, audience, requiredScopes, jwksUrl, oidc.requireAtJwt, oidc.accessTokenClaim];
  const read = [subjectClaim, groupsClaim, userClaim, oidc.scopeHierarchies];
  // Only where they are set, since sealed sessions hold digests that were made without them.
  const required = oidc.requireClaims ? [oidc.requireClaims] : [];
  return settingsDigest([...trusted, ...read, ...textsOf(oidc.audienceClaim), ...required]);
}

/** Checks the issuer, times and subject. Whether the claims are genuine is for others to say. */
export function callerOf(
  claims: Claims,
  token: string | undefined,
  oidc: OidcConfig,
  now: number,
  graceMs = CLOCK_TOLERANCE_MS,
): UserCaller {
  const { iss, exp, nbf = 0 } = claims;
  if (iss !== oidc.issuer) {
    const hint = tenantTemplateOf(oidc.issuer) && TENANTS_HINT;
    throw mismatch("iss", "The token is from another issuer", textsOf(iss), [oidc.issuer], hint);
  }
  if (typeof exp !== "number") throw new TokenError("exp", "The token has no expiry");
  const expiresAt = exp * 1000 + graceMs;
  if (now >= expiresAt) throw new TokenError("exp", "The token has expired", { found: exp });
  if (typeof nbf !== "number" || nbf * 1000 > now + CLOCK_TOLERANCE_MS) {
    throw new TokenError("nbf", "The token is not valid yet", { found: nbf });
  }
  // Okta names a person `uid` in an access token and `sub` in an ID token.
  const subject = claimAt(claims, oidc.subjectClaim ?? "sub") ?? claims.sub;
  if (!claims.sub || typeof subject !== "string" || subject === "") {
    throw new TokenError("sub", "The token names no subject");
  }
  // With its groups unknown, a caller would escape the rules that deny them something.
  if (leavesOut(claims, oidc.groupsClaim)) {
    throw new TokenError(oidc.groupsClaim, "The identity provider left the groups out of the token", {
      hint: "this person is in too many groups: have the provider send fewer, or use roles",
    });
  }
  checkRequiredClaims(claims, oidc);
  const [name] = oidc.userClaim === undefined ? [] : textsOf(claimAt(claims, oidc.userClaim));
  const scopes = withImpliedScopes(scopesOf(claims), oidc.scopeHierarchies);
  return {
    id: `user:${oidc.issuer} ${subject}`,
    groups: groupsIn(claimAt(claims, oidc.groupsClaim)),
    authenticated: true,
    user: { subject, name, scopes, token, expiresAt },
    proof: proofOf(oidc),
  };
}

/** Undefined unless the id is a person's, as `callerOf` writes it. */
export function subjectIn(callerId: string): string | undefined {
  return callerId.startsWith("user:") ? callerId.slice(callerId.indexOf(" ") + 1) : undefined;
}

/** A claim that is a list needs one of its values to match. Some providers write `true` as text. */
function checkRequiredClaims(claims: Claims, { requireClaims = {} }: OidcConfig): void {
  for (const [path, expected] of Object.entries(requireClaims)) {
    const found = claimAt(claims, path);
    // Anyone can type in an address that is not theirs.
    const isUnverified = path === "email" && [false, "false"].includes(claims.email_verified as string);
    const values = [found].flat().filter((value) => typeof value !== "object" && value !== undefined);
    if (isUnverified || !values.some((value) => expected.includes(String(value))))
      throw new TokenError(path, "This account is not among those that may use the gateway", {
        found,
        expected,
      });
  }
}

/** Entra ID has a second way to say so. */
function leavesOut(claims: Claims, groupsClaim: string): boolean {
  if (claimAt(claims._claim_names, groupsClaim) !== undefined) return true;
  return groupsClaim === "groups" && claims.hasgroups === true && claims.groups === undefined;
}

/** RFC 9068 recommends the shape of SCIM, in which a group is an object with a `value`. */
function groupsIn(claim: unknown): string[] {
  return textsOf([claim].flat().map((group) => claimAt(group, "value") ?? group));
}

/** Follows a dotted path. A name may itself hold dots, so the longest name is tried first. */
export function claimAt(claims: unknown, path: string): unknown {
  if (typeof claims !== "object" || claims === null) return undefined;
  if (Object.hasOwn(claims, path)) return (claims as Claims)[path];
  for (let dot = path.lastIndexOf("."); dot > 0; dot = path.lastIndexOf(".", dot - 1)) {
    const found = claimAt((claims as Claims)[path.slice(0, dot)], path.slice(dot + 1));
    if (found !== undefined) return found;
  }
  return undefined;
}

export function scopesOf({ scope, scp }: Claims): string[] {
  return textsOf(scope ?? scp).flatMap((text) => text.split(" ").filter(Boolean));
}

/** Each also with its scheme and host in lower case, as a host may have been given the URL in capitals. */
export function audiencesOf(claims: Claims, { audienceClaim }: OidcConfig): string[] {
  // A token that is bound to another API is not for this one, whichever client asked for it.
  const aud = claims.aud ?? (audienceClaim && claimAt(claims, audienceClaim));
  const lowered = textsOf(aud).map((text) =>
    text.replace(/^https?:\/\/[^/]*/i, (start) => start.toLowerCase()),
  );
  return [...new Set([...textsOf(aud), ...lowered])];
}

export function mismatch(
  claim: string,
  message: string,
  found: readonly string[],
  expected: readonly string[],
  otherHint?: string,
): TokenError {
  const isSlash = found.some((text) => expected.some((other) => differBySlash(text, other)));
  const hint = isSlash ? SLASH_HINT : otherHint;
  return new TokenError(claim, message, { found, expected, ...(hint && { hint }) });
}

export const SLASH_HINT = "they differ only by a final slash";
export const TENANTS_HINT =
  'it would let in every organisation, so put the id of your own tenant in "issuer"';

export function differBySlash(one: string, other: string): boolean {
  return one === `${other}/` || other === `${one}/`;
}

function textsOf(value: unknown): string[] {
  return [value].flat().filter((item) => typeof item === "string");
}

/** The scopes granted, and then all that they imply. Each hierarchy runs from broad to narrow. */
export function withImpliedScopes(
  granted: readonly string[],
  hierarchies: readonly (readonly string[])[] = [],
): string[] {
  const held = new Set(granted);
  // A set's iterator also visits what is added meanwhile, so hierarchies chain.
  for (const scope of held) {
    for (const hierarchy of hierarchies) {
      const rank = hierarchy.indexOf(scope);
      if (rank >= 0) for (const narrower of hierarchy.slice(rank + 1)) held.add(narrower);
    }
  }
  return [...held];
}
