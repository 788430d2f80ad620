import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FakeClock, MINUTE } from "../kit/fake-clock.js";
import { startIdentityProvider, TOKEN_LIFETIME_MS, type IdentityProvider } from "../kit/identity-provider.js";
import { scriptedProvider } from "../kit/net.js";
import { until } from "../kit/until.js";
import { ALICE, newAuthenticator, RESOURCE, withProvider } from "./oidc-support.js";

const NOW = new FakeClock().now() / 1000;
const GUID = "6e74172b-be56-4843-9ff4-e66a39bb12e3";
const ADMITTED = { authenticated: true };
const INVALID = { status: 401, error: "invalid_token" };
let shared: IdentityProvider;

beforeAll(async () => {
  const accounts = { alice: { groups: ["eng"], email: "alice@example.com" } };
  shared = await startIdentityProvider({ accounts, clock: new FakeClock() });
});
afterAll(() => shared.close());

test("a person's token gives a caller, the same one at once, until it expires", async () => {
  const { present, admit, clock, authenticator } = newAuthenticator(shared.issuer, { userClaim: "email" });
  const token = await shared.accessToken("alice", RESOURCE);
  const caller = await admit(token);
  expect(caller).toMatchObject({
    id: `user:${shared.issuer} alice`,
    groups: ["eng"],
    user: { subject: "alice", name: "alice@example.com", scopes: ["mcp"], token },
  });
  expect(present(token)).toBe(caller);
  await clock.advance(TOKEN_LIFETIME_MS);
  expect(await present(token)).toBe(caller);
  expect(authenticator.current(caller)).toBe(caller);
  await clock.advance(MINUTE);
  expect(await present(token)).toMatchObject({ ...INVALID, message: "The token has expired" });
  expect(authenticator.current(caller)).toBeUndefined();
});

test("a remembered token is not good at another endpoint, nor its signature for other claims", async () => {
  const { present } = newAuthenticator(shared.issuer);
  const token = await shared.clientToken(RESOURCE);
  expect(await present(token)).toMatchObject({ user: { subject: "robot" } });
  expect(await present(token, `${RESOURCE}/files`)).toMatchObject(INVALID);
  const [header, , signature] = token.split(".");
  const [, claims] = (await shared.sign(ALICE)).split(".");
  expect(await present(`${header}.${claims}.${signature}`)).toMatchObject(INVALID);
  expect(present(token)).toMatchObject(ADMITTED);
});

test.each([
  ["a GUID audience", { audience: [GUID] }, { aud: GUID }, ADMITTED],
  ["a list of audiences", {}, { aud: ["account", RESOURCE] }, ADMITTED],
  ["a host in capitals", {}, { aud: "HTTPS://MCP.example.com/mcp" }, ADMITTED],
  ["a little skew", {}, { exp: NOW - 10, nbf: NOW + 10 }, ADMITTED],
  ["scp as text", {}, { scp: "a  b" }, { user: { scopes: ["a", "b"] } }],
  ["scp as a list", { requiredScopes: ["b"] }, { scp: ["a", "b"] }, { user: { scopes: ["a", "b"] } }],
  ["one group", {}, { groups: "Site Admins" }, { groups: ["Site Admins"] }],
  ["groups among other things", {}, { groups: ["a", 1, null, {}] }, { groups: ["a"] }],
  ["groups in the shape of SCIM", {}, { groups: [{ value: "a", display: "A" }] }, { groups: ["a"] }],
  ["roles without the groups", { groupsClaim: "roles" }, { hasgroups: true }, ADMITTED],
  ["a path", { groupsClaim: "realm.roles" }, { realm: { roles: ["a"] } }, { groups: ["a"] }],
  ["a name with dots", { groupsClaim: "https://a.b/g" }, { "https://a.b/g": ["a"] }, { groups: ["a"] }],
  [
    "dots inside a path",
    { groupsClaim: "r.a.b.roles" },
    { r: { "a.b": { roles: ["a"] } } },
    { groups: ["a"] },
  ],
  ["no inherited claim", { groupsClaim: "constructor.name" }, {}, { groups: [] }],
  ["another subject claim", { subjectClaim: "oid" }, { oid: GUID }, { user: { subject: GUID } }],
])("accepts %s", async (_, settings, claims, expected) => {
  const { present } = newAuthenticator(shared.issuer, settings);
  expect(await present(await shared.sign({ ...ALICE, ...claims }))).toMatchObject(expected);
});

