import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { MARKUP, press, setHidden, shows, tabTo, useBrowser } from "../console/support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { writeConfig } from "../kit/gateway.js";
import { CLI } from "../kit/paths.js";
import { connect, exchange } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { at, startReplicas } from "../replicas/support.js";
import {
  APPROVE,
  AUTH,
  CONFIRM,
  failureOf,
  FORMS,
  idIn,
  outwait,
  startGuarded,
  startProd,
  textOf,
  YES,
} from "./support.js";

const open = useBrowser();
const buttons = (page: Page, name: string) => page.getByRole("button", { name: new RegExp(`^${name} `) });
const places = async (page: Page) =>
  Promise.all((await page.locator("article button").all()).map((each) => each.boundingBox()));

test("one person's call is approved by another and runs once, though it is repeated on two replicas at once", async () => {
  const upstream = await startProd();
  const clock = new FakeClock();
  const config = { mcpServers: { prod: upstream.config }, auth: AUTH, guards: [APPROVE] };
  const { urls, replicas } = await startReplicas(config, 2, { clock });
  const alice = await connect(urls[0]!, "modern", { key: "alice-key" });
  const onBoth = () => Promise.all(urls.map((url) => at(url, alice).call("prod__deploy", { tag: "v1" })));
  const [one, other] = await outwait(clock, onBoth());
  expect(idIn(one)).toBe(idIn(other));

  const repeating = onBoth();
  const page = await open(`${replicas[1]!.origin}/me/approvals?id=${idIn(one)}`, { key: "bob-key" });
  await shows(page, '"tag": "v1"');
  await buttons(page, "Approve").click();
  expect((await repeating).map(textOf).sort()).toEqual([
    expect.stringContaining("identical call"),
    "deployed",
  ]);
  expect(upstream.runs()).toHaveLength(1);
  await setHidden(page, false);
  await shows(page, "Sent");
});

test.each([1400, 375])(
  "at %d pixels a double click approves one call, and no button moves",
  async (width) => {
    const { host, deploy, origin, as } = await startGuarded([{ ...APPROVE, message: "This goes live" }]);
    const [alice, dave] = [await host(), await host("dave")];
    const ids = [];
    for (const args of [
      { note: MARKUP, file: "a\u202etxt.exe", path: "\\u0041" },
      { n: 2 },
      { text: "long ".repeat(500) },
    ])
      ids.push(idIn(await deploy(alice, args)));
    const page = await open(`${origin}/me`, { key: "bob-key" });
    await page.setViewportSize({ width, height: 1600 });
    await page.getByRole("link", { name: "Approvals" }).click();
    await shows(page, "3 calls waiting for you");
    expect(JSON.parse(await page.locator("pre").first().innerText()).note).toBe(MARKUP);
    expect(await page.locator("pre mark").allInnerTexts()).toEqual(["\\u202e"]);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(width);

    const before = await places(page);
    await buttons(page, "Approve").first().dblclick({ delay: 100 });
    await shows(page, "Approved by key:bob");
    await as("alice").deny(ids[1]!);
    await deploy(dave);
    await setHidden(page, false);
    await until(async () => expect(await buttons(page, "Approve").count()).toBe(4));
    expect((await places(page)).slice(0, before.length)).toEqual(before);
    expect((await as("bob").list()).map(({ state }) => state)).toEqual([
      "approved",
      "denied",
      "needs_approval",
      "needs_approval",
    ]);
    if (process.env.SHOTS) {
      await page.emulateMedia({ colorScheme: width < 500 ? "dark" : "light" });
      await page.screenshot({ path: `/tmp/approvals-${width}.png` });
    }
  },
);

test("a caller confirms by keyboard, and cannot then approve their own call", async () => {
  const { host, as } = await startGuarded([CONFIRM, APPROVE]);
  const result = await (await host()).call("prod__deploy");
  const page = await open(failureOf(result).link, { key: "alice-key" });
  await shows(page, "For you");
  await tabTo(page, "Confirm");
  await page.keyboard.press("Enter");
  await shows(page, "For group:leads");
  expect(await page.locator(":focus").getAttribute("aria-disabled")).toBe("true");
  expect(await as("bob").list()).toMatchObject([{ state: "needs_approval", approvedBy: [] }]);
});

test("the console's Run links to its call, and runs it once that is confirmed", async () => {
  const { origin, upstream } = await startGuarded([CONFIRM]);
  const page = await open(`${origin}/admin/catalog?from=prod&name=deploy`, { key: "root-key" });
  const run = () => press(page, "Run").then(() => press(page, "Run it"));
  await run();
  const [tab] = await Promise.all([
    page.waitForEvent("popup"),
    page.getByRole("link", { name: "waits for a person" }).click(),
  ]);
  await buttons(tab, "Confirm").click();
  await shows(tab, "Allowed");
  expect(upstream.runs()).toEqual([]);
  await run();
  await shows(page, "deployed");
});

async function onStdio(guard: object, capabilities: object) {
  const upstream = await startProd();
  const config = writeConfig({ mcpServers: { prod: upstream.config }, auth: AUTH, guards: [guard] });
  const client = new Client({ name: "test", version: "1" }, { capabilities });
  if ("elicitation" in capabilities) client.setRequestHandler(ElicitRequestSchema, () => YES as never);
  onTestFinished(() => client.close());
  const args = [CLI, "serve", "--stdio", "--config", config];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: "ignore" }));
  return () => client.callTool({ name: "prod__deploy", arguments: { tag: "v1" } });
}

test("on stdio, a host that cannot ask gets a link to a page that shows that call alone", async () => {
  const deploy = await onStdio(CONFIRM, {});
  const link = new URL(failureOf(await deploy()).link);
  for (const path of ["/admin/api/approvals", "/admin/api/status", "/mcp"])
    expect((await fetch(link.origin + path)).status).toBe(404);
  expect((await exchange(link.href, { method: "GET", headers: { host: "example.com" } }).ended).status).toBe(
    403,
  );
  const page = await open(link.href);
  await buttons(page, "Confirm").click();
  await shows(page, "It runs when the call is made again");
  expect(textOf(await deploy())).toBe("deployed");
  await page.close();
});

test("on stdio, a form confirms a call, and nobody can approve one", async () => {
  expect(textOf(await (await onStdio(CONFIRM, FORMS))())).toBe("deployed");
  expect(textOf(await (await onStdio(APPROVE, FORMS))())).toContain("a caller who has signed in");
});
