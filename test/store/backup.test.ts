import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { writeBackup } from "../../src/store/backup/backup.js";
import { FilePacker } from "../../src/store/backup/pack-files.js";
import { restoreBackup, type RestoreOptions } from "../../src/store/backup/restore.js";
import { Sealer } from "../../src/store/sealer.js";
import { systemClock } from "../../src/util/clock.js";
import { connectAccount, seenBy, showing } from "../credentials/support.js";
import { HOUR } from "../kit/fake-clock.js";
import { AUTH, runGateway, tempFolder, writeConfig } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { startUpstream } from "../kit/upstream.js";
import { times } from "../kit/wait.js";
import { command, NEW, OLD, STORE_KINDS, storageIn, storeIn, urlOf } from "./data-commands.js";

const HOME = "data/homes/key-alice/up/home";
const sealer = new Sealer(OLD);

function write(folder: string, path: string, content: string | Buffer, mode = 0o644): void {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), content, { mode });
}

/** A store with an account and a home with a note, and a way to back them up. */
async function source(url?: string) {
  const folder = tempFolder();
  const store = await storeIn(folder, url);
  await store.set("account", sealer.seal("account", "ann", "her token"));
  write(folder, `${HOME}/note`, "hers");
  const file = join(folder, "backup.tar.gz");
  const options = { store, sealer, clock: systemClock, dataDir: join(folder, "data"), excluded: [] };
  return { folder, store, file, backUp: () => writeBackup(file, { ...options, generatedSecret: undefined }) };
}

const restore = (file: string, folder: string, options: Partial<RestoreOptions> = {}) =>
  restoreBackup(file, { ...storageIn(folder), secrets: [OLD], ...options });

test("a running gateway's account and homes move to Redis, and to a new folder with the generated secret", async () => {
  const upstream = showing(await startUpstream("modern"));
  const config = { mcpServers: { up: { ...upstream.config, credentials: { type: "token" } } }, auth: AUTH };
  const first = await runGateway(config);
  const { folder } = first;
  const file = join(folder, "backup.tar.gz");
  const refusal = (said: string) => ({ code: 1, said: expect.stringContaining(said) });
  await connectAccount(await connect(first.url, "modern", { key: "alice-key" }), "token-of-alice");
  write(folder, `${HOME}/note`, "hers");

  expect(await command(folder, "backup", file)).toMatchObject({
    code: 0,
    said: expect.stringContaining("generated secret"),
  });
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(await command(folder, "backup", file)).toMatchObject(refusal("exists"));
  expect(await command(folder, "restore", file)).toMatchObject(refusal("a gateway is using this store"));
  await first.stop();
  expect(await command(folder, "restore", file)).toMatchObject(refusal("the store is not empty"));

  const shared = { ...config, store: await urlOf("redis"), secret: NEW };
  const elsewhere = tempFolder();
  writeConfig(shared, folder);
  writeConfig(config, elsewhere);
  expect(await command(folder, "restore", file)).toMatchObject(refusal("--only store"));
  expect(await command(folder, "restore", file, "--only", "store")).toMatchObject({ code: 0 });
  expect(await command(elsewhere, "restore", file)).toMatchObject({ code: 0 });
  expect(readFileSync(join(elsewhere, HOME, "note"), "utf8")).toBe("hers");
  for (const next of [
    await runGateway(shared, { folder }),
    await runGateway(config, { folder: elsewhere }),
  ]) {
    const alice = await connect(next.url, "modern", { key: "alice-key" });
    expect((await seenBy(alice)).authorization).toBe("Bearer token-of-alice");
    expect(next.logs.filter(({ level }) => level === "error")).toEqual([]);
  }
}, 90_000);

