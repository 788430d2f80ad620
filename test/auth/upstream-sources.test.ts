import { generateKeyPairSync } from "node:crypto";
import { jwtVerify } from "jose";
import { expect, test } from "vitest";
import type { AuthConfig } from "../../src/auth/config.js";
import type { Credential } from "../../src/auth/credential.js";
import type { Caller } from "../../src/protocol/caller.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { configOf, keyHolder, serverOf, startCredentials, whose } from "./upstream-rig.js";

const CLIENT = { clientId: "manifold", clientSecret: "client-secret" };
const alice = keyHolder("alice");
const person = (name: string, groups: string[] = []): Caller => ({
  id: `user:issuer ${name}`,
  groups,
  authenticated: true,
  user: { subject: name, name, scopes: [], token: `token of ${name}`, expiresAt: Infinity },
});

test("a server with no credentials has no source", async () => {
  const [{ credentials }, crm] = [await startCredentials(), await startOAuthUpstream()];
  expect(credentials.sourceFor(serverOf({ url: crm.upstream.url }))).toBeUndefined();
});

test.each(["discovered", "given"])(
  "client credentials are shared and renewed, with the URL %s",
  async (how) => {
    const [{ credentials, clock }, crm] = [await startCredentials(), await startOAuthUpstream()];
    const { issuer, tokenRequests } = crm.authorizationServer;
    const own = {
      type: "clientCredentials",
      issuer,
      ...CLIENT,
      tokenUrl: how === "given" ? `${issuer}/token` : undefined,
    };
    const source = credentials.sourceFor(serverOf({ ...crm.config, credentials: own }))!;
    const [first, same] = await Promise.all(
      [alice, keyHolder("bob")].map(async (caller) => source.for(caller)),
    );
    expect(same).toBe(first);
    expect(source.for(alice)).toBe(first);
    await clock.advance(3_600_000);
    expect(await whose(crm, source.for(alice))).toBe("manifold");
    expect(tokenRequests.map(({ resource }) => resource)).toEqual([crm.upstream.url, crm.upstream.url]);
  },
);

test.each([
  ["ES256", () => generateKeyPairSync("ec", { namedCurve: "P-256" })],
  ["RS256", () => generateKeyPairSync("rsa", { modulusLength: 2048 })],
  ["EdDSA", () => generateKeyPairSync("ed25519")],
])("a private key signs an assertion with %s", async (algorithm, generate) => {
  const [{ credentials, clock }, crm] = [await startCredentials(), await startOAuthUpstream()];
  const { issuer, tokenRequests, clients } = crm.authorizationServer;
  const keys = generate();
  clients.set("signer", undefined);
  const privateKey = keys.privateKey.export({ type: "pkcs8", format: "pem" });
  const own = { type: "clientCredentials", clientId: "signer", privateKey };
  expect(
    await whose(crm, credentials.sourceFor(serverOf({ ...crm.config, credentials: own }))!.for(alice)),
  ).toBe("signer");
  const checks = { audience: issuer, algorithms: [algorithm], currentDate: new Date(clock.now()) };
  const { payload } = await jwtVerify(tokenRequests[0]!.client_assertion!, keys.publicKey, checks);
  expect(payload).toMatchObject({ iss: "signer", sub: "signer" });
});

test("each person's token is exchanged once, and a key is told why not", async () => {
  const crm = await startOAuthUpstream();
  const { issuer, tokenRequests } = crm.authorizationServer;
  const config = configOf({
    mcpServers: { crm: { ...crm.config, credentials: { type: "tokenExchange", audience: "crm" } } },
    auth: { oidc: { issuer, audience: "gateway", ...CLIENT } },
  });
  const { credentials } = await startCredentials({ oidc: () => (config.auth as AuthConfig).oidc });
  const source = credentials.sourceFor(config.servers[0]!)!;
  for (const name of ["ann", "ben", "ann"])
    expect(await whose(crm, source.for(person(name)))).toBe(`for token of ${name}`);
  expect(tokenRequests.map(({ audience }) => audience)).toEqual(["crm", "crm"]);
  expect(tokenRequests[0]).toMatchObject({
    resource: crm.upstream.url,
    subject_token_type: "urn:ietf:params:oauth:token-type:access_token",
  });
  expect(source.for(alice)).toMatchObject({
    code: "needs_credentials",
    reason: expect.stringContaining("API key"),
  });
});

test("identity headers are encoded, and combine with a token that can still be replaced", async () => {
  const [{ credentials }, crm] = [await startCredentials(), await startOAuthUpstream()];
  const identityHeaders = { id: "X-Id", user: "X-User", groups: "X-Groups" };
  const source = credentials.sourceFor(
    serverOf({
      ...crm.config,
      identityHeaders,
      credentials: { type: "clientCredentials", issuer: "discover", ...CLIENT },
    }),
  )!;
  const zoe = () => person("Zoë\r\n", ["a,b", "a%2Cb", "\ud800"]);
  const first = (await source.for(zoe())) as Credential;
  expect(first.headers).toMatchObject({
    "x-id": "user:issuer%20Zo%C3%AB%0D%0A",
    "x-user": "Zo%C3%AB%0D%0A",
    "x-groups": "a%2Cb,a%252Cb,%ud800",
  });
  expect(source.for(zoe())).toBe(first);
  expect((source.for(alice) as Credential).headers).not.toHaveProperty("x-user");
  crm.authorizationServer.accessTokens.clear();
  expect(await whose(crm, source.replace(zoe(), first, { status: 401, challenge: undefined }))).toBe(
    "manifold",
  );
});
