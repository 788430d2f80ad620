import { describe, expect, test } from "vitest";
import type { Credential } from "../../src/auth/credential.js";
import { AuthorizationServer, startOAuthUpstream } from "../kit/oauth-upstream.js";
import { approve, begin, connect, keyHolder, serverOf, startCredentials, whose } from "./upstream-rig.js";

const alice = keyHolder("alice");
const browser = { callerId: alice.id, sessionId: "session" };
const CLIENT = { clientId: "manifold", clientSecret: "client-secret" };
const TENANT = "aaaabbbb-0000-cccc-1111-dddd2222eeee";
const WRONG_ISS = "did not come from its authorization server";

async function setUp() {
  const [rig, crm] = [await startCredentials(), await startOAuthUpstream()];
  const serverWith = (own: object) =>
    serverOf({ url: crm.upstream.url, credentials: { type: "oauth", ...own } });
  /** Connects, and says whom the upstream takes the token for: at first, and after a 401 has made it refresh. */
  async function use(own: object): Promise<string[]> {
    const server = serverWith(own);
    await connect(rig.credentials, server, "alice");
    const source = rig.credentials.sourceFor(server)!;
    const first = (await source.for(alice)) as Credential;
    const rejection = { status: 401, challenge: crm.challenge };
    return [await whose(crm, first), await whose(crm, source.replace(alice, first, rejection))];
  }
  const machine = async (issuer: string) =>
    rig.credentials.sourceFor(serverWith({ type: "clientCredentials", ...CLIENT, issuer }))!.for(alice);
  return { ...rig, crm, login: crm.authorizationServer, serverWith, use, machine };
}

describe("an issuer for many tenants, as at Microsoft", () => {
  async function microsoft(alias = "organizations") {
    const rig = await setUp();
    const { crm, login } = rig;
    const at = (tenant: string) => `${login.issuer}/${tenant}/v2.0`;
    crm.metadata = { authorization_servers: [at(alias)] };
    login.metadataPath = `/${alias}/v2.0/.well-known/openid-configuration`;
    login.metadata = { issuer: at("{tenantid}") };
    login.iss = at(TENANT);
    return { ...rig, at };
  }

  test.each(["organizations", "common"])("connects and refreshes under /%s", async (alias) => {
    const { use, at, machine } = await microsoft(alias);
    expect(await use({})).toEqual(["alice", "alice"]);
    expect(await use({ ...CLIENT, issuer: at(alias) })).toEqual(["alice", "alice"]);
    expect(await machine("discover")).toMatchObject({ kind: "credential" });
  });

  test("is narrowed to the tenant that issuer names", async () => {
    const { use, at, login } = await microsoft();
    login.metadataPath = `/${TENANT}/v2.0/.well-known/openid-configuration`;
    login.metadata = { issuer: at(TENANT) };
    expect(await use({ ...CLIENT, issuer: at(TENANT) })).toEqual(["alice", "alice"]);
    login.iss = at(TENANT.replace("a", "f"));
    await expect(use({ ...CLIENT, issuer: at(TENANT) })).rejects.toThrow(WRONG_ISS);
  });

  test("takes no iss but a tenant's", async () => {
    const { use, at, login } = await microsoft();
    const elsewhere = `http://127.0.0.1:1/${TENANT}/v2.0`;
    for (login.iss of [at("{tenantid}"), at("other"), at(`${TENANT}/x`), `${at(TENANT)}/`, elsewhere])
      await expect(use({})).rejects.toThrow(WRONG_ISS);
    expect(login.tokenRequests).toEqual([]);
  });

  test("is not assumed from its path alone, where the metadata is an ordinary issuer's", async () => {
    const { use, at, login } = await microsoft("common");
    login.metadata = { issuer: at("common") };
    await expect(use({})).rejects.toThrow(WRONG_ISS);
  });

  test("is not believed from one tenant, for another host, or with a token endpoint elsewhere", async () => {
    await expect((await microsoft("one-tenant")).use({})).rejects.toThrow("another issuer");
    const [{ use, login, at }, other] = [await microsoft(), await new AuthorizationServer().start()];
    login.metadata = { issuer: `${other.issuer}/{tenantid}/v2.0` };
    await expect(use({})).rejects.toThrow("another issuer");
    login.metadata = { issuer: at("{tenantid}"), token_endpoint: `${other.issuer}/token` };
    await expect(use({})).rejects.toThrow("another issuer");
  });
});

