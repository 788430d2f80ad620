import { expect, test } from "vitest";
import type { AuthConfig } from "../../src/auth/config.js";
import { scriptedProvider } from "../kit/net.js";
import { ALICE, newAuthenticator, RESOURCE, withProvider } from "./oidc-support.js";
import { configOf } from "./upstream-rig.js";

const COGNITO = { sub: "alice", token_use: "access", client_id: "app", "cognito:groups": ["eng"] };
const UNTYPED = { typ: undefined };
const oidcOf = (settings: object) =>
  (
    configOf({ mcpServers: {}, auth: { oidc: { issuer: "https://login.test", ...settings } } })
      .auth as AuthConfig
  ).oidc!;

test("audienceClaim stands in for a missing aud, as Cognito needs", async () => {
  const { audience, audienceClaim } = oidcOf({ audience: ["app", RESOURCE], audienceClaim: "client_id" });
  const { provider, present } = await withProvider({
    audience,
    audienceClaim,
    groupsClaim: "cognito:groups",
  });
  const verdict = async (claims: object) => present(await provider.sign({ ...COGNITO, ...claims }, UNTYPED));
  expect(await verdict({})).toMatchObject({ groups: ["eng"] });
  expect(await verdict({ aud: RESOURCE })).toMatchObject({ groups: ["eng"] });
  for (const claims of [
    { client_id: "other-app" },
    { client_id: undefined },
    { aud: "https://other.example.com" },
    { aud: "app", token_use: "id" },
  ])
    expect(await verdict(claims)).toMatchObject({ status: 401 });
});

test("without audienceClaim such a token is refused, and the log names the setting", async () => {
  const { provider, present, log } = await withProvider({ audience: ["app"] });
  expect(await present(await provider.sign(COGNITO, UNTYPED))).toMatchObject({ status: 401 });
  expect(log.lines.join()).toContain("audienceClaim");
});

test("audienceClaim needs an audience", () => {
  expect(() => oidcOf({ audienceClaim: "client_id" })).toThrow('add "audience"');
});

test("a caller that audienceClaim let in must show its token again once that is removed", async () => {
  const { provider, admit, clock } = await withProvider({ audience: ["app"], audienceClaim: "client_id" });
  const caller = await admit(await provider.sign(COGNITO, UNTYPED));
  expect(caller.authenticated).toBe(true);
  const { authenticator } = newAuthenticator(provider.issuer, { audience: ["app"] }, { clock });
  expect(authenticator.current(caller)).toBeUndefined();
});

test("an issuer for all of Microsoft's tenants lets in none of them, and the log says what to write", async () => {
  const origin = await scriptedProvider((_, own) => ({ issuer: `${own}/{tenantid}/v2.0` }));
  const { provider, clock } = await withProvider();
  const issuer = `${origin}/organizations/v2.0`;
  const { present, log, authenticator } = newAuthenticator(issuer, { clientId: "manifold" }, { clock });
  const iss = `${origin}/aaaabbbb-0000-cccc-1111-dddd2222eeee/v2.0`;
  expect(await present(await provider.sign({ ...ALICE, iss }))).toMatchObject({ status: 401 });
  expect(log.lines.join()).toContain("your own tenant");
  await expect(authenticator.browserSignIn!.begin("http://127.0.0.1/callback")).rejects.toThrow("metadata");
});
