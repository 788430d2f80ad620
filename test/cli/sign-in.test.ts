import http from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { listenOnLoopback } from "../kit/net.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect } from "../kit/raw-host.js";
import { startUpstream } from "../kit/upstream.js";
import { CONFIG, sandbox } from "./support.js";

const OAUTH = { type: "oauth" };

/** Its paths are the ways in which a server can ask for a credential, or fail to answer. */
async function startServer(wellKnown: Record<string, object> = {}) {
  const seen: string[] = [];
  const server = http.createServer(({ method, url = "" }, response) => {
    seen.push(url);
    const document = wellKnown[url.replace("/.well-known/", "")];
    if (document) response.end(JSON.stringify(document));
    else if (url.startsWith("/.well-known/")) response.writeHead(404).end();
    else if (url === "/sse" && method === "POST") response.writeHead(405).end();
    else if (url === "/sse")
      response.writeHead(401, { "www-authenticate": 'Bearer resource_metadata="/m"' }).end();
    else if (url !== "/silent") response.writeHead(401).end();
  });
  onTestFinished(() => server.close().closeAllConnections());
  return { seen, url: `http://127.0.0.1:${await listenOnLoopback(server)}` };
}

async function init(mcpServers: object, ...args: string[]) {
  const box = sandbox({ ".mcp.json": { mcpServers } });
  Object.assign(box.env, { PRIVATE: "hunter2" });
  const { servers } = JSON.parse((await box.run("init", "--json", ...args)).stdout);
  const notes = Object.fromEntries(servers.map((server: any) => [server.name, server.notes.join()]));
  const written = args.includes("--dry-run") ? {} : JSON.parse(box.read(CONFIG)).mcpServers;
  const signedIn = Object.keys(written).filter((name) => written[name].credentials?.type === "oauth");
  return { box, notes, written, signedIn };
}

test("after init, a server that wants OAuth offers a link to connect", async () => {
  const { box, written } = await init({ crm: { url: (await startOAuthUpstream()).upstream.url } });
  expect(written.crm.credentials).toEqual(OAUTH);
  const { output } = box.start("serve", "--port", "0");
  await expect.poll(() => output.stdout, { timeout: 20_000 }).toContain("listening on");
  const host = await connect(/listening on ([^"]+)/.exec(output.stdout)![1]!, "modern");
  expect(JSON.stringify(await host.call("crm__connect"))).toMatch(/http:\/\/127\.0\.0\.1:\d+\/\w+/);
});

test("init tells OAuth from a token, from nothing and from silence", async () => {
  const [plain, byPath, older] = await Promise.all([
    startServer(),
    startServer({ "oauth-protected-resource/mcp": { authorization_servers: ["https://login.test"] } }),
    startServer({ "oauth-authorization-server": { authorization_endpoint: "https://login.test" } }),
  ]);
  const { notes, signedIn } = await init({
    open: { url: (await startUpstream("legacy")).url },
    token: { url: `${plain.url}/mcp` },
    silent: { url: `${plain.url}/silent` },
    sse: { type: "sse", url: `${plain.url}/sse` },
    byPath: { url: `${byPath.url}/mcp` },
    older: { url: `${older.url}/mcp`, headers: { "X-Team": "blue" } },
  });
  expect(signedIn).toEqual(["sse", "byPath", "older"]);
  expect(notes).toMatchObject({
    open: "",
    token: expect.stringContaining('add its token to "headers"'),
    silent: expect.stringMatching(/did not answer.*"type": "oauth"/),
  });
});

test("no server is contacted that is off, has a credential, or would be sent a variable", async () => {
  const { url, seen } = await startServer();
  const { notes, written, signedIn } = await init({
    off: { url, disabled: true },
    bearer: { url, headers: { Authorization: "Bearer abc" } },
    query: { url: `${url}/?a=\${PRIVATE}` },
    header: { url, headers: { "X-A": "$PRIVATE" } },
    declared: { url, oauth: { clientId: "the-hosts", clientSecret: "hunter2", scope: "read write" } },
  });
  expect([seen, signedIn]).toEqual([[], ["declared"]]);
  expect(notes.query).toContain('if it wants OAuth, add "credentials"');
  expect(written.declared).toEqual({ url, credentials: { ...OAUTH, scopes: ["read", "write"] } });
  expect(notes.declared).toContain('add "clientId"');
});

test.each(["--offline", "--dry-run"])("init %s contacts no server, and says what to add", async (option) => {
  const { url, seen } = await startServer();
  const { notes } = await init({ a: { url } }, option);
  expect([seen, notes.a]).toEqual([[], expect.stringContaining('add "credentials": { "type": "oauth" }')]);
});

test.each([
  [{}, OAUTH, "it wants OAuth, so it has"],
  [{ auth: "none" }, undefined, '"auth" is "none"'],
])("add to a config with %j gives the credentials %j", async (settings, credentials, note) => {
  const box = sandbox({ [CONFIG]: { ...settings, mcpServers: {} } });
  const { code, stdout } = await box.run("add", "crm", (await startOAuthUpstream("legacy")).upstream.url);
  expect([code, stdout]).toEqual([0, expect.stringContaining(note)]);
  expect(JSON.parse(box.read(CONFIG)).mcpServers.crm.credentials).toEqual(credentials);
});
