import { describe, expect, test } from "vitest";
import { challenge, resourceMetadata } from "../../src/auth/authenticator.js";
import { hashKey } from "../../src/auth/key-hash.js";
import { ANONYMOUS } from "../../src/protocol/caller.js";
import { oidcConfig } from "../kit/identity-provider.js";
import { ALICE, newAuthenticator, RESOURCE, withProvider } from "./oidc-support.js";

const CI = { name: "ci", key: "ci-key", groups: ["bots"] };

test.each([
  [{ authorization: "bEaReR  ci-key" }, { id: "key:ci", groups: ["bots"] }],
  [{ "x-api-key": "ci-key", authorization: "Bearer other" }, { id: "key:ci" }],
  [{ "x-api-key": "other", authorization: "Bearer ci-key" }, { id: "key:ci" }],
  [{ "x-api-key": "other" }, { status: 401, error: "invalid_token" }],
  [{ authorization: "Bearer other" }, { status: 401, error: "invalid_token" }],
  [{ authorization: "Basic ci-key" }, { status: 401, message: expect.stringContaining("Send an API key") }],
  [{}, { status: 401, message: expect.stringContaining("Send an API key") }],
])("%j gives %j", (headers, expected) => {
  const { authenticator } = newAuthenticator(undefined, {}, { keys: [CI] });
  expect(authenticator.identify(headers, () => [])).toMatchObject(expected);
});

describe("after a reload", () => {
  test.each([
    ["regrouped", [{ ...CI, groups: ["new"] }], ["new"]],
    ["written as a hash", [{ ...CI, key: undefined, hash: hashKey(CI.key) }], ["bots"]],
    ["replaced", [{ ...CI, key: "other" }], undefined],
    ["renamed", [{ ...CI, name: "other" }], undefined],
    ["removed", [], undefined],
  ])("a key that was %s", async (_, keys, groups) => {
    const caller = await newAuthenticator(undefined, {}, { keys: [CI] }).admit(CI.key);
    const { authenticator } = newAuthenticator(undefined, {}, { keys });
    expect(authenticator.current(caller)?.groups).toEqual(groups);
    expect(authenticator.current(ANONYMOUS)).toBeUndefined();
  });

  test("a person stays only while their token would be read in the same way", async () => {
    const { provider, admit, authenticator: previous } = await withProvider();
    const caller = await admit(await provider.sign(ALICE));
    const now = (issuer: string | undefined, settings = {}) =>
      newAuthenticator(issuer, settings, { previous }).authenticator.current(caller);
    expect(now(provider.issuer)).toBe(caller);
    expect(now(provider.issuer, { scopes: ["more"] })).toBe(caller);
    expect(now(undefined)).toBeUndefined();
    expect(now(`${provider.issuer}/other`)).toBeUndefined();
    for (const settings of [
      { audience: ["other"] },
      { requiredScopes: ["more"] },
      { groupsClaim: "roles" },
      { requireAtJwt: true },
      { accessTokenClaim: "jti" },
      { scopeHierarchies: [["write", "read"]] },
    ]) {
      expect(now(provider.issuer, settings)).toBeUndefined();
    }
  });
});

describe("what hosts are told", () => {
  const issuer = "https://login.example.com";
  const oidc = oidcConfig(issuer, {
    scopes: ["api://x/use", "offline_access"],
    requiredScopes: ["use", "mcp"],
  });

  test("the metadata names the issuer and the scopes to ask for", () => {
    const plain = {
      resource: RESOURCE,
      authorization_servers: [issuer],
      bearer_methods_supported: ["header"],
    };
    expect(resourceMetadata(oidcConfig(issuer), RESOURCE)).toStrictEqual(plain);
    expect(resourceMetadata(oidc, RESOURCE)).toEqual({ ...plain, scopes_supported: ["api://x/use", "mcp"] });
  });

  test.each([
    [undefined, undefined, "https://m", ""],
    [
      undefined,
      oidcConfig(issuer),
      'https://m/"\\\r\né',
      ', resource_metadata="https://m/%22%5C%0D%0A%C3%A9"',
    ],
    [
      "insufficient_scope",
      oidc,
      "https://m",
      ', error="insufficient_scope", resource_metadata="https://m", scope="api://x/use mcp"',
    ],
  ] as const)("the challenge, case %#", (error, config, url, rest) => {
    expect(challenge({ error }, config, url)).toBe(`Bearer realm="mcp-manifold"${rest}`);
  });
});
