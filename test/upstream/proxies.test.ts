import dns from "node:dns";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import tls from "node:tls";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { createCertificates } from "../kit/certificates.js";
import { tempFolder } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { startProxy, type ProxyOptions } from "../kit/proxy.js";
import { startUpstream } from "../kit/upstream.js";
import { failureOf, MODERN, OVER_HTTP, serve, type Kind } from "./support.js";

const certificates = createCertificates(["upstream.test"]);

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  const { lookup } = dns;
  vi.spyOn(dns, "lookup").mockImplementation(((_name: string, options: any, done: any) =>
    lookup("127.0.0.1", options, done)) as any);
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

async function proxy(options?: ProxyOptions) {
  const started = await startProxy(options);
  onTestFinished(() => started.close());
  return started;
}

/** The entry of a server at upstream.test. */
async function remote({ era, transport }: Kind, scheme: string): Promise<{ url: string; ca?: string }> {
  const upstream = await startUpstream(era, transport);
  if (scheme === "http") return { url: `http://upstream.test:${upstream.port}/mcp` };
  const server = tls.createServer(certificates, (socket) => upstream.listener.emit("connection", socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const ca = join(tempFolder(), "ca.pem");
  writeFileSync(ca, certificates.ca);
  return { url: `https://upstream.test:${(server.address() as AddressInfo).port}/mcp`, ca };
}

async function callThrough(entry: object) {
  const { alice } = await serve(entry);
  return alice.call("up__echo");
}

test.each(OVER_HTTP.flatMap((kind) => ["http", "https"].map((scheme) => ({ ...kind, scheme }))))(
  "the environment's proxy for $scheme carries calls ($era, $transport)",
  async ({ scheme, ...kind }) => {
    const [plain, secure] = [await proxy(), await proxy()];
    vi.stubEnv("HTTP_PROXY", plain.url).stubEnv("HTTPS_PROXY", secure.url);
    expect(failureOf(await callThrough(await remote(kind, scheme)))).toBeUndefined();
    expect([plain.seen.length > 0, secure.seen.length > 0]).toEqual([scheme === "http", scheme === "https"]);
  },
);

test.each([
  ["NO_PROXY", "upstream.test", {}],
  ['"proxy": false', "", { proxy: false }],
])("%s goes direct", async (_, exempt, settings) => {
  const { url, seen } = await proxy();
  vi.stubEnv("HTTPS_PROXY", url).stubEnv("NO_PROXY", exempt);
  expect(failureOf(await callThrough({ ...(await remote(MODERN, "https")), ...settings }))).toBeUndefined();
  expect(seen).toEqual([]);
});

test.each(["http", "https"])(
  "a server's own proxy wins over the environment's, with its password (%s)",
  async (scheme) => {
    const [general, own] = [await proxy(), await proxy({ credentials: "me:proxy-password" })];
    vi.stubEnv("HTTP_PROXY", general.url).stubEnv("HTTPS_PROXY", general.url);
    const entry = await remote(MODERN, scheme);
    expect(
      failureOf(await callThrough({ ...entry, proxy: own.url.replace("//", "//me:proxy-password@") })),
    ).toBeUndefined();
    const refused = textOf(
      await callThrough({ ...entry, proxy: own.url.replace("//", "//me:wrong-password@") }),
    );
    expect(refused).toMatch(/proxy.*407.*did not run/);
    expect(refused).not.toContain("wrong-password");
    expect(general.seen).toEqual([]);
  },
);

test.each([false, true])(
  "a private CA is not trusted unless it is named (proxied: %s)",
  async (isProxied) => {
    const { url } = await remote(MODERN, "https");
    const result = await callThrough({ url, proxy: isProxied && (await proxy()).url });
    expect(textOf(result)).toMatch(/cannot be reached.*certificate.*did not run/);
  },
);
