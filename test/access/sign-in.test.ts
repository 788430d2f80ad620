import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import request from "supertest";
import { describe, expect, onTestFinished, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import {
  GATEWAY_CLIENT,
  startIdentityProvider,
  TOKEN_LIFETIME_MS,
  type IdentityProvider,
} from "../kit/identity-provider.js";
import { scriptedProvider } from "../kit/net.js";
import { connect, ERAS, heard, RawHost } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { OPEN, stocked } from "./support.js";

const INFO = { name: "test", version: "1" };
const PUBLIC_URL = "https://mcp.example.com";
const REDIRECT = "http://127.0.0.1/callback";
const accounts = { ann: { groups: ["eng"] } };

/** Connects as a host does: refused at first, then signed in. `fetch` stands in for a TLS proxy. */
async function signedIn(sdk: string, url: string, idp: IdentityProvider, origin: string): Promise<any> {
  const kept: Record<string, any> = {};
  const authProvider = {
    redirectUrl: REDIRECT,
    clientMetadata: { redirect_uris: [REDIRECT], token_endpoint_auth_method: "none" },
    clientInformation: () => kept.client,
    saveClientInformation: (client: unknown) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens: unknown) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier: string) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (state: unknown) => void (kept.discovery = state),
    redirectToAuthorization: async (to: URL) => void (kept.back = await idp.signIn(to, "ann")),
  };
  const options = {
    authProvider,
    fetch: (to: string | URL, init?: RequestInit) => fetch(String(to).replace(PUBLIC_URL, origin), init),
  };
  const isOld = sdk === "1.x";
  const transport = (): any => new (isOld ? Http1 : StreamableHTTPClientTransport)(new URL(url), options);
  const client = (): any =>
    isOld ? new Client1(INFO) : new Client(INFO, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  const first = transport();
  await expect(client().connect(first)).rejects.toThrow(/unauthorized/i);
  await first.finishAuth(isOld ? kept.back.searchParams.get("code") : kept.back.searchParams);
  const second = client();
  onTestFinished(() => second.close());
  await second.connect(transport());
  return second;
}

const statusOf = async (url: string, key?: string) =>
  (await new RawHost(url, "modern", { key }).start("tools/list").ended).status;

test.each([
  ["jwt", undefined],
  ["opaque", PUBLIC_URL],
] as const)("both SDKs sign in at each endpoint: %s tokens, publicUrl %s", async (format, publicUrl) => {
  const idp = await startIdentityProvider({ accounts, format });
  const { origin } = await runGateway({
    listen: { publicUrl },
    mcpServers: { s: (await stocked()).config },
    auth: { oidc: { issuer: idp.issuer, requiredScopes: ["mcp"], ...GATEWAY_CLIENT } },
    access: [{ who: ["group:eng"], allow: ["s/get"] }],
    views: { v: {} },
  });
  for (const sdk of ["1.x", "2.x"]) {
    for (const [path, name] of Object.entries({ "/mcp": "s__get", "/mcp/s": "get", "/mcp/v": "s__get" })) {
      const client = await signedIn(sdk, (publicUrl ?? origin) + path, idp, origin);
      expect((await client.listTools()).tools).toMatchObject([{ name }]);
      expect((await client.callTool({ name })).content[0].text).toContain('"get"');
    }
  }
  const forView = await idp.accessToken("ann", `${publicUrl ?? origin}/mcp/v`);
  const statuses = ["/mcp/v", "/mcp", "/mcp/s"].map((path) => statusOf(origin + path, forView));
  expect(await Promise.all(statuses)).toEqual([200, 401, 401]);
});

test("a revoked opaque token stops working within a minute, and an outage lets none in", async () => {
  const clock = new FakeClock();
  const idp = await startIdentityProvider({ format: "opaque", clock });
  const auth = { oidc: { issuer: idp.issuer, ...GATEWAY_CLIENT } };
  const { url } = await runGateway({ mcpServers: { s: (await stocked()).config }, auth }, { clock });
  const [revoked, kept] = [await idp.accessToken("ann", url), await idp.accessToken("ben", url)];
  expect(await statusOf(url, revoked)).toBe(200);
  await idp.revoke(revoked);
  await clock.advance(60_000);
  expect(await statusOf(url, revoked)).toBe(401);
  idp.setDown(true);
  expect(await statusOf(url, kept)).toBe(503);
});

