import { expect, test } from "vitest";
import { CONFIG, sandbox } from "../cli/support.js";
import { scriptedProvider } from "../kit/net.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";

const ADVICE = { code: "no_registration", fix: 'add "oauthServer": true to "auth"' };

test.each([
  [{}, false, [ADVICE]],
  [{}, true, []],
  [{ registration_endpoint: "https://login.example.com/register" }, false, []],
  [{ issuer: "https://login.example.com" }, true, [{ code: "provider" }]],
])(
  "with the provider's metadata %j and oauthServer %s, doctor finds %j",
  async (metadata, oauthServer, findings) => {
    const issuer = await scriptedProvider((_path, origin) => ({ issuer: origin, ...metadata }));
    const auth = { oidc: { issuer, clientId: "manifold" }, oauthServer };
    const { code, stdout } = await sandbox({ [CONFIG]: { mcpServers: {}, auth } }).run("doctor", "--json");
    expect(JSON.parse(stdout).gateway.findings).toMatchObject(findings);
    expect(code).toBe(0);
  },
);

test("an OAuth server is ok if people could connect to it, and otherwise doctor says why not", async () => {
  const [good, closed] = [await startOAuthUpstream(), await startOAuthUpstream()];
  closed.authorizationServer.metadata = { registration_endpoint: undefined };
  const mcpServers = { good: good.config, closed: closed.config };
  const { stdout } = await sandbox({ [CONFIG]: { mcpServers } }).run("doctor", "--json");
  expect(JSON.parse(stdout).servers).toMatchObject([
    { status: "ok", findings: [] },
    { status: "warning", findings: [{ problem: expect.stringContaining("need a clientId") }] },
  ]);
  expect(good.authorizationServer.registrations).toEqual([]);
});
