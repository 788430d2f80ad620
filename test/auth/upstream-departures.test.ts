import { decodeJwt, decodeProtectedHeader } from "jose";
import { expect, test } from "vitest";
import type { AuthConfig } from "../../src/auth/config.js";
import { CERTIFICATE_KEY } from "../config/support.js";
import { scriptedProvider } from "../kit/net.js";
import { AuthorizationServer, startOAuthUpstream } from "../kit/oauth-upstream.js";
import { begin, configOf, connect, keyHolder, serverOf, startCredentials, whose } from "./upstream-rig.js";

const alice = keyHolder("alice");
const browser = { callerId: alice.id, sessionId: "session" };
const CLIENT = { clientId: "manifold", clientSecret: "client-secret" };
const MACHINE = { type: "clientCredentials", issuer: "discover", ...CLIENT };
const SIGNER = { type: "clientCredentials", clientId: "signer", privateKey: CERTIFICATE_KEY };
const WELL_KNOWN = "/.well-known/oauth-protected-resource";

async function setUp() {
  const [rig, crm] = [await startCredentials(), await startOAuthUpstream()];
  const serverWith = (credentials: object, url = crm.upstream.url) => serverOf({ url, credentials });
  async function ask(own: object, url?: string): Promise<string> {
    const given = await rig.credentials.sourceFor(serverWith(own, url))!.for(alice);
    return given.kind === "failed" ? given.reason : "a new token";
  }
  const signIn = (own: object, url?: string) =>
    begin(rig.credentials.accountFor(serverWith({ type: "oauth", ...own }, url))!, browser);
  return { ...rig, crm, login: crm.authorizationServer, serverWith, ask, signIn };
}

test("an audience goes beside the resource, which only the admin can replace or leave out", async () => {
  const { crm, login, ask, signIn } = await setUp();
  for (const resource of [undefined, "api://crm", false])
    await ask({ ...MACHINE, audience: "crm", resource });
  expect(login.tokenRequests.map(({ audience, resource }) => [audience, resource])).toEqual([
    ["crm", crm.upstream.url],
    ["crm", "api://crm"],
    ["crm", undefined],
  ]);
  expect(await signIn({ resource: false })).not.toContain("resource=");
});

test.each([
  ["bEaReR", undefined, "a new token"],
  ["user", undefined, 'type "user", not Bearer; if it is one, put that word in "tokenType"'],
  ["user", "User", "a new token"],
  ["DPoP", "user", 'type "dpop"'],
  ["N_A", undefined, 'type "n_a"'],
  [undefined, undefined, 'type "unknown"'],
])("a token of type %s, with tokenType %s, gives %s", async (token_type, tokenType, verdict) => {
  const { login, ask } = await setUp();
  login.answer = { token_type };
  expect(await ask({ ...MACHINE, tokenType })).toContain(verdict);
});

test("tokenType also holds for a person's account", async () => {
  const { credentials, crm, login, serverWith } = await setUp();
  login.answer = { token_type: "user" };
  await expect(connect(credentials, serverWith({ type: "oauth" }), "alice")).rejects.toThrow("not Bearer");
  const server = serverWith({ type: "oauth", tokenType: "user" });
  await connect(credentials, server, "alice");
  expect(await whose(crm, credentials.sourceFor(server)!.for(alice))).toBe("alice");
});

test.each([
  ["/", ""],
  ["", "/"],
])("an issuer that is listed with %j and calls itself with %j is one issuer", async (listed, own) => {
  const { crm, login, ask } = await setUp();
  crm.metadata = { authorization_servers: [login.issuer + listed] };
  login.metadata = { issuer: login.issuer + own };
  for (const issuer of ["discover", login.issuer, `${login.issuer}/`])
    expect(await ask({ ...MACHINE, issuer })).toBe("a new token");
  login.metadata = { issuer: `${login.issuer}//` };
  expect(await ask(MACHINE)).toContain("another issuer");
});

test("a client moves to the configured issuer, however its final slash is written", async () => {
  const { crm, ask } = await setUp();
  expect(await ask(MACHINE)).toBe("a new token");
  const next = (crm.authorizationServer = await new AuthorizationServer().start());
  expect(await ask(MACHINE)).toContain('put it in "issuer"');
  expect(await ask({ ...MACHINE, issuer: `${next.issuer}/` })).toBe("a new token");
});

