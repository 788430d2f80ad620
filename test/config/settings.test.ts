import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { loadConfig } from "../../src/config/load.js";
import { configSchema } from "../../src/config/schema.js";
import { CERTIFICATE, load, loadHttp, onlyError, summary, withServer } from "./support.js";

const url = "https://mcp.example.com/mcp";

test("a file with only servers gets the defaults", () => {
  const { config } = load({ mcpServers: { local: { command: "a" }, remote: { url } } });
  expect(config).toMatchObject({
    listen: { host: "127.0.0.1", port: 8420, allowedOrigins: [], tls: undefined },
    auth: undefined,
    logLevel: "info",
  });
  const defaults = {
    timeoutMs: 60_000,
    maxTimeoutMs: 3_600_000,
    listTimeoutMs: 2_000,
    connectTimeoutMs: 120_000,
    idleMs: 900_000,
    maxConcurrent: 256,
    maxQueued: 1_024,
    breaker: { failures: 5, resetMs: 10_000 },
    cache: { minTtlMs: 0 },
    isolation: "auto",
    prefix: true,
  };
  expect(config.servers).toMatchObject([
    { ...defaults, roots: false },
    { ...defaults, roots: true },
  ]);
});

test("a server overrides the defaults one value at a time", () => {
  const { config } = load(
    {
      defaults: {
        maxQueued: 9,
        breaker: { failures: 2 },
        isolation: "shared",
        proxy: "http://p:3128",
        ca: "ca.pem",
      },
      mcpServers: {
        a: { url },
        b: { url, maxQueued: 0, breaker: { resetMs: 7 }, proxy: false, era: "legacy" },
      },
    },
    { files: { "ca.pem": CERTIFICATE } },
  );
  expect(config.servers).toMatchObject([
    {
      maxQueued: 9,
      isolation: "shared",
      transport: { endpoint: { proxy: "http://p:3128", ca: CERTIFICATE } },
    },
    {
      maxQueued: 0,
      breaker: { failures: 2, resetMs: 7 },
      era: "legacy",
      transport: { endpoint: { proxy: false } },
    },
  ]);
});

test("one limit can be set alone", () => {
  expect(load({ limits: { maxDepth: 9 } }).config.limits).toMatchObject({
    maxDepth: 9,
    cacheBytes: 256 * 2 ** 20,
  });
});

test("a timeout past the ceiling gets a warning", () => {
  const { warnings } = load({ defaults: { timeoutMs: 7_200_000 } });
  expect(warnings.map(summary)).toEqual([expect.stringContaining('raise "maxTimeoutMs"')]);
});

test("dataDir is stable, differs per config file, and is not created", () => {
  const { folder, config: other } = load({});
  const env = { XDG_STATE_HOME: join(folder, "state") };
  const { config } = load({}, { env });
  expect(config.dataDir.startsWith(join(folder, "state", "mcp-manifold", "gateway-"))).toBe(true);
  expect(loadConfig(config.file, { env }).config.dataDir).toBe(config.dataDir);
  expect(loadConfig(other.file, { env }).config.dataDir).not.toBe(config.dataDir);
  expect(existsSync(env.XDG_STATE_HOME)).toBe(false);
});

test("a URL's user and password become Basic authorization", () => {
  expect(loadHttp({ url: "https://me:p%40ss@mcp.example.com/mcp?a=1#top" })).toMatchObject({
    url: `${url}?a=1`,
    headers: { authorization: `Basic ${btoa("me:p@ss")}` },
  });
});

test("Content-Type and Accept are dropped with a warning", () => {
  const { config, warnings } = load(
    withServer({ url, headers: { "Content-Type": "a/b", Accept: "a/b", N: 2 } }),
  );
  expect(config.servers[0]!.transport.endpoint).toHaveProperty("headers", { n: "2" });
  expect(warnings).toHaveLength(2);
});

test.each([
  [{ headers: { "Mcp-Session-Id": "a" } }, "itself"],
  [{ headers: { Host: "a" } }, "itself"],
  [{ headers: { "Content-Length": 1 } }, "itself"],
  [{ headers: { "X A": "a" } }, "not a header's name"],
  [{ headers: { A: "a\r\nB: b" } }, "not printable ASCII"],
  [{ headers: { A: "文" } }, "not printable ASCII"],
  [{ headers: { Authorization: "Bearer\u00a0a" } }, "no-break spaces"],
  [{ url: "localhost:3000/mcp" }, "start it with http://"],
  [{ url: "https://a:b@c", headers: { Authorization: "d" } }, "Authorization too"],
  [{ proxy: "socks5://p" }, '"proxy" is not an http or https URL'],
  [{ ca: "cut.pem" }, "does not hold valid certificates"],
])("%j is refused", (keys, message) => {
  const files = { "cut.pem": CERTIFICATE + CERTIFICATE.slice(0, 100) };
  expect(onlyError(withServer({ url, ...keys }), { files })).toContain(message);
});

test("the schema can be emitted as JSON Schema", () => {
  expect(z.toJSONSchema(configSchema, { io: "input" })).toMatchObject({
    required: ["mcpServers"],
    properties: { listen: { properties: { port: { default: 8420, description: expect.any(String) } } } },
  });
});
