import { randomUUID } from "node:crypto";
import express from "express";
import { describe, expect, test } from "vitest";
import { serverOf } from "../auth/upstream-rig.js";
import { FakeClock, HOUR, MINUTE } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import type { IdentityProvider } from "../kit/identity-provider.js";
import { serveHttp } from "../kit/net.js";
import { OAuthHost, type Signer } from "../kit/oauth-host.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { RawHost } from "../kit/raw-host.js";
import { Visitor } from "../personal-keys/support.js";

const TYPE = "urn:ietf:params:oauth:token-type:";
const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const AT_PROVIDER = { clientId: "gateway", clientSecret: "provider-secret" };
const AT_SERVER = { clientId: "manifold", clientSecret: "client-secret" };

const encoded = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");
const claimsIn = (jwt: string) => JSON.parse(Buffer.from(jwt.split(".")[1]!, "base64url").toString());

/** A gateway that people sign in at, with a provider that also exchanges tokens and notes each exchange. */
async function start(credentialsFor: (issuer: string) => object) {
  const clock = new FakeClock();
  const crm = await startOAuthUpstream();
  const provider = { exchanges: [] as any[], answer: {} as object, idTokenS: 3600, renewsIdToken: true };
  const app = express().use(express.urlencoded());
  const issuer = await serveHttp(app);
  app.get("/.well-known/openid-configuration", (_, response) => {
    const endpoints = { authorization_endpoint: `${issuer}/auth`, token_endpoint: `${issuer}/token` };
    response.json({ issuer, ...endpoints, jwks_uri: `${issuer}/jwks` });
  });
  let serial = 0;
  app.post("/token", ({ body, headers }, response) => {
    if (body.code || body.refresh_token) {
      const [sub, nonce] = (body.code ?? body.refresh_token).split(" ");
      const iat = Math.floor(clock.now() / 1000);
      const claims = { iss: issuer, aud: "gateway", sub, nonce, iat, exp: iat + provider.idTokenS };
      const id_token =
        body.code || provider.renewsIdToken
          ? `${encoded({ alg: "RS256" })}.${encoded(claims)}.c2ln`
          : undefined;
      const tokens = { access_token: `${sub}-${++serial}`, refresh_token: sub, id_token };
      return void response.json({ ...tokens, token_type: "Bearer", expires_in: 3600 });
    }
    provider.exchanges.push({
      ...body,
      basic: headers.authorization && atob(headers.authorization.slice(6)),
    });
    const access_token = randomUUID();
    if (body.requested_token_type === `${TYPE}id-jag`)
      return void response.json({
        access_token,
        issued_token_type: `${TYPE}id-jag`,
        token_type: "N_A",
        ...provider.answer,
      });
    crm.authorizationServer.accessTokens.set(access_token, {
      person: body.assertion ?? body.subject_token,
      scopes: [],
    });
    response.json({ access_token, token_type: "Bearer", ...provider.answer });
  });

  const credentials = { type: "tokenExchange", ...credentialsFor(crm.authorizationServer.issuer) };
  const auth = { ...AUTH, oauthServer: true, personalKeys: { who: ["*"] }, oidc: { issuer, ...AT_PROVIDER } };
  const gateway = await runGateway({ mcpServers: { crm: { ...crm.config, credentials } }, auth }, { clock });
  const host = await OAuthHost.register(gateway.origin);
  const idp = {
    signIn(url: string, login: string) {
      const asked = Object.fromEntries(new URL(url).searchParams);
      return new URL(
        `${asked.redirect_uri}?${new URLSearchParams({ state: asked.state!, code: `${login} ${asked.nonce}` })}`,
      );
    },
  };
  const call = async (key: string) =>
    JSON.stringify(
      await new RawHost(gateway.url, "modern", { key }).request("tools/call", {
        name: "crm__echo",
        arguments: {},
      }),
    );

  /** Gives a function that calls a tool as that person, after a refresh. */
  async function signIn(login: string) {
    let tokens = await host.signIn({ idp, login } as unknown as Signer);
    return async () => {
      tokens = (await host.refresh(tokens.refresh_token)).body;
      return call(tokens.access_token);
    };
  }
  const makeKey = async (login: string) =>
    (await new Visitor(gateway.origin).signInAt(idp as unknown as IdentityProvider, login)).makeKey();
  const callers = () => crm.calls.filter(({ method }) => method === "tools/call").map(({ person }) => person);
  return { clock, crm, provider, signIn, makeKey, call, callers };
}

