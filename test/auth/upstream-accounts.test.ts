import { expect, onTestFinished, test, vi } from "vitest";
import type { Credential, CredentialSource } from "../../src/auth/credential.js";
import { MAX_CALLERS } from "../../src/auth/upstream/context.js";
import { openStore } from "../../src/store/open.js";
import { StoreUnavailable } from "../../src/store/store.js";
import { FakeClock } from "../kit/fake-clock.js";
import { tempFolder } from "../kit/gateway.js";
import { AuthorizationServer, startOAuthUpstream } from "../kit/oauth-upstream.js";
import { recordingLog } from "../kit/recording-log.js";
import { startRedis } from "../kit/redis.js";
import { until } from "../kit/until.js";
import { approve, begin, connect, keyHolder, serverOf, startCredentials, whose } from "./upstream-rig.js";

const [alice, bob] = [keyHolder("alice"), keyHolder("bob")];
const browser = { callerId: alice.id, sessionId: "session" };
const HOUR = 3_600_000;

/** Brings enough other callers to push everyone else out of the cache. */
const crowd = (source: CredentialSource) =>
  Promise.all(Array.from({ length: MAX_CALLERS }, async (_, n) => source.for(keyHolder(`${n}`))));

async function setUp(own: object = {}) {
  const [rig, crm] = [await startCredentials(), await startOAuthUpstream()];
  const server = serverOf({ ...crm.config, credentials: { type: "oauth", ...own } });
  const [source, account] = [rig.credentials.sourceFor(server)!, rig.credentials.accountFor(server)!];
  return { ...rig, crm, issuer: crm.authorizationServer, server, source, account };
}

async function connected(own?: object) {
  const rig = await setUp(own);
  await connect(rig.credentials, rig.server, "alice");
  return { ...rig, first: (await rig.source.for(alice)) as Credential };
}

test("each caller gets their own token, which is neither stored nor logged in the clear", async () => {
  const { credentials, server, source, crm, issuer, changes, store, log, first } = await connected();
  expect(await whose(crm, source.for(bob))).toBe("needs_account");
  expect(source.for(bob)).toMatchObject({ code: "needs_account" });
  await connect(credentials, server, "bob");
  expect([await whose(crm, source.for(alice)), await whose(crm, source.for(bob))]).toEqual(["alice", "bob"]);
  expect(source.for(alice)).toBe(first);
  expect(changes).toEqual(["crm key:alice", "crm key:bob"]);
  expect(issuer.registrations).toHaveLength(1);
  expect(issuer.authorizations[0]).toMatchObject({ scope: "read", resource: crm.upstream.url });
  expect(JSON.stringify([await store.entries(""), log.lines])).not.toMatch(/(access|refresh)-[\da-f]{8}-/);
});

test("twenty calls on two replicas cause one refresh, which is not announced", async () => {
  const { source, server, store, clock, crm, issuer, changes } = await connected();
  const other = (await startCredentials({ store, clock })).credentials.sourceFor(server)!;
  await other.for(alice);
  await clock.advance(HOUR);
  const calls = Promise.all(Array.from({ length: 20 }, async (_, n) => (n % 2 ? source : other).for(alice)));
  await until(() => expect(issuer.refreshes).toBe(1));
  await until(() => expect(source.for(alice)).not.toBeInstanceOf(Promise));
  await until(async () => {
    await clock.advance(100);
    expect(await Promise.race([calls, new Promise(setImmediate)])).toBeDefined();
  });
  for (const credential of new Set(await calls)) expect(await whose(crm, credential)).toBe("alice");
  expect(issuer.refreshes).toBe(1);
  expect(changes).toHaveLength(1);
});

test("shortly before expiry it refreshes without making the call wait", async () => {
  const { source, clock, first, issuer } = await connected();
  await clock.advance(HOUR - 30_000);
  expect(source.for(alice)).toBe(first);
  await until(async () => expect(await source.for(alice)).not.toBe(first));
  expect(issuer.refreshes).toBe(1);
});

test("every replica hears of a connection and a removal, which revokes", async () => {
  const { credentials, server, store, clock, crm, issuer, account } = await setUp();
  const other = await startCredentials({ store, clock });
  const source = other.credentials.sourceFor(server)!;
  expect(await whose(crm, source.for(alice))).toBe("needs_account");
  await account.finish(
    browser,
    await approve(await begin(other.credentials.accountFor(server)!, browser), "alice"),
  );
  await until(async () => expect(await whose(crm, source.for(alice))).toBe("alice"));
  expect(await credentials.disconnect("crm", alice, account)).toBe(true);
  await until(async () => expect(await whose(crm, source.for(alice))).toBe("needs_account"));
  expect(other.changes).toEqual(["crm key:alice", "crm key:alice"]);
  expect(issuer.refreshTokens.size).toBe(0);
});

