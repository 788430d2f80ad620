import { once } from "node:events";
import type http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { AddressGuard } from "../../src/auth/upstream/address-guard.js";
import { isPrivateHost, systemAddresses } from "../../src/net/addresses.js";
import { createFetch } from "../../src/net/fetch.js";
import { Outbound } from "../../src/net/outbound.js";
import { createCertificates } from "../kit/certificates.js";
import { startProxy } from "../kit/proxy.js";
import { begin, keyHolder, serverOf, startCredentials } from "./upstream-rig.js";

// Both are this test's own loopback listeners. The first stands for the internet.
const [PUBLIC, PRIVATE] = ["127.0.0.2", "127.0.0.1"];
const certificates = createCertificates(["mcp.test", "login.test", PRIVATE]);
const alice = keyHolder("alice");

/** `places` gives a name's addresses at each lookup in turn, and the last from then on. */
async function startWorld(places: Record<string, string[][]>, loginHost = "login.test") {
  const { ca, cert, key } = certificates;
  const connections: string[] = [];
  const world = { keepsAlive: false, issuerRedirect: "" };
  function answer(request: http.IncomingMessage, response: http.ServerResponse): void {
    const documents: Record<string, object> = {
      "/.well-known/oauth-protected-resource/mcp": { resource: url, authorization_servers: [issuer] },
      "/.well-known/oauth-authorization-server": {
        issuer,
        authorization_endpoint: `${issuer}/authorize`,
        token_endpoint: `${issuer}/token`,
        code_challenge_methods_supported: ["S256"],
      },
      "/token": { access_token: "issued", refresh_token: "again", token_type: "Bearer", expires_in: 60 },
    };
    const document = documents[request.url!];
    response.shouldKeepAlive = world.keepsAlive;
    if (world.issuerRedirect && request.url!.endsWith("authorization-server"))
      response.writeHead(302, { location: world.issuerRedirect }).end();
    else response.writeHead(document ? 200 : 401).end(JSON.stringify(document));
  }
  async function listen(role: string): Promise<number> {
    let port = 0;
    for (const address of [PRIVATE, PUBLIC]) {
      const server = https.createServer({ cert, key }, answer);
      server.on("connection", () => connections.push(`${role} ${address}`));
      await once(server.listen(port, address), "listening");
      onTestFinished(() => server.close().closeAllConnections());
      ({ port } = server.address() as AddressInfo);
    }
    return port;
  }
  const url = `https://mcp.test:${await listen("mcp")}/mcp`;
  const issuer = `https://${loginHost}:${await listen("login")}`;

  const outbound = new Outbound(
    {},
    {
      isPrivate: (address) => address !== PUBLIC,
      resolve: async (name) => {
        const turns = places[name]!;
        return (turns.length > 1 ? turns.shift()! : turns[0]!).map((address) => ({ address, family: 4 }));
      },
    },
  );
  onTestFinished(() => outbound.close());
  const rig = await startCredentials({ fetchFor: (settings) => createFetch(outbound, { ...settings, ca }) });
  async function ask(proxy: string | false = false, named = "discover"): Promise<string> {
    const credentials = { type: "clientCredentials", issuer: named, clientId: "id", clientSecret: "secret" };
    const given = await rig.credentials.sourceFor(serverOf({ url, proxy, credentials }))!.for(alice);
    return given.kind === "failed" ? given.reason : "a token";
  }
  return Object.assign(world, { ...rig, url, issuer, connections, ask });
}

test.each([
  ["both are public", [[PUBLIC]], [[PUBLIC]], "a token"],
  ["its name has a private address too", [[PUBLIC]], [[PRIVATE, PUBLIC]], "a token"],
  ["it is private", [[PUBLIC]], [[PRIVATE]], "private address"],
  ["its name turns private", [[PUBLIC]], [[PUBLIC], [PRIVATE]], "private address"],
  ["the upstream's name turns private", [[PUBLIC], [PRIVATE]], [[PRIVATE]], "private address"],
  ["the upstream's name was private at first", [[PRIVATE], [PUBLIC]], [[PRIVATE]], "private address"],
])("no private authorization server is connected to when %s", async (_, mcp, login, verdict) => {
  const { ask, connections } = await startWorld({ "mcp.test": mcp, "login.test": login });
  expect(await ask()).toContain(verdict);
  expect(connections).not.toContain(`login ${PRIVATE}`);
});