test.each([STORE_KINDS, STORE_KINDS.toReversed()])(
  "from %s to %s, expiry and quotas are kept, and leases and caches are not",
  async (from, to) => {
    const { store, file, backUp } = await source(await urlOf(from));
    const quota = { owner: "ann", maxBytes: 700 };
    await store.setWithin(quota, "session:1", "línea\n\0😀", HOUR);
    await store.lease("a lease", "holder", HOUR);
    await store.set("lists:1:up", "cached");
    await backUp();
    const [folder, url] = [tempFolder(), await urlOf(to)];
    await restore(file, folder, { url });

    const restored = await storeIn(folder, url);
    expect(Object.fromEntries(await restored.entries(""))).toEqual({
      account: await store.get("account"),
      "session:1": "línea\n\0😀",
    });
    const expiries = Object.fromEntries(
      (await restored.snapshot([])).map(({ key, expiresAt }) => [key, expiresAt]),
    );
    expect(expiries.account).toBeUndefined();
    expect(Math.abs(expiries["session:1"]! - Date.now() - HOUR)).toBeLessThan(60_000);
    await restored.setWithin(quota, "session:2", "next", HOUR);
    expect(await restored.get("session:1")).toBeUndefined();
  },
  30_000,
);

test("Redis goes on answering others while it is read", async () => {
  const url = await urlOf("redis");
  const [store, other] = [await storeIn(tempFolder(), url), await storeIn(tempFolder(), url)];
  await times(10_000, (index) => store.set(`record:${index}`, "x"), 500);
  const reading = store.snapshot([]);
  let [isRead, answers] = [false, 0];
  void reading.finally(() => (isRead = true));
  for (; !isRead; answers++) await other.get("record:0");
  expect(await reading).toHaveLength(10_000);
  expect(answers).toBeGreaterThan(5);
}, 30_000);

test("whatever a caller puts in a home comes back as it was, and no link is followed", async () => {
  const { folder, file, backUp } = await source();
  const outside = tempFolder();
  write(outside, "private", "not for callers");
  symlinkSync(outside, join(folder, HOME, "link"));
  const names = ["a\n30 path=files/../../x\n", "..\\..\\b", "é".repeat(120), `${"deep/".repeat(60)}c`];
  for (const name of names) write(folder, `${HOME}/${name}`, name, 0o700);
  const large = Buffer.alloc(33 * 1024 * 1024 + 1, "x");
  write(folder, `${HOME}/large`, large);
  write(folder, `${HOME}/empty`, "");
  writeFileSync(Buffer.concat([Buffer.from(join(folder, HOME, "bad")), Buffer.of(0xff)]), "");
  for (const path of ["data/cache/package", `${HOME}/../tmp/scratch`]) write(folder, path, "left out");

  expect((await backUp()).problems).toMatchObject([{ problem: expect.stringContaining("not UTF-8") }]);
  for (const text of ["not for callers", "left out", OLD])
    expect(gunzipSync(readFileSync(file)).includes(text)).toBe(false);
  const target = tempFolder();
  await restore(file, target);
  for (const name of names) expect(readFileSync(join(target, HOME, name), "utf8")).toBe(name);
  expect(readFileSync(join(target, HOME, "large")).equals(large)).toBe(true);
  expect(statSync(join(target, HOME, names[1]!)).mode & 0o777).toBe(0o700);
  expect(readlinkSync(join(target, HOME, "link"))).toBe(outside);
}, 60_000);

test("a caller's odd dates and huge sparse file spoil nobody's backup", async () => {
  const { folder, file, backUp } = await source();
  for (const year of [1950, 2400]) {
    write(folder, `${HOME}/${year}`, "dated");
    utimesSync(join(folder, HOME, `${year}`), new Date(), new Date(`${year}-01-01`));
  }
  write(folder, `${HOME}/sparse`, "");
  truncateSync(join(folder, HOME, "sparse"), 2 ** 40);
  expect((await backUp()).problems).toMatchObject([{ problem: expect.stringContaining("sparse") }]);
  const target = tempFolder();
  await restore(file, target);
  expect(readdirSync(join(target, HOME))).toEqual(["1950", "2400", "note"]);
});

