import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "redis";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/util/clock.js";
import { openDataDir } from "../../src/store/data-dir.js";
import { openStore } from "../../src/store/open.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { recordingLog } from "../kit/recording-log.js";
import { startRedis } from "../kit/redis.js";
import { until } from "../kit/until.js";

const [ONE, OTHER] = ["1".repeat(32), "2".repeat(32)];
const SECRET_LOST = /Connected accounts.*cannot be read.*sessions/;
const STORE_LOST = /was missing or empty.*accounts.*approvals/;

const errorsIn = (logs: Record<string, any>[]): string[] =>
  logs.filter(({ level }) => level === "error").map(({ message }) => message);

/** The errors that one start in this folder logs. */
async function start(folder: string, settings: object = {}): Promise<string[]> {
  const gateway = await runGateway({ mcpServers: {}, ...settings }, { folder });
  await gateway.stop();
  return errorsIn(gateway.logs);
}

async function newRedis(): Promise<string> {
  const redis = await startRedis();
  onTestFinished(() => redis.close());
  return redis.url;
}

/** A data folder with a secret and a store and nothing else, as version 0.1.0 leaves it. */
async function unmarked(folder: string): Promise<string[]> {
  const dataDir = join(folder, "data");
  openDataDir(dataDir);
  await (await openStore({ dataDir, url: undefined, clock: systemClock, log: recordingLog() })).close();
  return [];
}

const LOSSES = [
  ["the secret is missing", (data: string) => rmSync(join(data, "secret")), /secret was missing.*accounts/],
  ["the store is missing", (data: string) => rmSync(join(data, "store.mdb")), STORE_LOST],
  ["the store is empty", (data: string) => writeFileSync(join(data, "store.mdb"), ""), STORE_LOST],
] as const;

for (const [kind, prepare] of [
  ["a used", start],
  ["an unmarked", unmarked],
] as const) {
  test.each(LOSSES)(`in ${kind} folder where %s, it says once what was lost`, async (_, lose, said) => {
    const folder = tempFolder();
    expect(await prepare(folder)).toEqual([]);
    lose(join(folder, "data"));
    expect(await start(folder)).toEqual([expect.stringMatching(said)]);
    expect(await start(folder)).toEqual([]);
  });
}

test("a secret's file that is replaced is noticed, and one that is not in use may go", async () => {
  const folder = tempFolder();
  const file = join(folder, "data", "secret");
  await start(folder);
  const secret = readFileSync(file, "utf8").trim();
  rmSync(file);
  expect(await start(folder, { secret })).toEqual([]);
  expect(await start(folder)).toEqual([expect.stringMatching(/secret is not the secret that/)]);
});

test.each(["embedded", "Redis"])("a changed secret setting is noticed (%s)", async (kind) => {
  const [folder, store] = [tempFolder(), kind === "Redis" ? await newRedis() : undefined];
  expect(await start(folder, { store, secret: ONE })).toEqual([]);
  expect(await start(store ? tempFolder() : folder, { store, secret: ONE })).toEqual([]);
  const errors = await start(store ? tempFolder() : folder, { store, secret: OTHER });
  expect(errors).toEqual([expect.stringMatching(SECRET_LOST)]);
  expect(errors[0]).not.toMatch(/1111|2222/);
});

test("a Redis that comes back empty is noticed, but a move between stores is no loss", async () => {
  const [folder, store] = [tempFolder(), await newRedis()];
  const client = await createClient({ url: store }).connect();
  onTestFinished(() => client.destroy());
  const gateway = await runGateway({ mcpServers: {}, store, secret: ONE }, { folder });
  await client.flushAll();
  await client.sendCommand(["CLIENT", "KILL", "TYPE", "pubsub"]);
  await until(() => expect(errorsIn(gateway.logs)).toEqual([expect.stringMatching(STORE_LOST)]));
  await gateway.stop();
  await client.flushAll();
  expect(await start(folder, { store, secret: ONE })).toEqual([expect.stringMatching(STORE_LOST)]);
  expect(await start(folder, { secret: ONE })).toEqual([]);
  expect(await start(folder, { store: `${store}/1`, secret: ONE })).toEqual([]);
});