test("a private upstream may name a private authorization server", async () => {
  const { ask } = await startWorld({ "mcp.test": [[PRIVATE]], "login.test": [[PRIVATE]] });
  expect(await ask()).toBe("a token");
});

test("the admin may name a private authorization server for a public upstream", async () => {
  const { ask, issuer } = await startWorld({ "mcp.test": [[PUBLIC]], "login.test": [[PRIVATE]] });
  expect(await ask(false, issuer)).toBe("a token");
});

test("a public upstream cannot use the socket that a private one left open", async () => {
  const places = { "mcp.test": [[PRIVATE]], "login.test": [[PRIVATE]] };
  const world = await startWorld(places);
  world.keepsAlive = true;
  const fetch = world.fetchFor({ proxy: false, ca: certificates.ca });
  expect((await fetch(`${world.issuer}/token`)).status).toBe(200);
  places["mcp.test"] = [[PUBLIC]];
  expect(await world.ask()).toContain("private address");
});

test("a private address is refused when it is written out, or redirected to", async () => {
  const written = await startWorld({ "mcp.test": [[PUBLIC]] }, PRIVATE);
  expect(await written.ask()).toMatch(/private address.*"issuer"/);
  const redirecting = await startWorld({ "mcp.test": [[PUBLIC]], "login.test": [[PUBLIC]] });
  redirecting.issuerRedirect = written.issuer;
  expect(await redirecting.ask()).toContain("private address");
  expect(written.connections).not.toContain(`login ${PRIVATE}`);
});

test("a refresh is held to what the upstream was when the account was connected", async () => {
  const places = { "mcp.test": [[PUBLIC]], "login.test": [[PUBLIC]] };
  const { credentials, clock, url, connections } = await startWorld(places);
  const server = serverOf({ url, proxy: false, credentials: { type: "oauth", clientId: "id" } });
  const [account, browser] = [credentials.accountFor(server)!, { callerId: alice.id, sessionId: "session" }];
  const asked = new URL(await begin(account, browser)).searchParams;
  await account.finish(browser, new URL(`${asked.get("redirect_uri")}?code=a&state=${asked.get("state")}`));
  places["mcp.test"] = places["login.test"] = [[PRIVATE]];
  await clock.advance(60_000);
  expect(await credentials.sourceFor(server)!.for(alice)).toMatchObject({
    reason: expect.stringContaining("private address"),
  });
  expect(connections).not.toContain(`login ${PRIVATE}`);
});

test.each([
  [PUBLIC, "a token"],
  [PRIVATE, "private address"],
])("a private proxy does not make the upstream private: a name at %s gives %s", async (login, verdict) => {
  const proxy = await startProxy();
  onTestFinished(() => proxy.close());
  const { ask } = await startWorld({ "mcp.test": [[PRIVATE]], "login.test": [[login]] });
  expect(await ask(proxy.url)).toContain(verdict);
});

// The rest only judge text, and connect to nothing.
test.each(["localhost", "a.localhost", "0x7f.1", "[::1]", "[::ffff:127.0.0.1]"])("%s is private", (host) => {
  expect(isPrivateHost(systemAddresses(), new URL(`https://${host}`))).toBe(true);
});

test.each([
  ["https://mcp.test", "http://login.test", false],
  ["http://mcp.test", "http://login.test", false],
  ["http://mcp.test", "http://127.0.0.1", false],
  ["http://127.0.0.1:1", "http://login.test", false],
  ["http://127.0.0.1:1", "http://localhost:2", true],
])("metadata of %s may name %s: %s", (origin, named, isAllowed) => {
  const check = () => new AddressGuard({ origin }).check(named);
  if (isAllowed) expect(check().origin).toBe(named);
  else expect(check).toThrow("not https");
});

test("an http upstream that has answered from a public address is held to such addresses", () => {
  const [guard, url] = [new AddressGuard({ origin: "http://mcp.test" }), new URL("http://mcp.test/a")];
  guard.reachOf(url).onAnswer!(false);
  expect(guard.reachOf(url).publicOnly).toBe(true);
});
