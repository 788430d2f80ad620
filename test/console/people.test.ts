import request from "supertest";
import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { startUpstream } from "../kit/upstream.js";
import { AUTH, press, setHidden, shows, useBrowser } from "./support.js";

const open = useBrowser();

test("someone who is no admin gets their URL, views, snippets and accounts, and not the console", async () => {
  const { config } = await startUpstream("modern");
  const gateway = await runGateway({
    mcpServers: { docs: config, wiki: { ...config, credentials: { type: "token" } }, payroll: config },
    auth: AUTH,
    access: [{ who: ["*"], allow: ["docs/*", "wiki/*"] }],
    views: { reading: { include: ["docs/*"] }, salaries: { include: ["payroll/*"] } },
  });
  const page = await open(gateway.origin, { key: "bob-key", expected: /status of 403/ });
  expect(page.url()).toBe(`${gateway.origin}/me`);
  expect(await page.locator("nav a").allInnerTexts()).toEqual(["Connect", "Everything", "reading"]);
  await page.getByRole("link", { name: "Connect wiki" }).waitFor();
  await page.goto(`${gateway.origin}/me?view=reading`);
  await press(page, "Copy for Cursor");
  await shows(page, "Copied");
  expect(JSON.parse(await page.evaluate("navigator.clipboard.readText()"))).toEqual({
    mcpServers: {
      "manifold-reading": {
        url: `${gateway.url}/reading`,
        headers: { Authorization: "Bearer ${env:MANIFOLD_KEY}" },
      },
    },
  });
  expect(await page.locator("pre", { hasText: "Authorization" }).count()).toBe(6);
  expect(await page.content()).not.toContain("bob-key");

  expect((await page.goto(`${gateway.origin}/admin/calls`))!.status()).toBe(403);
  await shows(page, "The console is for admins");
});

test("an admin signs in at the identity provider, gets snippets with no key, and is told of a lost session", async () => {
  const provider = await startIdentityProvider({ accounts: { ann: { groups: ["platform"] } } });
  const oidc = { issuer: provider.issuer, audience: "gateway", ...GATEWAY_CLIENT };
  const { config } = await startUpstream("modern");
  const gateway = await runGateway({ mcpServers: { docs: config }, auth: { oidc, admins: AUTH.admins } });
  // The provider's own pages have no icon.
  const page = await open(`${gateway.origin}/me`, { expected: /status of 40[14]/ });
  await page.getByRole("link", { name: "Sign in with your organisation" }).click();
  await page.getByLabel("Login").fill("ann");
  await page.keyboard.press("Enter");
  await shows(page, "VS Code asks you to sign in.");
  expect(await page.locator("pre").allInnerTexts()).toEqual(
    Array.from({ length: 7 }, () => expect.not.stringContaining("Authorization")),
  );
  await page.getByRole("link", { name: "Upstreams" }).click();
  await shows(page, "● Live");
  await page.context().clearCookies();
  await setHidden(page, false);
  await page.getByRole("link", { name: "Sign in again" }).waitFor();
});

test('pages run only their own scripts, and are absent with auth "none"', async () => {
  const mcpServers = { docs: (await startUpstream("modern")).config };
  const gateway = await runGateway({ mcpServers });
  const policy = (await request(gateway.origin).get("/admin")).get("content-security-policy");
  expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*trusted-types 'none'; style-src 'self';/);
  const statuses = (origin: string) =>
    Promise.all(
      ["/", "/me", "/admin/catalog", "/assets/client/console.js"].map(
        async (path) => (await request(origin).get(path).redirects(1)).status,
      ),
    );
  expect(await statuses(gateway.origin)).toEqual([200, 200, 200, 200]);
  expect(await statuses((await runGateway({ mcpServers, auth: "none" })).origin)).toEqual([
    404, 404, 404, 404,
  ]);
});
