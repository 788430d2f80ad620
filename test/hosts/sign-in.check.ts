import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { chromium, type Page } from "playwright-core";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { startGitea, type GiteaUser } from "../kit/gitea.js";
import { installPinned } from "../kit/install.js";
import { freePort } from "../kit/net.js";
import { needs } from "../kit/programs.js";
import { startUpstream } from "../kit/upstream.js";
import { Desktop, startRefusingProxy, TOOLS } from "./desktop.js";
import { HOSTS, type RealHost } from "./hosts.js";
import { startModel, TOOL } from "./model.js";

const VERSIONS = installPinned(TOOLS);
const KEY = "alice-key";
const SHORT_LIFETIME_MS = 15_000;

/** A host goes by its own clock, so for it to see a token expire, the token must really be short-lived. */
const accessTokens = vi.hoisted(() => ({ lifetimeMs: undefined as number | undefined }));
vi.mock(import("../../src/auth/server/people.js"), async (original) => {
  const people = await original();
  return {
    ...people,
    get RECHECK_MS() {
      return accessTokens.lifetimeMs ?? people.RECHECK_MS;
    },
  };
});

async function startProvider(gatewayPort: number) {
  const gitea = await startGitea();
  const client = await gitea.addOAuthApplication(`http://127.0.0.1:${gatewayPort}/sign-in/callback`);
  return {
    oidc: { issuer: gitea.origin, userClaim: "preferred_username", ...client },
    user: await gitea.addUser("ada"),
  };
}

async function signInAtGitea(page: Page, { name, password }: GiteaUser): Promise<void> {
  await page.getByLabel("Username or Email Address").fill(name);
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Sign In", exact: true }).click();
}

/** A gateway with one tool, and a person who has added it to their host as its page says. */
async function setUp(host: RealHost, way: "Gitea" | "key at consent" | "key in a header") {
  const passphrase = `passphrase-${randomUUID()}`;
  const upstream = await startUpstream("modern");
  const definition = { description: "Gives the passphrase.", annotations: { readOnlyHint: true } };
  upstream.addTool(TOOL, () => ({ content: [{ type: "text", text: passphrase }] }), definition);

  const port = await freePort();
  const provider = way === "Gitea" ? await startProvider(port) : undefined;
  const trail = tempFolder();
  // Hosts' metadata documents are on the internet.
  const auth = { ...(provider ? { oidc: provider.oidc } : AUTH), oauthServer: { metadataDocuments: false } };
  const gateway = await runGateway(
    { mcpServers: { vault: upstream.config }, auth, audit: { dir: trail } },
    { port },
  );
  const audited = (): any[] =>
    readdirSync(trail)
      .flatMap((file) => readFileSync(join(trail, file), "utf8").split("\n").slice(0, -1))
      .map((line) => JSON.parse(line));
  onTestFinished(({ task }) => {
    if (task.result?.state === "fail")
      console.log([...gateway.logs, ...audited()].map((each) => JSON.stringify(each)).join("\n"));
  });

  const proxy = await startRefusingProxy();
  const browser = await chromium.launch({
    executablePath: needs("chromium"),
    proxy: { server: proxy, bypass: "127.0.0.1,localhost" },
  });
  onTestFinished(() => browser.close());

  const connectPage = await browser.newPage();
  await connectPage.goto(`${gateway.origin}/me${way === "key in a header" ? "?auth=key" : ""}`);
  if (provider) {
    await connectPage.getByRole("link", { name: "Sign in with your organisation" }).click();
    await signInAtGitea(connectPage, provider.user);
    await connectPage.getByRole("button", { name: "Authorize Application" }).click();
  } else {
    await connectPage.locator("#key").fill(KEY);
    await connectPage.getByRole("button", { name: "Sign in with the key" }).click();
  }
  const snippet = await connectPage.getByRole("region", { name: host.label }).locator("pre").innerText();

  const desktop = new Desktop(proxy);
  host.prepare(desktop, await startModel(() => desktop.beforeCall?.()));
  if (way === "key in a header") desktop.env.MANIFOLD_KEY = KEY;

  /** In a browser that nobody is signed in at. */
  async function allow(): Promise<void> {
    const page = await browser.newPage();
    await page.goto(await desktop.openedUrl());
    if (!provider) await page.getByLabel("Your API key").fill(KEY);
    await page.getByRole("button", { name: "Allow" }).click();
    if (provider) await signInAtGitea(page, provider.user);
  }
  await host.add(desktop, snippet, way === "key in a header" ? undefined : allow);

  const succeeded = (method: string) =>
    audited().filter((line) => line.method === method && line.outcome === "ok");
  return { desktop, passphrase, succeeded };
}

describe.each(HOSTS.map((host) => [`${host.package} ${VERSIONS[host.package]}`, host] as const))(
  "%s",
  (_, host) => {
    test.each([
      ["signs in at Gitea", "Gitea", { user: "ada" }, 1],
      ["signs in with a key", "key at consent", { caller: "key:alice" }, 1],
      ["sends a key", "key in a header", { caller: "key:alice" }, 0],
    ] as const)("%s, and calls a tool", async (_, way, caller, signIns) => {
      const { desktop, passphrase, succeeded } = await setUp(host, way);

      expect(await host.ask(desktop)).toContain(passphrase);
      await expect.poll(() => succeeded("tools/call").at(-1)).toMatchObject(caller);
      expect(succeeded("sign-in/token")).toHaveLength(signIns);
    });

    test("refreshes a token that expired before it started, and one that expires while it runs", async () => {
      accessTokens.lifetimeMs = SHORT_LIFETIME_MS;
      onTestFinished(() => void (accessTokens.lifetimeMs = undefined));
      const { desktop, passphrase, succeeded } = await setUp(host, "Gitea");
      const expiry = () => delay(SHORT_LIFETIME_MS + 1000);
      await expiry();
      desktop.beforeCall = expiry;

      expect(await host.ask(desktop)).toContain(passphrase);
      await expect.poll(() => succeeded("sign-in/refresh").length).toBeGreaterThanOrEqual(2);
      expect(succeeded("sign-in/token")).toHaveLength(1);
    });
  },
);
