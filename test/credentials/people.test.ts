import { chromium, type Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { needs } from "../kit/programs.js";
import { connect } from "../kit/raw-host.js";
import { linkFor } from "./support.js";

test("two people connect their own accounts in a browser, and another's link gains nothing", async () => {
  const [provider, crm] = [await startIdentityProvider(), await startOAuthUpstream()];
  const audience = "https://mcp.example.com/mcp";
  const oidc = { issuer: provider.issuer, audience, ...GATEWAY_CLIENT };
  const { url } = await runGateway({ mcpServers: { up: crm.config }, auth: { oidc } });
  const browser = await chromium.launch({ executablePath: needs("chromium") });
  onTestFinished(() => browser.close());

  async function signIn(link: string, login: string): Promise<Page> {
    const page = await browser.newPage();
    await page.goto(link);
    await page.getByRole("link", { name: "Sign in with your organisation" }).click();
    await page.getByLabel("Login").fill(login);
    await page.getByRole("button", { name: "Sign in" }).click();
    return page;
  }

  async function approve(page: Page, name: string): Promise<void> {
    await page
      .getByText(`sign in at ${crm.authorizationServer.issuer}, where Manifold asks for read`)
      .waitFor();
    await page.getByRole("button", { name: "Continue to up" }).click();
    await page.getByLabel("Name").fill(name);
    await page.getByRole("button", { name: "Allow" }).click();
    await page.getByRole("heading", { name: "Connected to up" }).waitFor();
  }

  const alice = await connect(url, "modern", { key: await provider.accessToken("alice", audience) });
  const bob = await connect(url, "legacy", { key: await provider.accessToken("bob", audience) });
  const aliceLink = await linkFor(alice);
  const bobPage = await signIn(aliceLink, "bob");
  await bobPage.getByRole("heading", { name: "This link is for someone else" }).waitFor();
  expect(await bobPage.getByRole("button", { name: "Continue to up" }).count()).toBe(0);

  await bobPage.goto(await linkFor(bob));
  await approve(bobPage, "bob at crm");
  expect(await alice.toolNames()).toEqual(["up__connect_account"]);
  await approve(await signIn(aliceLink, "alice"), "alice at crm");

  for (const host of [alice, bob, bob, alice]) await host.call("up__echo");
  const people = crm.calls.filter(({ method }) => method === "tools/call").map(({ person }) => person);
  expect(people).toEqual(["alice at crm", "bob at crm", "bob at crm", "alice at crm"]);
}, 60_000);
