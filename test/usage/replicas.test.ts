import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/open.js";
import { UsageBatch } from "../../src/usage/batch.js";
import { UsageHistory } from "../../src/usage/history.js";
import { FLUSH_EVERY_MS } from "../../src/usage/recorder.js";
import { UsageRecords } from "../../src/usage/records.js";
import { COUNTS, dayOf } from "../../src/usage/tables.js";
import { systemClock } from "../../src/util/clock.js";
import { adminApi } from "../admin/api-support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, tempFolder, writeConfig } from "../kit/gateway.js";
import { recordingLog } from "../kit/recording-log.js";
import { startRedis } from "../kit/redis.js";
import { until } from "../kit/until.js";
import { startReplicas, startWire } from "../replicas/support.js";
import { command, NEW } from "../store/data-commands.js";
import { AUTH, call, startFiles, tally, usageAt } from "./support.js";

async function start(count: number, options = {}) {
  const mcpServers = { files: (await startFiles()).config };
  const started = await startReplicas({ auth: AUTH, mcpServers }, count, options);
  const wire = await startWire(started.redis.url);
  return { ...started, wire, wired: { ...started.settings, store: wire.url } };
}

test("each replica reports the calls of both, once, while both write", async () => {
  const { replicas } = await start(2);
  for (let round = 1; round <= 5; round++) {
    await Promise.all(replicas.map(({ url }) => call(url, "bob", "files__echo")));
    for (const report of await Promise.all(replicas.map(({ origin }) => usageAt(origin)("?by=tool"))))
      expect(tally(report)).toEqual({ "files/echo": [2 * round, 0] });
  }
});

test("a call sends the store nothing, and its count follows within a minute", async () => {
  const { wire, wired } = await start(0);
  const clock = new FakeClock();
  const { url } = await runGateway(wired, { clock });
  await call(url, "bob", "files__echo");
  expect(wire.sent).not.toContain("usage:1:");
  await clock.advance(FLUSH_EVERY_MS);
  await until(() => expect(wire.sent).toContain('["key:bob",[1,0,'));
});

test("calls during an outage are counted once it ends, even after a stop", async () => {
  const { wire, wired } = await start(0);
  const first = await runGateway(wired);
  const { url, origin, folder } = first;
  const outage = async () => {
    wire.cut();
    await call(url, "bob", "files__echo");
    await adminApi(origin)("usage/unused").expect(503);
    await call(url, "bob", "files__echo");
  };
  await outage();
  wire.isCut = false;
  await until(async () => expect((await usageAt(origin)("")).total.calls).toBe(2));

  await outage();
  await first.stop();
  wire.isCut = false;
  const second = await runGateway(wired, { folder });
  expect(tally(await usageAt(second.origin)("?by=tool"))).toEqual({ "files/echo": [4, 0] });
  expect(readdirSync(join(folder, "data/usage-unsent-1"))).toEqual([]);
});

test("a move to Redis keeps every count, and replicas add to them", async () => {
  const { settings } = await start(0);
  const [alone, shared] = [
    { auth: AUTH, mcpServers: settings.mcpServers },
    { ...settings, secret: NEW },
  ];
  const first = await runGateway(alone);
  const { folder } = first;
  await call(first.url, "bob", "files__echo");
  await first.stop();
  expect(await command(folder, "backup", "move.tar.gz")).toMatchObject({ code: 0 });
  writeConfig(shared, folder);
  expect(await command(folder, "restore", "move.tar.gz", "--only", "store")).toMatchObject({ code: 0 });

  const replicas = [await runGateway(shared, { folder }), await runGateway(shared)];
  for (const { url } of replicas) await call(url, "bob", "files__sad");
  const usage = usageAt(replicas[1]!.origin);
  expect(tally(await usage("?by=tool"))).toEqual({ "files/echo": [1, 0], "files/sad": [2, 2] });
  expect((await usage("/views?group=eng")).offer.tools).toBe(2);
}, 30_000);

test.each(["embedded", "Redis"])(
  "a batch that is sent again counts once, among other writers' (%s)",
  async (kind) => {
    const redis = kind === "Redis" ? await startRedis() : undefined;
    const store = await openStore({
      dataDir: tempFolder(),
      url: redis?.url,
      clock: systemClock,
      log: recordingLog(),
    });
    onTestFinished(() => store.close().then(() => redis?.close()));
    const records = new UsageRecords(store, systemClock);
    const day = dayOf(Date.now());
    const send = (writer: string, serial: number) => {
      const batch = new UsageBatch(writer, serial);
      batch.add(COUNTS.tool, day, "a/b", [1, 0, 0, 0, 0, 0]);
      return records.add(batch);
    };
    for (const serial of [1, 1, 2, 1, 2])
      await Promise.all(["x", "y", "z", "x"].map((writer) => send(writer, serial)));
    const sums = await new UsageHistory(records, { from: day, to: day, isUpToToday: true }).sums("tool");
    expect(sums.get("a/b")![0]).toBe(6);
  },
);
