import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { systemClock } from "../../src/util/clock.js";
import { openStore } from "../../src/store/open.js";
import { StoreUnavailable, type Store } from "../../src/store/store.js";
import { recordingLog } from "../kit/recording-log.js";
import { startRedis, type TestRedis } from "../kit/redis.js";
import { until } from "../kit/until.js";

const HOUR = 3_600_000;

// Redis expires keys by its own time, so both stores run on the real clock here.
describe.each(["embedded", "redis"])("the %s store", (kind) => {
  const dataDir = mkdtempSync(join(tmpdir(), "manifold-store-"));
  const open = () => openStore({ dataDir, url: redis?.url, clock: systemClock, log: recordingLog() });
  let redis: TestRedis | undefined;
  let store: Store;

  beforeEach(async () => {
    if (kind === "redis") redis ??= await startRedis();
    store ??= await open();
  });
  afterAll(async () => {
    await store?.close();
    await redis?.close();
    rmSync(dataDir, { recursive: true });
  });

  test("says whether replicas share it", () => expect(store.isShared).toBe(kind === "redis"));

  test.each([
    ["an empty key and value", "", ""],
    ["any text", "user:https://a/ é\0😀", "línea\r\n\0😀"],
    ["a long key", "k".repeat(20_000), "v"],
    ["a large value", "large", "v".repeat(5_000_000)],
    ["the name of the store's own record", "format", "99"],
  ])("sets, gets and deletes %s", async (_, key, value) => {
    expect(await store.get(key)).toBeUndefined();
    await store.set(key, value);
    expect((await store.get(key)) === value).toBe(true);
    await store.delete(key);
    expect(await store.get(key)).toBeUndefined();
  });

  test.each(["p:", "glob*[a]?\\:", "é".repeat(3_000)])("lists by prefix, case %#", async (prefix) => {
    for (const key of [`${prefix}a`, `${prefix}b`, prefix.slice(0, -1), "globXaY:a"])
      await store.set(key, "v");
    expect(Object.fromEntries(await store.entries(prefix))).toEqual({
      [`${prefix}a`]: "v",
      [`${prefix}b`]: "v",
    });
  });

  test("an owner's entries that expire first make way, and another's stay", async () => {
    const value = "v".repeat(10_000);
    const put = (owner: string, key: string, hours: number, text = value) =>
      store.setWithin({ owner, maxBytes: 35_000 }, `quota:${key}`, text, hours * HOUR);
    const kept = async () => (await store.entries("quota:")).map(([key]) => key.slice(6)).sort();
    await put("bob", "his", 1);
    await put("alice", "lasting", 100);
    for (let count = 0; count < 5; count++) await put("alice", "rewritten", 50);
    await put("alice", "a", 2);
    expect(await kept()).toEqual(["a", "his", "lasting", "rewritten"]);
    await Promise.all([put("alice", "b", 3), put("alice", "c", 4)]);
    expect(await kept()).toEqual(["c", "his", "lasting", "rewritten"]);
    await put("alice", "huge", 1, value.repeat(4));
    expect(await kept()).toEqual(["his", "huge"]);
    await put("alice", "d", 1);
    await put("alice", "e", 1);
    expect(await kept()).toEqual(["d", "e", "his"]);
  });

  test("lists thousands of entries once each", async () => {
    await Promise.all(Array.from({ length: 2_500 }, (_, index) => store.set(`many:${index}`, "v")));
    expect(await store.entries("many:")).toHaveLength(2_500);
  });

  test("expires an entry, unless it was set again without a time", async () => {
    await Promise.all([store.set("ttl:kept", "old", 5), store.set("ttl:kept", "new")]);
    await store.set("ttl:gone", "v", 10.5);
    await until(async () => expect(await store.get("ttl:gone")).toBeUndefined());
    expect(await store.entries("ttl:")).toEqual([["ttl:kept", "new"]]);
    expect(await store.take("ttl:gone")).toBeUndefined();
  });

  test("gives a value to one taker", async () => {
    await store.set("once", "v");
    const taken = await Promise.all(Array.from({ length: 20 }, () => store.take("once")));
    expect(taken.filter(Boolean)).toEqual(["v"]);
  });

  test("a lease has one holder, who alone renews and frees it", async () => {
    const owners = await Promise.all(["a", "b", "c"].map((holder) => store.lease("lease", holder, HOUR)));
    expect(owners).toEqual(["a", "a", "a"]);
    await store.release("lease", "b");
    expect(await store.get("lease")).toBe("a");
    await store.release("lease", "a");
    expect(await store.lease("lease", "b", HOUR)).toBe("b");
    expect(await store.lease("lease", "b", 5)).toBe("b");
    await until(async () => expect(await store.lease("lease", "c", HOUR)).toBe("c"));
  });

  test("counts each key up to its limit, and afresh in the next window", async () => {
    const waits = await Promise.all(["a", "a", "b", "a"].map(async (key) => store.count(key, 2, HOUR)));
    expect(waits.slice(0, 3)).toEqual([0, 0, 0]);
    expect(waits[3]).toBeGreaterThan(HOUR / 2);
    expect(waits[3]).toBeLessThanOrEqual(HOUR);
    await store.count("brief", 1, 20);
    await until(async () => expect(await store.count("brief", 1, 20)).toBe(0));
  });

  test("delivers messages of every size whole and in order, past a listener that throws", async () => {
    const sent = [0, 40_000_000, 1, 16_384, 16_385, 524_288, 3].map((size) => randomBytes(size));
    const received: Buffer[] = [];
    await store.subscribe("news", () => {
      throw new Error("broken listener");
    });
    await store.subscribe("news", (message) => received.push(Buffer.concat(message)));
    expect(await store.publish("unheard", [randomBytes(100_000)])).toBe(0);
    expect(await Promise.all(sent.map((message) => store.publish("news", [message])))).toEqual(
      sent.map(() => 1),
    );
    await until(() => expect(received.length).toBe(sent.length));
    expect(received.map((message, index) => message.equals(sent[index]!))).not.toContain(false);
  });

  test("finishes its writes on closing, and then refuses", async () => {
    const closed = store;
    await Promise.all([closed.set("last", "v"), closed.close()]);
    await expect(closed.get("last")).rejects.toThrow(StoreUnavailable);
    await expect(closed.set("last", "w")).rejects.toThrow(StoreUnavailable);
    store = await open();
    expect(await store.get("last")).toBe("v");
  });
});
