import { spawn, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { open as openLmdb } from "lmdb";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/open.js";
import { FakeClock } from "../kit/fake-clock.js";
import { recordingLog } from "../kit/recording-log.js";
import { until } from "../kit/until.js";
import format1 from "./format-1.json" with { type: "json" };

const WRITER = join(import.meta.dirname, "writer.mjs");
let dataDir: string;
let clock: FakeClock;

beforeEach(() => {
  clock = new FakeClock();
  dataDir = mkdtempSync(join(tmpdir(), "manifold-store-"));
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
});

async function open() {
  const store = await openStore({ dataDir, url: undefined, clock, log: recordingLog() });
  onTestFinished(() => store.close());
  return store;
}

/** The file's tables as they are, with keys in hexadecimal. */
function openFile() {
  const root = openLmdb({ path: join(dataDir, "store.mdb"), overlappingSync: false });
  onTestFinished(() => root.close());
  const table = (name: string) =>
    root.openDB<string, Buffer>(name, { keyEncoding: "binary", encoding: "string" });
  return {
    sizes: () => ["rows", "expiries"].map((name) => table(name).getCount()),
    write(tables: Record<string, string[][]>): void {
      for (const [name, rows] of Object.entries(tables)) {
        for (const [key, value] of rows) table(name).putSync(Buffer.from(key!, "hex"), value!);
      }
    },
  };
}

async function extentOf(path: string) {
  const root = openLmdb({ path, overlappingSync: false });
  const extent = root.getStats() as { pageSize: number; lastPageNumber: number };
  await root.close();
  return extent;
}

test("only its owner can read its files", async () => {
  await open();
  expect(readdirSync(dataDir).map((name) => statSync(join(dataDir, name)).mode & 0o777)).toEqual([
    0o600, 0o600,
  ]);
});

test("reads format version 1, and sweeps what expires in it", async () => {
  const file = openFile();
  file.write(format1.embedded);
  const store = await open();
  expect(await store.get("grant:é")).toBe("kept");
  expect(Object.fromEntries(await store.entries("grant:"))).toEqual({
    "grant:é": "kept",
    "grant:brief": "expiring",
  });
  await clock.advance(3_660_000);
  await until(() => expect(file.sizes()).toEqual([1, 0]));
});

test("refuses a newer format", async () => {
  openFile().write({ meta: [[Buffer.from("format").toString("hex"), "2"]] });
  await expect(open()).rejects.toThrow(/format version 2.*\n.*upgrade/);
});

test("expires by the clock, and sweeps all but what was renewed", async () => {
  const store = await open();
  await Promise.all(Array.from({ length: 2_500 }, (_, index) => store.set(`brief:${index}`, "v", 1_000)));
  await store.set("brief:0", "renewed", 100_000);
  await clock.advance(999);
  expect(await store.get("brief:1")).toBe("v");
  await clock.advance(1);
  expect(await store.entries("")).toEqual([["brief:0", "renewed"]]);
  const file = openFile();
  await clock.advance(60_000);
  await until(() => expect(file.sizes()).toEqual([1, 1]));
});

test("counts at once, in bounded memory", async () => {
  const store = await open();
  expect([store.count("a", 1, 1_000), store.count("a", 1, 1_000)]).toEqual([0, 1_000]);
  for (let index = 0; index < 20_000; index++) void store.count(`${index}`.padEnd(1_000), 1, 1_000);
  expect(store.count("a", 1, 1_000)).toBe(0);
});

test("two processes, killed at random moments, lose no write that had settled", async () => {
  const confirmed: string[] = [];
  async function writeUntilKilled(name: string): Promise<void> {
    const child = spawn(process.execPath, [WRITER, dataDir, name], { stdio: ["ignore", "pipe", "inherit"] });
    let left = randomInt(1, 60);
    createInterface(child.stdout).on("line", (key) => {
      confirmed.push(key);
      if (--left === 0) child.kill("SIGKILL");
    });
    expect(await once(child, "close")).toEqual([null, "SIGKILL"]);
  }

  for (let round = 0; round < 6; round++) {
    await Promise.all([writeUntilKilled(`a${round}`), writeUntilKilled(`b${round}`)]);
  }
  const store = await open();
  // With the file open here, a lock that a killed writer held is not reset by the next opening.
  for (let round = 0; round < 4; round++) {
    await writeUntilKilled(`c${round}`);
    await store.set("after", `${round}`);
  }
  const stored = new Map(await store.entries(""));
  expect(confirmed.length).toBeGreaterThanOrEqual(16);
  expect(confirmed.filter((key) => stored.get(key) !== key.repeat(500))).toEqual([]);
});

test("a full disk fails the write, not the process", async () => {
  const limited = ["-c", 'ulimit -f 1000 && exec "$@"', "sh", process.execPath, WRITER, dataDir, "full"];
  const { status, stdout } = spawnSync("sh", limited, { encoding: "utf8", timeout: 20_000 });
  const lines = stdout.trim().split("\n");
  expect([status, lines.pop()]).toEqual([0, "unavailable"]);
  expect(await (await open()).entries("full:")).toHaveLength(lines.length);
});

test("a process that is killed as it reads does not make the file grow for good", async () => {
  const store = await open();
  await store.set("key", "v");
  const reader = `
    import { open } from "lmdb";
    open({ path: process.argv[1], overlappingSync: false }).get("key");
    process.kill(process.pid, "SIGKILL");`;
  const file = join(dataDir, "store.mdb");
  expect(spawnSync(process.execPath, ["--input-type=module", "-e", reader, file]).signal).toBe("SIGKILL");
  for (let round = 0; round < 50; round++) await store.set("key", "v".repeat(200_000));
  expect(statSync(file).size).toBeLessThan(2_000_000);
});

test("a file that is not a store is named, and left as it is", async () => {
  const file = join(dataDir, "store.mdb");
  writeFileSync(file, "something else");
  await expect(open()).rejects.toThrow(/store\.mdb.*not an LMDB file\n.*fix:/);
  expect(statSync(file).size).toBe(14);
});

test.each([
  ["most of it", (size: number, page: number) => size - 2 * page],
  ["its last page", (_size: number, page: number) => page],
  ["part of a page", () => 100],
])("a file that has lost %s is named, and left as it is", async (_, lost) => {
  const store = await open();
  await store.set("key", "v".repeat(100_000));
  await store.close();
  const file = join(dataDir, "store.mdb");
  const { size } = statSync(file);
  const left = size - lost(size, (await extentOf(file)).pageSize);
  truncateSync(file, left);
  const { signal, stderr } = spawnSync(process.execPath, [WRITER, dataDir, "a"], { timeout: 20_000 });
  expect(signal).toBeNull();
  expect(String(stderr)).toMatch(/store\.mdb is cut short.*\n.*fix:/);
  expect(statSync(file).size).toBe(left);
});

test("a sound file that ends before its last, free pages is opened", async () => {
  const store = await open();
  await store.set("key", "kept");
  await store.close();
  const file = join(dataDir, "store.mdb");
  const root = openLmdb({ path: file, overlappingSync: false });
  const scratch = root.openDB<string, number>("scratch", {});
  // Pages that one transaction takes and frees are never written.
  for (let round = 0; round < 3; round++) {
    root.transactionSync(() => {
      for (let key = 0; key < 50; key++) scratch.putSync(key, "v".repeat(9_000));
      for (let key = 1; key < 50; key++) scratch.removeSync(key);
    });
  }
  await root.close();
  const { pageSize, lastPageNumber } = await extentOf(file);
  expect(statSync(file).size).toBeLessThanOrEqual(lastPageNumber * pageSize);
  expect(await (await open()).get("key")).toBe("kept");
});
