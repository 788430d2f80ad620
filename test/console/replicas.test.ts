import http from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { listenOnLoopback } from "../kit/net.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { RpcError } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { startReplicas } from "../replicas/support.js";
import { AUTH, press, row, shows, useBrowser } from "./support.js";

const open = useBrowser();
const ANN = "annabelle.richardson@engineering.example.com";

/** Two replicas behind a balancer, and Ann signed in by OIDC. `switchOver` sends all that follows to the other. */
async function signInBehindBalancer(config: object) {
  const ports: number[] = [];
  const balancer = http.createServer((request, response) => {
    const { url: path, method, headers } = request;
    const onward = http.request({ host: "127.0.0.1", port: ports[0], path, method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  });
  onTestFinished(() => balancer.close().closeAllConnections());
  const origin = `http://127.0.0.1:${await listenOnLoopback(balancer)}`;
  const provider = await startIdentityProvider({ accounts: { [ANN]: { groups: ["platform"] } } });
  const oidc = { issuer: provider.issuer, audience: "gateway", ...GATEWAY_CLIENT };
  const auth = { oidc, admins: AUTH.admins, personalKeys: { who: ["*"] } };
  const { replicas } = await startReplicas({ ...config, auth, listen: { publicUrl: origin } }, 2);
  ports.push(...replicas.map(({ port }) => port));
  const switchOver = () => void ports.reverse();

  // The provider's own pages have no icon.
  const page = await open(`${origin}/admin`, { width: 1280, expected: /status of 40[14]/ });
  await page.getByRole("link", { name: "Sign in with your organisation" }).click();
  await page.getByLabel("Login").fill(ANN);
  switchOver();
  await page.keyboard.press("Enter");
  await shows(page, "● Live");
  return { page, origin, switchOver };
}

test("an account is connected, tried, found in Calls and removed, each step on the other replica", async () => {
  const crm = await startOAuthUpstream();
  crm.authorizationServer.person = "ann";
  crm.upstream.addTool("refund", () => new RpcError(-32603, "Ann's salary is too low"));
  const mcpServers = { crm: { ...crm.config, readOnlyTools: ["refund"] } };
  const { page, origin, switchOver } = await signInBehindBalancer({ mcpServers });
  await page.getByRole("link", { name: "Catalog" }).click();
  await page.getByRole("link", { name: "Connect your account" }).click();
  switchOver();
  await press(page, "Continue to crm");
  await shows(page, "Connected to crm");

  switchOver();
  await page.goto(`${origin}/admin/catalog?as=user:${ANN}`);
  await page.getByRole("link", { name: "refund" }).click();
  expect(await page.locator(".note").allInnerTexts()).not.toContainEqual(expect.stringContaining("account"));
  switchOver();
  await press(page, "Run");
  await shows(page, "salary is too low");

  switchOver();
  await page.goto(`${origin}/admin/calls?name=crm__refund&caller=user:${ANN}&outcome=failed`);
  await row(page, "Server error").click();
  await shows(page, "it comes from this person's own account");
  expect(await page.content()).not.toContain("salary");
  await page.goto(`${origin}/admin/usage?show=caller`);
  await row(page, ANN).waitFor();

  await page.goto(`${origin}/accounts/crm/remove`);
  switchOver();
  await press(page, "Remove");
  await shows(page, "has been revoked");
  switchOver();
  await page.goto(`${origin}/admin/catalog`);
  await page.getByRole("link", { name: "Connect your account" }).waitFor();
  expect(await row(page, "refund").count()).toBe(0);
}, 90_000);

test("a long name leaves the navigation whole at any width, and a dead server's restart fails on both", async () => {
  const docs = await startUpstream("modern");
  const guards = [{ on: ["docs/*"], action: "confirm" }];
  const { page, origin, switchOver } = await signInBehindBalancer({
    mcpServers: { docs: docs.config },
    guards,
  });
  for (const [width, maxHeight] of [
    [1280, 55],
    [800, 130],
    [360, 130],
  ] as const) {
    await page.setViewportSize({ width, height: 800 });
    expect((await page.locator("header").boundingBox())!.height, `${width}`).toBeLessThan(maxHeight);
    for (const each of await page.locator("header a, header button").all()) {
      const box = (await each.boundingBox())!;
      expect(box.x + box.width).toBeLessThanOrEqual(width);
    }
  }

  await docs.stop();
  await page.goto(`${origin}/admin?server=docs`);
  await press(page, "Restart");
  await page.getByRole("dialog").getByRole("button", { name: "Restart" }).click();
  await shows(page, "✕ Failed");
  switchOver();
  await page.reload();
  await page.locator(".pane").getByText("Down").waitFor();
}, 90_000);
