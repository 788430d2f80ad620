import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { sharedBrowser } from "../kit/browser.js";
import { MINUTE } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { serveHttp } from "../kit/net.js";
import { FormBrowser, HOST_REDIRECT, OAuthHost, register, type Signer } from "../kit/oauth-host.js";
import { ALICE, statusOf, withKeys, withProvider } from "./support.js";

const INFO = { name: "test", version: "1" };
const browser = sharedBrowser();

/** Connects as a host that has been given only the URL. `route` stands in for a TLS proxy. */
async function signedIn(sdk: string, url: string, who: Signer, method: string, route = (to: string) => to) {
  const kept: Record<string, any> = { visits: 0 };
  const authProvider = {
    redirectUrl: HOST_REDIRECT,
    clientMetadata: { redirect_uris: [HOST_REDIRECT], token_endpoint_auth_method: method },
    clientInformation: () => kept.client,
    saveClientInformation: (client: unknown) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens: unknown) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier: string) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (state: unknown) => void (kept.discovery = state),
    async redirectToAuthorization(to: URL) {
      kept.visits++;
      kept.back = await new FormBrowser(route).allow(to, who);
    },
  };
  const options = {
    authProvider,
    fetch: (to: string | URL, init?: RequestInit) => fetch(route(String(to)), init),
  };
  const isOld = sdk === "1.x";
  const transport = (): any => new (isOld ? Http1 : StreamableHTTPClientTransport)(new URL(url), options);
  const newClient = (): any =>
    isOld ? new Client1(INFO) : new Client(INFO, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  const first = transport();
  await expect(newClient().connect(first)).rejects.toThrow(/unauthorized/i);
  await first.finishAuth(isOld ? kept.back.searchParams.get("code") : kept.back.searchParams);
  const client = newClient();
  onTestFinished(() => client.close());
  await client.connect(transport());
  return { client, kept };
}

describe.each(["1.x", "2.x"])("SDK %s", (sdk) => {
  test.each([
    ["/mcp", "s__echo", "none"],
    ["/mcp/s", "echo", "client_secret_basic"],
    ["/mcp/v", "s__echo", "client_secret_post"],
  ])("signs in at the provider for %s, calls %s and refreshes, by %s", async (path, name, method) => {
    const { origin, ann, clock, idp } = await withProvider();
    const { client, kept } = await signedIn(sdk, origin + path, ann, method);
    expect((await client.callTool({ name })).isError).toBeFalsy();
    const first = kept.tokens;

    await clock.advance(15 * MINUTE);
    expect((await client.callTool({ name })).isError).toBeFalsy();
    expect(kept.tokens.refresh_token).not.toBe(first.refresh_token);
    expect(kept.visits).toBe(1);
    expect(idp.requests).not.toContain("POST /reg");
  });

  test("signs in by a key, behind a proxy", async () => {
    const publicUrl = "https://mcp.example.com";
    const { origin } = await withKeys({ settings: { listen: { publicUrl } } });
    const route = (to: string) => to.replace(publicUrl, origin);
    const { client, kept } = await signedIn(sdk, `${publicUrl}/mcp`, ALICE, "none", route);
    expect(kept.back.searchParams.get("iss")).toBe(publicUrl);
    expect((await client.callTool({ name: "s__echo" })).isError).toBeFalsy();
  });
});

test("in Chromium, a person reads the consent page, allows the host and signs in", async () => {
  const { origin, url } = await withProvider();
  const listener = await serveHttp((_request, response) => response.end("back at the host"));
  const name = "<img src=x> Edi\u202etor";
  const host = await OAuthHost.register(origin, { client_name: name, redirect_uris: [`${listener}/back`] });
  const page = await (await browser()).newPage();
  await page.goto(host.authorizationUrl());
  const text = await page.locator("main").innerText();
  expect(text).toContain(`<img src=x> Editor asks to use your tools and connected accounts at ${url}`);
  expect(text).toContain(`${listener}/back`);
  expect(await page.getByRole("button").allInnerTexts()).toEqual(["Allow", "Deny"]);

  await page.getByRole("button", { name: "Allow" }).click();
  await page.getByLabel("Login").fill("ann");
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByText("back at the host").waitFor();
  const { body } = await host.redeem(new URL(page.url()).searchParams.get("code")!);
  expect(await statusOf(url, body.access_token)).toBe(200);
}, 60_000);

