import { expect, test } from "vitest";
import { GATEWAY_CLIENT } from "../kit/identity-provider.js";
import { scriptedProvider } from "../kit/net.js";
import { ALICE, newAuthenticator, RESOURCE, withProvider } from "./oidc-support.js";

const INTROSPECTION = "/token/introspection";
const opaque = (settings = {}) =>
  withProvider(
    { ...GATEWAY_CLIENT, ...settings },
    { format: "opaque", accounts: { alice: { groups: ["eng"] } } },
  );

test("an opaque token is asked about once a minute, and a revoked one then stops working", async () => {
  const { provider, present, admit, clock, count } = await opaque();
  const token = await provider.accessToken("alice", RESOURCE);
  const [caller, other] = await Promise.all([admit(token), admit(token)]);
  expect(caller).toMatchObject({
    id: `user:${provider.issuer} alice`,
    groups: ["eng"],
    user: { scopes: ["mcp"] },
  });
  expect(other).toBe(caller);
  expect(present(token)).toBe(caller);
  expect(await present(token, "https://other.example.com")).toMatchObject({ status: 401 });
  expect(count(INTROSPECTION)).toBe(1);

  await clock.advance(60_000);
  expect(await present(token)).toBe(caller);
  await provider.revoke(token);
  await clock.advance(60_000);
  expect(await present(token)).toMatchObject({ status: 401 });
  expect(await present(token)).toMatchObject({ status: 401 });
  expect(count(INTROSPECTION)).toBe(3);
});

test("a client's own token names the client", async () => {
  const { provider, present } = await opaque();
  expect(await present(await provider.clientToken(RESOURCE))).toMatchObject({ user: { subject: "robot" } });
});

test("junk cannot flood the provider, nor lock out a token in use", async () => {
  const { provider, present, admit, clock, count } = await opaque();
  const token = await provider.accessToken("alice", RESOURCE);
  const caller = await admit(token);
  await clock.advance(60_000);
  const verdicts = await Promise.all(
    Array.from({ length: 300 }, async (_, index) => present(`junk-${index}`)),
  );
  expect(verdicts.filter((verdict) => "status" in verdict && verdict.status === 503)).toHaveLength(200);
  expect(count(INTROSPECTION)).toBe(101);
  expect(await present(token)).toBe(caller);
});

test("an outage lets no one in", async () => {
  const { provider, present, clock, log } = await opaque();
  const token = await provider.accessToken("alice", RESOURCE);
  await present(token);
  provider.setDown(true);
  await clock.advance(60_000);
  expect(await present(token)).toMatchObject({ status: 503 });
  expect(log.lines.join()).not.toContain(token);
  provider.setDown(false);
  await clock.advance(5_000);
  expect(await present(token)).toMatchObject({ authenticated: true });
});

test.each([
  ["a wrong secret is the gateway's fault", "wrong", 503],
  ["without a secret nothing is asked", undefined, 401],
])("%s", async (_, clientSecret, status) => {
  const { provider, present } = await opaque({ clientSecret });
  expect(await present(await provider.accessToken("alice", RESOURCE))).toMatchObject({ status });
});

test("API keys and JWTs are not sent to the provider", async () => {
  const asked: unknown[] = [];
  const introspectionUrl = await scriptedProvider((_path, _origin, body) => {
    asked.push(new URLSearchParams(body).get("token"));
    return { active: false };
  });
  const keys = [{ name: "ci", key: "ci-key", groups: [] }];
  const settings = { ...GATEWAY_CLIENT, introspectionUrl };
  const { authenticator, present } = newAuthenticator(introspectionUrl, settings, { keys });
  expect(present("ci-key")).toMatchObject({ id: "key:ci" });
  await authenticator.identify({ "x-api-key": "wrong" }, () => []);
  await authenticator.identify({ "x-api-key": "wrong", authorization: "Bearer wrong" }, () => []);
  await present("mfk_removed");
  await present("e30.e30.");
  await present("marker");
  expect(asked).toEqual(["marker"]);
});

test.each([
  [{}, { authenticated: true }],
  [{ aud: undefined }, { status: 401 }],
  [{ iss: "https://other.example.com" }, { status: 401 }],
  [{ exp: 1 }, { status: 401 }],
  [{ sub: undefined }, { status: 401 }],
  [{ token_type: "refresh_token" }, { status: 401 }],
  [{ token_type: "bearer", token_use: "access_token" }, { authenticated: true }],
  [{ token_type: "Bearer", token_use: "refresh_token" }, { status: 401 }],
  [{ typ: "Offline" }, { status: 401 }],
  [{ token_type: "DPoP" }, { status: 401 }],
  [{ active: "false" }, { status: 503 }],
])("an answer with %j gives %j", async (change, expected) => {
  const introspectionUrl = await scriptedProvider(() => ({ active: true, ...ALICE, ...change }));
  const { present } = newAuthenticator(introspectionUrl, { ...GATEWAY_CLIENT, introspectionUrl });
  expect(await present("opaque")).toMatchObject(expected);
});

test("an answer is not relied on past its expiry", async () => {
  let active = true;
  const introspectionUrl = await scriptedProvider(() => ({ active, sub: "alice", aud: RESOURCE, exp }));
  const settings = { ...GATEWAY_CLIENT, introspectionUrl };
  const { present, admit, clock, authenticator } = newAuthenticator(introspectionUrl, settings);
  const exp: number = Math.floor(clock.now() / 1000) + 10;
  const caller = await admit("opaque");
  expect(authenticator.current(caller)).toBe(caller);
  active = false;
  await clock.advance(10_000);
  expect(authenticator.current(caller)).toBeUndefined();
  expect(await present("opaque")).toMatchObject({ status: 401 });
});

test("people who are named only by username do not share their client's identity", async () => {
  const introspectionUrl = await scriptedProvider((_path, _origin, body) => {
    const username = new URLSearchParams(body).get("token");
    return { active: true, client_id: "host", username, aud: RESOURCE };
  });
  const { present } = newAuthenticator(introspectionUrl, { ...GATEWAY_CLIENT, introspectionUrl });
  for (const subject of ["alice", "bob"]) expect(await present(subject)).toMatchObject({ user: { subject } });
});
