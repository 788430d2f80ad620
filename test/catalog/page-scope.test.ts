import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { startUpstream } from "../kit/upstream.js";

test.each([
  ["private", "public", { result: { cacheScope: "private" } }],
  ["public", "private", { error: { code: -32602 } }],
])("a list that turns from %s to %s between pages never mixes the two", async (first, then, second) => {
  const upstream = await startUpstream("modern");
  upstream.resources = Array.from({ length: 1001 }, (_, n) => ({ uri: `file:///${n}`, name: "a" }));
  upstream.hints = { ttlMs: 0, cacheScope: first };
  const host = await connect((await runGateway({ mcpServers: { up: upstream.config } })).url, "modern");
  const { cacheScope, nextCursor } = await host.result("resources/list");
  expect(cacheScope).toBe(first);
  upstream.hints = { ttlMs: 0, cacheScope: then };
  expect(await host.request("resources/list", { cursor: nextCursor })).toMatchObject(second);
});