test("a resource that the authorization server refuses is put down to its key", async () => {
  const { login, ask } = await setUp();
  login.answer = { error: "invalid_target" };
  expect(await ask(MACHINE)).toContain('set "resource"');
});

test("a secret goes only to the configured issuer, even the first time, and moves with it", async () => {
  const { crm, login, ask } = await setUp();
  const other = await new AuthorizationServer().start();
  crm.metadata = { authorization_servers: [other.issuer] };
  expect(await ask({ ...MACHINE, issuer: login.issuer })).toContain("another authorization server");
  crm.metadata = { authorization_servers: [other.issuer, login.issuer] };
  expect(await ask({ ...MACHINE, issuer: login.issuer })).toBe("a new token");
  expect(other.tokenRequests).toEqual([]);
  expect(await ask({ ...MACHINE, issuer: other.issuer })).toBe("a new token");
});

test.each(["issuer", "resource"])("an account is not used once its %s is edited", async (key) => {
  const { credentials, login, serverWith, ask } = await setUp();
  await connect(credentials, serverWith({ type: "oauth" }), "alice");
  expect(await ask({ type: "oauth", [key]: login.issuer })).toContain("not connected");
});

test("PKCE is assumed only on the admin's word, and only where nothing is said of it", async () => {
  const { login, signIn } = await setUp();
  login.metadata = { code_challenge_methods_supported: undefined };
  await expect(signIn({})).rejects.toThrow('"assumePkce"');
  expect(await signIn({ assumePkce: true })).toContain("code_challenge_method=S256");
  login.metadata = { code_challenge_methods_supported: ["plain"] };
  await expect(signIn({ assumePkce: true })).rejects.toThrow(/PKCE with S256$/);
});

test("the endpoints of 2025-03-26 are used only if the admin names the upstream as the issuer", async () => {
  const { signIn } = await setUp();
  const origin = await scriptedProvider((path) => path === "/register" && { client_id: "new" });
  const url = `${origin}/mcp`;
  await expect(signIn({ assumePkce: true }, url)).rejects.toThrow('need an "issuer"');
  await expect(signIn({ issuer: origin }, url)).rejects.toThrow("PKCE");
  expect(await signIn({ issuer: origin, assumePkce: true }, url)).toContain(`${origin}/authorize?`);
});

test.each([
  ["/mcp/", "/mcp/", "/mcp/", "a new token"],
  ["/mcp/", "/mcp", "/mcp", "a new token"],
  ["/mcp?key=k", "/mcp", "/mcp", "a new token"],
  ["/a/mcp", "", "", "a new token"],
  ["/a/mcp", "", "/", "a new token"],
  ["/a/mcp", "", "/a/mcp", "a new token"],
  ["/a/mcp", "", "/a", "another resource"],
  ["/a/mcp", "/a/mcp", "/a", "another resource"],
  ["/a/mcp", "/a/mcp", "", "another resource"],
  ["/mcp", "/mcp", "/mcp/", "another resource"],
  ["/mcp?tenant=a", "/mcp", "/mcp?tenant=b", "another resource"],
  ["/mcp", "/mcp", "/mcp#part", "another resource"],
])("%s, with metadata under %j for %j, gives %s", async (path, place, resource, verdict) => {
  const { login, ask } = await setUp();
  const origin = await scriptedProvider(
    (asked, own) =>
      asked === WELL_KNOWN + place && { resource: own + resource, authorization_servers: [login.issuer] },
  );
  expect(await ask(MACHINE, origin + path)).toContain(verdict);
});

test.each([
  ["", ""],
  ["", "/mcp/"],
  ["?key=secret", "/mcp?key=secret"],
])("a challenge at /mcp%s that leads to %j needs the admin's word", async (query, path) => {
  const { crm, login, ask } = await setUp();
  const [url, resource] = [crm.upstream.url + query, new URL(crm.upstream.url).origin + path];
  crm.metadata = { resource };
  expect(await ask(MACHINE, url)).toContain("another resource");
  expect(await ask(MACHINE, url)).not.toContain("secret");
  expect(await ask({ ...MACHINE, resource }, url)).toBe("a new token");
  expect(login.tokenRequests).toMatchObject([{ resource }]);
});

