import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { SERVER } from "../../src/config/schema.js";
import { load } from "../config/support.js";
import { mutate, mutations, sample } from "./mutation.js";

const url = "https://mcp.example.com/mcp";
const env = { PRIVATE: "the operator's own value" };
const SOUND = {
  mcpServers: { a: { url, headers: { a: "b" }, timeoutMs: 5, excludeTools: ["x"] }, b: { url } },
};

const text = fc.constantFrom(
  url,
  "node",
  "${PRIVATE}",
  "$PRIVATE",
  "${file:token}",
  "token",
  "${",
  "",
  "${caller}",
);
const value = fc.oneof(
  text,
  fc.boolean(),
  fc.array(text),
  fc.dictionary(fc.constant("a"), text),
  fc.jsonValue(),
);
const key = fc.constantFrom(
  ...Object.keys(SERVER.shape),
  ...SERVER.dialect.aliases.keys(),
  "access",
  "__proto__",
);
const entry = fc.dictionary(key, value, { maxKeys: 2 }).map((keys) => ({ url, ...keys }));
const name = fc.oneof(fc.constantFrom("own", "OWN", "view", "*", "a", "A", "__proto__"), fc.string());
const file = fc.oneof(
  fc.dictionary(name, entry, { maxKeys: 4 }).map((mcpServers) => JSON.stringify({ mcpServers })),
  mutations.map((changes) => mutate(SOUND, changes)),
  fc.nat(120).map((end) => JSON.stringify(SOUND).slice(0, end)),
  fc.uint8Array(),
);

function setUp() {
  const access = [{ who: ["*"], allow: ["*/x"], deny: ["a/drop"] }];
  const main = { include: ["teams/*.json"], mcpServers: { own: { url } }, views: { view: {} }, access };
  const files = { "teams/a.json": JSON.stringify(SOUND), token: env.PRIVATE };
  const { config: running, folder } = load(main, { env, files });
  return (content: string | Uint8Array) => {
    writeFileSync(join(folder, "teams/a.json"), content);
    return { running, ...loadConfig(running.file, { env, running }) };
  };
}

test("whatever an included file holds, the config loads and the file gains nothing", () => {
  const reload = setUp();
  for (const content of sample(file, 600)) {
    const { running, config } = reload(content);
    const [own, ...others] = config.servers;
    expect(own!.fingerprint).toBe(running.servers[0]!.fingerprint);
    expect(config.files).toEqual(running.files);
    expect(JSON.stringify(config)).not.toContain(env.PRIVATE);
    expect(new Set([...config.servers.map((server) => server.name), "view"]).size).toBe(others.length + 2);
    for (const server of others) {
      expect(server).toMatchObject({
        prefix: true,
        credentials: undefined,
        forwardHeaders: [],
        readOnlyTools: [],
      });
      expect(server.transport.traits.startsProcess).toBe(false);
    }
  }
});

test.each([
  ["errors", "x\n".repeat(32_000)],
  ["a long key", JSON.stringify({ mcpServers: { a: { url, ["k".repeat(64_000)]: 1 } } })],
  ["a dotted value", JSON.stringify({ mcpServers: { a: { url, headers: { a: "a.".repeat(32_000) } } } })],
  [
    "variables",
    JSON.stringify({
      mcpServers: { a: { url, headers: { a: "${A:-".repeat(10_000) + "}".repeat(10_000) } } },
    }),
  ],
  ["bad names", JSON.stringify({ mcpServers: { a: { url, includeTools: Array(12_000).fill("* ") } } })],
])("a full file of %s takes little time, and reports little", (_, content) => {
  const reload = setUp();
  const before = process.cpuUsage();
  expect(reload(content).config.included!.errors.length).toBeLessThanOrEqual(10);
  expect(process.cpuUsage(before).user).toBeLessThan(1_000_000);
});
