import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { createCache } from "../../src/catalog/cache.js";
import type { Catalog } from "../../src/catalog/catalog.js";
import { ReadCache } from "../../src/catalog/read-cache.js";
import type { ServerCatalog } from "../../src/catalog/server-catalog.js";
import type { ListSource } from "../../src/catalog/list-source.js";
import { createLinkCache, UriResolver } from "../../src/catalog/uri-resolver.js";
import { localContext, newHost, type RoutedCall } from "../../src/protocol/call.js";
import { ANONYMOUS } from "../../src/protocol/caller.js";
import { Cancellation } from "../../src/protocol/cancellation.js";
import { Json } from "../../src/json/json.js";
import { complete } from "../../src/protocol/outcome.js";
import { NO_CAPABILITIES } from "../../src/protocol/profile.js";
import { FakeClock } from "../kit/fake-clock.js";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc") as () => void;
const host = newHost(localContext(ANONYMOUS), undefined, NO_CAPABILITIES);
const source = {
  ownerFor: () => undefined,
  config: { name: "up", cache: { minTtlMs: 0 } },
} as unknown as ListSource;
const parsed = (value: object): Json => Json.parse(Buffer.from(JSON.stringify(value)), Infinity);
/** A short URI in a long message. */
const messageOf = (index: number): Json =>
  parsed({ uri: `https://example.com/${index}`, _meta: { baggage: "x".repeat(7000) } });

function memoryInUse(): number {
  collect();
  collect();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

test("small reads take about the memory that the cache counts", async () => {
  const cache = createCache(8 * 2 ** 20);
  const reads = new ReadCache(source, cache, new FakeClock());
  const answer = async () => complete(parsed({ contents: [], ttlMs: 60_000, cacheScope: "public" }));
  const before = memoryInUse();
  for (let index = 0; index < 10_000; index++) {
    const params = messageOf(index);
    const call = {
      target: { name: params.get("uri")!.string },
      params,
      host,
      cancellation: new Cancellation(),
    };
    await reads.read(call as RoutedCall, answer);
  }
  expect(memoryInUse() - before).toBeLessThan(1.5 * cache.calculatedSize);
});

test("a remembered link does not hold on to the result that it came in", () => {
  const links = createLinkCache();
  const expose = new UriResolver({} as Catalog, links).exposer(host, { source } as ServerCatalog)!;
  const before = memoryInUse();
  for (let index = 0; index < 20_000; index++) expose(messageOf(index).get("uri")!.string!, true);
  expect(memoryInUse() - before).toBeLessThan(2 * links.calculatedSize);
});