test("a challenge cannot put the origin's metadata in the place of the endpoint's own", async () => {
  const { crm, login, ask } = await setUp();
  const { origin } = new URL(crm.upstream.url);
  const guard = crm.upstream.intercept!;
  crm.upstream.intercept = (request, response, message) =>
    request.url === WELL_KNOWN
      ? Boolean(response.end(JSON.stringify({ resource: origin, authorization_servers: [login.issuer] })))
      : guard(request, response, message);
  crm.challenge = `Bearer resource_metadata="${origin}${WELL_KNOWN}"`;
  expect(await ask(MACHINE)).toBe("a new token");
  expect(login.tokenRequests).toMatchObject([{ resource: crm.upstream.url }]);
});

test("an assertion names its key, and the issuer even where the endpoint is configured", async () => {
  const { login, ask } = await setUp();
  login.clients.set("signer", undefined);
  const own = { ...SIGNER, keyId: "2027-a", issuer: login.issuer, tokenUrl: `${login.issuer}/token` };
  expect(await ask(own)).toBe("a new token");
  const assertion = login.tokenRequests[0]!.client_assertion!;
  expect(decodeProtectedHeader(assertion)).toEqual({ alg: "EdDSA", kid: "2027-a" });
  expect(decodeJwt(assertion).aud).toBe(login.issuer);
});

test("an exchange is made at the configured issuer, which is told that the token is a JWT", async () => {
  const [crm, provider] = [await startOAuthUpstream(), await new AuthorizationServer().start()];
  const own = { type: "tokenExchange", issuer: crm.authorizationServer.issuer };
  const auth = { oidc: { issuer: provider.issuer, audience: "gateway", ...CLIENT } };
  const configWith = (credentials: object) =>
    configOf({ mcpServers: { crm: { ...crm.config, credentials } }, auth });
  expect(() => configWith(own)).toThrow("not at the identity provider");
  const config = configWith({ ...own, ...CLIENT });
  const { credentials } = await startCredentials({ oidc: () => (config.auth as AuthConfig).oidc });
  const user = { subject: "ann", name: "ann", scopes: [], token: "eyJ.her.token", expiresAt: Infinity };
  expect(await whose(crm, credentials.sourceFor(config.servers[0]!)!.for({ ...alice, user }))).toBe(
    "for eyJ.her.token",
  );
  expect(crm.authorizationServer.tokenRequests[0]!.subject_token_type).toMatch(/:jwt$/);
});

// These configs are only loaded.
test.each([
  ["could choose who is sent", { ...MACHINE, issuer: undefined }],
  ["could choose who is sent", { type: "oauth", ...CLIENT }],
  ["must be addressed to it", { ...SIGNER, tokenUrl: "https://login.test/token" }],
  ["not an http or https URL", { ...SIGNER, tokenUrl: "https://login.test/token", issuer: "discover" }],
  ["use https", { ...MACHINE, issuer: "http://login.test" }],
  ["has a query", { ...MACHINE, issuer: "https://login.test?a" }],
  ["absolute URI", { ...MACHINE, resource: "crm" }],
  ["absolute URI", { ...MACHINE, resource: "https://mcp.test#a" }],
  ["has no effect", { ...MACHINE, keyId: "a" }],
])("a config is refused: %s", (message, credentials) => {
  expect(() => serverOf({ url: "https://mcp.test", credentials })).toThrow(message);
});

test.each([MACHINE, { type: "oauth" }, { type: "token" }])(
  "$type goes over plain http only if allowed",
  (own) => {
    const urls = ["https://a.test/mcp", "http://b.test/mcp"];
    expect(() => serverOf({ urls, credentials: own })).toThrow("allowHttp");
    expect(serverOf({ urls, credentials: { ...own, allowHttp: true } }).credentials?.type).toBe(own.type);
    expect(() => serverOf({ url: "https://a.test?access_token=a", credentials: own })).toThrow(
      "access_token",
    );
  },
);