test("in an outage, and after a reload in it, only what can be checked comes in", async () => {
  const clock = new FakeClock();
  const idp = await startIdentityProvider({ clock });
  const config = {
    mcpServers: { s: (await stocked()).config },
    auth: { ...AUTH, oidc: { issuer: idp.issuer } },
  };
  const { url, reconfigure } = await runGateway(config, { clock });
  const token = (sub: string) => idp.sign({ sub, aud: url });
  expect(await statusOf(url, await token("ann"))).toBe(200);
  const unseen = await token("ben");
  await idp.rotateKeys({ keepOld: true });
  idp.setDown(true);
  await clock.advance(20 * 60_000);
  reconfigure({ ...config, views: { v: {} } });
  expect(await statusOf(url, unseen)).toBe(200);
  expect(await statusOf(url, "alice-key")).toBe(200);
  expect(await statusOf(url, await token("cy"))).toBe(503);
  idp.setDown(false);
  await clock.advance(60_000);
  expect(await statusOf(url, await token("cy"))).toBe(200);
});

test("audiences may be GUIDs or lists, and the log names a slash mismatch without the token", async () => {
  const idp = await startIdentityProvider();
  const audience = "6e74172b-be56-4843-9ff4-e66a39bb12e3";
  const auth = { oidc: { issuer: idp.issuer, audience } };
  const { url, logs } = await runGateway({ mcpServers: { s: (await stocked()).config }, auth });
  for (const aud of [audience, ["other", audience]])
    expect(await statusOf(url, await idp.sign({ sub: "ann", aud }))).toBe(200);
  const slashed = await idp.sign({ sub: "ann", aud: audience, iss: `${idp.issuer}/` });
  expect(await statusOf(url, slashed)).toBe(401);
  expect(logs.find(({ claim }) => claim === "iss")?.hint).toMatch(/final slash/);
  expect(JSON.stringify(logs)).not.toContain(slashed);
});

test("a broader scope counts as the narrower ones, at the door and in the rules", async () => {
  const idp = await startIdentityProvider();
  const scopeHierarchies = [
    ["write", "read", "mcp"],
    ["admin", "write"],
    ["owner", "admin", "owner"],
  ];
  const { url } = await runGateway({
    mcpServers: { s: (await stocked()).config },
    auth: { oidc: { issuer: idp.issuer, requiredScopes: ["mcp"], scopeHierarchies } },
    access: [
      { who: ["scope:read"], allow: ["s/get"] },
      { who: ["scope:write"], allow: ["s/put"] },
    ],
  });
  const token = (scope: string) => idp.sign({ sub: "ann", aud: url, scope });
  for (const [scope, tools] of [
    ["mcp", []],
    ["read", ["s__get"]],
    ["owner", ["s__get", "s__put"]],
  ] as const)
    expect(await (await connect(url, "modern", { key: await token(scope) })).toolNames()).toEqual(tools);
  expect(await statusOf(url, await token("other"))).toBe(403);
});

test("a token in the query counts for nothing", async () => {
  const idp = await startIdentityProvider();
  const { url } = await runGateway({
    mcpServers: { s: (await stocked()).config },
    auth: { oidc: { issuer: idp.issuer } },
  });
  const token = await idp.sign({ sub: "ann", aud: url });
  const { status, headers } = await fetch(`${url}?access_token=${token}`, { method: "POST" });
  expect([status, headers.get("www-authenticate")]).toEqual([401, expect.not.stringContaining("error")]);
});

test("under a publicUrl with a path, metadata is also where RFC 9728 puts it", async () => {
  const idp = await startIdentityProvider();
  const { origin } = await runGateway({
    listen: { publicUrl: `${PUBLIC_URL}/team` },
    mcpServers: { s: (await stocked()).config },
    auth: { oidc: { issuer: idp.issuer } },
  });
  const resourceAt = async (path: string) => {
    const response = await request(origin).get(`/.well-known/oauth-protected-resource${path}`);
    return response.ok ? response.body.resource : response.status;
  };
  for (const path of ["/team/mcp", "/mcp", ""]) expect(await resourceAt(path)).toBe(`${PUBLIC_URL}/team/mcp`);
  for (const path of ["/team/mcp/s", "/mcp/s"])
    expect(await resourceAt(path)).toBe(`${PUBLIC_URL}/team/mcp/s`);
  for (const path of ["/other/mcp", "/team/mcp/s/t"]) expect(await resourceAt(path)).toBe(404);
});

