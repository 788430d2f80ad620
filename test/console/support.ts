import type { Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { sharedBrowser } from "../kit/browser.js";

export const MARKUP = `<img src=x onerror="document.title='run'"><b>bold</b>`;

export const AUTH = {
  keys: [
    { name: "alice", key: "alice-key", groups: ["platform"] },
    { name: "bob", key: "bob-key", groups: ["bots"] },
  ],
  admins: ["group:platform"],
};

interface PageOptions {
  key?: string;
  expected?: RegExp;
  width?: number;
}

/** Gives a function that opens a page. Its test fails on a console error, and so on a CSP violation, unless `expected`. */
export function useBrowser() {
  const browser = sharedBrowser();

  return async (url: string, { key, expected, width = 1400 }: PageOptions = {}): Promise<Page> => {
    const context = await (
      await browser()
    ).newContext({
      viewport: { width, height: 800 },
      permissions: ["clipboard-read", "clipboard-write"],
    });
    const page = await context.newPage();
    const errors: string[] = [];
    page.setDefaultTimeout(15_000);
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.message));
    onTestFinished(async () => {
      await context.close();
      expect(errors.filter((text) => !expected?.test(text))).toEqual([]);
    });
    await page.goto(url);
    if (key) {
      await page.getByLabel("API key").fill(key);
      await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
    }
    return page;
  };
}

export const row = (page: Page, text: string) => page.locator("tbody tr").filter({ hasText: text });
export const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
export const shows = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();
export const focused = (page: Page) => page.locator(":focus").innerText();

/** As when its tab is hidden or shown. A page that is shown polls at once. */
export function setHidden(page: Page, isHidden: boolean): Promise<unknown> {
  return page.evaluate(`
    Object.defineProperty(document, "hidden", { value: ${isHidden}, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));`);
}

export async function tabTo(page: Page, text: string): Promise<void> {
  for (let presses = 0; presses < 40; presses++) {
    await page.keyboard.press("Tab");
    if ((await page.evaluate("document.activeElement.innerText")) === text) return;
  }
  throw new Error(`Tab does not reach "${text}"`);
}
