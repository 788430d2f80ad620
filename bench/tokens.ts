import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { scriptedProvider } from "../test/kit/net.js";
import { FormBrowser, OAuthHost } from "../test/kit/oauth-host.js";
import { times } from "../test/kit/wait.js";

export const AUDIENCE = "https://mcp.example.com/mcp";
export const CLIENT = { clientId: "manifold", clientSecret: "the gateway's secret" };
const HEADER = { alg: "ES256", kid: "bench", typ: "at+jwt" };
const GROUPS = Array.from({ length: 10 }, (_, team) => `team-${team}`);

export interface TokenIssuer {
  readonly issuer: string;
  /** An access token for each of this many people. */
  tokens(count: number): Promise<string[]>;
  /** The gateway's own access token for each of the same people. */
  signIn(origin: string, count: number): Promise<string[]>;
}

/** Publishes one signing key on loopback. Its code for a person is their number and the gateway's nonce. */
export async function startTokenIssuer(): Promise<TokenIssuer> {
  const { publicKey, privateKey } = await generateKeyPair(HEADER.alg);
  const keys = [{ ...(await exportJWK(publicKey)), alg: HEADER.alg, kid: HEADER.kid, use: "sig" }];
  const issuer: string = await scriptedProvider(async (path, origin, body) => {
    if (path === "/jwks") return { keys };
    if (path !== "/token") {
      const endpoints = { authorization_endpoint: `${origin}/auth`, token_endpoint: `${origin}/token` };
      return {
        issuer: origin,
        jwks_uri: `${origin}/jwks`,
        ...endpoints,
        id_token_signing_alg_values_supported: [HEADER.alg],
      };
    }
    const [person, nonce] = new URLSearchParams(body).get("code")!.split(" ");
    const id_token = await sign(Number(person), { aud: CLIENT.clientId, nonce });
    return { token_type: "Bearer", access_token: "unused", id_token };
  });
  const signed: Promise<string>[] = [];
  const sign = (person: number, claims?: object): Promise<string> =>
    new SignJWT({ iss: issuer, aud: AUDIENCE, sub: `person-${person}`, groups: GROUPS, ...claims })
      .setProtectedHeader(HEADER)
      .setIssuedAt()
      .setExpirationTime("12h")
      .sign(privateKey);
  return {
    issuer,
    tokens: (count) =>
      Promise.all(Array.from({ length: count }, (_, person) => (signed[person] ??= sign(person)))),
    signIn: (origin, count) => times(count, (person) => signIn(origin, person)),
  };
}

async function signIn(origin: string, person: number): Promise<string> {
  const [host, browser] = [await OAuthHost.register(origin), new FormBrowser()];
  const asked = new URL((await browser.consent(host.authorizationUrl())).location!).searchParams;
  const answer = new URLSearchParams({ code: `${person} ${asked.get("nonce")}`, state: asked.get("state")! });
  const { location, text } = await browser.open(`${asked.get("redirect_uri")}?${answer.toString()}`);
  if (!location) throw new Error(`the sign-in stopped: ${text}`);
  return (await host.redeem(new URL(location).searchParams.get("code")!)).body.access_token as string;
}
