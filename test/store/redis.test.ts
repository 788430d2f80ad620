import { randomBytes } from "node:crypto";
import { once } from "node:events";
import net, { type AddressInfo } from "node:net";
import tls from "node:tls";
import { createClient } from "redis";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import format1 from "./format-1.json" with { type: "json" };
import { openStore } from "../../src/store/open.js";
import { StoreUnavailable } from "../../src/store/store.js";
import { FakeClock } from "../kit/fake-clock.js";
import { freePort, listenOnLoopback } from "../kit/net.js";
import { recordingLog } from "../kit/recording-log.js";
import { startRedis, type TestRedis } from "../kit/redis.js";
import { until } from "../kit/until.js";

const PASSWORD = "hunter2/@";
let redis: TestRedis;

beforeEach(async () => {
  redis = await startRedis({ password: PASSWORD });
  onTestFinished(() => redis.close());
});

async function open(url = redis.url) {
  const log = recordingLog();
  const store = await openStore({ dataDir: "unused", url, clock: new FakeClock(), log });
  onTestFinished(() => store.close());
  const changes: boolean[] = [];
  const heard: Buffer[] = [];
  store.onAvailability((isAvailable) => changes.push(isAvailable));
  await store.subscribe("news", (message) => heard.push(Buffer.concat(message)));
  return { store, log, changes, heard };
}

async function command(...words: string[]): Promise<unknown> {
  const client = await createClient({ url: redis.url }).connect();
  return client.sendCommand(words).finally(() => client.destroy());
}

test("reads format version 1", async () => {
  for (const words of format1.redis) await command(...words);
  const { store } = await open();
  expect(Object.fromEntries(await store.entries("grant:"))).toEqual({
    "grant:é": "kept",
    "grant:brief": "expiring",
  });
});

test("refuses a newer format, at the start and on reconnecting", async () => {
  const { store, log } = await open();
  await command("SET", "manifold:format", "2");
  await expect(open()).rejects.toThrow(/format version 2.*\n.*upgrade/);
  await command("CLIENT", "KILL", "TYPE", "pubsub");
  await until(() => expect(log.lines.join()).toContain("format version 2"));
  await expect(store.get("key")).rejects.toThrow(StoreUnavailable);
});

test("starts while Redis is down, and comes back with its subscriptions each time", async () => {
  await redis.stop();
  const { store, changes, heard, log } = await open();
  for (const expected of [[true], [true, false, true]]) {
    await expect(store.set("queued", "v")).rejects.toThrow(StoreUnavailable);
    await expect(store.count("key", 1, 1)).rejects.toThrow(StoreUnavailable);
    await expect(store.publish("news", [Buffer.of()])).rejects.toThrow(StoreUnavailable);
    await redis.start();
    await until(() => expect(changes).toEqual(expected));
    expect(await store.get("queued")).toBeUndefined();
    await store.publish("news", [Buffer.from("back")]);
    await until(() => expect(heard.splice(0).map(String)).toEqual(["back"]));
    await redis.stop();
  }
  expect(log.lines.join()).not.toContain("hunter2");
});

test("fails while Redis hangs, notices it when idle, opens all the same, and recovers", async () => {
  const [busy, idle] = [await open(), await open()];
  redis.hang();
  const [late] = await Promise.all([
    open(),
    expect(busy.store.get("key")).rejects.toThrow("did not answer in time"),
  ]);
  await until(() => expect(idle.changes).toEqual([false]));
  redis.resume();
  await until(() =>
    expect([busy, idle, late].map(({ changes }) => changes.at(-1))).toEqual([true, true, true]),
  );
  expect(await busy.store.publish("news", [Buffer.of()])).toBe(3);
});

