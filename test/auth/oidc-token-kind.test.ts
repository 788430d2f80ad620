import { afterAll, beforeAll, expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { startIdentityProvider, type IdentityProvider } from "../kit/identity-provider.js";
import { ALICE, newAuthenticator, RESOURCE } from "./oidc-support.js";

const GUID = "6e74172b-be56-4843-9ff4-e66a39bb12e3";
const SETTINGS = { audience: [RESOURCE, GUID] };
const ADMITTED = { authenticated: true };
const INVALID = { status: 401, error: "invalid_token" };
let provider: IdentityProvider;

beforeAll(async () => void (provider = await startIdentityProvider({ clock: new FakeClock() })));
afterAll(() => provider.close());

const sign = (typ: unknown, claims: object) => provider.sign({ ...ALICE, ...claims }, { typ });

test.each([
  ["Entra ID, for a person", "JWT", { aud: GUID, azp: GUID, azpacr: "0", scp: "use" }],
  ["Entra ID, for an application", "JWT", { aud: GUID, azp: "app", azpacr: "1", roles: ["bots"] }],
  ["Entra ID, version 1", "JWT", { appid: "app", appidacr: "1" }],
  ["Okta", undefined, { cid: "host", uid: "00u1", scp: ["mcp"] }],
  ["Keycloak", "JWT", { typ: "Bearer", azp: "host", nonce: "n" }],
  ["Auth0, for a person", "JWT", { azp: "host", scope: "mcp" }],
  ["Auth0, for an application", "JWT", { azp: "app", gty: "client-credentials" }],
  ["a provider that spells the type out", "application/jwt", { token_use: "access" }],
])("an access token of %s is accepted, unless RFC 9068 is required", async (_, typ, claims) => {
  const token = await sign(typ, claims);
  expect(await newAuthenticator(provider.issuer, SETTINGS).present(token)).toMatchObject(ADMITTED);
  const strict = newAuthenticator(provider.issuer, { ...SETTINGS, requireAtJwt: true });
  expect(await strict.present(token)).toMatchObject(INVALID);
  expect(strict.log.lines).toEqual([expect.stringContaining('"claim":"typ"')]);
});

test.each(["at+jwt", "at+JWT", "application/at+jwt"])("the type %s is enough", async (typ) => {
  for (const requireAtJwt of [false, true]) {
    const { present } = newAuthenticator(provider.issuer, { requireAtJwt });
    expect(await present(await sign(typ, {}))).toMatchObject(ADMITTED);
  }
});

test.each([
  ["Entra ID's ID token, asked for with no nonce", "scope", "JWT", { aud: GUID, roles: ["admin"] }],
  ["Google's ID token, for any audience", "scope", "JWT", { azp: "1042", email: "a@example.com" }],
  ["an ID token that names its client", "scope", undefined, { aud: GUID, azp: GUID, client_id: GUID }],
  ["an ID token with a nonce", "nonce", "JWT", { scope: "mcp", nonce: "n" }],
  ["an ID token with a hash", "at_hash", "JWT", { scope: "mcp", at_hash: "h" }],
  ["a security event", "events", "JWT", { scope: "mcp", events: {} }],
  ["Keycloak's ID token", "typ", "JWT", { typ: "ID" }],
  ["a token with a label of another kind", "typ", "JWT", { typ: "Serialized-ID", scope: "mcp" }],
  ["a token whose labels disagree", "token_use", "JWT", { typ: "Bearer", token_use: "id" }],
  ["a refresh token under the type of an access token", "typ", "at+jwt", { typ: "Refresh" }],
  ["a logout token", "typ", "logout+jwt", { scope: "mcp" }],
  ["a type that does not end in +jwt", "typ", "dc+sd-jwt", { scope: "mcp" }],
  ["a type that is not text", "typ", ["at+jwt"], { scope: "mcp" }],
])("%s is refused for %s", async (_, claim, typ, claims) => {
  const { present, log } = newAuthenticator(provider.issuer, SETTINGS);
  expect(await present(await sign(typ, claims))).toMatchObject(INVALID);
  expect(log.lines).toEqual([expect.stringContaining(`"claim":"${claim}"`)]);
});

test("a provider that gives no sign needs accessTokenClaim, which the refusal names", async () => {
  const token = await sign("JWT", { jti: "1" });
  const plain = newAuthenticator(provider.issuer);
  expect(await plain.present(token)).toMatchObject(INVALID);
  expect(plain.log.lines).toEqual([expect.stringContaining("accessTokenClaim")]);
  const { present } = newAuthenticator(provider.issuer, { accessTokenClaim: "jti" });
  expect(await present(token)).toMatchObject(ADMITTED);
  for (const claims of [{ jti: undefined }, { jti: "2", at_hash: "h" }, { jti: "3", typ: "ID" }])
    expect(await present(await sign("JWT", claims))).toMatchObject(INVALID);
});
