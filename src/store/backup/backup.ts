import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { pack } from "tar-stream";
import type { Clock } from "../../util/clock.js";
import { RESTORING_KEY } from "../presence.js";
import type { Sealer } from "../sealer.js";
import type { Store, StoreEntry } from "../store.js";
import {
  ARCHIVE_VERSION,
  END,
  ENTRIES,
  KIND,
  MANIFEST,
  TRANSIENT_KEYS,
  type BackupManifest,
} from "./archive.js";
import { FilePacker, type FileProblem } from "./pack-files.js";

const mode = 0o600;

export interface BackupOptions {
  readonly store: Store;
  readonly sealer: Sealer;
  readonly clock: Clock;
  readonly dataDir: string;
  /** Set if it is the secret in use. */
  readonly generatedSecret: string | undefined;
  /** The config's files, in case they are in the data folder. */
  readonly excluded: readonly string[];
}

export interface BackupResult {
  readonly entries: number;
  /** Of those, the ones that none of the secrets opens. */
  readonly unreadable: number;
  readonly files: number;
  readonly problems: readonly FileProblem[];
}

/** The file appears whole or not at all. */
export async function writeBackup(file: string, options: BackupOptions): Promise<BackupResult> {
  const { store, sealer, clock, dataDir, generatedSecret, excluded } = options;
  if (await store.get(RESTORING_KEY))
    throw new Error("the store is only partly restored\n  fix: finish the restore first");
  const entries = await store.snapshot(TRANSIENT_KEYS);
  const manifest: BackupManifest = {
    kind: KIND,
    version: ARCHIVE_VERSION,
    id: randomUUID(),
    createdAt: clock.now(),
    sealed: countOpened(entries, sealer),
    secret: generatedSecret,
  };
  const tar = pack();
  const packer = new FilePacker(tar, dataDir, excluded);
  const fill = async (): Promise<void> => {
    tar.entry({ name: MANIFEST, mode }, JSON.stringify(manifest));
    const lines = entries.map((entry) => Buffer.from(`${JSON.stringify(entry)}\n`));
    tar.entry({ name: ENTRIES, mode }, Buffer.concat(lines));
    await packer.addFolder();
    tar.entry({ name: END, mode }, "");
    tar.finalize();
  };
  const draft = `${file}.${manifest.id}.tmp`;
  const writing = pipeline(tar, createGzip(), createWriteStream(draft, { flags: "wx", mode, flush: true }));
  try {
    await Promise.all([writing, fill()]);
    await rename(draft, file);
  } finally {
    tar.destroy();
    await writing.catch(() => {});
    await rm(draft, { force: true });
  }
  const unreadable = entries.filter(({ value }) => sealer.stateOf(value) === "unknown").length;
  return { entries: entries.length, unreadable, files: packer.files, problems: packer.problems };
}

export function countOpened(entries: readonly StoreEntry[], sealer: Sealer): number {
  return entries.filter(({ value }) => ["current", "old"].includes(sealer.stateOf(value))).length;
}
