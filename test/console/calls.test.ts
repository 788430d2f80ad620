import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { GatewayProcess } from "../kit/gateway-process.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { connect } from "../kit/raw-host.js";
import { RpcError, tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { startReplicas } from "../replicas/support.js";
import { AUTH, focused, MARKUP, press, row, shows, useBrowser } from "./support.js";

const open = useBrowser();
const details = (page: Page) => page.locator(".pane").innerText();

async function ordersConfig() {
  const orders = await startUpstream("modern");
  orders.tools = ["echo", "refund", "purge", "drop"].map((name) => tool(name));
  orders.handlers.refund = () => new RpcError(-32603, `the ledger is locked ${MARKUP}`);
  return {
    mcpServers: { orders: orders.config },
    access: [{ who: ["*"], allow: ["*"], deny: ["orders/purge"] }],
    guards: [{ name: "no-drops", on: ["orders/drop"], action: "deny", message: "Ask the data team" }],
  };
}

async function callAs(url: string, ...names: string[]) {
  const bob = await connect(url, "modern", { key: "bob-key" });
  for (const name of names) await bob.request("tools/call", { name: `orders__${name}` });
}

test("a row opens to say why its call ended, by mouse, by keyboard, on a phone and from a bookmark", async () => {
  const { url, origin } = await runGateway({ ...(await ordersConfig()), auth: AUTH });
  await callAs(url, "refund", "purge", "drop", "echo");
  const page = await open(`${origin}/admin/calls`, { key: "alice-key" });
  await row(page, "orders__refund").getByText("Server error").click();
  expect(await details(page)).toContain(`the ledger is locked ${MARKUP}`);
  expect(await details(page)).toContain("-32603");
  const bookmark = page.url();

  await page.getByRole("link", { name: "orders__purge" }).press("Enter");
  expect(await details(page)).toMatch(/The rule or view at \S+gateway\.config\.json:1:\d+ withholds it/);
  await page.keyboard.press("Escape");
  expect(await focused(page)).toBe("orders__purge");

  await page.setViewportSize({ width: 360, height: 700 });
  expect(await row(page, "orders__drop").innerText()).toMatch(/key:bob.*Denied/s);
  await row(page, "orders__drop").click();
  expect(await details(page)).toMatch(/The guard no-drops at \S+ stopped it.*Ask the data team/s);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);

  await callAs(url, ...Array(100).fill("echo"));
  await page.goto(bookmark);
  await shows(page, "the ledger is locked");
  await press(page, "Close");
  await shows(page, "The last 100 calls");
  await press(page, "Older");
  await row(page, "orders__refund").waitFor();
  await page.getByLabel("Name").fill("absent");
  await shows(page, /Every call since .*, and each caller's last 200 failures, were searched/);
  await page.getByLabel("Name").fill("orders__refund ");
  await shows(page, /^1 call$/);
  await page.goto(`${origin}/admin/calls?call=gone`);
  await shows(page, "This call is no longer kept");
});

test("an admin who signed in by OIDC sees both replicas' calls, and is told when one is frozen or dead", async () => {
  const provider = await startIdentityProvider({ accounts: { ann: { groups: ["platform"] } } });
  const auth = { ...AUTH, oidc: { issuer: provider.issuer, audience: "gateway", ...GATEWAY_CLIENT } };
  const { replicas, settings } = await startReplicas({ ...(await ordersConfig()), auth }, 1);
  const { origin, url } = replicas[0]!;
  const other = await new GatewayProcess(settings, { folder: tempFolder() }).start();
  await callAs(url, "echo");
  await callAs(other.url, "refund", "refund");
  // The provider's own pages have no icon.
  const page = await open(`${origin}/admin`, { expected: /status of 40[14]/ });
  await page.getByRole("link", { name: "Sign in with your organisation" }).click();
  await page.getByLabel("Login").fill("ann");
  await page.keyboard.press("Enter");
  await shows(page, "2 failed");
  await page.getByRole("link", { name: "Calls", exact: true }).click();
  await shows(page, "3 calls");
  await shows(page, "From 2 replicas");

  const missing = page.getByText(`No answer from process ${other.child.pid} on`);
  other.child.signal("SIGSTOP");
  await missing.waitFor();
  await row(page, "orders__echo").waitFor();
  other.child.signal("SIGCONT");
  await missing.waitFor({ state: "detached" });
  await other.child.stop("SIGKILL");
  await missing.waitFor();
});
