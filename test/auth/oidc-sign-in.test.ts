import { base64url } from "jose";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { PendingSignIn } from "../../src/auth/authenticator.js";
import type { OidcConfig } from "../../src/auth/oidc/config.js";
import { FakeClock } from "../kit/fake-clock.js";
import { GATEWAY_CLIENT, startIdentityProvider, type IdentityProvider } from "../kit/identity-provider.js";
import { scriptedProvider } from "../kit/net.js";
import { ALICE, newAuthenticator, RESOURCE, withProvider } from "./oidc-support.js";

const REDIRECT = "http://127.0.0.1:8420/callback";
let provider: IdentityProvider;

beforeAll(async () => {
  const accounts = { alice: { groups: ["eng"], email: "alice@example.com", oid: "object-1" } };
  provider = await startIdentityProvider({ accounts, clock: new FakeClock() });
});
afterAll(() => provider.close());

async function visit(settings: Partial<OidcConfig> = {}, login = "alice") {
  const setup = newAuthenticator(provider.issuer, { ...GATEWAY_CLIENT, ...settings });
  const signIn = setup.authenticator.browserSignIn!;
  const { url, pending } = await signIn.begin(REDIRECT);
  const callback = (await provider.signIn(url, login)).searchParams;
  const finish = (change: Partial<PendingSignIn> = {}) =>
    signIn.finish(REDIRECT, callback, { ...pending, ...change }).then(({ caller }) => caller);
  return { ...setup, callback, finish };
}

test.each([
  ["a confidential client", {}],
  ["a public client", { clientId: "host", clientSecret: undefined }],
])("through %s, a browser is the same caller as that person's token", async (_, settings) => {
  const { finish, admit, authenticator } = await visit({ ...settings, userClaim: "email" });
  const caller = await finish();
  expect(caller.id).toBe((await admit(await provider.accessToken("alice", RESOURCE))).id);
  expect(caller).toMatchObject({ groups: ["eng"], user: { name: "alice@example.com", token: undefined } });
  expect(authenticator.current(JSON.parse(JSON.stringify(caller)))).toEqual(caller);
  await expect(finish()).rejects.toThrow("invalid_grant");
});

test.each([
  ["oid", { sub: "differs-per-application", oid: "object-1" }],
  ["uid", { sub: "alice@example.com", uid: "alice" }],
])("with the subject in %s, both still agree", async (subjectClaim, claims) => {
  const { finish, admit } = await visit({ subjectClaim });
  expect((await finish()).id).toBe((await admit(await provider.sign({ ...ALICE, ...claims }))).id);
});

test.each([
  ["state", '"state"'],
  ["nonce", '"nonce"'],
  ["verifier", "invalid_grant"],
])("another sign-in's %s is refused", async (name, problem) => {
  const { finish } = await visit();
  await expect(finish({ [name]: "x".repeat(43) })).rejects.toThrow(problem);
});

test.each(["", "https://other.example.com"])("with iss=%j, the code is not used", async (iss) => {
  const { finish, callback } = await visit();
  callback.set("iss", iss);
  await expect(finish()).rejects.toThrow('"iss"');
  callback.set("iss", provider.issuer);
  expect(await finish()).toMatchObject({ authenticated: true });
});

test.each([
  ["access_denied", {}, ""],
  ["refused the gateway's credentials", { clientSecret: "wrong" }, "alice"],
])("says what went wrong: %s", async (problem, settings, login) => {
  await expect((await visit(settings, login)).finish()).rejects.toThrow(problem);
});

test("says that the provider is down", async () => {
  const { provider: own, authenticator } = await withProvider(GATEWAY_CLIENT);
  own.setDown(true);
  await expect(authenticator.browserSignIn?.begin(REDIRECT)).rejects.toThrow("metadata could not be fetched");
});

