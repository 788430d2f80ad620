import type { Claims } from "./claims.js";
import { TokenError } from "../rejection.js";

const COMPACT = /^[\w-]+\.[\w-]+\.[\w-]*$/;

/** As the token states them. Nothing has been verified. */
export interface Jwt {
  readonly header: Claims;
  readonly claims: Claims;
}

/** Undefined if the token is opaque. */
export async function readJwt(token: string): Promise<Jwt | undefined> {
  const { decodeJwt, decodeProtectedHeader } = await import("jose");
  try {
    return { claims: decodeJwt(token), header: decodeProtectedHeader(token) };
  } catch {
    return undefined;
  }
}

/** What RFC 7515 (5.2) and RFC 7519 (7.2) refuse, and the library lets pass. */
export function requirePlainJws(token: string, { crit, cty }: Claims): void {
  if (!COMPACT.test(token)) throw new TokenError("signature", "The token is not encoded as base64url");
  if (crit !== undefined) throw new TokenError("crit", "The token needs an extension", { found: crit });
  if (mediaTypeOf(cty) === "application/jwt") throw new TokenError("cty", "The token claims to hold another");
}

/** The full form of a `typ` or `cty`, in lower case. */
export function mediaTypeOf(value: unknown): string | undefined {
  if (typeof value !== "string") return undefined;
  return (value.includes("/") ? value : `application/${value}`).toLowerCase();
}
