import type { Locator, Page } from "playwright-core";
import { expect, test } from "vitest";
import { MARKUP, press, shows, tabTo, useBrowser } from "../console/support.js";
import { AUTH, PAGE, signedIn, startGateway, statusWith } from "./support.js";

const open = useBrowser();

async function expectToFitAPhone(page: Page): Promise<void> {
  await page.setViewportSize({ width: 360, height: 700 });
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
}

test("a person makes, copies and ends a key by keyboard, and its name stays text", async () => {
  const { origin, url } = await startGateway({ auth: { ...AUTH, oauthServer: true } });
  const page = await open(origin + PAGE, { key: "bob-key" });
  await page.getByLabel("Name", { exact: true }).fill(MARKUP);
  await page.getByLabel("What it may use").selectOption("sales");
  await page.getByLabel("Read-only").press("Space");
  await tabTo(page, "Make the key");
  await page.keyboard.press("Enter");
  await shows(page, "View sales, read-only");
  await shows(page, MARKUP);
  await press(page, "Copy the key");
  await shows(page, "Copied");
  const key = await page.evaluate<string>("navigator.clipboard.readText()");
  expect(await statusWith(`${url}/sales`, key)).toBe(200);
  expect((await page.getByText("Send it as a bearer token").boundingBox())!.height).toBeLessThan(30);
  await expectToFitAPhone(page);

  await page.goto(origin + PAGE);
  await tabTo(page, "End");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").getByText(`End ${MARKUP}?`).waitFor();
  await tabTo(page, "End");
  await page.keyboard.press("Enter");
  await shows(page, "has been ended");
  expect(await statusWith(`${url}/sales`, key)).toBe(401);
});

test("an admin finds a person and ends everything of theirs", async () => {
  const { origin, url } = await startGateway();
  const key = await (await signedIn(origin, "bob-key")).makeKey();
  await (await signedIn(origin, "alice-key")).makeKey({ name: "reports", readOnly: "on" });
  await statusWith(url, key);
  const page = await open(`${origin}/admin/people`, { key: "alice-key" });
  await shows(page, "Last used");
  await expectToFitAPhone(page);
  await page.keyboard.press("/");
  await page.keyboard.type("bob ");
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  expect(await page.getByRole("listitem").count()).toBe(1);
  await page.getByRole("link", { name: "key:bob" }).click();
  await shows(page, "It cannot be undone");
  await expectToFitAPhone(page);
  await press(page, "End everything");
  await shows(page, "Their browser sessions have been ended");
  expect(await statusWith(url, key)).toBe(401);
});

test("a double click makes one key, and ends none, even with the dialog's button under the pointer", async () => {
  const { origin } = await startGateway();
  const page = await open(origin + PAGE, { key: "bob-key" });
  const secondClickOn = async (button: Locator) => {
    await button.hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  };
  await page.getByLabel("Name", { exact: true }).fill("laptop");
  await page.getByRole("button", { name: "Make the key" }).dblclick();
  await shows(page, /mfp_/);
  await press(page, "End laptop");
  await secondClickOn(page.getByRole("dialog").getByRole("button", { name: "End" }));
  await press(page, "Cancel");
  await page.reload();
  expect(await page.getByRole("listitem").count()).toBe(1);
});

test("with oauthServer the snippets need only the URL, unless they are asked for a key", async () => {
  const { origin, url } = await startGateway({ auth: { ...AUTH, oauthServer: true } });
  const page = await open(`${origin}/me`, { key: "bob-key" });
  const snippet = (name: string) => page.getByRole("region", { name }).locator("pre").innerText();
  expect(await page.content()).not.toMatch(/MANIFOLD_KEY|Authorization/);
  expect(await snippet("Codex")).toBe(`codex mcp add manifold --url '${url}'`);
  expect(await snippet("Gemini CLI")).toBe(`gemini mcp add --scope user --transport http manifold '${url}'`);
  expect(JSON.parse(await snippet("opencode"))).toEqual({ mcp: { manifold: { type: "remote", url } } });

  await page.goto(`${origin}/me?auth=key`);
  expect(await snippet("Codex")).toContain("--bearer-token-env-var MANIFOLD_KEY");
  expect(await snippet("opencode")).toContain("Bearer {env:MANIFOLD_KEY}");
  await expectToFitAPhone(page);
});
