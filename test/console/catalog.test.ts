import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { AUTH, press, row, shows, useBrowser } from "./support.js";

const open = useBrowser();

test("view as reads what is meant, doubts the rest, and names a read-only rule and a guard", async () => {
  const upstream = await startUpstream("modern");
  upstream.tools = ["look", "wipe", "pay"].map((name) => tool(name));
  const { origin } = await runGateway({
    mcpServers: { docs: { ...upstream.config, readOnlyTools: ["look"] } },
    auth: AUTH,
    access: [
      { who: ["group:eng"], allow: ["*"] },
      { who: ["group:bots"], allow: ["*"], readOnly: true },
    ],
    guards: [
      { name: "no-wipes", on: ["docs/wipe"], action: "deny" },
      { name: "large", on: ["docs/pay"], action: "confirm", when: "args.sum > 100" },
    ],
  });
  const page = await open(`${origin}/admin/catalog`, { key: "alice-key" });
  const viewAs = (who: string) => page.getByLabel("View as").fill(who);
  await viewAs("group:Eng");
  await shows(page, "No rule names group:Eng. Did you mean group:eng?");
  await viewAs("user: ann");
  await shows(page, "This is ann with no groups");
  await viewAs("User: ann group: eng");
  await row(page, "look").getByText("Allowed").waitFor();
  expect(await page.locator(".note").count()).toBe(0);
  expect(await row(page, "docs").nth(1).innerText()).toMatch(
    /Denied by a guard.*no-wipes refuses it \(gateway\.config\.json:1:\d+\)/s,
  );
  expect(await row(page, "pay").innerText()).toMatch(/Guarded.*large asks the caller when args.sum > 100/s);
  await viewAs("bob");
  await row(page, "wipe")
    .getByText(/gateway\.config\.json:1:\d+ allows only read-only tools/)
    .waitFor();
});

test("a server with each caller's own account says what to do, and then shows its tools", async () => {
  const crm = await startOAuthUpstream();
  crm.authorizationServer.person = "alice";
  const { origin } = await runGateway({ mcpServers: { crm: crm.config }, auth: AUTH });
  const page = await open(`${origin}/admin`, { key: "alice-key" });
  await shows(page, "1 of 1");
  await page.getByRole("link", { name: "Catalog" }).click();
  await page.getByRole("link", { name: "Connect your account" }).click();
  await press(page, "Continue to crm");
  await shows(page, "Connected to crm");
  await page.getByRole("link", { name: "Catalog" }).click();
  await row(page, "echo").waitFor();
  await page.getByLabel("View as").fill("key:bob");
  await shows(page, "key:bob has no working account on crm");
  await page.getByLabel("View as").fill("key:alice");
  await page.locator(".note").waitFor({ state: "detached" });

  await crm.upstream.stop();
  await page.goto(`${origin}/admin?server=crm`);
  await press(page, "Refresh lists");
  await shows(page, "✕ Failed");
});

test("the exact name comes first, and on a phone a row has its whole name and its server", async () => {
  const upstream = await startUpstream("modern");
  const long = "delete_repository_and_all_of_its_branches";
  upstream.tools = [tool("other", { description: "Can delete" }), tool(long), tool("delete")];
  const { origin } = await runGateway({ mcpServers: { github: upstream.config } });
  const page = await open(`${origin}/admin/catalog?q=Delete+`, { width: 360 });
  await until(async () =>
    expect(await page.locator("a.name").allInnerTexts()).toEqual(["delete", long, "other"]),
  );
  const link = page.getByRole("link", { name: long });
  expect(await link.evaluate((each) => each.scrollWidth - each.clientWidth)).toBe(0);
  expect(await row(page, long).innerText()).toContain("github");
});
