import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net, { type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { Outbound } from "../../src/net/outbound.js";
import type { Route } from "../../src/net/route.js";
import { createCertificates, type Certificates } from "../kit/certificates.js";
import { listenOnLoopback } from "../kit/net.js";
import { startProxy, type ProxyOptions, type TestProxy } from "../kit/proxy.js";
import { closing, send, start } from "./support.js";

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
  onTestFinished(() => server.close().closeAllConnections());
  return { url: new URL(`${scheme}://${host}:${await listenOnLoopback(server)}/mcp`), streams };
}

const echo = async (url: URL, route: Route, body = "hello"): Promise<string> =>
  text(await send(route, url.pathname, body));

async function newPath({ scheme, proxied }: (typeof PATHS)[number], outbound = newOutbound()) {
  const upstream = await newUpstream(scheme, proxied ? "upstream.test" : "127.0.0.1");
  const proxy = proxied && (await newProxy()).url;
  const ca = scheme === "https" ? certificates.ca : undefined;
  return { ...upstream, proxy, route: outbound.routeTo(upstream.url, { proxy, ca }) };
}

describe.each(PATHS)("$scheme, proxied: $proxied", (path) => {
  test("reuses one connection", async () => {
    const { url, route } = await newPath(path);
    const sockets = new Set();
    for (const body of ["é first", "é second"]) {
      const { request, answer } = start(route, url.pathname, body);
      expect(await text(await answer)).toBe(body);
      sockets.add(request.connection!.socket);
      await new Promise(setImmediate);
    }
    expect(sockets.size).toBe(1);
  });

  test("close() ends a connection in use", async () => {
    const outbound = newOutbound();
    const { route } = await newPath(path, outbound);
    const stream = await send(route, "/stream");
    outbound.close();
    await expect(text(stream)).rejects.toThrow("Premature close");
  });
});

// Socket timeouts run on Node's internal timers, which no fake clock reaches.
test("on every path an idle socket is retired, and a stream that is quiet for longer is not", async () => {
  const check = async (path: (typeof PATHS)[number]): Promise<void> => {
    const { url, route, streams } = await newPath(path);
    await echo(url, route);
    const stream = await send(route, "/stream");
    const { request, answer } = start(route, url.pathname);
    await text(await answer);
    await closing(request.connection!.socket!.socket);
    streams[0]?.end("still here");
    expect(await text(stream)).toBe("still here");
  };
  await Promise.all(PATHS.map(check));
});

describe("choosing a proxy", () => {
  const isProxied = (url: string, proxy?: string | false): boolean =>
    !newOutbound().routeTo(new URL(url), { proxy, ca: undefined }).isDirect;

  test.each([
    ["HTTP_PROXY", "http", "POST"],
    ["http_proxy", "http", "POST"],
    ["HTTPS_PROXY", "https", "CONNECT"],
    ["https_proxy", "https", "CONNECT"],
  ])("follows %s", async (variable, scheme, method) => {
    const [proxy, { url }] = await Promise.all([newProxy(), newUpstream(scheme, "upstream.test")]);
    vi.stubEnv(variable, proxy.url);
    expect(await echo(url, newOutbound().routeTo(url, { proxy: undefined, ca: certificates.ca }))).toBe(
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

  test.each([
    [
      "example.com",
      ["example.com", "a.b.EXAMPLE.com.", "example.com:8"],
      ["badexample.com", "example.com.test"],
    ],
    [".example.com *.Example.org", ["a.example.com", "a.example.org"], ["example.com", "example.org"]],
    ["a.test:443, b.test:8", ["a.test", "x.b.test:8"], ["a.test:8", "b.test"]],
    ["example.com,10.0.0.0/8,192.0.2.1", ["10.9.8.7", "192.0.2.1"], ["11.0.0.1", "192.0.2.10", "10.test"]],
    [
      "fd00::/8,2001:db8:0::1,[2001:db8::2]:8",
      ["[fd12::1]", "[2001:db8::1]", "[2001:db8::2]:8"],
      ["[2001:db8::2]"],
    ],
    ["10.0.0.0/33,10.0.0.0/,2.1,,.", [], ["10.0.0.1", "192.0.2.1", "a.test"]],
    ["bücher.test,*", ["a.test", "192.0.2.1"], []],
    ["bücher.test", ["www.bücher.test"], ["a.test"]],
  ])("NO_PROXY=%s exempts %j and not %j", (list, exempt, others) => {
    vi.stubEnv("HTTPS_PROXY", "http://127.0.0.1:1").stubEnv("NO_PROXY", list);
    expect([...exempt, ...others].filter((host) => isProxied(`https://${host}`))).toEqual(others);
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
    expect(await echo(url, newOutbound().routeTo(url, { proxy, ca: certificates.ca }))).toBe("hello");
  });

  test.each([302, 403, 407, 502])(
    "a CONNECT refused with %i is an error before any socket",
    async (status) => {
      const proxy = await newProxy({ refuseWith: status });
      const url = new URL("https://upstream.test/mcp");
      const { exchange, answer } = start(
        newOutbound().routeTo(url, { proxy: proxy.url, ca: undefined }),
        "/mcp",
      );
      await expect(answer).rejects.toThrow(new RegExp(`proxy.*${status}`));
      expect(exchange.sent).toBe(false);
    },
  );

  test("close() ends a CONNECT that gets no answer", async () => {
    const silent = net.createServer((socket) => socket.resume());
    await once(silent.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void silent.close());
    const outbound = newOutbound();
    const url = new URL("https://upstream.test/mcp");
    const proxy = `http://127.0.0.1:${(silent.address() as AddressInfo).port}`;
    const answer = echo(url, outbound.routeTo(url, { proxy, ca: certificates.ca }));
    await once(silent, "connection");
    outbound.close();
    await expect(answer).rejects.toThrow("aborted");
  });
});

describe.each([false, true])("private authorities, proxied: %s", (proxied) => {
  const other = createCertificates();

  test("one server's authority is not trusted for another", async () => {
    const outbound = newOutbound();
    const { url, route, proxy } = await newPath({ scheme: "https", proxied }, outbound);
    expect(await echo(url, route)).toBe("hello");
    for (const ca of [undefined, other.ca]) {
      await expect(echo(url, outbound.routeTo(url, { proxy, ca }))).rejects.toThrow(/verify/);
    }
  });

  test("the certificate must still name the host", async () => {
    const misnamed = createCertificates(["elsewhere.test"]);
    const { url } = await newUpstream("https", "127.0.0.1", misnamed);
    const route = newOutbound().routeTo(url, {
      proxy: proxied && (await newProxy()).url,
      ca: misnamed.ca,
    });
    await expect(echo(url, route)).rejects.toMatchObject({ code: "ERR_TLS_CERT_ALTNAME_INVALID" });
  });

  test("NODE_EXTRA_CA_CERTS stays trusted beside a private authority", async () => {
    const folder = mkdtempSync(join(tmpdir(), "manifold-extra-ca-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "extra.pem"), other.ca);
    const outbound = newOutbound({ NODE_EXTRA_CA_CERTS: join(folder, "extra.pem") });
    const { url } = await newUpstream("https", "127.0.0.1", other);
    const route = outbound.routeTo(url, {
      proxy: proxied && (await newProxy()).url,
      ca: certificates.ca,
    });
    expect(await echo(url, route)).toBe("hello");
  });
});
