import { once } from "node:events";
import https from "node:https";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { createCertificates } from "../kit/certificates.js";
import { HOUR, MINUTE } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { listenOnLoopback } from "../kit/net.js";
import { FormBrowser, HOST_REDIRECT, OAuthHost } from "../kit/oauth-host.js";
import { startProxy } from "../kit/proxy.js";
import { ALICE, statusOf, withKeys } from "./support.js";

const certificates = createCertificates(["host.test", "localhost", "127.0.0.1"]);
const network = vi.hoisted(() => ({ isLoopbackPublic: false, ca: "", proxy: "", hasNames: true }));

// Every name leads to loopback, with no proxy but a test's own. A test can have that address count as public.
vi.mock("../../src/net/outbound.js", async (original) => {
  const { Outbound } = await original<typeof import("../../src/net/outbound.js")>();
  const system = (await import("../../src/net/addresses.js")).systemAddresses();
  class LoopbackOutbound extends Outbound {
    constructor(env: NodeJS.ProcessEnv) {
      super(env, {
        resolve: async (name) => {
          if (!network.hasNames) throw new Error(`getaddrinfo ENOTFOUND ${name}`);
          return [{ address: "127.0.0.1", family: 4 }];
        },
        isPrivate: (address) => !network.isLoopbackPublic && system.isPrivate(address),
      });
    }

    override routeTo(url: URL, _settings: unknown, publicOnly?: boolean) {
      return super.routeTo(url, { proxy: network.proxy || false, ca: network.ca }, publicOnly);
    }
  }
  return { Outbound: LoopbackOutbound };
});

/** A gateway, and a site that serves a document at every path. */
async function withSite(changes: object = {}, isLoopbackPublic = true) {
  Object.assign(network, { isLoopbackPublic, ca: certificates.ca, proxy: "", hasNames: true });
  const seen = { connections: 0, paths: [] as string[] };
  const server = https.createServer(
    { cert: certificates.cert, key: certificates.key },
    (request, response) => {
      seen.paths.push(request.url!);
      if (request.url === "/moved") return void response.writeHead(302, { location: "/client.json" }).end();
      const client_id = `https://${request.headers.host}${request.url}`;
      response.writeHead(200, { "content-type": "application/json", "cache-control": "max-age=3600" });
      response.end(
        JSON.stringify({ client_id, client_name: "Editor", redirect_uris: [HOST_REDIRECT], ...changes }),
      );
    },
  );
  server.on("connection", () => seen.connections++);
  onTestFinished(() => server.close().closeAllConnections());
  const port = await listenOnLoopback(server);
  const gateway = await withKeys();
  const hostAt = (path: string, name = "host.test") =>
    new OAuthHost(gateway.origin, `https://${name}:${port}${path}`);
  const pageOf = (host: OAuthHost) => new FormBrowser().open(host.authorizationUrl());
  return { ...gateway, seen, hostAt, pageOf };
}

test("a host signs in with the URL of its document, which is kept as long as it says", async () => {
  const { url, seen, hostAt, pageOf, clock } = await withSite();
  const host = hostAt("/client.json");
  expect((await pageOf(host)).text).toMatch(/Editor.*comes from <strong>host\.test:/s);
  const { body } = await host.refresh((await host.signIn(ALICE)).refresh_token);
  expect(await statusOf(url, body.access_token)).toBe(200);
  expect(seen.paths).toHaveLength(1);
  await clock.advance(HOUR);
  await pageOf(host);
  expect(seen.paths).toHaveLength(2);
});

test.each(["host.test", "localhost", "127.0.0.1"])(
  "a document at %s, a private address, is not fetched",
  async (name) => {
    const { seen, hostAt, pageOf } = await withSite({}, false);
    const page = await pageOf(hostAt("/client.json", name));
    expect(page).toMatchObject({ status: 400, text: expect.stringContaining("could not be fetched") });
    expect(seen.connections).toBe(0);
  },
);

async function useProxy(refuseWith?: number): Promise<void> {
  const proxy = await startProxy(refuseWith ? { refuseWith } : {});
  onTestFinished(() => proxy.close());
  Object.assign(network, { proxy: proxy.url, hasNames: false });
}

function expectAdvice(page: { text: string }, logs: object[], cause: string): void {
  const advice = /outbound HTTPS.*HTTPS_PROXY.*metadataDocuments/;
  expect(page.text).toMatch(advice);
  expect(page.text).not.toContain(cause);
  expect(logs).toContainEqual(
    expect.objectContaining({
      level: "warn",
      problem: expect.stringContaining(cause),
      hint: expect.stringMatching(advice),
    }),
  );
}

