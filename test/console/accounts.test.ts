import { expect, test } from "vitest";
import { follow, linkFor } from "../credentials/support.js";
import { runGateway } from "../kit/gateway.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { startReplicas } from "../replicas/support.js";
import { AUTH, press, shows, useBrowser } from "./support.js";

const open = useBrowser();

test("as localhost an account is connected and reconnected, reloads tell the truth, and removal revokes all", async () => {
  const crm = await startOAuthUpstream();
  const login = Object.assign(crm.authorizationServer, { person: "ann" });
  const { port } = await runGateway({ mcpServers: { crm: crm.config } });
  const page = await open(`http://localhost:${port}/me`);
  for (const name of ["Connect crm", "Reconnect crm"]) {
    await page.getByRole("link", { name }).click();
    await press(page, "Continue to crm");
    await shows(page, "Connected to crm");
    await page.reload();
    await shows(page, "Connected to crm");
    await page.getByRole("link", { name: "Your accounts" }).click();
  }
  await page.getByRole("link", { name: "Remove crm" }).click();
  await shows(page, "Remove your account on crm?");
  expect(login.refreshTokens.size).toBe(2);
  await press(page, "Remove");
  await shows(page, "has been revoked");
  expect(login.refreshTokens.size).toBe(0);
  await page.reload();
  await shows(page, "Removed crm");
});

test.each(["modern", "legacy"] as const)("a token that a %s server refuses replaces nothing", async (era) => {
  const crm = await startOAuthUpstream(era);
  crm.authorizationServer.accessTokens.set("right", { person: "bob", scopes: [] });
  const mcpServers = { crm: { ...crm.config, credentials: { type: "token" } } };
  const { origin } = await runGateway({ mcpServers, auth: AUTH });
  const page = await open(`${origin}/accounts/crm/connect`, { key: "bob-key", expected: /status of 400/ });
  for (const [token, answer] of [
    ["right", "Connected to crm"],
    ["wrong", "crm does not accept that token"],
  ] as const) {
    await page.goto(`${origin}/accounts/crm/connect`);
    await page.getByLabel("Personal token").fill(token);
    await press(page, "Connect");
    await shows(page, answer);
  }
  await page.goto(`${origin}/accounts/crm/status`);
  await shows(page, "Connected to crm");
});

test("a bare sign-in leads to Connect, which tells a caller without rights so; two tabs sign out", async () => {
  const mcpServers = { docs: (await startUpstream("modern")).config };
  const { origin } = await runGateway({
    mcpServers,
    auth: AUTH,
    access: [{ who: ["key:alice"], allow: ["*"] }],
  });
  const page = await open(`${origin}/sign-in`, { key: "bob-key" });
  expect(page.url()).toBe(`${origin}/me`);
  await shows(page, "You may not use any server yet");
  const second = await page.context().newPage();
  await second.goto(`${origin}/accounts`);
  await second.getByRole("navigation", { name: "Pages" }).waitFor();
  for (const tab of [page, second]) {
    await press(tab, "Sign out");
    await tab.getByRole("heading", { name: "Sign in" }).waitFor();
  }
});

test("reloading after making a key makes no second one", async () => {
  const mcpServers = { docs: (await startUpstream("modern")).config };
  const { origin } = await runGateway({ mcpServers, auth: { ...AUTH, personalKeys: { who: ["*"] } } });
  const page = await open(`${origin}/me/sign-ins`, { key: "bob-key" });
  await page.locator("[name=name]").fill("laptop");
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  await shows(page, /mfp_/);
  expect((await page.reload())!.request().method()).toBe("GET");
  expect(await page.locator(".rows > li").count()).toBe(1);
});

test("with OIDC and two replicas: localhost, signing in as someone else, and a store that stops", async () => {
  const provider = await startIdentityProvider({ accounts: { ann: { groups: ["platform"] }, bob: {} } });
  const oidc = { issuer: provider.issuer, audience: "gateway", ...GATEWAY_CLIENT };
  const mcpServers = { docs: (await startUpstream("modern")).config };
  const { replicas, redis } = await startReplicas({ mcpServers, auth: { oidc, admins: AUTH.admins } }, 2);
  const page = await open(`http://localhost:${replicas[1]!.port}/admin`, {
    expected: /status of (40[34]|503)/,
  });
  const signIn = async (login: string) => {
    await page.getByRole("link", { name: "Sign in with your organisation" }).click();
    await page.getByLabel("Login").fill(login);
    await page.keyboard.press("Enter");
  };
  await signIn("bob");
  await press(page, "Sign in as someone else");
  await signIn("ann");
  await shows(page, "● Live");

  await redis.stop();
  await page.getByRole("alert").getByText("The store is unavailable.").waitFor();
  await page.reload();
  await page.getByRole("heading", { name: "The store is unavailable" }).waitFor();
  await redis.start();
  await expect.poll(async () => (await page.reload())!.status(), { timeout: 15_000 }).toBe(200);
  await shows(page, "● Live");
}, 60_000);

test("when an account lapses, the grants that it replaced are revoked", async () => {
  const crm = await startOAuthUpstream();
  const login = Object.assign(crm.authorizationServer, { person: "ann" });
  const host = await connect((await runGateway({ mcpServers: { up: crm.config } })).url, "modern");
  const link = await linkFor(host);
  await follow(link, host);
  await follow(link, host);
  login.refreshTokens.delete([...login.refreshTokens.keys()][1]!);
  login.accessTokens.clear();
  await linkFor(host, "up__echo");
  await until(() => expect(login.refreshTokens.size).toBe(0));
});
