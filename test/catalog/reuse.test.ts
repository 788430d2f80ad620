import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import type { Upstream } from "../kit/upstream.js";
import { front, LEGACY, MODERN } from "../upstream/support.js";

const URI = "up+file:///a";
const CLIENT = { clientId: "manifold", clientSecret: "client-secret" };

/** Makes its list and its reads private, and has them repeat a header's digest, as a token itself is redacted. */
function repeatHeader(upstream: Upstream, name: string): void {
  const hints = { ttlMs: 60_000, cacheScope: "private" };
  const digest = (value: unknown) => hash("sha256", String(value));
  upstream.handlers["tools/list"] = ({ headers }) => ({
    tools: [tool("echo", { description: digest(headers[name]) })],
    ...hints,
  });
  upstream.handlers["resources/read"] = ({ headers, params: { uri } }) => ({
    contents: [{ uri, text: digest(headers[name]) }],
    ...hints,
  });
}

async function listAndRead(host: RawHost): Promise<string[]> {
  const { tools } = await host.result("tools/list");
  return [tools[0].description, (await host.result("resources/read", { uri: URI })).contents[0].text];
}

test.each(["authorization", "x-groups"])(
  "private answers stay with the %s of each of a person's tokens",
  async (header) => {
    const provider = await startIdentityProvider();
    const { upstream, authorizationServer } = await startOAuthUpstream("modern");
    repeatHeader(upstream, header);
    const credentials = { type: "tokenExchange", tokenUrl: `${authorizationServer.issuer}/token`, ...CLIENT };
    const entry = header === "authorization" ? { credentials } : { identityHeaders: { groups: "X-Groups" } };
    if (header !== "authorization") upstream.intercept = undefined;
    const oidc = { issuer: provider.issuer, audience: "gateway", ...GATEWAY_CLIENT };
    const { url } = await runGateway({ mcpServers: { up: { url: upstream.url, ...entry } }, auth: { oidc } });
    const aliceIn = async (groups: string[]) =>
      connect(url, "modern", { key: await provider.sign({ sub: "alice", aud: "gateway", groups }) });
    const [wide, narrow] = [await aliceIn(["admins"]), await aliceIn(["guests"])];

    const first = await listAndRead(wide);
    expect(await listAndRead(wide)).toEqual(first);
    expect([upstream.requests("tools/list").length, upstream.requests("resources/read").length]).toEqual([
      1, 1,
    ]);
    for (const each of await listAndRead(narrow)) expect(first).not.toContain(each);
    await listAndRead(wide);
    await upstream.stop();
    expect(JSON.stringify(await narrow.request("tools/list"))).not.toContain(first[0]);
  },
);

test("private answers are fetched again once the gateway's token has been replaced", async () => {
  const { upstream, authorizationServer } = await startOAuthUpstream("modern");
  repeatHeader(upstream, "authorization");
  const up = { url: upstream.url, credentials: { type: "clientCredentials", issuer: "discover", ...CLIENT } };
  const { url } = await runGateway({ mcpServers: { up }, auth: AUTH });
  const alice = await connect(url, "modern", { key: "alice-key" });
  const first = await listAndRead(alice);
  authorizationServer.accessTokens.clear();
  await alice.call("up__echo");
  for (const each of await listAndRead(alice)) expect(first).not.toContain(each);
});

test("a read whose _meta may change its result is not served from the cache", async () => {
  const { upstream, alice } = await front(MODERN);
  upstream.handlers["resources/read"] = ({ params }) => ({
    contents: [{ uri: params.uri, text: params._meta["example.com/locale"] ?? "none" }],
    ...upstream.hints,
  });
  const texts = [];
  for (const _meta of [
    { "example.com/locale": "fr" },
    {},
    { "example.com/locale": "de" },
    { progressToken: 1 },
  ])
    texts.push((await alice.result("resources/read", { uri: URI, _meta })).contents[0].text);
  expect(texts).toEqual(["fr", "none", "de", "none"]);
  expect(upstream.requests("resources/read")).toHaveLength(3);
});

test("a shared connection's tools for apps alone are not listed to a host without apps", async () => {
  const { gateway, alice } = await front(LEGACY, {
    server: { isolation: "shared" },
    prepare: ({ tools }) => tools.push(tool("refresh", { _meta: { ui: { visibility: ["app"] } } })),
  });
  const capabilities = {
    extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } },
  };
  const withApps = await connect(gateway.url, "modern", { key: "bob-key", capabilities });
  expect(await withApps.toolNames()).toEqual(["up__echo", "up__refresh"]);
  expect(await alice.toolNames()).toEqual(["up__echo"]);
});
