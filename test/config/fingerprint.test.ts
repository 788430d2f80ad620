import { expect, test } from "vitest";
import { withFingerprint } from "../../src/config/fingerprint.js";
import { load, loadServer, withServer } from "./support.js";

const url = "https://a.example/mcp";
const auth = {
  oidc: { issuer: "https://id.example", audience: "a", clientId: "c", clientSecret: "s", userClaim: "email" },
};

// Stored lists are found by these, so a new value would start every server again after an upgrade.
test.each([
  [
    "7c890b435843f415656d7b3698d1a908",
    {
      command: "node",
      cwd: "/",
      args: ["${caller}"],
      env: { A: "1" },
      credentials: { type: "token", env: "T" },
    },
  ],
  [
    "b6a396b3a815e7237725871711cd5d03",
    {
      url,
      headers: { A: "b" },
      proxy: false,
      era: "legacy",
      breaker: { resetMs: 4 },
      cache: { minTtlMs: 3 },
    },
  ],
  [
    "dff13f3a98a039be9891d2dc51d07e9f",
    {
      urls: ["https://a.example/mcp", "https://b.example/mcp"],
      type: "sse",
      identityHeaders: { user: "x-u", id: "x-i" },
      forwardHeaders: ["x-t"],
    },
  ],
  [
    "118068f915271bcd1bc1f807c8f95345",
    {
      url,
      tools: { a: { description: "d", name: "b" } },
      includeTools: ["a"],
      excludeTools: ["x"],
      pin: true,
    },
  ],
  [
    "ba2859dd1f850e76b081464b6eade73f",
    { url, credentials: { type: "token", header: "X-K", helpUrl: "https://a.example/" } },
  ],
  ["a94dbc08af07ddd0c7b64c5c9391487a", { url, credentials: { type: "oauth", scopes: ["read"] } }],
  [
    "e3f9f94d4af21a294e6a0d42f2bef48f",
    {
      url,
      credentials: {
        type: "clientCredentials",
        clientId: "a",
        clientSecret: "b",
        tokenUrl: "https://a.example/mcp",
        audience: "q",
      },
    },
  ],
  ["8149a4a6ba96476b5548db1d6d2c9896", { url, credentials: { type: "tokenExchange" } }],
])("release 0.1.0 gave the fingerprint %s to %j", (fingerprint, entry) => {
  expect(load({ auth, ...withServer(entry) }).config.servers[0]!.fingerprint).toBe(fingerprint);
});

test("a fingerprint ignores the order of keys, and counts a new key only once it is set", () => {
  const { fingerprint, hasAuth: _, ...server } = loadServer({ url });
  const fingerprintOf = (entries: [string, unknown][]) =>
    withFingerprint(Object.fromEntries(entries) as typeof server, undefined).fingerprint;
  const entries = Object.entries(server);
  expect(fingerprintOf(entries.toReversed())).toBe(fingerprint);
  expect(fingerprintOf([["added", undefined], ...entries])).toBe(fingerprint);
  expect(fingerprintOf([["added", 1], ...entries])).not.toBe(fingerprint);
});