test("the sign-in page says why it cannot send a browser to the provider", async () => {
  const issuer = await scriptedProvider((_, self) => ({
    issuer: self,
    authorization_endpoint: `${self}/auth`,
  }));
  const auth = { oidc: { issuer, clientId: "host" } };
  const { origin } = await runGateway({ mcpServers: { s: (await stocked()).config }, auth });
  const page = await request(origin).get("/sign-in/start");
  expect([page.status, page.text]).toEqual([502, expect.stringContaining("PKCE")]);
});

describe.each(ERAS)("a %s host", (era) => {
  test("loses its stream when its token expires, and goes on with a new token's groups", async () => {
    const clock = new FakeClock();
    const idp = await startIdentityProvider({ clock });
    const { url } = await runGateway(
      {
        mcpServers: { s: (await stocked()).config },
        auth: { oidc: { issuer: idp.issuer } },
        access: ["get", "put"].map((name) => ({ who: [`group:${name}`], allow: [`s/${name}`] })),
      },
      { clock },
    );
    const token = (group: string) => idp.sign({ sub: "ann", aud: url, groups: [group] });
    const host = await connect(url, era, { key: await token("get") });
    expect(await host.toolNames()).toEqual(["s__get"]);
    const stream = await host.listen();
    await clock.advance(TOKEN_LIFETIME_MS + 30_000);
    expect((await stream.ended).status).toBe(200);
    const refused = await host.start("tools/list").ended;
    expect(refused.headers["www-authenticate"]).toContain('error="invalid_token"');
    host.options.key = await token("put");
    expect(await host.toolNames()).toEqual(["s__put"]);
    expect((await host.request("tools/call", { name: "s__get" })).error.message).toMatch(/^Unknown tool/);
  });

  test("loses its stream when its key is removed, and another's stays", async () => {
    const upstream = await stocked();
    const mcpServers = { s: upstream.config };
    const { url, reconfigure } = await runGateway({ mcpServers, auth: AUTH });
    const listen = async (key: string) => (await connect(url, era, { key })).listen([`s+${OPEN}`]);
    const [alice, bob] = [await listen("alice-key"), await listen("bob-key")];
    reconfigure({ mcpServers, auth: { keys: AUTH.keys.slice(1) } });
    await alice.ended;
    upstream.update(OPEN);
    await until(() => expect(heard(bob, "resources/updated")).not.toEqual([]));
    expect(await statusOf(url, "alice-key")).toBe(401);
  });

  test("is matched by group, key, user or scope", async () => {
    const idp = await startIdentityProvider();
    const { url } = await runGateway({
      mcpServers: { s: (await stocked()).config },
      auth: {
        keys: [{ name: "ci", key: "ci-key", groups: ["bots"] }],
        oidc: { issuer: idp.issuer, userClaim: "email" },
      },
      access: [
        { who: ["group:bots", "user:ann"], allow: ["s/get"] },
        { who: ["key:ci", "user:ben@example.com"], allow: ["s/put"] },
        { who: ["scope:all"], allow: ["*"] },
        { who: ["group:temps"], deny: ["s/secret*"] },
      ],
    });
    const toolsOf = async (key: string) => (await connect(url, era, { key })).toolNames();
    expect(await toolsOf("ci-key")).toEqual(["s__get", "s__put"]);
    for (const [claims, tools] of [
      [{ sub: "ann" }, ["s__get"]],
      [{ sub: "b", email: "ben@example.com" }, ["s__put"]],
      [{ sub: "ci" }, []],
      [{ sub: "c", scope: "x all" }, ["s__get", "s__put", "s__secret_tool"]],
      [{ sub: "c", scope: "all", groups: ["temps"] }, ["s__get", "s__put"]],
    ] as const)
      expect(await toolsOf(await idp.sign({ aud: url, ...claims }))).toEqual(tools);
  });
});
