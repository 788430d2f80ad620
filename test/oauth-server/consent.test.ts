import { expect, test } from "vitest";
import { MINUTE } from "../kit/fake-clock.js";
import { FormBrowser, HOST_REDIRECT, OAuthHost } from "../kit/oauth-host.js";
import { ALICE, INVALID_GRANT, withKeys, withProvider } from "./support.js";

const ELSEWHERE = "https://other.example.com/back";

test("a second client cannot ride on the first one's consent", async () => {
  const { origin, host, ann, idp } = await withProvider();
  const browser = new FormBrowser();
  const first = await browser.allow(host.authorizationUrl(), ann);
  const second = await OAuthHost.register(origin, { redirect_uris: [ELSEWHERE] });

  // The same browser is asked again, and nothing sends it to the provider.
  const page = await browser.open(second.authorizationUrl({ prompt: "none" }));
  expect(page).toMatchObject({ status: 200, location: null, text: expect.stringContaining(ELSEWHERE) });
  expect(page.headers.getSetCookie()).toEqual([]);
  expect(page.headers.get("content-security-policy")).toContain("frame-ancestors 'none'");

  // Consent given in another browser does not count in this one.
  const other = new FormBrowser();
  const toProvider = (await other.consent(second.authorizationUrl())).location!;
  expect(await browser.open(await idp.signIn(toProvider, "ann"))).toMatchObject({
    status: 400,
    location: null,
  });

  // Nor can another browser's form be posted from this one, with either's CSRF token.
  const { fields } = await other.open(second.authorizationUrl());
  const post = (form: typeof fields) =>
    browser.open(`${origin}/oauth/authorize`, { ...form, decision: "allow" });
  expect(await post(fields)).toMatchObject({ status: 403, location: null });
  expect(await post({ ...fields, csrf: page.fields.csrf })).toMatchObject({ status: 400, location: null });

  // Nor is the first one's code or refresh token any use to it.
  const code = first.searchParams.get("code")!;
  const stolen = { code_verifier: host.verifier, redirect_uri: HOST_REDIRECT };
  expect(await second.redeem(code, stolen)).toMatchObject(INVALID_GRANT);
  expect(await second.refresh((await host.redeem(code)).body.refresh_token)).toMatchObject(INVALID_GRANT);
});

test("two hosts sign in side by side in one browser, and each callback works once", async () => {
  const { origin, host, idp } = await withProvider();
  const hosts = [host, await OAuthHost.register(origin)];
  const browser = new FormBrowser();
  const callbacks: URL[] = [];
  for (const each of hosts)
    callbacks.push(await idp.signIn((await browser.consent(each.authorizationUrl())).location!, "ann"));
  for (const [index, callback] of callbacks.entries()) {
    const code = new URL((await browser.open(callback)).location!).searchParams.get("code")!;
    expect((await hosts[index]!.redeem(code)).status).toBe(200);
    expect((await browser.open(callback)).status).toBe(400);
  }
});

test("a redirect URI that was not registered gets no answer", async () => {
  const { host } = await withKeys();
  for (const redirect_uri of [
    ELSEWHERE,
    `${HOST_REDIRECT}/more`,
    `${HOST_REDIRECT}?x=1`,
    "http://localhost:4567/callback",
    "http://127.0.0.1:4567@other.example.com/callback",
  ]) {
    const page = await new FormBrowser().open(host.authorizationUrl({ redirect_uri }));
    expect(page).toMatchObject({
      status: 400,
      location: null,
      text: expect.stringContaining("not one that"),
    });
  }
});

test.each([
  [{ code_challenge: undefined }, "invalid_request"],
  [{ code_challenge_method: "plain" }, "invalid_request"],
  [{ code_challenge_method: undefined }, "invalid_request"],
  [{ response_type: "token" }, "unsupported_response_type"],
  [{ resource: "https://other.example.com/mcp" }, "invalid_target"],
])("%o is refused with %s, and only loopback is redirected to", async (change, error) => {
  const { origin, host } = await withKeys();
  const { location } = await new FormBrowser().open(host.authorizationUrl(change));
  expect(Object.fromEntries(new URL(location!).searchParams)).toMatchObject({
    error,
    state: "the state",
    iss: origin,
  });

  const site = await OAuthHost.register(origin, { redirect_uris: [ELSEWHERE] });
  const page = await new FormBrowser().open(site.authorizationUrl(change));
  expect(page).toMatchObject({
    status: 400,
    location: null,
    text: expect.stringContaining(`error=${error}`),
  });
});

test("Deny, a wrong key and a page left too long give no code", async () => {
  const { origin, host, clock } = await withKeys();
  const browser = new FormBrowser();
  const denied = await browser.consent(host.authorizationUrl(), { ...ALICE, decision: "deny" });
  expect(denied.location).toContain("?error=access_denied");
  for (const key of ["", "wrong", (await host.signIn(ALICE)).access_token])
    expect(await browser.consent(host.authorizationUrl(), { key })).toMatchObject({
      status: 403,
      location: null,
    });

  const { fields } = await browser.open(host.authorizationUrl());
  await clock.advance(10 * MINUTE);
  const late = await browser.open(`${origin}/oauth/authorize`, { ...fields, ...ALICE });
  expect(late).toMatchObject({ status: 400, location: null });
});

test("a browser that has signed in by a key is not asked for it again", async () => {
  const { origin, host, callerOf } = await withKeys();
  const browser = new FormBrowser();
  await browser.open(`${origin}/sign-in`, {
    ...(await browser.open(`${origin}/sign-in`)).fields,
    key: "bob-key",
  });
  const code = new URL((await browser.consent(host.authorizationUrl())).location!).searchParams.get("code")!;
  expect((await callerOf((await host.redeem(code)).body.access_token)).id).toBe("key:bob");
});

test("the longest request that is taken fits in a cookie", async () => {
  const { origin } = await withProvider();
  const redirect_uris = [`https://host.example.com/${"x".repeat(487)}`];
  const host = await OAuthHost.register(origin, { client_name: "😀".repeat(200), redirect_uris });
  const asked = { state: "s".repeat(1024), resource: `${origin}/mcp/${"n".repeat(128)}` };
  const { headers } = await new FormBrowser().consent(host.authorizationUrl(asked));
  expect(headers.getSetCookie()[0]!.length).toBeLessThan(4096);
  expect((await new FormBrowser().open(host.authorizationUrl({ state: "s".repeat(1025) }))).status).toBe(400);
});
