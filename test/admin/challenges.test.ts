import request from "supertest";
import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { startIdentityProvider } from "../kit/identity-provider.js";
import { ADMINS } from "./api-support.js";

test.each(["/admin/api/status", "/metrics"])("each refusal at %s has a bearer challenge", async (path) => {
  const idp = await startIdentityProvider();
  const auth = { ...ADMINS, oidc: { issuer: idp.issuer, requiredScopes: ["mcp"] } };
  const { origin, url } = await runGateway({ mcpServers: {}, auth });
  for (const [token, status, error] of [
    [undefined, 401, undefined],
    ["wrong", 401, "invalid_token"],
    [await idp.sign({ sub: "ann", aud: url }), 403, "insufficient_scope"],
    ["bob-key", 403, "insufficient_scope"],
  ] as const) {
    const answer = await request(origin)
      .get(path)
      .set(token ? { authorization: `Bearer ${token}` } : {});
    const challenge = answer.get("www-authenticate") ?? "";
    expect(challenge).toMatch(/^Bearer realm="mcp-manifold"/);
    expect([answer.status, /error="(\w+)"/.exec(challenge)?.[1]]).toEqual([status, error]);
  }
});
