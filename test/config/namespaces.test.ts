import fc from "fast-check";
import { expect, test } from "vitest";
import { namespaceOf } from "../../src/config/reader/slug.js";
import { load } from "./support.js";

test.each([
  ["github", /^github$/],
  ["My Server.v2", /^my-server-v2$/],
  ["@acme/sql__db", /^acme-sql-db$/],
  ["1password", /^mcp-1password$/],
  ["Café", /^cafe$/],
  ["文档", /^mcp-[0-9a-f]{6}$/],
  ["docs 文档", /^docs-[0-9a-f]{6}$/],
])("the key %s gets a namespace like %s", (key, namespace) => {
  expect(namespaceOf(key)).toMatch(namespace);
});

test("keys that differ only in another script stay apart", () => {
  expect(new Set(["文档", "搜索", "docs 文档", "docs 搜索", "docs"].map(namespaceOf)).size).toBe(5);
});

test("any key gives a valid namespace, which maps to itself", () => {
  fc.assert(
    fc.property(fc.oneof(fc.string(), fc.string({ unit: "binary" })), (key) => {
      const namespace = namespaceOf(key);
      expect(namespace).toMatch(/^[a-z][a-z0-9-]*$/);
      expect(namespaceOf(namespace)).toBe(namespace);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("servers keep the file's order, whatever their keys", () => {
  const entries = ["b", "10", "2", "__proto__"].map((key) => `"${key}": { "command": "a" }`);
  const { config } = load(`{ "mcpServers": { ${entries.join()} } }`);
  expect(config.servers.map(({ name }) => name)).toEqual(["b", "mcp-10", "mcp-2", "proto"]);
});

test("a disabled server does not hold its namespace", () => {
  const { config } = load({ mcpServers: { Docs: { disabled: true }, docs: { command: "a" } } });
  expect(config.servers.map(({ name }) => name)).toEqual(["docs"]);
});