test("an outage keeps the grant, and invalid_grant removes it", async () => {
  const { source, clock, crm, issuer, changes, credentials, log } = await connected();
  await clock.advance(HOUR);
  issuer.isDown = true;
  expect(await whose(crm, source.for(alice))).toBe("unreachable");
  issuer.isDown = false;
  await clock.advance(5_000);
  expect(await whose(crm, source.for(alice))).toBe("alice");
  issuer.refreshTokens.clear();
  await clock.advance(HOUR);
  expect(await whose(crm, source.for(alice))).toBe("needs_account");
  expect((await credentials.grantsOf(alice)).size).toBe(0);
  expect(changes).toHaveLength(2);
  expect(log.lines.join()).not.toContain("refresh-");
});

test("a rotated token that the store could not take is held back, and stored later", async () => {
  const { source, clock, crm, issuer, store } = await connected();
  await clock.advance(HOUR);
  vi.spyOn(store, "set").mockRejectedValueOnce(new StoreUnavailable());
  expect(await whose(crm, source.for(alice))).toBe("store_unavailable");
  await clock.advance(5_000);
  expect(await whose(crm, source.for(alice))).toBe("alice");
  expect(issuer.refreshes).toBe(1);
});

test.each(["during", "after"])("nor is it lost to a crowd that comes %s the refresh", async (when) => {
  const { source, clock, crm, issuer, store } = await connected();
  await clock.advance(HOUR);
  vi.spyOn(store, "set").mockRejectedValueOnce(new StoreUnavailable());
  if (when === "during") issuer.beforeAnswer = () => crowd(source);
  expect(await whose(crm, source.for(alice))).toBe("store_unavailable");
  if (when === "after") await crowd(source);
  await clock.advance(5_000);
  expect(await whose(crm, source.for(alice))).toBe("alice");
  expect(issuer.refreshes).toBe(1);
});

test("when the store is back, it gets the token of a caller whom a crowd pushed out", async () => {
  const { store, clock } = await startCredentials();
  const watch = vi.spyOn(store, "onAvailability");
  const [{ credentials }, crm] = [await startCredentials({ store, clock }), await startOAuthUpstream()];
  const server = serverOf(crm.config);
  const source = credentials.sourceFor(server)!;
  await connect(credentials, server, "alice");
  await clock.advance(HOUR);
  vi.spyOn(store, "set").mockRejectedValueOnce(new StoreUnavailable());
  vi.spyOn(store, "release").mockRejectedValueOnce(new StoreUnavailable());
  expect(await whose(crm, source.for(alice))).toBe("store_unavailable");
  await crowd(source);
  watch.mock.calls[0]![0](true);
  const [rotated] = crm.authorizationServer.refreshTokens.keys();
  await until(async () => expect((await credentials.grantsOf(alice)).get("crm")?.refreshToken).toBe(rotated));
});

test("a grant outlives Redis being killed in the middle of a refresh", async () => {
  const [redis, crm, clock] = [await startRedis(), await startOAuthUpstream(), new FakeClock()];
  onTestFinished(() => redis.close());
  const store = await openStore({ dataDir: tempFolder(), url: redis.url, clock, log: recordingLog() });
  onTestFinished(() => store.close());
  const { credentials, changes } = await startCredentials({ store, clock });
  const server = serverOf(crm.config);
  const source = credentials.sourceFor(server)!;
  await connect(credentials, server, "alice");
  await clock.advance(HOUR);
  crm.authorizationServer.beforeAnswer = () => redis.stop();
  expect(await whose(crm, source.for(alice))).toBe("store_unavailable");
  await redis.start();
  await until(async () => expect(await whose(crm, source.for(alice))).toBe("alice"));
  expect([crm.authorizationServer.refreshes, changes.length]).toEqual([1, 1]);
});

test("a 401 is met with one refresh, and a second with a request to connect", async () => {
  const { source, crm, issuer, first } = await connected();
  issuer.accessTokens.clear();
  const rejection = { status: 401, challenge: crm.challenge };
  const [second, same] = await Promise.all([1, 2].map(() => source.replace(alice, first, rejection)));
  expect(same).toBe(second);
  expect(await whose(crm, second!)).toBe("alice");
  expect(await whose(crm, source.replace(alice, second as Credential, rejection))).toBe("needs_account");
  expect(issuer.refreshes).toBe(1);
});

test("more scopes are asked for once, together with the old", async () => {
  const { source, credentials, server, issuer, first } = await connected();
  const rejection = {
    status: 403,
    challenge: 'Basic scope="x", Bearer error="insufficient_scope", scope="write"',
  };
  expect(await source.replace(alice, first, rejection)).toMatchObject({ code: "needs_account" });
  await connect(credentials, server, "alice");
  expect(issuer.authorizations.map(({ scope }) => scope)).toEqual(["read", "read write"]);
  const second = (await source.for(alice)) as Credential;
  expect(await source.replace(alice, second, rejection)).toMatchObject({ code: "needs_credentials" });
});