test("a person who signed in at the gateway is exchanged for by the provider's token, never by the gateway's", async () => {
  const { signIn, call, provider, callers, clock } = await start(() => ({ audience: "crm" }));
  const [ann, ben] = [await signIn("ann"), await signIn("ben")];
  for (const person of [ann, ben, ann]) await person();
  expect(callers().map((token) => token.slice(0, 4))).toEqual(["ann-", "ben-", "ann-"]);
  expect(await call("alice-key")).toContain("API key");
  expect(provider.exchanges).toHaveLength(2);

  // The exchanged token has no expiry, and still does not outlive the provider's consent.
  await clock.advance(16 * MINUTE);
  provider.answer = { error: "invalid_grant" };
  expect(await ann()).toContain("invalid_grant");
  expect(callers()).toHaveLength(3);
  expect(JSON.stringify(provider.exchanges)).not.toMatch(/mf[a-z]_|alice-key/);
});

test("a personal key acts by its owner's token from the provider, and is sent nowhere", async () => {
  const { makeKey, call, provider, callers } = await start(() => ({}));
  const key = await makeKey("ann");
  await call(key);
  expect(callers()).toEqual([expect.stringMatching(/^ann-/)]);
  expect(JSON.stringify(provider.exchanges)).not.toContain(key);
});

test("on-behalf-of sends the parameters that Entra ID documents, and no others", async () => {
  const { signIn, provider, callers } = await start(() => ({
    grant: "onBehalfOf",
    scopes: ["api://crm/.default"],
  }));
  await (
    await signIn("ann")
  )();
  expect(callers()).toEqual([expect.stringMatching(/^ann-/)]);
  expect(provider.exchanges).toEqual([
    {
      grant_type: JWT_BEARER,
      requested_token_use: "on_behalf_of",
      assertion: callers()[0],
      scope: "api://crm/.default",
      client_id: "gateway",
      client_secret: "provider-secret",
    },
  ]);
});

describe("an identity assertion", () => {
  const credentials = (issuer: string) => ({
    grant: "identityAssertion",
    issuer,
    ...AT_SERVER,
    scopes: ["read"],
  });

  test("is asked for with the ID token, and is all that the server's authorization server sees", async () => {
    const { signIn, provider, crm, callers } = await start(credentials);
    provider.answer = { access_token: "the-assertion" };
    await (
      await signIn("ann")
    )();
    expect(callers()).toHaveLength(1);
    expect(provider.exchanges).toMatchObject([
      {
        subject_token_type: `${TYPE}id_token`,
        audience: crm.authorizationServer.issuer,
        resource: crm.upstream.url,
        scope: "read",
        basic: "gateway:provider-secret",
      },
    ]);
    expect(claimsIn(provider.exchanges[0].subject_token).sub).toBe("ann");
    expect(crm.authorizationServer.tokenRequests).toEqual([
      {
        grant_type: JWT_BEARER,
        assertion: "the-assertion",
        client_id: "manifold",
        authMethod: "client_secret_basic",
      },
    ]);
  });

  test("is asked for with the refresh token where the provider does not renew ID tokens", async () => {
    const { signIn, provider, clock, callers } = await start(credentials);
    const ann = await signIn("ann");
    provider.renewsIdToken = false;
    await clock.advance(2 * HOUR);
    await ann();
    expect(callers()).toHaveLength(1);
    expect(provider.exchanges).toMatchObject([
      { subject_token: "ann", subject_token_type: `${TYPE}refresh_token` },
    ]);
  });

  test.each([
    [{ error: "access_denied" }, "refused an identity assertion for it (access_denied)"],
    [{ issued_token_type: `${TYPE}access_token` }, "something other than an identity assertion"],
  ])("that comes as %j goes no further", async (answer, said) => {
    const { signIn, provider, crm } = await start(credentials);
    provider.answer = answer;
    expect(await (await signIn("ann"))()).toContain(said);
    expect(crm.authorizationServer.tokenRequests).toEqual([]);
  });
});

test.each([
  [{ grant: "onBehalfOf" }, 'needs "scopes"'],
  [{ grant: "onBehalfOf", scopes: ["a"], audience: "a" }, 'has no "audience"'],
  [{ grant: "onBehalfOf", scopes: ["a"], clientId: "a" }, 'needs a "clientSecret"'],
  [{ grant: "identityAssertion" }, 'needs a "clientId"'],
  [{ grant: "identityAssertion", clientId: "a" }, '"oauthServer"'],
  [{ grant: "identityAssertion", ...AT_SERVER }, '"issuer" is missing'],
])("%j is refused", (settings, said) => {
  const auth = { oidc: { issuer: "https://login.example.com", ...AT_PROVIDER } };
  const entry = { url: "https://crm.example.com/mcp", credentials: { type: "tokenExchange", ...settings } };
  expect(() => serverOf(entry, { auth })).toThrow(said);
});
