import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import express from "express";
import type { Page } from "playwright-core";
import request from "supertest";
import { expect, onTestFinished, test } from "vitest";
import { accountRoutes } from "../../src/admin/accounts/routes.js";
import { html } from "../../src/admin/browser/html.js";
import { BrowserSessions } from "../../src/admin/browser/sessions.js";
import { signInRoutes } from "../../src/admin/browser/sign-in.js";
import { Authenticator } from "../../src/auth/authenticator.js";
import type { AuthConfig } from "../../src/auth/config.js";
import { ANONYMOUS, type Caller } from "../../src/protocol/caller.js";
import { configOf, keyHolder, startCredentials, whose } from "../auth/upstream-rig.js";
import { sharedBrowser } from "../kit/browser.js";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH } from "../kit/gateway.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";

const alice = keyHolder("alice");
const browser = sharedBrowser();

async function startSite(auth: object | undefined, clock = new FakeClock()) {
  const app = express();
  const listener = app.listen(0, "127.0.0.1");
  onTestFinished(() => listener.close().closeAllConnections());
  await once(listener, "listening");
  const origin = `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
  const [rig, crm] = [await startCredentials({ baseUrl: () => origin, clock }), await startOAuthUpstream()];
  const personal = { url: crm.upstream.url, credentials: { type: "token" } };
  const config = configOf({ mcpServers: { crm: crm.config, wiki: personal, payroll: personal }, auth });
  const options = { ...rig, fetch: rig.fetchFor({ proxy: false, ca: undefined }) };
  const authenticatorOf = (settings: unknown) => new Authenticator(settings as AuthConfig, options);
  const state = {
    authenticator: auth && authenticatorOf(config.auth),
    isOpen: false,
    origins: new Set<unknown>(),
  };
  const sessions = new BrowserSessions({
    ...rig,
    authenticator: () => state.authenticator,
    isOpen: () => state.isOpen,
  });
  app.use(({ method, headers }, _response, next) => {
    if (method === "POST") state.origins.add(headers.origin);
    next();
  });
  app.use(sessions.router, signInRoutes(sessions));
  app.get("/me", (request, response) => void response.json(sessions.callerOf(request)));
  app.use(
    accountRoutes({
      ...rig,
      sessions,
      servers: () => config.servers,
      mayUse: (_, name) => name !== "payroll",
      frameFor: () => ({}),
      refusesToken: async () => false,
    }),
  );
  const credentialOf = (index: number, caller: Caller) =>
    rig.credentials.sourceFor(config.servers[index]!)!.for(caller);
  return { ...rig, origin, crm, state, authenticatorOf, credentialOf };
}

async function open(url: string): Promise<Page> {
  const page = await (await browser()).newPage();
  onTestFinished(() => page.close());
  await page.goto(url);
  return page;
}

async function submit(page: Page, label: string, value: string): Promise<void> {
  await page.getByLabel(label).fill(value);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
}

const shows = (page: Page, heading: string) => page.getByRole("heading", { name: heading }).waitFor();

test("a link is refused to Bob, connects Alice, and she can remove the account", async () => {
  const { credentials, crm, origin, state, credentialOf } = await startSite(AUTH);
  const page = await open(credentials.linkFor("crm", alice));
  await submit(page, "API key", "wrong");
  expect(await page.getByRole("alert").innerText()).toContain("not valid");
  await submit(page, "API key", "bob-key");
  await shows(page, "This link is for someone else");
  await page.getByRole("button", { name: "Sign in as someone else" }).click();
  await submit(page, "API key", "alice-key");
  await page.getByRole("button", { name: "Continue to crm" }).click();
  await submit(page, "Name", "alice");
  await shows(page, "Connected to crm");
  expect(await whose(crm, credentialOf(0, alice))).toBe("alice");
  expect((await page.reload())!.status()).toBe(200);

  await page.goto(`${origin}/accounts`);
  expect(await page.locator("h2").allInnerTexts()).toEqual(["crm Connected", "wiki"]);
  await page.getByRole("link", { name: "Remove crm" }).click();
  await page.getByRole("button", { name: "Remove" }).click();
  await page.getByText("has been revoked").waitFor();
  expect(await whose(crm, credentialOf(0, alice))).toBe("needs_account");
  expect([...state.origins]).toEqual([origin]);
});

test("with no auth a token needs no sign-in, but still the session's own form", async () => {
  const { credentials, origin, credentialOf, state } = await startSite(undefined);
  const page = await open(credentials.linkFor("wiki", ANONYMOUS));
  const foreign = await (await open(page.url())).locator("[name=csrf]").inputValue();
  for (const csrf of ["", foreign])
    expect((await page.request.post(page.url(), { form: { csrf, token: "forged" } })).status()).toBe(403);
  await submit(page, "Personal token", "pasted");
  await shows(page, "Connected to wiki");
  expect(await credentialOf(1, ANONYMOUS)).toMatchObject({ headers: { authorization: "Bearer pasted" } });
  for (const name of ["payroll", "absent", "%ff"])
    await request(origin).get(`/accounts/${name}/connect`).expect(404);
  await request(origin)
    .get("/accounts")
    .expect("content-security-policy", /^default-src 'none'.*frame-ancestors 'none'; form-action 'self'$/)
    .expect("cache-control", "no-store");
  const documentUrl = `${origin}/accounts/crm/client.json`;
  expect((await request(origin).get("/accounts/crm/client.json")).body).toMatchObject({
    client_id: documentUrl,
    redirect_uris: [`${origin}/accounts/crm/callback`],
  });
  state.isOpen = true;
  for (const path of ["/accounts", "/sign-in"]) await request(origin).get(path).expect(404);
});

test("a session leads nowhere else, and ends with time or with its key", async () => {
  const { origin, clock, state, authenticatorOf } = await startSite(AUTH);
  const page = await open(`${origin}/accounts`);
  await submit(page, "API key", "alice-key");
  const destination = async (path: string) =>
    (await page.request.get(origin + path, { maxRedirects: 0 })).headers().location;
  for (const next of ["//other.test", "/\\other.test", "/\t/other.test", "https://other.test"])
    expect(await destination(`/sign-in?next=${encodeURIComponent(next)}`)).toBe("/me");
  await clock.advance(8 * 3_600_000);
  await page.reload();
  await submit(page, "API key", "alice-key");
  expect(await destination("/accounts")).toBeUndefined();
  state.authenticator = authenticatorOf({ keys: [{ name: "alice", key: "changed", groups: [] }] });
  expect(await destination("/accounts")).toContain("/sign-in");
});

test("a person with 200 groups signs in at the identity provider, and gets a small cookie", async () => {
  const [groups, clock] = [Array.from({ length: 200 }, () => randomUUID()), new FakeClock()];
  const provider = await startIdentityProvider({ accounts: { ann: { groups } }, clock });
  const { origin } = await startSite(
    { oidc: { issuer: provider.issuer, audience: "gateway", ...GATEWAY_CLIENT } },
    clock,
  );
  const page = await open(`${origin}/accounts`);
  await page.getByRole("link", { name: "Sign in with your organisation" }).click();
  await submit(page, "Login", "ann");
  await shows(page, "Your accounts");
  expect(await (await page.request.get(`${origin}/me`)).json()).toMatchObject({
    groups,
    user: { subject: "ann" },
  });
  const cookies = (await page.context().cookies()).filter(({ name }) => name.startsWith("manifold"));
  expect(cookies).toMatchObject([{ httpOnly: true, sameSite: "Lax" }]);
  expect(cookies[0]!.value.length).toBeLessThan(1000);
});

test("html escapes everything but its own results", () => {
  expect(html`${[`<b a="'">&`, html`<br />`, false, undefined, 0]}`.text).toBe(
    "&#60;b a=&#34;&#39;&#34;&#62;&#38;<br />0",
  );
});

test("a copy of a cookie stops working when its browser signs out", async () => {
  const { origin } = await startSite(AUTH);
  const page = await open(`${origin}/accounts`);
  await submit(page, "API key", "alice-key");
  await shows(page, "Your accounts");
  const cookie = (await page.context().cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
  const withCopy = async () => (await request(origin).get("/me").set({ cookie })).text;
  expect(await withCopy()).toContain("key:alice");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.waitForURL(/sign-in/);
  expect(await withCopy()).toBe("");
});
