import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net, { type AddressInfo, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { Outbound } from "../../src/net/outbound.js";
import { createCertificates, type Certificates } from "../kit/certificates.js";
import { startProxy, type ProxyOptions, type TestProxy } from "../kit/proxy.js";

const certificates = createCertificates(["upstream.test", "127.0.0.1"]);
const PATHS = [
  { scheme: "http", proxied: false },
  { scheme: "https", proxied: false },
  { scheme: "http", proxied: true },
  { scheme: "https", proxied: true },
];

beforeEach(() => {
  for (const name of ["http_proxy", "https_proxy", "all_proxy", "no_proxy"]) {
    vi.stubEnv(name, undefined);
    vi.stubEnv(name.toUpperCase(), undefined);
  }
});
afterEach(() => void vi.unstubAllEnvs());

function newOutbound(env: NodeJS.ProcessEnv = {}): Outbound {
  const outbound = new Outbound(env);
  onTestFinished(() => outbound.close());
  return outbound;
}

async function newProxy(options?: ProxyOptions): Promise<TestProxy> {
  const proxy = await startProxy(options);
  onTestFinished(() => proxy.close());
  return proxy;
}

/** Echoes each body, except at /stream, where the response is left open. It never closes an idle socket. */
async function newUpstream(scheme: string, host = "127.0.0.1", tls: Certificates = certificates) {
  const streams: http.ServerResponse[] = [];
  const server =
    scheme === "https" ? https.createServer({ cert: tls.cert, key: tls.key }) : http.createServer();
  server.keepAliveTimeout = 0;
  server.on("request", (request: http.IncomingMessage, response: http.ServerResponse) => {
    if (request.url !== "/stream") return void request.pipe(response);
    response.flushHeaders();
    streams.push(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: new URL(`${scheme}://${host}:${(server.address() as AddressInfo).port}/mcp`), streams };
}

function send(url: URL, agent: http.Agent, body = "hello"): http.ClientRequest {
  return http.request(url, { method: "POST", agent }).end(Buffer.from(body));
}

async function responseTo(request: http.ClientRequest): Promise<http.IncomingMessage> {
  return (await once(request, "response"))[0];
}

const echo = async (url: URL, agent: http.Agent): Promise<string> => text(await responseTo(send(url, agent)));

async function newPath({ scheme, proxied }: (typeof PATHS)[number], outbound = newOutbound()) {
  const upstream = await newUpstream(scheme, proxied ? "upstream.test" : "127.0.0.1");
  const proxy = proxied && (await newProxy()).url;
  const ca = scheme === "https" ? certificates.ca : undefined;
  return { ...upstream, proxy, ...outbound.routeTo(upstream.url, { proxy, ca }) };
}

describe.each(PATHS)("$scheme, proxied: $proxied", (path) => {
  test("reuses one connection", async () => {
    const { url, agent } = await newPath(path);
    expect(await echo(url, agent)).toBe("hello");
    const second = send(url, agent, "again");
    expect(await text(await responseTo(second))).toBe("again");
    expect(second.reusedSocket).toBe(true);
  });

  test("takes headers as a raw array, on new and reused connections", async () => {
    const { url, agent } = await newPath(path);
    for (const body of ["é first", "é second"]) {
      const headers = ["host", url.host, "content-length", String(Buffer.byteLength(body))];
      const request = http.request(url, { method: "POST", agent, headers }).end(body);
      expect(await text(await responseTo(request))).toBe(body);
    }
  });

  test("close() ends a connection in use", async () => {
    const outbound = newOutbound();
    const { url, agent } = await newPath(path, outbound);
    const stream = await responseTo(send(new URL("/stream", url), agent));
    outbound.close();
    await expect(text(stream)).rejects.toThrow("aborted");
  });
});

// Socket timeouts run on Node's internal timers, which no fake clock reaches.
test("on every path an idle socket is retired, and a stream that is quiet for longer is not", async () => {
  const check = async (path: (typeof PATHS)[number]): Promise<void> => {
    const { url, agent, streams } = await newPath(path);
    await echo(url, agent);
    const stream = await responseTo(send(new URL("/stream", url), agent));
    const request = send(url, agent);
    await text(await responseTo(request));
    const idle = request.socket as Socket;
    await once(idle, "close");
    expect(idle.timeout).toBeLessThan(5_000);
    streams[0]?.end("still here");
    expect(await text(stream)).toBe("still here");
  };
  await Promise.all(PATHS.map(check));
});

describe("choosing a proxy", () => {
  const isProxied = (url: string, proxy?: string | false): boolean =>
    newOutbound().poolFor(new URL(url), { proxy, ca: undefined }) === undefined;

  test.each([
    ["HTTP_PROXY", "http", "POST"],
    ["http_proxy", "http", "POST"],
    ["HTTPS_PROXY", "https", "CONNECT"],
    ["https_proxy", "https", "CONNECT"],
  ])("follows %s", async (variable, scheme, method) => {
    const [proxy, { url }] = await Promise.all([newProxy(), newUpstream(scheme, "upstream.test")]);
    vi.stubEnv(variable, proxy.url);
    expect(await echo(url, newOutbound().routeTo(url, { proxy: undefined, ca: certificates.ca }).agent)).toBe(
      "hello",
    );
    expect(proxy.seen).toEqual([`${method} ${scheme === "http" ? url.href : url.host}`]);
  });

  test("NO_PROXY and `false` bypass the environment's proxy, but a server's own proxy always applies", () => {
    vi.stubEnv("HTTPS_PROXY", "http://127.0.0.1:1");
    vi.stubEnv("NO_PROXY", ".inside.test");
    expect(isProxied("https://outside.test")).toBe(true);
    expect(isProxied("https://outside.test", false)).toBe(false);
    expect(isProxied("https://a.inside.test")).toBe(false);
    expect(isProxied("https://a.inside.test", "http://127.0.0.1:2")).toBe(true);
  });

  test.each(["localhost", "app.localhost", "127.0.0.1", "127.9", "[::1]", "[::ffff:127.0.0.1]"])(
    "%s goes only through a server's own proxy",
    (host) => {
      vi.stubEnv("HTTP_PROXY", "http://127.0.0.1:1");
      expect(isProxied(`http://${host}:8080`)).toBe(false);
      expect(isProxied(`http://${host}:8080`, "http://127.0.0.1:2")).toBe(true);
    },
  );

  test("a SOCKS proxy is refused, without showing its password", () => {
    vi.stubEnv("ALL_PROXY", "socks5://me:hunter2@127.0.0.1:1");
    expect(() => isProxied("https://outside.test")).toThrow(/^(?!.*hunter2).*ALL_PROXY/);
  });
});

describe("talking to a proxy", () => {
  test.each(["http", "https"])("sends credentials to an https: proxy, for an %s: target", async (scheme) => {
    const tls = { cert: certificates.cert, key: certificates.key };
    const proxy = (await newProxy({ credentials: "me:p@ss", tls })).url.replace("//", "//me:p%40ss@");
    const { url } = await newUpstream(scheme, "upstream.test");
    expect(await echo(url, newOutbound().routeTo(url, { proxy, ca: certificates.ca }).agent)).toBe("hello");
  });

  test.each([302, 403, 407, 502])(
    "a CONNECT refused with %i is an error before any socket",
    async (status) => {
      const proxy = await newProxy({ refuseWith: status });
      const url = new URL("https://upstream.test/mcp");
      const request = send(url, newOutbound().routeTo(url, { proxy: proxy.url, ca: certificates.ca }).agent);
      const onSocket = vi.fn();
      request.on("socket", onSocket);
      await expect(responseTo(request)).rejects.toThrow(new RegExp(`proxy.*${status}`));
      expect(onSocket).not.toHaveBeenCalled();
    },
  );

  test("close() ends a CONNECT that gets no answer", async () => {
    const silent = net.createServer((socket) => socket.resume());
    await once(silent.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void silent.close());
    const outbound = newOutbound();
    const url = new URL("https://upstream.test/mcp");
    const proxy = `http://127.0.0.1:${(silent.address() as AddressInfo).port}`;
    const answer = echo(url, outbound.routeTo(url, { proxy, ca: certificates.ca }).agent);
    await once(silent, "connection");
    outbound.close();
    await expect(answer).rejects.toThrow("aborted");
  });
});

describe.each([false, true])("private authorities, proxied: %s", (proxied) => {
  const other = createCertificates();

  test("one server's authority is not trusted for another", async () => {
    const outbound = newOutbound();
    const { url, agent, proxy } = await newPath({ scheme: "https", proxied }, outbound);
    expect(await echo(url, agent)).toBe("hello");
    for (const ca of [undefined, other.ca]) {
      await expect(echo(url, outbound.routeTo(url, { proxy, ca }).agent)).rejects.toThrow(/verify/);
    }
  });

  test("the certificate must still name the host", async () => {
    const misnamed = createCertificates(["elsewhere.test"]);
    const { url } = await newUpstream("https", "127.0.0.1", misnamed);
    const { agent } = newOutbound().routeTo(url, {
      proxy: proxied && (await newProxy()).url,
      ca: misnamed.ca,
    });
    await expect(echo(url, agent)).rejects.toMatchObject({ code: "ERR_TLS_CERT_ALTNAME_INVALID" });
  });

  test("NODE_EXTRA_CA_CERTS stays trusted beside a private authority", async () => {
    const folder = mkdtempSync(join(tmpdir(), "manifold-extra-ca-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "extra.pem"), other.ca);
    const outbound = newOutbound({ NODE_EXTRA_CA_CERTS: join(folder, "extra.pem") });
    const { url } = await newUpstream("https", "127.0.0.1", other);
    const { agent } = outbound.routeTo(url, {
      proxy: proxied && (await newProxy()).url,
      ca: certificates.ca,
    });
    expect(await echo(url, agent)).toBe("hello");
  });
});