test.runIf(process.platform === "linux")(
  "a folder that becomes a link during a backup leads nowhere",
  async () => {
    const [folder, outside, tar] = [tempFolder(), tempFolder(), pack()];
    write(folder, `${HOME}/swapped/file`, "her own");
    write(outside, "file", "not for callers");
    const entry = tar.entry.bind(tar);
    tar.entry = ((header: { name: string }) => {
      if (header.name.endsWith("/swapped")) {
        renameSync(join(folder, HOME, "swapped"), join(folder, HOME, "moved"));
        symlinkSync(outside, join(folder, HOME, "swapped"));
      }
      return entry(header);
    }) as typeof entry;
    const packed = buffer(tar);
    await new FilePacker(tar, join(folder, "data"), []).addFolder();
    tar.finalize();
    expect(/her own|not for callers/.exec(String(await packed))?.[0]).toBe("her own");
  },
);

async function crafted(entries: object[], version = 1): Promise<Buffer> {
  const tar = pack();
  tar.entry(
    { name: "manifest.json" },
    JSON.stringify({ kind: "mcp-manifold backup", version, id: "1", createdAt: 0, sealed: 0 }),
  );
  for (const header of [{ name: "store.jsonl" }, ...entries, { name: "end" }])
    tar.entry(header as { name: string }, "");
  tar.finalize();
  return gzipSync(await buffer(tar));
}

test("a cut, foreign or unsafe archive is refused before anything changes", async () => {
  const { file, backUp } = await source();
  await backUp();
  const whole = readFileSync(file);
  const [target, outside] = [tempFolder(), tempFolder()];
  const link = { name: "files/link", type: "symlink", linkname: outside };
  for (const [bytes, said] of [
    [whole.subarray(0, whole.length / 2), "cut short"],
    [whole.subarray(0, -1), "cut short"],
    [gzipSync(gunzipSync(whole).subarray(0, -1536)), "cut short"],
    [Buffer.from("some other file"), "is not a backup"],
    [gzipSync("x".repeat(2000)), "is not a backup"],
    [await crafted([], 2), "format version 2"],
    [await crafted([{ name: "files/../escaped" }]), "no backup has"],
    [await crafted([{ name: join(outside, "escaped") }]), "no backup has"],
    [await crafted([link, { name: "files/link/escaped" }]), "no backup has"],
    [await crafted([link, { name: "files/link" }]), "no backup has"],
    [await crafted([{ ...link, type: "link" }]), "no backup has"],
    [await crafted([{ name: "files/store.mdb" }]), "no backup has"],
  ] as const) {
    writeFileSync(file, bytes);
    await expect(restore(file, target)).rejects.toThrow(said);
  }
  expect([readdirSync(target), readdirSync(outside)]).toEqual([[], []]);
});

test("a secret that does not fit is refused, unless it is ignored", async () => {
  const { file, backUp } = await source();
  await backUp();
  const target = tempFolder();
  for (const secrets of [[NEW], []])
    await expect(restore(file, target, { secrets })).rejects.toThrow("the secret does not fit");
  expect(readdirSync(target)).toEqual([]);
  expect(await restore(file, target, { secrets: [NEW], ignoreSecret: true })).toMatchObject({
    unreadable: 1,
  });
  expect(await restore(file, tempFolder(), { secrets: [NEW, OLD] })).toMatchObject({ unreadable: 0 });
});

test("after an interrupted restore no gateway starts, until the same restore has finished", async () => {
  const { store, file, backUp } = await source();
  await store.set("second", "entry");
  await backUp();
  const folder = tempFolder();
  let readings = 0;
  const failing = Object.create(systemClock, {
    now: {
      value: () =>
        existsSync(join(folder, "data/.restoring/homes")) && ++readings > 2 ? JSON.parse("") : Date.now(),
    },
  });
  await expect(restore(file, folder, { clock: failing })).rejects.toThrow("JSON");
  const config = { mcpServers: {}, secret: OLD };
  await expect(runGateway(config, { folder })).rejects.toThrow("restore was interrupted");
  expect(await restore(file, folder)).toMatchObject({ entries: 2, files: 1 });
  expect((await runGateway(config, { folder })).logs.filter(({ level }) => level === "error")).toEqual([]);
});
