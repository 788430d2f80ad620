import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { text } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { Outbound } from "../../src/net/outbound.js";
import { requesterFor, type Requester } from "../../src/net/requester.js";
import { createCertificates, type Certificates } from "../kit/certificates.js";
import { until } from "../kit/until.js";

async function serve({ headers = {}, host = "127.0.0.1", tls = undefined as Certificates | undefined } = {}) {
  const sockets: Socket[] = [];
  const server = (tls ? https.createServer(tls) : http.createServer()).on("request", (request, response) => {
    if (!sockets.includes(request.socket)) sockets.push(request.socket);
    if (request.url === "/") response.writeHead(200, headers).end("ok");
  });
  await once(server.listen(0, host), "listening");
  const outbound = new Outbound({});
  onTestFinished(() => void (outbound.close(), server.close()));
  const { port } = server.address() as AddressInfo;
  const url = new URL(`http${tls ? "s" : ""}://${host.includes(":") ? `[${host}]` : host}:${port}`);
  return { sockets, trusting: (ca?: string) => requesterFor(outbound, url, { proxy: false, ca }) };
}

async function get(requester: Requester): Promise<Socket> {
  const request = requester("GET", "/", ["host", "localhost"]).end();
  const [response] = await once(request, "response");
  const { socket } = response;
  expect(await text(response)).toBe("ok");
  await new Promise(setImmediate);
  return socket;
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

test.each([false, true])("a cancelled request (sent: %s) leaves the next one unharmed", async (isSent) => {
  const { sockets, trusting } = await serve();
  const request = trusting()("GET", "/never", ["host", "localhost"]).end();
  if (isSent) await until(() => expect(sockets).toHaveLength(1));
  await once(request.destroy(), "error");
  expect(await get(trusting())).not.toBe(request.socket);
});

test("an IPv6 address is reached", async () => {
  expect((await get((await serve({ host: "::1" })).trusting())).remoteAddress).toBe("::1");
});

test("a TLS session is resumed, but not by a pool that does not trust the server", async () => {
  const tls = createCertificates();
  const { sockets, trusting } = await serve({ tls });
  const first = await get(trusting(tls.ca));
  await once(first.destroy(), "close");
  await get(trusting(tls.ca));
  expect((sockets[1] as TLSSocket).isSessionReused()).toBe(true);
  for (let attempt = 0; attempt < 2; attempt++) await expect(get(trusting())).rejects.toThrow(/certificate/);
});

test("a certificate for another name is refused every time", async () => {
  const tls = createCertificates(["other.test"]);
  const { trusting } = await serve({ tls });
  for (let attempt = 0; attempt < 3; attempt++)
    await expect(get(trusting(tls.ca))).rejects.toThrow(/altnames/);
});