test("when the upstream changes its issuer, the grant goes and the gateway registers again", async () => {
  const { source, credentials, server, crm, first } = await connected();
  const next = (crm.authorizationServer = await new AuthorizationServer().start());
  expect(await whose(crm, source.replace(alice, first, { status: 401, challenge: crm.challenge }))).toBe(
    "needs_account",
  );
  await connect(credentials, server, "alice");
  expect([next.registrations.length, next.refreshes]).toEqual([1, 0]);
});

test("a configured client is not shown to another issuer", async () => {
  const { account, crm, issuer } = await connected({
    issuer: "discover",
    clientId: "manifold",
    clientSecret: "client-secret",
  });
  expect(issuer.registrations).toEqual([]);
  crm.authorizationServer = await new AuthorizationServer().start();
  await expect(begin(account, browser)).rejects.toThrow("another authorization server");
});

test("a client metadata document is preferred to registration", async () => {
  const { account, issuer } = await setUp({ clientMetadataUrl: "https://gateway.test/client.json" });
  issuer.metadata = { client_id_metadata_document_supported: true };
  expect(new URL(await begin(account, browser)).searchParams.get("client_id")).toBe(
    "https://gateway.test/client.json",
  );
});

test("an edited url does not get the old token", async () => {
  const { credentials, crm } = await connected();
  const edited = credentials.sourceFor(serverOf({ ...crm.config, url: `${crm.upstream.url}/other` }))!;
  expect(await edited.for(alice)).toMatchObject({ code: "needs_account" });
});

test.each([
  ["another resource", (origin: string) => ({ resource: `${origin}/m` }), {}],
  ["another issuer", () => ({}), { issuer: "https://other.test" }],
  ["PKCE", () => ({}), { code_challenge_methods_supported: ["plain"] }],
  ["not a web address", () => ({}), { authorization_endpoint: "javascript:void(0)" }],
  ["not a web address", () => ({}), { authorization_endpoint: "https://login.test/authorize#part" }],
  ["not https", () => ({}), { authorization_endpoint: "http://login.test/authorize" }],
  ["has a query", (origin: string) => ({ authorization_servers: [`${origin}/as?tenant=a`] }), {}],
  ["need a clientId", () => ({}), { registration_endpoint: undefined }],
])("metadata is refused: %s", async (message, ofResource, ofIssuer) => {
  const { account, crm, issuer } = await setUp();
  crm.metadata = ofResource(new URL(crm.upstream.url).origin);
  issuer.metadata = ofIssuer;
  await expect(begin(account, browser)).rejects.toThrow(message);
});

test.each([
  ["no iss", (params: URLSearchParams) => params.delete("iss")],
  ["an iss with a slash", (params: URLSearchParams) => params.set("iss", `${params.get("iss")}/`)],
  ["another state", (params: URLSearchParams) => params.set("state", "other")],
  ["two codes", (params: URLSearchParams) => params.append("code", "other")],
  ["an error", (params: URLSearchParams) => params.set("error", "access_denied")],
])("an answer with %s is not redeemed", async (_, alter) => {
  const { account, issuer } = await setUp();
  const arrival = await approve(await begin(account, browser), "alice");
  alter(arrival.searchParams);
  await expect(account.finish(browser, arrival)).rejects.toMatchObject({ code: "invalid_params" });
  expect(issuer.tokenRequests).toEqual([]);
});

test("state works once, in its own session, for ten minutes", async () => {
  const { account, clock } = await setUp();
  const arrival = await approve(await begin(account, browser), "alice");
  await expect(account.finish({ ...browser, sessionId: "other" }, arrival)).rejects.toThrow(
    "another browser",
  );
  await account.finish(browser, arrival);
  await expect(account.finish(browser, arrival)).rejects.toThrow("already used");
  const late = await approve(await begin(account, browser), "alice");
  await clock.advance(600_000);
  await expect(account.finish(browser, late)).rejects.toThrow("expired");
});

test("a personal token fills a program's variable, for the same arguments only", async () => {
  const { credentials } = await startCredentials();
  const program = (name: string) =>
    serverOf({ command: "node", args: [name], credentials: { type: "token", env: "TOKEN" } });
  const account = credentials.accountFor(program("a.js"))!;
  await expect(account.saveToken(alice.id, "two\nlines")).rejects.toThrow("one line");
  await account.saveToken(alice.id, " pasted\n");
  expect(await credentials.sourceFor(program("a.js"))!.for(alice)).toMatchObject({
    env: { TOKEN: "pasted" },
  });
  expect(await credentials.sourceFor(program("b.js"))!.for(alice)).toMatchObject({ code: "needs_account" });
});