test.each([
  ["iss", { iss: "https://other.example.com" }],
  ["iss", { iss: undefined }],
  ["aud", { aud: `${RESOURCE}x` }],
  ["aud", { aud: undefined }],
  ["aud", { aud: RESOURCE }, { audience: [GUID] }],
  ["exp", { exp: undefined }],
  ["exp", { exp: `${NOW + 60}` }],
  ["exp", { exp: NOW - 30 }],
  ["nbf", { nbf: NOW + 31 }],
  ["sub", { sub: undefined }],
  ["sub", { sub: ["alice"] }],
  ["cnf", { cnf: { jkt: "thumbprint" } }],
  ["groups", { _claim_names: { groups: "src1" } }],
  ["groups", { hasgroups: true }],
  ["kid", {}, {}, { kid: "unknown" }],
  ["cty", {}, {}, { cty: "JWT" }],
  ["crit", {}, {}, { crit: ["b64"], b64: true }],
])("refuses for %s, and logs it: %j", async (claim, claims, settings = {}, header = {}) => {
  const { present, log } = newAuthenticator(shared.issuer, settings);
  const token = await shared.sign({ ...ALICE, ...claims }, header);
  expect(await present(token)).toMatchObject(INVALID);
  expect(log.lines).toEqual([expect.stringContaining(`"claim":"${claim}"`)]);
  for (const part of token.split(".")) expect(log.lines[0]).not.toContain(part);
});

test("refuses tokens that are unsigned, or signed with a shared secret", async () => {
  const { present, log } = newAuthenticator(shared.issuer);
  const claims = { ...ALICE, iss: shared.issuer, exp: NOW + 60, scope: "mcp" };
  const symmetric = await new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(Buffer.alloc(32));
  for (const token of [new UnsecuredJWT(claims).encode(), symmetric]) {
    expect(await present(token)).toMatchObject(INVALID);
    expect(log.lines.pop()).toContain('"claim":"alg"');
  }
});

test.each([
  ["a space", (token: string) => `${token.slice(0, -8)} ${token.slice(-8)}`],
  ["padding", (token: string) => `${token}==`],
])("refuses a signature with %s in it", async (_, change) => {
  const { present } = newAuthenticator(shared.issuer);
  expect(await present(change(await shared.sign(ALICE)))).toMatchObject(INVALID);
});

test("a missing scope is a 403", async () => {
  const { present } = newAuthenticator(shared.issuer, { requiredScopes: ["a", "b"] });
  const token = await shared.sign({ ...ALICE, scope: "a" });
  expect(await present(token)).toMatchObject({ status: 403, error: "insufficient_scope" });
});

test.each(["iss", "aud"] as const)("the log calls a final slash in %s by its name", async (claim) => {
  const { present, log } = newAuthenticator(shared.issuer);
  const right = { ...ALICE, iss: shared.issuer };
  expect(await present(await shared.sign({ ...right, [claim]: `${right[claim]}/` }))).toMatchObject(INVALID);
  expect(log.lines).toEqual([expect.stringContaining("final slash")]);
});

test("refusals cannot flood the log", async () => {
  const { present, log } = newAuthenticator(shared.issuer);
  const token = await shared.sign({ ...ALICE, iss: "x".repeat(5_000) });
  for (let index = 0; index < 300; index++) await present(token);
  expect(log.lines).toHaveLength(100);
  expect(log.lines[0]?.length).toBeLessThan(1_000);
});