test("in Chromium, Enter in the key's field allows a host with a scheme of its own", async () => {
  const { origin } = await withKeys();
  const host = await OAuthHost.register(origin, { redirect_uris: ["manifold-test://host/back"] });
  const page = await (await browser()).newPage();
  await page.goto(host.authorizationUrl());
  await page.getByLabel("Your API key").fill(ALICE.key);
  // The page's content security policy would stop it before it is requested.
  const sent = page.waitForRequest((request) => request.url().startsWith("manifold-test:"));
  await page.keyboard.press("Enter");
  const code = new URL((await sent).url()).searchParams.get("code")!;
  expect((await host.redeem(code)).status).toBe(200);
}, 60_000);

test.each([
  ["http://127.0.0.1/callback", "http://127.0.0.1:50123/callback"],
  ["http://localhost:3000/callback", "http://localhost:3001/callback"],
  ["http://[::1]:1/", "http://[::1]:2/"],
  ["http://127.0.0.1:33418", "http://127.0.0.1:33419"],
  ["cursor://anysphere.cursor-mcp/oauth/callback", undefined],
  ["com.example.host:/back", undefined],
  ["https://host.example.com/back?tenant=a%20b", undefined],
])("a host that registered %s is answered at %s", async (registered, other) => {
  const { origin } = await withKeys();
  const host = await OAuthHost.register(origin, { redirect_uris: [registered] });
  const redirect_uri = other ?? registered;
  const { location } = await new FormBrowser().consent(host.authorizationUrl({ redirect_uri }), ALICE);
  expect(location!.slice(0, redirect_uri.length)).toBe(redirect_uri);
  const answer = Object.fromEntries(new URL(location!).searchParams);
  expect(answer).toMatchObject({ state: "the state", iss: origin });
  expect((await host.redeem(answer.code!, { redirect_uri })).status).toBe(200);
});

test("a registration is refused for a redirect URI that a browser would run or send in the clear", async () => {
  const { origin } = await withKeys();
  for (const uri of [
    "javascript:alert(1)",
    "data:text/html,x",
    "file:///tmp/x",
    "http://host.example.com/back",
    "http://localhost.example.com/back",
    "http://localhost:1@host.example.com/",
    "https://host.example.com/back#x",
    "https://host.example.com\\@other.example.com/",
    "https:host.example.com/back",
    "/back",
  ])
    expect([uri, (await register(origin, { redirect_uris: [uri] })).body.error]).toEqual([
      uri,
      "invalid_redirect_uri",
    ]);
  const many = Array.from({ length: 100 }, (_, index) => `https://host.example.com/${index}`);
  expect((await register(origin, { redirect_uris: many })).body.error).toBe("invalid_redirect_uri");
  expect((await register(origin, { logo_uri: "x".repeat(20_000) })).body.error).toBe("invalid_request");
});

test("a client with a secret gets no token without it", async () => {
  const { origin } = await withKeys();
  const { body } = await register(origin, { token_endpoint_auth_method: "client_secret_post" });
  const host = new OAuthHost(origin, body.client_id);
  const code = await host.code(ALICE);
  for (const client_secret of [undefined, "wrong"])
    expect(await host.redeem(code, { client_secret })).toMatchObject({
      status: 401,
      body: { error: "invalid_client" },
    });
  expect((await host.redeem(code, { client_secret: body.client_secret })).status).toBe(200);
});

test("without oauthServer there is no authorization server, and its tokens stop at that reload", async () => {
  const { origin, url, host, config, reconfigure } = await withKeys();
  const { access_token } = await host.signIn(ALICE);
  reconfigure({ ...config, auth: AUTH });
  expect(await statusOf(url, access_token)).toBe(401);
  expect((await register(origin)).status).toBe(404);
  for (const name of ["oauth-authorization-server", "oauth-protected-resource"])
    expect((await fetch(`${origin}/.well-known/${name}`)).status).toBe(404);
});

test.each([
  [
    { auth: { oidc: { issuer: "https://login.example.com" }, oauthServer: true } },
    "has no client at the provider",
  ],
  [
    { auth: { ...AUTH, oauthServer: true }, listen: { publicUrl: "http://mcp.example.com" } },
    "is an http URL",
  ],
  [{ auth: { oidc: { issuer: "https://accounts.google.com" } } }, "anyone can open an account"],
  [{ auth: { oidc: { issuer: "https://gitlab.com", requireClaims: {} } } }, "anyone can open an account"],
  [
    { auth: { oidc: { issuer: "https://login.example.com", requireClaims: { hd: [] } } } },
    '"hd" is not valid',
  ],
])("the config %j is refused", async (settings, problem) => {
  await expect(runGateway({ mcpServers: {}, ...settings })).rejects.toThrow(problem);
});