test("neither a wrong password nor a broken URL is repeated", async () => {
  const deaf = await startRedis({ config: { "rename-command": ["AUTH", "elsewhere"] } });
  onTestFinished(() => deaf.close());
  for (const url of [
    redis.url.replace("hunter2", "hunter3"),
    deaf.url.replace("//", "//:hunter2@"),
    "redis://:hunter2@[",
  ]) {
    const log = recordingLog();
    const opening = openStore({ dataDir: "unused", url, clock: new FakeClock(), log });
    const error: unknown = await opening.catch((thrown: unknown) => thrown);
    expect(error).toBeInstanceOf(Error);
    expect(JSON.stringify(error, Object.getOwnPropertyNames(error)) + log.lines.join()).not.toContain(
      "hunter",
    );
  }
});

test.each([
  ["a wrong password", (url: string) => url.replace("hunter2", "hunter3"), /WRONGPASS.*\n.*its password/],
  ["no password", (url: string) => url.replace(/:hunter.*@/, ""), /NOAUTH.*\n.*its password/],
  ["an unknown user", (url: string) => url.replace("//", "//nobody"), /WRONGPASS/],
  ["a database that is not there", (url: string) => `${url}/99`, /DB index is out of range/],
])("refuses to open with %s, and says why", async (_, alter, reason) => {
  await expect(open(alter(redis.url))).rejects.toThrow(reason);
});

test("works on a server that lacks GETDEL, and refuses one that lacks EVAL", async () => {
  const without = async (name: string) => {
    const server = await startRedis({ config: { "rename-command": [name, "elsewhere"] } });
    onTestFinished(() => server.close());
    return open(server.url);
  };
  const { store } = await without("GETDEL");
  await store.set("key", "v");
  expect([await store.take("key"), await store.take("key")]).toEqual(["v", undefined]);
  await expect(without("EVAL")).rejects.toThrow(/unknown command .EVAL.\n.*fix:/);
});

test("refuses to open if any command, key or channel that it uses is denied", async () => {
  const { store, heard } = await open();
  await command("CONFIG", "RESETSTAT");
  for (const key of ["a", "b"]) await store.setWithin({ owner: "me", maxBytes: 1 }, key, "v", 60_000);
  await Promise.all([
    store.entries(""),
    store.take("b"),
    store.lease("c", "me", 1000),
    store.count("d", 0, 1000),
  ]);
  await Promise.all([store.subscribe("more", () => {}), store.publish("news", [randomBytes(100_000)])]);
  await until(() => expect(heard).toHaveLength(1));
  const stats = (await command("INFO", "commandstats")) as string;
  const used = [...stats.matchAll(/cmdstat_(?!auth|client|config|info)(\w+)/g)].map(([, name]) => `-${name}`);
  expect(used.length).toBeGreaterThan(15);
  for (const denial of [...used, "-ping", "resetkeys", "resetchannels"]) {
    await command("ACL", "SETUSER", "some", "reset", "on", ">pass", "~*", "&*", "+@all", denial);
    await expect(open(redis.url.replace(/\/\/.*@/, "//some:pass@")), denial).rejects.toThrow(
      /NOPERM.*\n.*fix:/,
    );
  }
});

test("a burst far over the subscribers' buffer limit reaches each replica, and leaves nothing behind", async () => {
  await command("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0");
  const [sender, receiver] = [await open(), await open()];
  const sent = [30_000_000, ...Array<number>(30).fill(500_000), 1].map((size) => randomBytes(size));
  const counts = await Promise.all(sent.map((message) => sender.store.publish("news", [message])));
  expect(new Set(counts)).toEqual(new Set([2]));
  for (const { heard, changes } of [sender, receiver]) {
    await until(() => expect(heard.length).toBe(sent.length));
    expect(heard.every((message, index) => message.equals(sent[index]!))).toBe(true);
    expect(changes).toEqual([]);
  }
  expect(await command("KEYS", "*")).toEqual(["manifold:format"]);
});

test("gateways on different databases do not hear each other", async () => {
  const [first] = [await open(), await open(`${redis.url}/1`)];
  expect(await first.store.publish("news", [Buffer.of()])).toBe(1);
});