/** A provider that sends no `iss` with its answers, and the paths that it was asked for. */
async function bareProvider(metadata: object = {}) {
  const asked: string[] = [];
  const issuer = await scriptedProvider((path, origin) => {
    asked.push(path);
    const endpoints = { authorization_endpoint: `${origin}/auth`, token_endpoint: `${origin}/token` };
    return { issuer: origin, ...endpoints, ...metadata };
  });
  return { issuer, asked };
}

test("a code is not taken to an issuer that a reload has put in the place of its own", async () => {
  const { pending } = await newAuthenticator(
    provider.issuer,
    GATEWAY_CLIENT,
  ).authenticator.browserSignIn!.begin(REDIRECT);
  const { issuer, asked } = await bareProvider();
  const signIn = newAuthenticator(issuer, GATEWAY_CLIENT).authenticator.browserSignIn!;
  const callback = new URLSearchParams({ code: "code", state: pending.state });
  await expect(signIn.finish(REDIRECT, callback, pending)).rejects.toThrow("another identity provider");
  expect(asked).not.toContain("/token");
});

test.each([[undefined], [["plain"]]])(
  "with the PKCE methods %j, a client needs a secret",
  async (methods) => {
    const { issuer } = await bareProvider({ code_challenge_methods_supported: methods });
    const begin = (settings: Partial<OidcConfig>) =>
      newAuthenticator(issuer, settings).authenticator.browserSignIn!.begin(REDIRECT);
    await expect(begin({ clientId: "host" })).rejects.toThrow("PKCE");
    const { url, pending } = await begin(GATEWAY_CLIENT);
    expect(Object.fromEntries(new URL(url).searchParams)).toMatchObject({
      code_challenge_method: "S256",
      nonce: pending.nonce,
    });
  },
);

test.each([
  ["signed in", {}, {}],
  ['"iss"', { iss: "https://other.example.com" }, {}],
  ['"aud"', { aud: "another-client" }, {}],
  ['"aud"', { aud: [GATEWAY_CLIENT.clientId, "another-client"] }, {}],
  ['"azp"', { aud: [GATEWAY_CLIENT.clientId, "another-client"], azp: "another-client" }, {}],
  ['"exp"', { exp: 1 }, {}],
  ['"nonce"', { nonce: undefined }, {}],
  ['"sub"', {}, { sub: "bob" }],
])("%s, for an ID token with %j and UserInfo with %j", async (verdict, ofToken, ofUser) => {
  let claims = {};
  const issuer = await scriptedProvider((path, origin) => {
    if (path === "/user") return { sub: "alice", ...ofUser };
    const parts = [{ alg: "RS256" }, claims, "signature"].map((part) =>
      base64url.encode(JSON.stringify(part)),
    );
    if (path === "/token") return { access_token: "a", token_type: "Bearer", id_token: parts.join(".") };
    const endpoints = { token_endpoint: `${origin}/token`, userinfo_endpoint: `${origin}/user` };
    return { issuer: origin, authorization_endpoint: `${origin}/auth`, ...endpoints };
  });
  const { authenticator, clock } = newAuthenticator(issuer, GATEWAY_CLIENT);
  const signIn = authenticator.browserSignIn!;
  const { pending } = await signIn.begin(REDIRECT);
  const [iat, aud] = [clock.now() / 1000, GATEWAY_CLIENT.clientId];
  claims = { iss: issuer, sub: "alice", aud, iat, exp: iat + 60, nonce: pending.nonce, ...ofToken };
  const callback = new URLSearchParams({ code: "code", state: pending.state });
  expect(await signIn.finish(REDIRECT, callback, pending).then(() => "signed in", String)).toContain(verdict);
});

test("needs a client", () =>
  expect(newAuthenticator(provider.issuer).authenticator.browserSignIn).toBeUndefined());

test("a client that registered itself can sign a person in", async () => {
  const response = await fetch(`${provider.issuer}/reg`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ redirect_uris: [REDIRECT], token_endpoint_auth_method: "none" }),
  });
  const { client_id: clientId } = (await response.json()) as { client_id: string };
  const { finish } = await visit({ clientId, clientSecret: undefined });
  expect(await finish()).toMatchObject({ groups: ["eng"] });
});
