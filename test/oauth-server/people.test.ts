import { expect, test } from "vitest";
import { HOUR, MINUTE } from "../kit/fake-clock.js";
import { FormBrowser } from "../kit/oauth-host.js";
import { INVALID_GRANT, statusOf, withProvider } from "./support.js";

test("a person is the same caller by the gateway's token and by the provider's", async () => {
  const { url, host, ann, idp, callerOf } = await withProvider({ oidc: { scopes: ["mcp"] } });
  const { access_token } = await host.signIn(ann);
  const expected = { id: `user:${idp.issuer} ann`, groups: ["eng"], scopes: expect.arrayContaining(["mcp"]) };
  for (const token of [access_token, await idp.accessToken("ann", url)])
    expect(await callerOf(token)).toMatchObject(expected);
  expect((await callerOf("alice-key")).id).toBe("key:alice");

  expect(await statusOf(url, `${access_token}x`)).toBe(401);
  expect(idp.requests).not.toContain("POST /token/introspection");
});

test("the scopes that rules match come from the provider, not from the host", async () => {
  const access = [{ who: ["scope:admin"], allow: ["s/*"] }];
  const provider = { scopes: ["mcp", "admin"] };
  const { origin, host, ann, config, oidc, reconfigure } = await withProvider({
    provider,
    settings: { access },
  });
  const reachesServer = async () => {
    const { access_token } = await host.signIn(ann, { scope: "admin", resource: undefined });
    return (await statusOf(`${origin}/mcp/s`, access_token)) === 200;
  };
  expect(await reachesServer()).toBe(false);
  reconfigure({ ...config, auth: { oauthServer: true, oidc: { ...oidc, scopes: ["admin"] } } });
  expect(await reachesServer()).toBe(true);

  reconfigure({
    ...config,
    auth: { oauthServer: true, oidc: { ...oidc, requiredScopes: ["unknown"] } },
  });
  await expect(host.signIn(ann)).rejects.toThrow("did not grant you a scope");
});

test("a refresh brings the groups that a person has now", async () => {
  const { host, ann, accounts, callerOf } = await withProvider();
  const { refresh_token } = await host.signIn(ann);
  accounts.ann!.groups = ["ops"];
  expect((await callerOf((await host.refresh(refresh_token)).body.access_token)).groups).toEqual(["ops"]);
});

test("a person who is disabled at the provider is out within 15 minutes, on every host", async () => {
  const { url, host, ann, ben, idp, clock } = await withProvider();
  const [one, other, bens] = [await host.signIn(ann), await host.signIn(ann), await host.signIn(ben)];
  idp.disable("ann");
  expect(await host.refresh(one.refresh_token)).toMatchObject(INVALID_GRANT);
  expect(await statusOf(url, other.access_token)).toBe(401);
  expect(await host.refresh(other.refresh_token)).toMatchObject(INVALID_GRANT);

  idp.disable("ben");
  expect(await statusOf(url, bens.access_token)).toBe(200);
  await clock.advance(15 * MINUTE);
  expect(await statusOf(url, bens.access_token)).toBe(401);
  expect(await host.refresh(bens.refresh_token)).toMatchObject(INVALID_GRANT);
});

test("an outage of the provider, or a wrong client secret, signs nobody out for good", async () => {
  const { url, host, ann, idp, clock, config, oidc, reconfigure } = await withProvider();
  const { access_token, refresh_token } = await host.signIn(ann);
  const unavailable = { status: 503, body: { error: "temporarily_unavailable" } };
  idp.setDown(true);
  expect(await statusOf(url, access_token)).toBe(200);
  await clock.advance(HOUR);
  expect(await host.refresh(refresh_token)).toMatchObject(unavailable);

  idp.setDown(false);
  reconfigure({
    ...config,
    auth: { oauthServer: true, oidc: { ...oidc, clientSecret: "a wrong secret" } },
  });
  expect(await host.refresh(refresh_token)).toMatchObject(unavailable);

  reconfigure(config);
  await clock.advance(MINUTE);
  expect(await statusOf(url, (await host.refresh(refresh_token)).body.access_token)).toBe(200);
});

