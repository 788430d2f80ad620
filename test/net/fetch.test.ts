import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import type { NetworkSettings } from "../../src/net/config.js";
import { createFetch } from "../../src/net/fetch.js";
import { Outbound } from "../../src/net/outbound.js";
import { createCertificates } from "../kit/certificates.js";
import { FakeClock } from "../kit/fake-clock.js";
import { listenOnLoopback } from "../kit/net.js";
import { startProxy } from "../kit/proxy.js";
import { until } from "../kit/until.js";

const certificates = createCertificates(["provider.test", "127.0.0.1"]);
const SECRETS = { authorization: "Basic secret", cookie: "secret", "x-api-key": "secret" };

function newFetch(settings: Partial<NetworkSettings> = {}, clock = new FakeClock()) {
  const outbound = new Outbound({});
  onTestFinished(() => outbound.close());
  return createFetch(outbound, { proxy: false, ca: undefined, ...settings }, clock);
}

/** Echoes the request, with the `status` and `location` that the query names. */
async function serve(scheme = "http") {
  const seen: string[] = [];
  const server = scheme === "https" ? https.createServer(certificates) : http.createServer();
  server.on("request", async (request: http.IncomingMessage, response: http.ServerResponse) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://x");
    const { method, headers } = request;
    const { status = "200", ...answerHeaders } = Object.fromEntries(searchParams);
    const body = await text(request);
    seen.push(pathname);
    if (pathname === "/silent") return;
    if (pathname === "/loop") return void response.writeHead(302, { location: "/loop" }).end();
    response.writeHead(Number(status), answerHeaders);
    if (pathname === "/unfinished") response.write("{");
    else
      response.end(
        pathname === "/large" ? Buffer.alloc(2_000_000) : JSON.stringify({ method, headers, body }),
      );
  });
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `${scheme}://127.0.0.1:${await listenOnLoopback(server)}`, seen };
}

test.each(["http", "https"])("posts a form over %s through a proxy", async (scheme) => {
  const proxy = await startProxy();
  onTestFinished(() => proxy.close());
  const url = (await serve(scheme)).url.replace("127.0.0.1", "provider.test");
  const init = { method: "POST", body: new URLSearchParams({ a: "é" }) };
  const ca = scheme === "https" ? certificates.ca : undefined;
  const response = await newFetch({ proxy: proxy.url, ca })(`${url}/?status=400&x-note=hi`, init);
  expect([response.status, response.headers.get("x-note")]).toEqual([400, "hi"]);
  const headers = { "content-type": expect.stringContaining("urlencoded"), "content-length": "8" };
  expect(await response.json()).toMatchObject({ method: "POST", body: "a=%C3%A9", headers });
  expect(proxy.seen).toHaveLength(1);
});

test("refuses an authority that it was not given", async () => {
  await expect(newFetch({ ca: undefined })((await serve("https")).url)).rejects.toThrow("certificate");
});

test("gives an answer that has no body", async () => {
  expect((await newFetch()(`${(await serve()).url}/?status=204`)).status).toBe(204);
});

test.each([
  [307, { method: "POST", body: "b", headers: SECRETS }],
  [303, { method: "GET", body: "", headers: SECRETS }],
])("follows a %i within the origin", async (status, expected) => {
  const url = `${(await serve()).url}/?status=${status}&location=/next`;
  const init = { method: "POST", body: "b", headers: SECRETS };
  expect(await (await newFetch()(url, init)).json()).toMatchObject(expected);
  expect((await newFetch()(url, { redirect: "manual" })).status).toBe(status);
  await expect(newFetch()(url, { redirect: "error" })).rejects.toThrow("redirect");
});

test("another origin gets no credentials, no body, and nothing that began over TLS in plain text", async () => {
  const [plain, secure, other] = await Promise.all([serve(), serve("https"), serve()]);
  const path = `/?status=307&location=${other.url}`;
  await expect(newFetch()(plain.url + path, { method: "POST", body: "secret" })).rejects.toThrow("not safe");
  await expect(newFetch({ ca: certificates.ca })(secure.url + path)).rejects.toThrow("not safe");
  expect(await (await newFetch()(plain.url + path, { headers: SECRETS })).text()).not.toContain("secret");
  expect(other.seen).toHaveLength(1);
});

test.each([
  ["/loop", "redirected more than"],
  ["/large", "is over"],
  ["/?status=999", "status"],
])("gives up on %s", async (path, problem) => {
  await expect(newFetch()((await serve()).url + path)).rejects.toThrow(problem);
});

test.each(["/silent", "/unfinished"])(
  "stops waiting for %s after 10 seconds, or when aborted",
  async (path) => {
    const [{ url, seen }, clock, caller] = [await serve(), new FakeClock(), new AbortController()];
    const fetch = newFetch({}, clock);
    const outcomes = Promise.allSettled([fetch(url + path), fetch(url + path, { signal: caller.signal })]);
    await until(() => expect(seen).toHaveLength(2));
    caller.abort(new Error("no longer needed"));
    await clock.advance(10_000);
    expect(await outcomes).toMatchObject([
      { reason: { message: expect.stringContaining("within 10 seconds") } },
      { reason: { message: "no longer needed" } },
    ]);
  },
);
