import { writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { createClient } from "redis";
import { expect, onTestFinished, test } from "vitest";
import { connectAccount } from "../credentials/support.js";
import { createCertificates } from "../kit/certificates.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { freePort, listenOnLoopback, scriptedProvider } from "../kit/net.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { startProxy } from "../kit/proxy.js";
import { connect, ERAS, heard } from "../kit/raw-host.js";
import { startRedis } from "../kit/redis.js";
import { advanceUntil } from "../kit/until.js";
import { described, jsonBody, query, serveApi, startApi } from "./support.js";

const PETS = described({
  "/pets": {
    get: { tags: ["pets"], parameters: [query("q")] },
    head: { tags: ["pets"] },
    post: { tags: ["pets"] },
  },
  "/users": { get: { tags: ["admin"] } },
});
const MORE = described({ "/new": { get: {} } });

test.each([
  [{ includeTags: ["Pets"] }, ["get_pets", "head_pets", "post_pets"]],
  [{ excludeTags: ["pets"] }, ["get_users"]],
  [{ includeMethods: ["get"], excludeTools: ["get_pets"] }, ["get_users"]],
  [{ includeTools: ["post_pets"] }, ["post_pets"]],
])("%j chooses operations, and no other can be called", async (entry, names) => {
  const { api, host } = await serveApi(PETS, entry);
  expect(await host.toolNames()).toEqual(names);
  const other = ["get_pets", "get_users"].find((name) => !names.includes(name));
  expect(await host.request("tools/call", { name: other })).toHaveProperty("error");
  expect(api.seen).toEqual([]);
});

test("a readOnly rule admits GET and HEAD, and a guard judges the arguments", async () => {
  const api = await startApi(PETS);
  const { url } = await runGateway({
    mcpServers: { api: { openapi: `${api.origin}/openapi.json` } },
    auth: AUTH,
    access: [{ who: ["key:alice"], allow: ["api/*"], readOnly: true }],
    guards: [{ on: ["api/get_pets"], when: "args.q == 'all'", action: "deny" }],
  });
  const alice = await connect(url, "legacy", { key: "alice-key" });
  expect(await alice.toolNames()).toEqual(["api__get_pets", "api__head_pets", "api__get_users"]);
  expect((await alice.call("api__get_pets", { q: "all" })).isError).toBe(true);
  await alice.call("api__get_pets", { q: "one" });
  expect((await alice.call("api__head_pets")).content[0].text).toContain("content-type: application/json");
  expect(api.seen.map(({ url }) => url)).toEqual(["/pets?q=one", "/pets"]);
});

test.each(ERAS)(
  "a changed description is announced to a %s host, and a broken one changes nothing",
  async (era) => {
    const clock = new FakeClock();
    const { api, gateway } = await serveApi(PETS, {}, { clock });
    const host = await connect(gateway.url, era);
    const stream = await host.listen();
    api.description = "{ broken";
    await advanceUntil(clock, 5000, () =>
      expect(JSON.stringify(gateway.logs)).toContain("the last good one still serves"),
    );
    expect(await host.call("get_pets")).not.toHaveProperty("isError");
    expect(heard(stream, "tools/list_changed")).toEqual([]);
    api.description = MORE;
    await advanceUntil(clock, 5000, () => expect(heard(stream, "tools/list_changed")).toHaveLength(1));
    expect(await host.toolNames()).toEqual(["get_new"]);
  },
);

test("a file is watched, goes to the base address with its query, and its new tools can be pinned", async () => {
  const [clock, folder, api] = [new FakeClock(), tempFolder(), await startApi({})];
  writeFileSync(join(folder, "api.json"), JSON.stringify(PETS));
  const entry = { openapi: "api.json", url: `${api.origin}/v2?tenant=a` };
  const { url, origin } = await runGateway(
    { mcpServers: { api: entry, pinned: { ...entry, pin: true } } },
    { clock, folder },
  );
  const host = await connect(url, "modern");
  await host.call("api__get_pets", { q: 1 });
  expect(api.seen[0]!.url).toBe("/v2/pets?tenant=a&q=1");
  const changed = described({ "/new": { get: {} }, "/users": { get: {} } });
  writeFileSync(join(folder, "api.json"), JSON.stringify(changed));
  await advanceUntil(clock, 1000, async () =>
    expect(await host.toolNames()).toEqual(["api__get_new", "api__get_users"]),
  );
  const changes = async () => (await fetch(`${origin}/admin/api/changes?server=pinned`)).text();
  await advanceUntil(clock, 1000, async () => expect(await changes()).toContain("get_new"));
  expect(await host.request("tools/call", { name: "pinned__get_new" })).toHaveProperty("error");
});

test("a broken edit that also withholds a tag does not leave the tag's tools served", async () => {
  const { api, gateway, host } = await serveApi(PETS);
  const entry = {
    openapi: `${api.origin}/openapi.json`,
    prefix: false,
    excludeTags: ["admin"],
    timeoutMs: "soon",
  };
  gateway.reconfigure({ mcpServers: { api: entry } });
  expect(await host.toolNames()).toEqual([]);
});

test("the API's headers go to a description on its origin alone, and through its proxy", async () => {
  const [api, docs, proxy] = [await startApi(PETS), await startApi(PETS), await startProxy()];
  const entry = { url: api.origin, headers: { "X-Key": "secret" }, proxy: proxy.url };
  const mcpServers = {
    near: { ...entry, openapi: `${api.origin}/openapi.json` },
    far: { ...entry, openapi: `${docs.origin}/openapi.json` },
  };
  const host = await connect((await runGateway({ mcpServers })).url, "modern");
  await host.call("far__get_pets");
  const keys = [api.fetches, docs.fetches, api.seen].map((seen) =>
    seen.map(({ headers }) => headers["x-key"]),
  );
  expect(keys).toEqual([["secret"], [undefined], ["secret"]]);
  expect(proxy.seen).toEqual(
    expect.arrayContaining([`GET ${docs.origin}/openapi.json`, `GET ${api.origin}/pets`]),
  );
});

test("callers have their own tokens and identities, and share one description that none of them fetched", async () => {
  const parameters = ["X-Token", "X-Groups"].map((name) => ({ name, in: "header" }));
  const api = await startApi(described({ "/me": { get: { parameters } } }));
  const credentials = { type: "token", header: "X-Token" };
  const up = {
    openapi: `${api.origin}/openapi.json`,
    credentials,
    identityHeaders: { id: "X-Id", groups: "X-Groups" },
  };
  const { url } = await runGateway({ mcpServers: { up }, auth: AUTH });
  for (const [name, era] of [
    ["alice", "modern"],
    ["bob", "legacy"],
  ] as const) {
    const host = await connect(url, era, { key: `${name}-key` });
    await connectAccount(host, `token-of-${name}`);
    expect((await host.result("tools/list")).tools[0].inputSchema.properties).toEqual({});
    await host.call("up__get_me");
    expect(api.seen.at(-1)!.headers).toMatchObject({
      "x-token": expect.stringContaining(`token-of-${name}`),
      "x-id": `key:${name}`,
    });
  }
  expect(api.fetches.map(({ headers }) => [headers["x-token"], headers["x-id"]])).toEqual([
    [undefined, undefined],
  ]);
});

test("a refused token is renewed, and one that the API repeats is hidden", async () => {
  let issued = 0;
  const provider = await scriptedProvider(() => ({
    access_token: `token-number-${++issued}-abcdefgh`,
    token_type: "Bearer",
  }));
  const credentials = {
    type: "clientCredentials",
    clientId: "id",
    clientSecret: "secret",
    tokenUrl: `${provider}/token`,
  };
  const { api, host } = await serveApi(PETS, { credentials });
  api.reply = (response, { headers: { authorization } }) =>
    response.writeHead(authorization!.includes("-1-") ? 401 : 400).end(`bad request from ${authorization}`);
  const { content } = await host.call("post_pets");
  expect(api.seen.map(({ headers }) => headers.authorization)).toEqual(
    [1, 2].map((n) => `Bearer token-number-${n}-abcdefgh`),
  );
  expect(content[0].text).toMatch(/^HTTP 400 Bad Request: bad request from /);
  expect(content[0].text).not.toContain("abcdefgh");
});

test("a caller signs in to an API with OAuth", async () => {
  // The protected endpoint stands in for an operation.
  const [crm, folder] = [await startOAuthUpstream("legacy"), tempFolder()];
  crm.authorizationServer.person = "alice";
  const post = { servers: [{ url: "/" }], requestBody: jsonBody({}) };
  const description = described({ "/mcp": { post } }, { servers: [{ url: "/mcp" }] });
  writeFileSync(join(folder, "api.json"), JSON.stringify(description));
  const { url } = await runGateway(
    { mcpServers: { up: { ...crm.config, openapi: "api.json" } } },
    { folder },
  );
  const host = await connect(url, "modern");
  await connectAccount(host);
  await host.call("up__post_mcp", { body: { method: "hello" } });
  expect(crm.calls).toContainEqual(expect.objectContaining({ method: "hello", person: "alice" }));
});

test("an API that is down is reported until it is back", async () => {
  const [clock, folder, port] = [new FakeClock(), tempFolder(), await freePort()];
  writeFileSync(join(folder, "api.json"), JSON.stringify(PETS));
  const api = { openapi: join(folder, "api.json"), url: `http://127.0.0.1:${port}` };
  const gateway = await runGateway({ mcpServers: { api } }, { clock });
  const host = await connect(gateway.url, "legacy");
  expect(JSON.stringify(gateway.logs)).toContain("ECONNREFUSED");
  const server = http.createServer((_, response) => response.end("here")).listen(port, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await advanceUntil(clock, 1000, async () => expect(await host.toolNames()).toContain("api__get_pets"));
  expect((await host.call("api__get_pets")).content[0].text).toBe("here");
});

test("among replicas, a caller's own credential needs no owner, so nothing is forwarded", async () => {
  const [redis, api] = [await startRedis(), await startApi(PETS)];
  onTestFinished(() => redis.close());
  const up = { openapi: `${api.origin}/openapi.json`, identityHeaders: { id: "X-Id" } };
  const config = { mcpServers: { up }, auth: AUTH, store: redis.url, secret: "s".repeat(40) };
  for (const era of ERAS) {
    const host = await connect((await runGateway(config)).url, era, { key: "alice-key" });
    expect(await host.call("up__get_pets")).not.toHaveProperty("isError");
  }
  const client = await createClient({ url: redis.url }).connect();
  const leases = await client.keys("manifold:leased:*");
  client.destroy();
  expect([leases, api.fetches.length, api.seen.length]).toEqual([[], 2, 2]);
});

test("a description over limits.maxResponseBytes is refused, from a URL or a file", async () => {
  const [api, folder] = [await startApi(" ".repeat(5000)), tempFolder()];
  writeFileSync(join(folder, "api.json"), " ".repeat(5000));
  const mcpServers = {
    far: { openapi: `${api.origin}/openapi.json` },
    near: { openapi: "api.json", url: api.origin },
  };
  const { logs } = await runGateway({ mcpServers, limits: { maxResponseBytes: 4096 } }, { folder });
  const refused = logs.filter((line) => JSON.stringify(line).includes("larger than limits.maxResponseBytes"));
  expect(new Set(refused.map(({ server }) => server))).toEqual(new Set(["far", "near"]));
});

test("a caller's token is exchanged for one that the API takes", async () => {
  const [provider, api] = [await startIdentityProvider(), await startApi(PETS)];
  const issuer = await scriptedProvider(() => ({ access_token: "exchanged-token", token_type: "Bearer" }));
  const credentials = {
    type: "tokenExchange",
    tokenUrl: `${issuer}/token`,
    clientId: "id",
    clientSecret: "secret",
  };
  const oidc = { issuer: provider.issuer, audience: "gateway", ...GATEWAY_CLIENT };
  const up = { openapi: `${api.origin}/openapi.json`, credentials };
  const { url } = await runGateway({ mcpServers: { up }, auth: { oidc } });
  const host = await connect(url, "modern", { key: await provider.sign({ sub: "alice", aud: "gateway" }) });
  await host.call("up__get_pets");
  expect([...api.fetches, ...api.seen].map(({ headers }) => headers.authorization)).toEqual([
    undefined,
    "Bearer exchanged-token",
  ]);
});

test("ca is trusted for the description and for calls", async () => {
  const [certificates, folder] = [createCertificates(), tempFolder()];
  const server = https.createServer(certificates, ({ url }, response) =>
    response.end(url === "/openapi.json" ? JSON.stringify(PETS) : "over TLS"),
  );
  const openapi = `https://127.0.0.1:${await listenOnLoopback(server)}/openapi.json`;
  onTestFinished(() => server.close().closeAllConnections());
  writeFileSync(join(folder, "ca.pem"), certificates.ca);
  const mcpServers = { up: { openapi, ca: "ca.pem" }, untrusted: { openapi } };
  const host = await connect((await runGateway({ mcpServers }, { folder })).url, "modern");
  expect((await host.call("up__get_pets")).content[0].text).toBe("over TLS");
  expect((await host.toolNames()).join()).not.toContain("untrusted");
});