test("leaves a primary that has been demoted", async () => {
  const { store, changes } = await open();
  await command("REPLICAOF", "127.0.0.1", new URL(redis.url).port);
  await expect(store.lease("place", "me", 1000)).rejects.toThrow(StoreUnavailable);
  expect(changes).toEqual([false]);
  await command("REPLICAOF", "NO", "ONE");
  await until(() => expect(changes).toEqual([false, true]));
});

test("leaves a demoted primary even if it has nothing to write", async () => {
  const { store, changes } = await open();
  await command("REPLICAOF", "127.0.0.1", new URL(redis.url).port);
  await until(async () => {
    await store.get("key").catch(() => {});
    expect(changes).toEqual([false]);
  });
});

test("a message said to have no listener reaches none, not even one on a demoted primary", async () => {
  const promoted = await startRedis({ config: { "repl-diskless-sync-delay": "0" } });
  onTestFinished(() => promoted.close());
  const { store } = await open(promoted.url);
  const stayer = await createClient({ url: redis.url }).connect();
  onTestFinished(() => stayer.destroy());
  const heard: string[] = [];
  await stayer.subscribe(["manifold:0:work", "manifold:0:news"], (_message, channel) => heard.push(channel));
  await command("REPLICAOF", "127.0.0.1", new URL(promoted.url).port);
  await until(async () => expect(await command("INFO", "replication")).toContain("master_link_status:up"));
  for (const size of [1, 100_000]) expect(await store.publish("work", [randomBytes(size)])).toBe(0);
  await store.publish("news", [Buffer.of()]);
  await until(() => expect(heard).toContain("manifold:0:news"));
  expect(heard).toEqual(["manifold:0:news"]);
});

test("someone who watches every channel is not taken for a replica", async () => {
  const { store, heard } = await open();
  const watcher = await createClient({ url: redis.url }).connect();
  onTestFinished(() => watcher.destroy());
  await watcher.pSubscribe("*", () => {});
  for (const size of [1, 100_000]) {
    expect(await store.publish("gone", [randomBytes(size)])).toBe(0);
    expect(await store.publish("news", [randomBytes(size)])).toBe(1);
  }
  await until(() => expect(heard).toHaveLength(2));
  expect(await command("KEYS", "*")).toEqual(["manifold:format"]);
});

test("a full Redis can still be joined, read and emptied, and the log says why writes fail", async () => {
  await (await open()).store.set("key", "kept");
  await command("CONFIG", "SET", "maxmemory", "1");
  const { store, log, changes } = await open();
  for (let round = 0; round < 3; round++)
    await expect(store.set("key", "v")).rejects.toThrow(StoreUnavailable);
  expect(await store.publish("news", [Buffer.of()])).toBe(2);
  expect(await store.take("key")).toBe("kept");
  expect(changes).toEqual([]);
  expect(log.lines.filter((line) => line.includes("OOM"))).toHaveLength(1);
});

test("a large message that fills Redis is delivered all the same, and makes room again", async () => {
  const { store, heard, changes } = await open();
  const [, used] = /used_memory:(\d+)/.exec((await command("INFO", "memory")) as string)!;
  // The subscriber's buffer, the part and its copy in a script take turns to be what goes over.
  for (let room = 300_000; room < 2_000_000; room += 100_000) {
    await command("CONFIG", "SET", "maxmemory", `${Number(used) + room}`);
    const before = heard.length;
    const listeners = await store.publish("news", [randomBytes(500_000)]).catch(() => 0);
    await store.publish("news", [Buffer.of()]);
    await until(() => expect(heard.length).toBe(before + listeners + 1));
  }
  expect(heard.some(({ length }) => length > 0)).toBe(true);
  expect([changes, await command("KEYS", "*")]).toEqual([[], ["manifold:format"]]);
});