describe("signing keys", () => {
  test.each([
    ["names its algorithm", "PS256", [401, 200, 401]],
    ["names none", undefined, [200, 401, 200]],
  ])("a key that %s is used with only one", async (_, alg, expected) => {
    const { publicKey, privateKey } = await generateKeyPair("RS256", { extractable: true });
    const [published, secret] = [await exportJWK(publicKey), await exportJWK(privateKey)];
    const jwksUrl = await scriptedProvider(() => ({ keys: [{ ...published, alg }] }));
    const { present } = newAuthenticator(shared.issuer, { jwksUrl });
    const statuses: number[] = [];
    for (const used of ["RS256", "PS256", "RS256"]) {
      const jwt = new SignJWT({ ...ALICE, iss: shared.issuer, exp: NOW + 60 + statuses.length });
      const verdict = await present(await jwt.setProtectedHeader({ alg: used, typ: "at+jwt" }).sign(secret));
      statuses.push("status" in verdict ? verdict.status : 200);
    }
    expect(statuses).toEqual(expected);
  });

  test("an unknown key is fetched, but not more often than every few seconds", async () => {
    const { provider, present, clock, count } = await withProvider();
    const old = await provider.sign(ALICE);
    const junk = await Promise.all(["a", "b", "c", "d"].map((kid) => provider.sign(ALICE, { kid })));
    await Promise.all([old, ...junk].map(async (token) => present(token)));
    for (const token of junk) expect(await present(token)).toMatchObject(INVALID);
    expect(count("/jwks")).toBe(1);

    await provider.rotateKeys({ keepOld: true });
    await clock.advance(5_000);
    expect(await present(await provider.accessToken("alice", RESOURCE))).toMatchObject(ADMITTED);
    expect(await present(old)).toMatchObject(ADMITTED);
    expect(await present(await provider.sign(ALICE, { kid: undefined }))).toMatchObject(ADMITTED);
    expect(count("/jwks")).toBe(2);
  });

  test("a removed key stops working for a token in constant use, which never waits", async () => {
    const { provider, present, admit, clock } = await withProvider();
    const token = await provider.sign(ALICE);
    const caller = await admit(token);
    await provider.rotateKeys({ keepOld: false });
    await clock.advance(5 * MINUTE);
    expect(present(token)).toBe(caller);
    await until(async () => expect(await present(token)).toMatchObject(INVALID));
  });

  test("a removed key does not work even once after a quiet spell", async () => {
    const { provider, present, clock } = await withProvider();
    const token = await provider.sign(ALICE);
    expect(await present(token)).toMatchObject(ADMITTED);
    await provider.rotateKeys({ keepOld: false });
    await clock.advance(10 * MINUTE);
    expect(await present(token)).toMatchObject(INVALID);
  });

  test("in an outage the last keys serve, across a reload too, and the rest get 503", async () => {
    const { provider, present, clock, authenticator } = await withProvider();
    await present(await provider.sign(ALICE));
    provider.setDown(true);
    await clock.advance(24 * 60 * MINUTE);
    const known = await provider.sign(ALICE);
    expect(await present(known)).toMatchObject(ADMITTED);
    expect(await present(`${known.slice(0, -8)}AAAAAAAA`)).toMatchObject(INVALID);
    const reloaded = newAuthenticator(provider.issuer, {}, { clock, previous: authenticator });
    expect(await reloaded.present(known)).toMatchObject(ADMITTED);
    expect(await newAuthenticator(provider.issuer, {}, { clock }).present(known)).toMatchObject({
      status: 503,
    });

    await provider.rotateKeys({ keepOld: true });
    const unknown = await provider.sign(ALICE);
    expect(await present(unknown)).toMatchObject({ status: 503 });
    provider.setDown(false);
    await clock.advance(5_000);
    expect(await present(unknown)).toMatchObject(ADMITTED);
  });

  test("a provider that hangs holds up a known key's token only briefly", async () => {
    const keys: unknown = await (await fetch(`${shared.issuer}/jwks`)).json();
    let fetches = 0;
    const jwksUrl = await scriptedProvider(() => (++fetches === 1 ? keys : new Promise(() => {})));
    const { present, clock } = newAuthenticator(shared.issuer, { jwksUrl });
    const token = await shared.sign(ALICE);
    await present(token);
    await clock.advance(10 * MINUTE);
    const verdict = present(token);
    await until(() => expect(fetches).toBe(2));
    await clock.advance(2_000);
    expect(await verdict).toMatchObject(ADMITTED);
  });
});

describe("discovery", () => {
  async function discover(at: string, change: (origin: string) => object = () => ({})) {
    const { publicKey, privateKey } = await generateKeyPair("ES256");
    const keys = { keys: [await exportJWK(publicKey)] };
    const origin = await scriptedProvider((path, self) =>
      path === at
        ? { issuer: `${self}/tenant`, jwks_uri: `${self}/keys`, ...change(self) }
        : path === "/keys" && keys,
    );
    const { present, log } = newAuthenticator(`${origin}/tenant`);
    const jwt = new SignJWT({ ...ALICE, iss: `${origin}/tenant`, exp: NOW + 60, scope: "mcp" });
    return { verdict: await present(await jwt.setProtectedHeader({ alg: "ES256" }).sign(privateKey)), log };
  }

  test.each([
    "/tenant/.well-known/openid-configuration",
    "/.well-known/oauth-authorization-server/tenant",
    "/.well-known/openid-configuration/tenant",
  ])("finds %s", async (path) => expect((await discover(path)).verdict).toMatchObject(ADMITTED));

  test.each([
    ["final slash", (origin: string) => ({ issuer: `${origin}/tenant/` })],
    ["no jwks_uri", () => ({ jwks_uri: undefined })],
    ["not an https URL", () => ({ authorization_endpoint: "javascript:void(0)" })],
    ["not an https URL", () => ({ authorization_endpoint: "http://login.example.com/authorize" })],
  ])("admits no one and logs: %s", async (problem, change) => {
    const { verdict, log } = await discover("/tenant/.well-known/openid-configuration", change);
    expect(verdict).toMatchObject({ status: 503 });
    expect(log.lines).toEqual([expect.stringContaining(problem)]);
  });
});
