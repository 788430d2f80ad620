import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { parseChallenge } from "../../src/auth/upstream/challenge.js";
import type { CredentialContext } from "../../src/auth/upstream/context.js";
import { listenOnLoopback } from "../kit/net.js";
import { AuthorizationServer, startOAuthUpstream } from "../kit/oauth-upstream.js";
import { approve, begin, connect, keyHolder, serverOf, startCredentials, whose } from "./upstream-rig.js";

const alice = keyHolder("alice");
const browser = { callerId: alice.id, sessionId: "session" };
const MACHINE = {
  type: "clientCredentials",
  issuer: "discover",
  clientId: "manifold",
  clientSecret: "client-secret",
};
const [BASIC, IN_FORM] = ["client_secret_basic", "client_secret_post"];
const NO_ISS = { authorization_response_iss_parameter_supported: false };
const DOCUMENTS = { client_id_metadata_document_supported: true };

async function setUp(overrides: Partial<CredentialContext> = {}) {
  const [{ credentials }, crm] = [await startCredentials(overrides), await startOAuthUpstream()];
  const serverWith = (own: object = {}) =>
    serverOf({ ...crm.config, credentials: { type: "oauth", ...own } });
  return {
    credentials,
    crm,
    issuer: crm.authorizationServer,
    serverWith,
    accountWith: (own?: object) => credentials.accountFor(serverWith(own))!,
    tokenWith: async (own?: object) => credentials.sourceFor(serverWith({ ...MACHINE, ...own }))!.for(alice),
  };
}

const paramOf = (url: string, name: string): string => new URL(url).searchParams.get(name)!;

test("a code that one issuer sent is not redeemed at the next, though neither sends iss", async () => {
  const { crm, issuer, accountWith } = await setUp();
  const account = accountWith();
  const first = new URL(await begin(account, browser));
  const next = (crm.authorizationServer = await new AuthorizationServer().start());
  next.metadata = NO_ISS;
  // The second passes the browser on to the first, under the client that is registered there.
  first.searchParams.set("state", paramOf(await begin(account, browser), "state"));
  const arrival = await approve(first.href, "alice");
  arrival.searchParams.delete("iss");
  await expect(account.finish(browser, arrival)).rejects.toThrow("did not come from");
  expect([issuer.tokenRequests, next.tokenRequests]).toEqual([[], []]);
});

test("the gateway's own client document is one for each issuer, and lists its redirect URI", async () => {
  const { credentials, crm, accountWith } = await setUp({ baseUrl: () => "https://gateway.test" });
  const seen = new Set<string>();
  for (const issuer of [crm.authorizationServer, await new AuthorizationServer().start()]) {
    (crm.authorizationServer = issuer).metadata = DOCUMENTS;
    const url = await begin(accountWith(), browser);
    const [client_id, redirectUri] = [paramOf(url, "client_id"), paramOf(url, "redirect_uri")];
    const document = credentials.clientDocument("crm", client_id.split("/").at(-2));
    expect(document).toMatchObject({ client_id, redirect_uris: [redirectUri] });
    seen.add(redirectUri);
  }
  expect(seen.size).toBe(2);
});

test("the admin's client document moves only to an issuer that sends iss", async () => {
  const { credentials, crm, issuer, serverWith, accountWith } = await setUp();
  const own = { clientMetadataUrl: "https://gateway.test/client.json" };
  issuer.metadata = DOCUMENTS;
  issuer.clients.set(own.clientMetadataUrl, undefined);
  await connect(credentials, serverWith(own), "alice");
  const next = (crm.authorizationServer = await new AuthorizationServer().start());
  next.metadata = { ...DOCUMENTS, ...NO_ISS };
  await expect(begin(accountWith(own), browser)).rejects.toThrow("another authorization server");
  next.metadata = DOCUMENTS;
  expect(await begin(accountWith(own), browser)).toContain(next.issuer);
});

test("a redirect URI is https or on loopback", async () => {
  const { issuer, accountWith } = await setUp({ baseUrl: () => "http://gateway.test" });
  await expect(begin(accountWith(), browser)).rejects.toThrow(
    /http:..gateway.test, which is not https.*"publicUrl"/,
  );
  expect(issuer.registrations).toEqual([]);
});

test("an answer is taken under a publicUrl with a path, which the proxy removes", async () => {
  const { credentials, crm, serverWith, accountWith } = await setUp({
    baseUrl: () => "https://gateway.test/team",
  });
  const arrival = await approve(await begin(accountWith(), browser), "alice");
  arrival.pathname = arrival.pathname.replace("/team", "");
  await accountWith().finish(browser, arrival);
  expect(await whose(crm, credentials.sourceFor(serverWith())!.for(alice))).toBe("alice");
});

test("a person is asked for no scope but those that they were shown", async () => {
  const { crm, issuer, accountWith } = await setUp();
  const terms = (await accountWith().terms(alice.id))!;
  expect(terms).toMatchObject({ issuer: issuer.issuer, scopes: ["read"] });
  crm.challenge = crm.challenge.replace('"read"', '"read admin"');
  await expect(accountWith().begin(browser, terms.digest)).rejects.toThrow("has changed");
  expect(issuer.registrations).toEqual([]);
});