test("a large message that is cut off leaves nothing that does not expire", async () => {
  const target = new URL(redis.url);
  const proxy = net.createServer((near) => {
    const far = net.connect(Number(target.port), target.hostname);
    for (const socket of [near, far]) socket.on("error", () => {});
    far.pipe(near);
    let seen = "";
    near.on("close", () => far.end());
    near.on("data", (chunk: Buffer) => {
      const from = seen.length;
      seen += chunk.toString("latin1");
      const cut = seen.indexOf("xx\r\n");
      if (cut < 0) far.write(chunk);
      else if (far.writable) far.end(seen.slice(from, cut + 4), "latin1");
    });
  });
  onTestFinished(() => void proxy.close());
  const { store } = await open(redis.url.replace(/\d+$/, `${await listenOnLoopback(proxy)}`));
  await expect(store.publish("news", [Buffer.alloc(600_000, "x")])).rejects.toThrow(StoreUnavailable);
  const [parcel] = (await command("KEYS", "manifold:parcel:*")) as string[];
  expect(await command("PTTL", parcel!)).toBeGreaterThan(0);
});

test.each(["allkeys-lru", "volatile-lru"])("refuses a Redis that would evict by %s", async (policy) => {
  await command("CONFIG", "SET", "maxmemory-policy", policy);
  const { store, log } = await open();
  await store.set("key", "there is no maxmemory yet");
  await command("CONFIG", "SET", "maxmemory", "1gb");
  await expect(open()).rejects.toThrow(new RegExp(`${policy}.*\n.*noeviction`));
  await command("CLIENT", "KILL", "TYPE", "pubsub");
  await until(() => expect(log.lines.join()).toContain("noeviction"));
});

test("refuses a node of a cluster", async () => {
  // By default its second port is 10,000 above the first, which may be too high.
  const port = `${await freePort()}`;
  const node = await startRedis({ config: { "cluster-enabled": "yes", "cluster-port": port } });
  onTestFinished(() => node.close());
  await expect(open(node.url)).rejects.toThrow(/cluster mode.*\n.*fix:/);
});

test("needs no more than the rights that the manual names", async () => {
  const rights =
    "~manifold:* resetchannels &manifold:* +@read +@write +@pubsub +@scripting +@connection -@dangerous +info +select";
  await command("ACL", "SETUSER", "manifold", "on", ">pass", ...rights.split(" "));
  const { store, heard, log } = await open(`${redis.url.replace(/\/\/.*@/, "//manifold:pass@")}/1`);
  await store.set("key", "v", 60_000);
  expect([await store.entries(""), await store.take("key")]).toEqual([[["key", "v"]], "v"]);
  expect([await store.lease("key", "me", 60_000), await store.count("key", 1, 60_000)]).toEqual(["me", 0]);
  await Promise.all([store.release("key", "me"), store.delete("key")]);
  for (const size of [1, 100_000]) await store.publish("news", [randomBytes(size)]);
  await until(() => expect(heard).toHaveLength(2));
  expect(log.lines).toEqual([expect.stringContaining("Connected")]);
});

test("a user who may not ask about eviction is served, and the log says what is refused", async () => {
  await command("ACL", "SETUSER", "default", "-info");
  const { store, log } = await open();
  await store.set("key", "v");
  await command("ACL", "SETUSER", "default", "-eval");
  await expect(store.count("key", 1, 1)).rejects.toThrow(StoreUnavailable);
  expect(log.lines.join()).toMatch(/NOPERM.*info.*NOPERM.*eval/);
});

test("names the server that it wants over TLS", async () => {
  const names = new Set<string>();
  const server = tls.createServer({
    SNICallback: (name, done) => (names.add(name), done(new Error("no certificate"))),
  });
  await once(server.listen(0, "localhost"), "listening");
  onTestFinished(() => void server.close());
  await open(`rediss://localhost:${(server.address() as AddressInfo).port}`);
  expect([...names]).toEqual(["localhost"]);
});
