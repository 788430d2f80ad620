import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { MARKUP, press, row, shows, useBrowser } from "../console/support.js";
import { startReplicas } from "../replicas/support.js";
import { AUTH, call, start, startFiles } from "./support.js";

const open = useBrowser();

test("the charts are read by keyboard, and a row leads to its days", async () => {
  const { url, origin, passDays } = await start();
  await call(url, "bob", "files__sad", MARKUP);
  await call(url, "bob", "files__echo", "Zed");
  await passDays(1);
  const page = await open(`${origin}/admin/usage`, { key: "alice-key" });
  const failures = page.getByRole("slider", { name: "Failures by day" });
  await page.getByRole("slider", { name: "Calls by day" }).focus();
  await page.keyboard.press("Tab");
  const readings = [];
  for (const key of ["ArrowLeft", "Home", "End"]) {
    await page.keyboard.press(key);
    readings.push(await failures.getAttribute("aria-valuetext"));
  }
  expect(readings).toEqual(["2030-01-01: 1 failed (50%)", "2029-12-03: not counted", "2030-01-02: no calls"]);

  await page.goto(`${origin}/admin/usage?show=tool&q=files__echo`);
  await row(page, "files/echo").waitFor();
  await page.getByLabel("Show").selectOption("By host");
  await page.getByLabel("Search").fill("zed ");
  await row(page, "Zed").waitFor();
  expect(await page.getByRole("slider").count()).toBe(0);
  await page.getByLabel("Search").clear();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByText("Download CSV").click(),
  ]);
  expect(readFileSync(await download.path(), "utf8")).toMatch(/^\uFEFFhost,from,.*\r\n"'<img/);
  await page.getByRole("link", { name: MARKUP }).click();
  await row(page, "2030-01-01").waitFor();
  expect(await page.locator(".usage .totals").innerText()).toMatch(/^1 call\s+1 failed/);
  expect(await page.locator("main img, main b").count()).toBe(0);

  await page.getByLabel("Show").selectOption("Unused tools");
  await shows(page, "too early to say for 2");
  await page.getByLabel("Period").selectOption("Today");
  await shows(page, "4 tools known to be unused");
}, 60_000);

test("with two replicas it shows the calls of both, and offers a view to copy", async () => {
  const mcpServers = { files: (await startFiles()).config };
  const { replicas, urls } = await startReplicas({ auth: AUTH, mcpServers }, 2);
  await call(urls[0]!, "bob", "files__echo");
  await call(urls[1]!, "bob", "files__sad");
  const page = await open(`${replicas[0]!.origin}/admin/usage?show=caller`, { key: "alice-key" });
  expect(await row(page, "key:bob").innerText()).toMatch(/key:bob\s+2\s+1\s/);

  await page.getByLabel("Show").selectOption("Views and their cost");
  await page.getByLabel("Group").selectOption("eng");
  await press(page, "Copy");
  await shows(page, "Copied");
  const copied = await page.evaluate<string>("navigator.clipboard.readText()");
  expect(JSON.parse(`{${copied}}`)).toEqual({ "used-by-eng": { include: ["files/echo", "files/sad"] } });
}, 60_000);
