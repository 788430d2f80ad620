import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { adminApi } from "../admin/api-support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, tempFolder, writeConfig } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { press, row, shows, useBrowser } from "./support.js";

const open = useBrowser();
const expected = /^Failed to load resource/;

test("a silent server says when it was last heard from, and acting on a dead one fails", async () => {
  const [upstream, clock] = [await startUpstream("modern"), new FakeClock()];
  upstream.capabilities = { tools: {} };
  const { origin } = await runGateway({ mcpServers: { docs: upstream.config } }, { clock });
  await upstream.stop();
  await clock.advance(5 * 60_000);
  const page = await open(`${origin}/admin?server=docs`);
  await row(page, "docs").getByText("last heard from 5 min ago").waitFor();
  const report = page.locator(".report");
  await press(page, "Refresh lists");
  await until(async () => expect(await report.innerText()).toMatch(/Failed.*docs: It cannot be listed/s));
  await press(page, "Dismiss");
  await press(page, "Restart");
  await page.getByRole("dialog").getByRole("button", { name: "Restart" }).click();
  await until(async () => expect(await report.innerText()).toMatch(/Failed.*ECONNREFUSED/s));
});

test("a server is found by its key in the config, and a missing folder is named", async () => {
  const [{ config }, cwd] = [await startUpstream("modern"), join(tempFolder(), "absent")];
  const mcpServers = { "My_Wiki Server": config, 文档: config, lost: { command: process.execPath, cwd } };
  const page = await open(`${(await runGateway({ mcpServers })).origin}/admin`);
  await row(page, "lost").getByText(`its folder ${cwd} does not exist`).waitFor();
  for (const [key, name] of [
    ["My_Wiki Server", /^my-wiki-server$/],
    ["文档", /^mcp-/],
  ] as const) {
    await page.getByLabel("Search").fill(key);
    await until(async () =>
      expect(await page.locator("a.name").allInnerTexts()).toEqual([expect.stringMatching(name)]),
    );
  }
});

test("banners go when the config is mended, and when a stopping gateway has gone", async () => {
  const upstream = await startUpstream("modern");
  const settings = { mcpServers: { docs: upstream.config } };
  const gateway = await runGateway(settings);
  const page = await open(`${gateway.origin}/admin`, { expected });
  writeFileSync(gateway.file, "{ broken");
  await press(page, "Reload config");
  await shows(page, "✕ Failed");
  await shows(page, "The config did not reload");
  writeConfig(settings, gateway.folder);
  await page.getByText("✕ Failed").waitFor({ state: "detached" });

  // A gateway that stops closes its port, so its last answer is the one that says so.
  const last = { ...(await adminApi(gateway.origin, {})("status")).body, isDraining: true };
  await page.route("**/api/status?", (route) => route.fulfill({ json: last }));
  await shows(page, "The gateway is stopping.");
  await gateway.stop({ drain: false });
  await page.unrouteAll();
  await shows(page, "The gateway cannot be reached.");
  expect(await page.getByRole("alert").count()).toBe(1);
});

test("an address of a per-caller server is up again once it has recovered", async () => {
  const [one, two] = [await startUpstream("modern"), await startUpstream("modern")];
  await two.stop();
  const pool = { urls: [one.url, two.url], identityHeaders: { id: "x-caller" } };
  const { origin, url } = await runGateway({ mcpServers: { pool } });
  await (await connect(url, "modern")).call("pool__echo");
  const page = await open(`${origin}/admin?server=pool`);
  const line = page.locator(".pane p", { hasText: two.url });
  await line.getByText("Down").waitFor();
  await two.start();
  await line.getByText("Up").waitFor();
});
