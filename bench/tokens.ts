import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { scriptedProvider } from "../test/kit/net.js";

export const AUDIENCE = "https://mcp.example.com/mcp";
const HEADER = { alg: "ES256", kid: "bench", typ: "at+jwt" };
const GROUPS = Array.from({ length: 10 }, (_, team) => `team-${team}`);

export interface TokenIssuer {
  readonly issuer: string;
  /** An access token for each of this many people. */
  tokens(count: number): Promise<string[]>;
}

/** Publishes one signing key on loopback. */
export async function startTokenIssuer(): Promise<TokenIssuer> {
  const { publicKey, privateKey } = await generateKeyPair(HEADER.alg);
  const keys = [{ ...(await exportJWK(publicKey)), alg: HEADER.alg, kid: HEADER.kid, use: "sig" }];
  const issuer = await scriptedProvider((path, origin) =>
    path === "/jwks" ? { keys } : { issuer: origin, jwks_uri: `${origin}/jwks` },
  );
  const signed: Promise<string>[] = [];
  const sign = (person: number): Promise<string> =>
    new SignJWT({ iss: issuer, aud: AUDIENCE, sub: `person-${person}`, groups: GROUPS })
      .setProtectedHeader(HEADER)
      .setIssuedAt()
      .setExpirationTime("12h")
      .sign(privateKey);
  return {
    issuer,
    tokens: (count) =>
      Promise.all(Array.from({ length: count }, (_, person) => (signed[person] ??= sign(person)))),
  };
}
