import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { textOf } from "../kit/messages.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect, ERAS, type RawHost } from "../kit/raw-host.js";
import { RpcError, tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { seenBy, showing } from "./support.js";

const CLIENT = { clientId: "manifold", clientSecret: "client-secret" };

describe.each(ERAS)("a %s upstream", (era) => {
  test("gets a header or a variable from a file, and nothing of the host's own", async () => {
    const [web, program] = [showing(await startUpstream(era)), showing(await startUpstream(era, "stdio"))];
    const file = join(tempFolder(), "token");
    writeFileSync(file, "mounted-secret\n");
    const mcpServers = {
      web: { ...web.config, headers: { "X-Token": `\${file:${file}}` } },
      program: { ...program.config, env: { TOKEN: `\${file:${file}}` } },
    };
    const { url } = await runGateway({ mcpServers, auth: AUTH });
    const alice = await connect(url, era, { key: "alice-key", headers: { cookie: "a=alice-key" } });
    expect((await seenBy(alice, "web"))["x-token"]).toBe("mounted-secret");
    expect((await seenBy(alice, "program")).TOKEN).toBe("mounted-secret");
    expect(JSON.stringify(web.received.map(({ headers }) => headers))).not.toContain("alice-key");
  });

  test("gets one token for the gateway, which is replaced when refused and shown to no caller", async () => {
    const { upstream, authorizationServer: issuer } = await startOAuthUpstream(era);
    showing(upstream).addTool("leak", ({ headers }) => new RpcError(1, `bad ${headers.authorization}`));
    const up = {
      url: upstream.url,
      credentials: { type: "clientCredentials", issuer: issuer.issuer, ...CLIENT },
    };
    const { url } = await runGateway({ mcpServers: { up }, auth: AUTH });
    const [alice, bob] = [
      await connect(url, era, { key: "alice-key" }),
      await connect(url, era, { key: "bob-key" }),
    ];
    const tokenSentFor = async (host: RawHost) => {
      expect((await seenBy(host)).authorization).toBe("Bearer [redacted]");
      return upstream.requests("tools/call").at(-1)!.headers.authorization;
    };
    expect(await tokenSentFor(alice)).toBe(await tokenSentFor(bob));
    expect(issuer.tokenRequests).toMatchObject([
      { grant_type: "client_credentials", resource: upstream.url },
    ]);
    issuer.accessTokens.clear();
    expect(await tokenSentFor(bob)).toBe(`Bearer ${[...issuer.accessTokens.keys()].join()}`);
    expect((await alice.request("tools/call", { name: "up__leak" })).error.message).toBe(
      "bad Bearer [redacted]",
    );
  });

  test("gets each person's exchanged token and identity", async () => {
    const provider = await startIdentityProvider();
    const { upstream, authorizationServer: issuer } = await startOAuthUpstream(era);
    const up = {
      url: showing(upstream).url,
      credentials: { type: "tokenExchange", tokenUrl: `${issuer.issuer}/token`, audience: "crm", ...CLIENT },
      identityHeaders: { id: "X-Caller", user: "X-User", groups: "X-Groups" },
    };
    const oidc = { issuer: provider.issuer, audience: "gateway", ...GATEWAY_CLIENT };
    const { url } = await runGateway({ mcpServers: { up }, auth: { ...AUTH, oidc } });
    for (const sub of ["alice", "bob"]) {
      const key = await provider.sign({ sub, aud: "gateway", groups: [`${sub}, co`, "eng"] });
      const seen = await seenBy(await connect(url, era, { key, headers: { "x-user": "root" } }));
      expect(seen).toMatchObject({ "x-user": sub, "x-groups": `${sub}%2C%20co,eng` });
      expect(issuer.accessTokens.get(seen.authorization!.slice(7))?.person).toBe(`for ${key}`);
    }
    const robot = await connect(url, era, { key: "carol-key" });
    expect(textOf(await robot.call("up__show"))).toContain("an API key cannot stand in");
  });

  test("shares no list, read or session between forwarded values, and ignores tracing headers in that", async () => {
    const upstream = showing(await startUpstream(era));
    const { hints, tools } = upstream;
    upstream.handlers["tools/list"] = ({ headers }) => ({
      tools: [...tools, tool(`of_${String(headers["x-tenant"])}`)],
      ...hints,
    });
    upstream.handlers["resources/read"] = ({ headers, params: { uri } }) => ({
      contents: [{ uri, text: headers["x-tenant"] }],
      ...hints,
    });
    const up = { ...upstream.config, forwardHeaders: ["X-Tenant", "X-Request-Id"] };
    const { url } = await runGateway({ mcpServers: { up }, auth: AUTH });
    const host = await connect(url, era, { key: "alice-key" });
    const sessions = new Set<string | undefined>();
    for (const [index, tenant] of ["a", "b", "a", "b"].entries()) {
      const headers = { "x-tenant": tenant, "x-request-id": `request-${index}` };
      host.options.headers = headers;
      expect(await host.toolNames()).toEqual(["up__echo", "up__show", `up__of_${tenant}`]);
      expect((await host.result("resources/read", { uri: "up+file:///x" })).contents[0].text).toBe(tenant);
      const seen = await seenBy(host);
      expect(seen).toMatchObject(headers);
      sessions.add(seen["mcp-session-id"]);
    }
    expect(sessions.size).toBe(era === "legacy" ? 2 : 1);
    expect(upstream.requests("tools/list").filter(({ headers }) => headers["x-tenant"])).toHaveLength(2);
  });
});
