import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { startUpstream } from "../kit/upstream.js";
import { AUTH, focused, useBrowser } from "./support.js";

const open = useBrowser();

test("every page has the same navigation, fits a phone, is dark at night and is reached by keyboard", async () => {
  const [{ config }, files] = [await startUpstream("modern"), await startUpstream("modern", "stdio")];
  const { origin, url } = await runGateway({
    mcpServers: {
      files: files.config,
      docs: { ...config, pin: true },
      wiki: { ...config, credentials: { type: "token" } },
    },
    auth: { ...AUTH, personalKeys: { who: ["*"] } },
    guards: [{ on: ["docs/*"], action: "confirm" }],
  });
  await (await connect(url, "modern", { key: "bob-key" })).call("files__echo");
  const page = await open(`${origin}/me`, { key: "alice-key", width: 360 });
  await page.emulateMedia({ colorScheme: "dark" });
  const links = () =>
    page
      .locator("header nav a")
      .evaluateAll((all) => all.map((each: any) => [each.pathname, each.offsetLeft, each.offsetTop]));
  const navigation = await links();
  const paths = navigation.map(([path]) => path);
  expect(paths).toEqual(
    expect.arrayContaining(["/admin/homes", "/admin/people", "/me/approvals", "/me/sign-ins"]),
  );

  for (const path of [...paths, "/accounts"]) {
    await page.goto(origin + path, { waitUntil: "networkidle" });
    if (path !== "/accounts") await page.getByRole("link", { name: /Changes\s*1\s*waiting/ }).waitFor();
    expect(await links(), path).toEqual(navigation);
    expect(await page.locator("header [aria-current=page]").count(), path).toBe(1);
    expect(await page.evaluate("document.documentElement.scrollWidth"), path).toBe(360);
    expect(await page.evaluate("getComputedStyle(document.body).backgroundColor"), path).toBe(
      "rgb(16, 19, 25)",
    );
    await page.keyboard.press("Tab");
    expect(await focused(page), path).toBe("Skip to content");
    await page.setViewportSize({ width: 1280, height: 800 });
    expect((await page.locator("h1").boundingBox())!.x, path).toBe(24);
    await page.setViewportSize({ width: 360, height: 800 });
  }
  await page.goto(`${origin}/admin/homes?caller=Bob+`);
  const { x, width } = (await page.getByRole("button", { name: /^Remove key:bob/ }).boundingBox())!;
  expect(x + width).toBeLessThan(348);
}, 60_000);