test("where the provider gives no refresh token, a sign-in lasts eight hours", async () => {
  const { url, host, ann, clock } = await withProvider({ provider: { refreshTokens: "none" } });
  const { refresh_token } = await host.signIn(ann);
  clock.shiftDate(8 * HOUR - MINUTE);
  // A later sign-in does not prolong this one.
  await host.signIn(ann);
  const { body } = await host.refresh(refresh_token);
  expect([body.expires_in, await statusOf(url, body.access_token)]).toEqual([60, 200]);
  clock.shiftDate(MINUTE);
  expect(await statusOf(url, body.access_token)).toBe(401);
  expect(await host.refresh(body.refresh_token)).toMatchObject(INVALID_GRANT);
});

test("requireClaims holds for a host's sign-in, a browser's, and the provider's own token", async () => {
  const requireClaims = { hd: "example.com", groups: ["eng", "ops"] };
  const { origin, url, host, ann, ben, idp, accounts, logs } = await withProvider({
    oidc: { requireClaims },
  });
  await expect(host.signIn(ben)).rejects.toThrow("not among those that may use the gateway");
  expect(logs).toContainEqual(expect.objectContaining({ claim: "groups", expected: ["eng", "ops"] }));
  const { refresh_token } = await host.signIn(ann);

  for (const [login, ofToken, ofBrowser] of [
    ["ann", 200, 303],
    ["ben", 401, 403],
    ["nobody", 401, 403],
  ] as const) {
    expect(await statusOf(url, await idp.accessToken(login, url))).toBe(ofToken);
    const browser = new FormBrowser();
    const { location } = await browser.open(`${origin}/sign-in/start`);
    expect((await browser.open(await idp.signIn(location!, login))).status).toBe(ofBrowser);
  }

  accounts.ann!.groups = ["alumni"];
  expect(await host.refresh(refresh_token)).toMatchObject(INVALID_GRANT);
});

test("an address that the provider has not verified does not meet requireClaims", async () => {
  const email = "ann@example.com";
  const { url, idp } = await withProvider({ oidc: { requireClaims: { email } } });
  const statusWith = async (email_verified: boolean) =>
    statusOf(url, await idp.sign({ sub: "ann", aud: url, email, email_verified }));
  expect([await statusWith(true), await statusWith(false)]).toEqual([200, 401]);
});

test("new requireClaims apply at that reload, and those who meet them need not sign in again", async () => {
  const { url, host, ann, ben, config, oidc, reconfigure } = await withProvider();
  const [anns, bens] = [await host.signIn(ann), await host.signIn(ben)];
  const requireClaims = { hd: "example.com" };
  reconfigure({ ...config, auth: { oauthServer: true, oidc: { ...oidc, requireClaims } } });
  expect(await statusOf(url, bens.access_token)).toBe(401);
  expect(await host.refresh(bens.refresh_token)).toMatchObject(INVALID_GRANT);
  expect(await statusOf(url, (await host.refresh(anns.refresh_token)).body.access_token)).toBe(200);
});

test("a person in 500 groups has them all, and a token that fits in any header", async () => {
  const { host, ann, accounts, callerOf } = await withProvider();
  const groups = Array.from({ length: 500 }, () => crypto.randomUUID());
  accounts.ann!.groups = groups;
  const { access_token } = await host.signIn(ann);
  expect(access_token.length).toBeLessThan(1024);
  expect((await callerOf(access_token)).groups).toEqual(groups);
});

test("one person's refreshes cost the provider at most 20 requests a minute", async () => {
  const { host, ann, idp } = await withProvider();
  let { refresh_token } = await host.signIn(ann);
  idp.requests.length = 0;
  for (let count = 0; count < 30; count++) ({ refresh_token } = (await host.refresh(refresh_token)).body);
  expect(refresh_token).toMatch(/\.31\./);
  expect(idp.requests.filter((line) => line === "POST /token")).toHaveLength(20);
});

test("a provider's token for another audience is told which one it needs", async () => {
  const { url, idp } = await withProvider();
  const authorization = `Bearer ${await idp.sign({ sub: "ann", aud: "https://other.example.com" })}`;
  expect(await (await fetch(url, { headers: { authorization } })).text()).toContain(`(aud) must be ${url}"`);
});