describe("metadata that names another issuer than the listed one, as at Atlassian", () => {
  test("is refused with the setting to write, and connects with it", async () => {
    const { crm, login, use, machine } = await setUp();
    const listed = `${login.issuer}/tenant`;
    crm.metadata = { authorization_servers: [listed] };
    login.metadataPath = "/.well-known/oauth-authorization-server/tenant";
    await expect(use({})).rejects.toThrow(`put ${listed} in "issuer"`);
    expect(await use({ issuer: listed })).toEqual(["alice", "alice"]);
    expect(await machine(listed)).toMatchObject({ kind: "credential" });
  });

  /** The listed server publishes a copy of the real one's metadata. */
  async function fronted() {
    const [rig, front] = [await setUp(), await new AuthorizationServer().start()];
    rig.crm.metadata = { authorization_servers: [front.issuer] };
    front.metadata = { ...rig.login.document };
    return { ...rig, front };
  }

  test("connects under either name when the two are different hosts", async () => {
    const { login, front, use } = await fronted();
    for (const { issuer } of [front, login]) expect(await use({ issuer })).toEqual(["alice", "alice"]);
  });

  test("cannot choose where the secret of the issuer that it names is sent", async () => {
    const { login, front, use, machine } = await fronted();
    front.metadata.token_endpoint = `${front.issuer}/token`;
    expect(await use({ ...CLIENT, issuer: login.issuer })).toEqual(["alice", "alice"]);
    expect(await machine(login.issuer)).toMatchObject({ kind: "credential" });
    login.metadataPath = "/nowhere";
    expect(await machine(login.issuer)).toMatchObject({ kind: "failed" });
    expect(front.tokenRequests).toEqual([]);
  });

  test.each([
    ["publishes metadata", "/.well-known/oauth-authorization-server"],
    ["publishes none", "/nowhere"],
  ])("is not given the code of the issuer that it names, which %s", async (_, metadataPath) => {
    const { login, front, use } = await fronted();
    login.metadataPath = metadataPath;
    front.metadata.token_endpoint = `${front.issuer}/token`;
    await expect(use({ issuer: front.issuer })).rejects.toThrow(WRONG_ISS);
    expect(front.tokenRequests).toEqual([]);
  });
});

test("of a list of resources, as at GitLab, the server's own is asked for, and no other", async () => {
  const { crm, login, use } = await setUp();
  const other = new URL("/other", crm.upstream.url).href;
  crm.metadata = { resource: [other, crm.upstream.url] };
  expect(await use({})).toEqual(["alice", "alice"]);
  expect(login.tokenRequests.map(({ resource }) => resource)).toEqual([crm.upstream.url, crm.upstream.url]);
  crm.metadata = { resource: [other] };
  await expect(use({})).rejects.toThrow("another resource");
  expect(await use({ resource: other })).toEqual(["alice", "alice"]);
});

describe("parameters of the authorization request", () => {
  const GOOGLE = { authorization_endpoint: "https://accounts.google.com/o/oauth2/v2/auth" };

  test("ask Google for a refresh token, so that the account outlasts its first hour", async () => {
    const { credentials, crm, login, clock, serverWith } = await setUp();
    login.metadata = GOOGLE;
    const account = credentials.accountFor(serverWith({}))!;
    const { search, searchParams } = new URL(await begin(account, browser));
    const isOffline =
      searchParams.get("access_type") === "offline" && searchParams.get("prompt") === "consent";
    login.answer = isOffline ? {} : { refresh_token: undefined };
    // The mock stands in for Google's page.
    await account.finish(browser, await approve(`${login.issuer}/authorize${search}`, "alice"));
    await clock.advance(3_600_000);
    expect(await whose(crm, credentials.sourceFor(serverWith({}))!.for(alice))).toBe("alice");
  });

  test("are the admin's to add, replace and leave out", async () => {
    const { credentials, login, serverWith } = await setUp();
    const asked = async (authorizationParams?: object) =>
      new URL(await begin(credentials.accountFor(serverWith({ authorizationParams }))!, browser)).search;
    expect(await asked()).not.toMatch(/access_type|prompt/);
    expect(await asked({ token_access_type: "offline" })).toContain("token_access_type=offline");
    login.metadata = GOOGLE;
    expect(await asked({ prompt: "select_account" })).toMatch(/access_type=offline&prompt=select_account&/);
    expect(await asked({ prompt: "" })).not.toContain("prompt");
  });

  test.each(["state", "redirect_uri", "code_challenge", "scope", "response_mode"])("exclude %s", (name) => {
    const credentials = { type: "oauth", authorizationParams: { [name]: "x" } };
    expect(() => serverOf({ url: "https://mcp.test", credentials })).toThrow(`cannot set "${name}"`);
  });
});
