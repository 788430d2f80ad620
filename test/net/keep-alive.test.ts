import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { text } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { Outbound } from "../../src/net/outbound.js";
import type { Route } from "../../src/net/route.js";
import { systemClock } from "../../src/util/clock.js";
import { createCertificates, type Certificates } from "../kit/certificates.js";
import { startProxy } from "../kit/proxy.js";
import { until } from "../kit/until.js";
import { closing, start } from "./support.js";

const certificates = createCertificates();

afterEach(() => void vi.restoreAllMocks());

async function serve({ headers = {}, host = "127.0.0.1", tls = undefined as Certificates | undefined } = {}) {
  const sockets: Socket[] = [];
  /** Those that the server has let go, though the client has yet to hear. */
  const dead = new Set<Socket>();
  const server = (tls ? https.createServer(tls) : http.createServer()).on("request", (request, response) => {
    const { socket, url } = request;
    if (!sockets.includes(socket)) sockets.push(socket);
    if (dead.has(socket) || url === "/drop") socket.destroy();
    else if (url === "/half") socket.end("HTTP/1.1 2");
    else if (url === "/") response.writeHead(200, headers).end("ok");
  });
  // With this, it gives no hint of its own.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, host), "listening");
  const outbound = new Outbound({});
  onTestFinished(() => void (outbound.close(), server.close()));
  const { port } = server.address() as AddressInfo;
  const url = new URL(`http${tls ? "s" : ""}://${host.includes(":") ? `[${host}]` : host}:${port}`);
  const trusting = (ca?: string, proxy: string | false = false) => outbound.routeTo(url, { proxy, ca });
  return { sockets, dead, trusting };
}

async function get(route: Route, path = "/"): Promise<Socket> {
  const { request, answer } = start(route, path);
  expect(await text(await answer)).toBe("ok");
  await new Promise(setImmediate);
  return request.connection!.socket!.socket;
}

test.each([
  [{}, 1],
  [{ "keep-alive": "timeout=3, max=9" }, 1],
  [{ "keep-alive": "timeout=1" }, 2],
  [{ connection: "close" }, 2],
])("after %j, two requests take %i connections", async (headers, count) => {
  const { sockets, trusting } = await serve({ headers });
  await get(trusting());
  await get(trusting());
  expect(sockets).toHaveLength(count);
});

test.each([
  ["closes", (socket: Socket) => socket.end()],
  ["resets", (socket: Socket) => socket.resetAndDestroy()],
  ["writes to", (socket: Socket) => socket.write("HTTP/1.1 408 Timeout\r\ncontent-length: 0\r\n\r\n")],
])("an idle connection that the server %s is not used again", async (_what, disturb) => {
  const { sockets, trusting } = await serve();
  const first = await get(trusting());
  const { bytesRead } = first;
  disturb(sockets[0]!);
  await until(() => expect(first.destroyed || first.bytesRead > bytesRead).toBe(true));
  expect(await get(trusting())).not.toBe(first);
});

test("a malformed request is not sent, and costs no connection", async () => {
  const { sockets, trusting } = await serve();
  await get(trusting());
  const { exchange, answer } = start(trusting(), "/a b");
  await expect(answer).rejects.toMatchObject({ isStale: false });
  await get(trusting());
  expect([exchange.sent, sockets.length]).toEqual([false, 1]);
});

test("a request whose socket is reset before it is written goes on a new one", async () => {
  const { sockets, trusting } = await serve();
  const first = await get(trusting());
  sockets[0]!.resetAndDestroy();
  expect(await get(trusting())).not.toBe(first);
});

describe.each(["direct", "through a tunnel"])("%s", (way) => {
  async function connect() {
    const server = await serve({ tls: certificates });
    const proxy = way === "direct" ? undefined : await startProxy();
    onTestFinished(() => proxy?.close());
    let now = 0;
    vi.spyOn(systemClock, "monotonic").mockImplementation(() => now);
    return {
      ...server,
      route: server.trusting(certificates.ca, proxy?.url),
      pass: (ms: number) => (now += ms),
    };
  }

  test.each([false, true])("a cancelled request (sent: %s) leaves the next one unharmed", async (isSent) => {
    const { sockets, route } = await connect();
    const { exchange } = start(route, "/never");
    if (isSent) await until(() => expect(sockets).toHaveLength(1));
    exchange.abort();
    await get(route);
    expect(exchange.sent).toBe(isSent);
    await until(() =>
      expect(sockets.map(({ destroyed }) => destroyed)).toEqual(isSent ? [true, false] : [false]),
    );
  });

  test("the server's idle time is learnt without a hint", async () => {
    const { sockets, route, pass } = await connect();
    const first = await get(route);
    pass(2000);
    sockets[0]!.end();
    await closing(first);
    const second = await get(route);
    pass(900);
    expect(await get(route)).toBe(second);
    pass(1900);
    expect(await get(route)).not.toBe(second);
  });

  test("a restart that passed for a short idle time is unlearnt", async () => {
    const { sockets, route, pass } = await connect();
    const first = await get(route);
    pass(300);
    sockets[0]!.end();
    await closing(first);
    await get(route);
    pass(3000);
    const third = await get(route);
    pass(1500);
    expect(await get(route)).toBe(third);
  });

  test("after one stale socket, no other of its time is used", async () => {
    const { sockets, dead, route } = await connect();
    await Promise.all([get(route), get(route), get(route)]);
    for (const socket of sockets) dead.add(socket);
    await expect(get(route)).rejects.toMatchObject({ isStale: true });
    await Promise.all([get(route), get(route), get(route)]);
    expect([dead.size, sockets.length]).toEqual([3, 6]);
  });

  test("a new socket is not stale, nor one that began to reply", async () => {
    const { route } = await connect();
    await expect(get(route, "/drop")).rejects.toMatchObject({ isStale: false });
    await get(route);
    await expect(get(route, "/half")).rejects.toMatchObject({ isStale: false });
  });
});

test("an IPv6 address is reached", async () => {
  expect((await get((await serve({ host: "::1" })).trusting())).remoteAddress).toBe("::1");
});

test("a TLS session is resumed, but not by a route that does not trust the server", async () => {
  const { sockets, trusting } = await serve({ tls: certificates });
  const first = await get(trusting(certificates.ca));
  await once(first.destroy(), "close");
  await get(trusting(certificates.ca));
  expect((sockets[1] as TLSSocket).isSessionReused()).toBe(true);
  for (let attempt = 0; attempt < 2; attempt++) await expect(get(trusting())).rejects.toThrow(/certificate/);
});

test("a certificate for another name is refused every time", async () => {
  const tls = createCertificates(["other.test"]);
  const { trusting } = await serve({ tls });
  for (let attempt = 0; attempt < 3; attempt++)
    await expect(get(trusting(tls.ca))).rejects.toThrow(/altnames/);
});
