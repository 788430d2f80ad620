import { createWriteStream, lstatSync, readdirSync, statSync } from "node:fs";
import { mkdir, open, rename, rm, symlink, utimes, type FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { ownPath } from "../../util/own-entries.js";
import { createSecret, generatedSecretIn, secretFileIn } from "../data-dir.js";
import { CHECK_KEY } from "../data-loss-check.js";
import { openStore, type StoreOptions } from "../open.js";
import { PRESENCE_MS, RESTORING_KEY, runningGateways } from "../presence.js";
import { Sealer } from "../sealer.js";
import type { Store, StoreEntry } from "../store.js";
import {
  BadArchive,
  readArchive,
  STAGING,
  TRANSIENT_KEYS,
  type ArchiveContents,
  type ArchivedFile,
} from "./archive.js";
import { countOpened } from "./backup.js";

const BATCH = 100;

export interface RestoreOptions extends StoreOptions {
  /** Those of the config. Empty: the generated one is used. */
  readonly secrets: readonly string[];
  readonly only?: "store" | "files" | undefined;
  /** Go on even if sealed entries will not open. */
  readonly ignoreSecret?: boolean | undefined;
}

export interface RestoreResult {
  readonly createdAt: number;
  readonly entries: number;
  readonly files: number;
  /** Entries that opened when the backup was made, and do not with these secrets. */
  readonly unreadable: number;
  /** Whether entries were moved from the backup's generated secret to the config's. */
  readonly isResealed: boolean;
}

/** Every refusal comes before the first change. An interrupted restore keeps gateways out until it is run again. */
export async function restoreBackup(file: string, options: RestoreOptions): Promise<RestoreResult> {
  const handle = await open(file);
  try {
    const contents = await readArchive(handle);
    const { entries, ...sealing } = fitSecrets(contents, options);
    const store = await openStore(options);
    try {
      const written = await restoreInto(store, handle, { ...contents, entries }, options);
      const files = options.only === "store" ? 0 : contents.files;
      return { createdAt: contents.manifest.createdAt, entries: written, files, ...sealing };
    } finally {
      await store.close();
    }
  } catch (cause) {
    throw cause instanceof BadArchive
      ? new Error(`${file} ${cause.message}. Nothing was restored`, { cause })
      : cause;
  } finally {
    await handle.close();
  }
}

function fitSecrets(
  { manifest, entries }: ArchiveContents,
  { secrets, dataDir, only, ignoreSecret }: RestoreOptions,
): Pick<RestoreResult, "unreadable" | "isResealed"> & { entries: readonly StoreEntry[] } {
  if (only === "files") return { entries: [], unreadable: 0, isResealed: false };
  const own = secrets.length > 0 ? secrets : [generatedSecretIn(dataDir) ?? manifest.secret ?? []].flat();
  const sealer = new Sealer([...own, manifest.secret ?? []].flat());
  const unreadable = Math.max(0, manifest.sealed - countOpened(entries, sealer));
  if (unreadable > 0 && !ignoreSecret) {
    throw new Error(
      `the secret does not fit: ${unreadable} of the backup's ${manifest.sealed} sealed entries would not open. Nothing was restored\n` +
        '  fix: add the secret that the backup was made with to "secret", or pass --ignore-secret to lose the accounts and sign-ins in them',
    );
  }
  const isResealed = manifest.secret !== undefined && !own.includes(manifest.secret);
  const resealed = (entry: StoreEntry): StoreEntry =>
    sealer.stateOf(entry.value) === "old" ? { ...entry, value: sealer.reseal(entry.value) } : entry;
  return { entries: isResealed ? entries.map(resealed) : entries, unreadable, isResealed };
}

/** Gives the number of entries written. */
async function restoreInto(
  store: Store,
  handle: FileHandle,
  { manifest, entries, names: archived }: ArchiveContents,
  options: RestoreOptions,
): Promise<number> {
  const { dataDir, only, secrets, clock } = options;
  const names = only === "store" ? [] : archived;
  const mark = `${manifest.id} ${only ?? "all"}`;
  const isResumed = (await store.get(RESTORING_KEY)) === mark;
  await requireStopped(store, options);
  if (!isResumed) await requireEmpty(store, names, options);

  const staging = ownPath(dataDir, STAGING);
  await rm(staging, { recursive: true, force: true });
  await mkdir(staging, { recursive: true, mode: 0o700 });
  try {
    if (names.length > 0) await readArchive(handle, (file) => unpack(file, staging));
    await store.set(RESTORING_KEY, mark);
    // One may have started meanwhile. From here on none can.
    try {
      await requireStopped(store, options);
    } catch (error) {
      if (!isResumed) await store.delete(RESTORING_KEY);
      throw error;
    }
    if (manifest.secret && secrets.length === 0 && only !== "files")
      createSecret(secretFileIn(dataDir), manifest.secret);
    const now = clock.now();
    const live = entries.filter(({ expiresAt = Infinity }) => expiresAt > now);
    for (let at = 0; at < live.length; at += BATCH)
      await Promise.all(live.slice(at, at + BATCH).map((entry) => put(store, entry, clock.now())));
    // What is there by now was put there by the run that was interrupted.
    for (const name of names.filter((each) => isFree(dataDir, each)))
      await rename(join(staging, name), join(dataDir, name));
    await store.delete(RESTORING_KEY);
    return live.length;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

async function requireStopped(store: Store, { clock, log }: RestoreOptions): Promise<void> {
  const running = await runningGateways(store, clock, log);
  if (running.length === 0) return;
  throw new Error(
    `a gateway is using this store: ${running.map(({ name }) => name).join(", ")}. Nothing was restored\n` +
      `  fix: stop it. One that was killed counts as running for ${PRESENCE_MS / 1000} seconds`,
  );
}

async function requireEmpty(
  store: Store,
  names: readonly string[],
  { dataDir, only }: RestoreOptions,
): Promise<void> {
  const fix = store.isShared
    ? 'name an empty database in "store", as in redis://host:6379/1'
    : `move ${ownPath(dataDir, "store.mdb")} away`;
  if (await store.get(RESTORING_KEY))
    throw new Error(`another restore into this store was interrupted\n  fix: run that one again, or ${fix}`);
  // A gateway that has only been started has noted the day in its usage.
  const ignored = [...TRANSIENT_KEYS, CHECK_KEY, "usage:1:total:", "usage:1:listed:"];
  if (only !== "files" && (await store.snapshot(ignored)).length > 0)
    throw new Error(`the store is not empty. Nothing was restored\n  fix: ${fix}, or pass --only files`);
  const taken = names.filter((name) => !isFree(dataDir, name));
  if (taken.length > 0) {
    throw new Error(
      `${dataDir} already has ${taken.join(", ")}. Nothing was restored\n` +
        "  fix: move that away, or pass --only store to keep it",
    );
  }
}

/** A rename can replace an empty folder, unless something is mounted there. */
function isFree(dataDir: string, name: string): boolean {
  const path = join(dataDir, name);
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return (
    !stats || (stats.isDirectory() && stats.dev === statSync(dataDir).dev && readdirSync(path).length === 0)
  );
}

/** Each call fails if the name is taken, so nothing is ever written through a link. */
async function unpack(
  { path, type, mode, mtime, target, content }: ArchivedFile,
  root: string,
): Promise<void> {
  const location = join(root, ...path);
  if (type === "symlink") return symlink(target, location);
  if (type === "directory") return mkdir(location, (mode & 0o777) | 0o700).then(() => undefined);
  await pipeline(content, createWriteStream(location, { flags: "wx", mode: mode & 0o777 }));
  await utimes(location, mtime, mtime);
}

function put(store: Store, { key, value, expiresAt, owner }: StoreEntry, now: number): Promise<void> {
  if (expiresAt === undefined) return store.set(key, value);
  if (owner === undefined) return store.set(key, value, expiresAt - now);
  // They fitted their quota before.
  return store.setWithin({ owner, maxBytes: Number.MAX_SAFE_INTEGER }, key, value, expiresAt - now);
}
