import { expect, onTestFinished, test, vi } from "vitest";
import { createCache, ServerCache } from "../../src/catalog/cache.js";
import { ServerList } from "../../src/catalog/server-list.js";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { range } from "../kit/wait.js";
import { described, startApi } from "../openapi/support.js";

test("a list that is the same for every caller is built once, and counts once in cacheBytes", async () => {
  const get = { summary: "word ".repeat(150) };
  const api = await startApi(
    described(Object.fromEntries(range(300).map((index) => [`/${index}`, { get }]))),
  );
  const keys = range(30).map((index) => ({ name: `caller${index}`, key: `caller${index}-key` }));
  const up = { openapi: `${api.origin}/openapi.json`, identityHeaders: { id: "X-Id" }, isolation: "caller" };
  const build = vi.spyOn(ServerList, "build");
  const set = vi.spyOn(ServerCache.prototype, "set");
  onTestFinished(() => void vi.restoreAllMocks());
  const { url } = await runGateway({ mcpServers: { up }, auth: { keys }, limits: { cacheBytes: 4_000_000 } });
  const hosts = await Promise.all(keys.map(({ key }) => connect(url, "modern", { key })));
  const counts = () => Promise.all(hosts.map(async (host) => (await host.toolNames()).length));

  expect(await counts()).toEqual(keys.map(() => 300));
  expect(build.mock.calls.filter(([, pages]) => pages.length > 0 && pages[0]!.length > 2)).toHaveLength(1);
  set.mockClear();
  await counts();
  expect(set).not.toHaveBeenCalled();
});

test("a list counts for as long as any entry holds it", () => {
  const shared = createCache(100_000);
  const cache = new ServerCache(shared);
  const [list, next] = [{}, {}];
  const lists = () => Math.floor(shared.calculatedSize / 30_000);
  for (const key of ["a", "b"]) cache.set(key, { bytes: 30_000 }, list);
  expect(lists()).toBe(1);
  cache.set("a", { bytes: 30_000 }, next);
  expect(lists()).toBe(2);
  cache.set("b", { bytes: 30_000 }, next);
  expect(lists()).toBe(1);
  cache.set("huge", { bytes: 200_000 }, {});
  expect([cache.get("huge"), lists()]).toEqual([undefined, 1]);
  cache.set("other", { bytes: 80_000 });
  expect([cache.get("a"), cache.get("b")]).toEqual([undefined, undefined]);
  cache.detach();
  expect(shared.size).toBe(0);
});