test.each([
  ["no name resolves", "ENOTFOUND", () => void (network.hasNames = false)],
  ["the proxy refuses", "403", () => useProxy(403)],
  ["a certificate is not trusted", "certificate", () => void (network.ca = "")],
])("when %s, the person is told what to ask for, and the log has the cause", async (_, cause, cutOff) => {
  const { hostAt, pageOf, logs } = await withSite();
  await cutOff();
  expectAdvice(await pageOf(hostAt("/client.json")), logs, cause);
});

test("when a firewall lets no answer through, they are told after ten seconds", async () => {
  const { origin, pageOf, logs, clock } = await withSite();
  const silent = createServer((socket) => socket.on("error", () => {}).resume());
  onTestFinished(() => void silent.close());
  const id = `https://host.test:${await listenOnLoopback(silent)}/client.json`;
  const page = pageOf(new OAuthHost(origin, id));
  await once(silent, "connection");
  await clock.advance(10_000);
  expectAdvice(await page, logs, "did not answer within 10 seconds");
});

test("a host signs in where only a proxy can resolve its document's name", async () => {
  const { hostAt } = await withSite();
  await useProxy();
  expect(await hostAt("/client.json").signIn(ALICE)).toHaveProperty("access_token");
});

test.each([
  ["/client.json", { client_id: "https://host.test/another.json" }, "names another client_id"],
  ["/client.json", { redirect_uris: ["https://host.test/back"] }, "not one that this host registered"],
  ["/client.json", { client_name: undefined }, "must be JSON with"],
  ["/client.json", { client_secret: "shared" }, "no client_secret"],
  ["/client.json", { token_endpoint_auth_method: "private_key_jwt" }, "must allow"],
  ["/large.json", { logo_uri: "x".repeat(17_000) }, "larger than 16 KB"],
  ["/moved", {}, "could not be fetched"],
  ["/", {}, "with a path"],
  ["/a/../client.json", {}, "plain https URL"],
])("document %# at %s is refused", async (path, changes, problem) => {
  const { seen, hostAt, pageOf } = await withSite(changes);
  expect(await pageOf(hostAt(path))).toMatchObject({ status: 400, text: expect.stringContaining(problem) });
  expect(seen.paths.filter((each) => each !== path)).toEqual([]);
});

test("a host that prefers private_key_jwt, and can do without, signs in", async () => {
  const { hostAt } = await withSite({
    token_endpoint_auth_method: "private_key_jwt",
    token_endpoint_auth_methods_supported: ["none", "private_key_jwt"],
  });
  expect(await hostAt("/client.json").signIn(ALICE)).toHaveProperty("access_token");
});

test("strangers cause 60 fetches a minute, and keep out no host that is in use, even after a restart", async () => {
  const { seen, hostAt, pageOf, clock, stop, config, folder } = await withSite();
  await hostAt("/client.json").signIn(ALICE);
  await stop();
  const { origin } = await runGateway(config, { folder, clock });
  const at = (path: string) => Object.assign(hostAt(path), { origin });
  const host = at("/client.json");
  for (let count = 0; count < 60; count++) await pageOf(at(`/${count}.json`));
  expect((await pageOf(at("/more.json"))).status).toBe(503);
  expect(seen.paths).toHaveLength(61);
  expect(await host.signIn(ALICE)).toHaveProperty("access_token");
  await clock.advance(MINUTE);
  expect((await pageOf(at("/more.json"))).status).toBe(200);
});

test("with metadataDocuments off, hosts are told to register, and nothing is fetched", async () => {
  const { origin, seen, host, hostAt, pageOf, config, reconfigure } = await withSite();
  const metadata = async () => (await fetch(`${origin}/.well-known/oauth-authorization-server`)).json();
  expect(await metadata()).toHaveProperty("client_id_metadata_document_supported", true);
  reconfigure({ ...config, auth: { ...config.auth, oauthServer: { metadataDocuments: false } } });
  expect(await metadata()).toHaveProperty("client_id_metadata_document_supported", false);
  expect(await pageOf(hostAt("/client.json"))).toMatchObject({
    status: 400,
    text: expect.stringContaining("add it again"),
  });
  expect(seen.connections).toBe(0);
  expect(await host.signIn(ALICE)).toHaveProperty("access_token");
});