test("configured scopes do not displace those of the challenge", async () => {
  const { accountWith } = await setUp();
  expect(paramOf(await begin(accountWith({ scopes: ["write"] }), browser), "scope")).toBe("write read");
});

test("a challenge of any scheme may say where the metadata is", () => {
  const other = 'DPoP scope="a", resource_metadata="https://a.test"';
  expect(parseChallenge(`${other}, Bearer realm="b"`)).toEqual({ scopes: [], metadataUrl: "https://a.test" });
  expect(parseChallenge(`${other}, Bearer resource_metadata="b"`).metadataUrl).toBe("b");
});

test("an error at the first place for an issuer's metadata does not hide the second", async () => {
  const { crm, issuer, tokenWith } = await setUp();
  issuer.metadataPath = "/.well-known/openid-configuration";
  issuer.statusElsewhere = 500;
  expect(await whose(crm, tokenWith())).toBe("manifold");
  issuer.metadataPath = "/nowhere";
  expect(await whose(crm, tokenWith())).toBe("unreachable");
});

test("registration asks for Basic where no way is listed, and refuses a way that it cannot use", async () => {
  const { issuer, accountWith } = await setUp();
  issuer.metadata = { token_endpoint_auth_methods_supported: undefined };
  issuer.registered = { token_endpoint_auth_method: "client_secret_jwt" };
  await expect(begin(accountWith(), browser)).rejects.toThrow("unknown way to authenticate");
  expect(issuer.registrations).toMatchObject([{ token_endpoint_auth_method: BASIC }]);
});

// The Python SDK lists both, and refuses Basic unless the form repeats the client's id, which others forbid.
test("registration asks for the form where both ways are listed", async () => {
  const { credentials, issuer, serverWith } = await setUp();
  issuer.metadata = { token_endpoint_auth_methods_supported: [IN_FORM, BASIC] };
  await connect(credentials, serverWith(), "alice");
  expect(issuer.tokenRequests).toMatchObject([{ authMethod: IN_FORM }]);
});

test.each([
  [401, ""],
  [401, '{"error":"Unauthorized"}'],
  [400, '{"error":"invalid_request"}'],
])("a tokenUrl that takes only Basic is found out by a %i with %j", async (status, body) => {
  const server = createServer(({ headers }, response) =>
    headers.authorization
      ? response.end('{"access_token":"a","token_type":"Bearer"}')
      : response.writeHead(status).end(body),
  );
  onTestFinished(() => server.close().closeAllConnections());
  const tokenUrl = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  expect(await (await setUp()).tokenWith({ issuer: undefined, tokenUrl })).toMatchObject({ token: "a" });
});

test("a refusal that is not about the secret is not hidden by a second try", async () => {
  const { issuer, tokenWith } = await setUp();
  issuer.onlyAuthMethod = IN_FORM;
  issuer.answer = { error: "unauthorized_client" };
  const given = await tokenWith({ issuer: undefined, tokenUrl: `${issuer.issuer}/token` });
  expect(given).toMatchObject({ reason: expect.stringContaining("unauthorized_client") });
});

test.each([
  { listed: [BASIC, IN_FORM], taken: IN_FORM, tried: [IN_FORM] },
  { listed: [BASIC, IN_FORM], taken: BASIC, tried: [IN_FORM, BASIC] },
  { listed: [BASIC], taken: BASIC, tried: [BASIC] },
  { listed: undefined, taken: BASIC, tried: [BASIC] },
])("where $listed are listed, the gateway's own secret goes by $tried", async ({ listed, taken, tried }) => {
  const { crm, issuer, tokenWith } = await setUp();
  issuer.metadata = { token_endpoint_auth_methods_supported: listed };
  issuer.onlyAuthMethod = taken;
  expect(await whose(crm, tokenWith())).toBe("manifold");
  expect(issuer.tokenRequests.map(({ authMethod }) => authMethod)).toEqual(tried);
});

test.each([
  ["access_token", "credential"],
  ["jwt", "credential"],
  ["refresh_token", "failed"],
  ["id_token", "failed"],
])("an issued %s gives %s", async (type, kind) => {
  const { issuer, tokenWith } = await setUp();
  issuer.answer = { issued_token_type: `urn:ietf:params:oauth:token-type:${type}` };
  expect(await tokenWith()).toMatchObject({ kind });
});

test("the identity provider's client is not lent to another token endpoint", () => {
  const oidc = { issuer: "https://login.test", clientId: "a", clientSecret: "client-secret" };
  const at = (tokenUrl: string) =>
    serverOf(
      { url: "https://mcp.test", credentials: { type: "tokenExchange", tokenUrl } },
      { auth: { oidc } },
    );
  expect(at("https://login.test/token").credentials).toMatchObject({ type: "tokenExchange" });
  expect(() => at("https://other.test/token")).toThrow("not at the identity provider");
});

test.each(["https://a.test/b#", "https://me@a.test/b", "https://a.test/b/../c", "https://a.test/%2E/c"])(
  "%s cannot be a client's id",
  (clientMetadataUrl) => {
    const entry = { url: "https://mcp.test", credentials: { type: "oauth", clientMetadataUrl } };
    expect(() => serverOf(entry)).toThrow('"clientMetadataUrl" is not');
  },
);
