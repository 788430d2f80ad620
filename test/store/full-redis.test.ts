import { createClient } from "redis";
import { expect, onTestFinished, test } from "vitest";
import { adminApi } from "../admin/api-support.js";
import { runGateway } from "../kit/gateway.js";
import { startRedis } from "../kit/redis.js";
import { until } from "../kit/until.js";
import { scrape } from "../monitoring/scrape.js";

test("a full Redis shows as unavailable until it has room, with no call to find out", async () => {
  const redis = await startRedis();
  const client = await createClient({ url: redis.url }).connect();
  onTestFinished(() => (client.destroy(), redis.close()));
  const settings = { mcpServers: {}, store: redis.url, secret: "a secret that is long enough for replicas" };
  const report = async ({ origin }: { origin: string }) => [
    (await scrape(origin)).store_available,
    (await adminApi(origin)("status")).body.store.isAvailable,
  ];
  const first = await runGateway(settings);
  expect(await report(first)).toEqual([1, true]);

  await client.configSet("maxmemory", "1");
  await until(async () => expect(await report(first)).toEqual([0, false]));
  const second = await runGateway(settings);
  expect(await report(second)).toEqual([0, false]);

  await client.configSet("maxmemory", "0");
  for (const gateway of [first, second])
    await until(async () => expect(await report(gateway)).toEqual([1, true]));
  expect(await client.keys("*probe*")).toEqual([]);
});
