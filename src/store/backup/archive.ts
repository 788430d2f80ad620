import type { FileHandle } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { createGunzip } from "node:zlib";
import { extract } from "tar-stream";
import { z } from "zod";
import type { OwnEntry } from "../../util/own-entries.js";
import { SECRET_FORMAT } from "../data-dir.js";
import { FAILURES_PREFIX } from "../failure-history.js";
import { PRESENCE_PREFIX, RESTORING_KEY } from "../presence.js";
import { RESEALED_KEY } from "../reseal.js";
import type { StoreEntry } from "../store.js";

// A backup is a gzipped tar of MANIFEST, ENTRIES, the data folder under FILES, and END, in that order.
export const [MANIFEST, ENTRIES, FILES, END] = ["manifest.json", "store.jsonl", "files/", "end"];
export const KIND = "mcp-manifold backup";
export const ARCHIVE_VERSION = 1;
const MAX_MANIFEST_BYTES = 64 * 1024;

/** Keys that a backup leaves out: the cache of lists, cut results, failed calls, and notes about the running system. */
export const TRANSIENT_KEYS = [
  "lists:",
  "result:",
  "probe",
  FAILURES_PREFIX,
  PRESENCE_PREFIX,
  RESTORING_KEY,
  RESEALED_KEY,
];
export const STAGING = ".restoring";
const NOT_FILES: readonly string[] = [
  "store.mdb",
  "store.mdb-lock",
  "last-store",
  "cache",
  "fetching",
  STAGING,
] satisfies OwnEntry[];

/** Whether an entry of the data folder is copied as a file. The store and the secret travel in other ways. */
export function isCopied(name: string): boolean {
  return !NOT_FILES.includes(name) && !/^secret(?:\..*\.tmp)?$/.test(name);
}

const manifestSchema = z.object({
  kind: z.literal(KIND),
  version: z.number(),
  id: z.string(),
  createdAt: z.number(),
  /** How many entries the gateway's secrets opened. */
  sealed: z.number(),
  /** The generated one, if it was in use. A configured secret is never in a backup. */
  secret: z.string().regex(SECRET_FORMAT).optional(),
});
const entrySchema = z.object({
  key: z.string(),
  value: z.string(),
  expiresAt: z.number().optional(),
  owner: z.string().optional(),
});

export type BackupManifest = z.infer<typeof manifestSchema>;

export interface ArchivedFile {
  /** Within the data folder. Each folder on the way is an earlier entry. */
  readonly path: readonly string[];
  readonly type: "file" | "directory" | "symlink";
  readonly mode: number;
  readonly mtime: Date;
  readonly target: string;
  readonly content: AsyncIterable<Buffer>;
}

export interface ArchiveContents {
  readonly manifest: BackupManifest;
  readonly entries: readonly StoreEntry[];
  /** What it has at the top of the data folder. */
  readonly names: readonly string[];
  readonly files: number;
}

/** The file cannot be restored. The message is a clause about it. */
export class BadArchive extends Error {}

const foreign = (): BadArchive => new BadArchive("is not a backup that mcp-manifold made");

/** Reads a backup to its last byte, and rejects with `BadArchive` unless all of it is sound. */
export async function readArchive(
  file: FileHandle,
  visit?: (file: ArchivedFile) => Promise<void>,
): Promise<ArchiveContents> {
  const tar = extract();
  const source = file.createReadStream({ start: 0, autoClose: false });
  const reading = pipeline(source, createGunzip(), tar);
  // The loop below fails with it too.
  reading.catch(() => {});
  const kinds = new Map<string, string>([["", "directory"]]);
  let manifest: BackupManifest | undefined;
  let entries: StoreEntry[] | undefined;
  let hasEnded = false;
  try {
    for await (const entry of tar) {
      const { name, type, size, mode, mtime, linkname } = entry.header;
      const content = entry as AsyncIterable<Buffer>;
      if (!manifest) {
        if (name !== MANIFEST || size > MAX_MANIFEST_BYTES) throw foreign();
        manifest = manifestIn(await text(content));
      } else if (!entries) {
        if (name !== ENTRIES) throw foreign();
        entries = await entriesIn(content);
      } else if (name === END && !hasEnded) hasEnded = true;
      else {
        const path = name.slice(FILES.length).split("/");
        const isKnownType = type === "file" || type === "directory" || type === "symlink";
        const isInFolder = kinds.get(path.slice(0, -1).join("/")) === "directory";
        const isSafe = name.startsWith(FILES) && path.every(isPlainName) && isCopied(path[0]!) && isInFolder;
        if (hasEnded || !isKnownType || !isSafe || kinds.has(path.join("/")))
          throw new BadArchive(`has an entry that no backup has: ${JSON.stringify(name)}`);
        kinds.set(path.join("/"), type);
        await visit?.({ path, type, mode, mtime, target: linkname ?? "", content });
      }
      entry.resume();
    }
    await reading;
  } catch (cause) {
    if (cause instanceof BadArchive || "syscall" in (cause as Error)) throw cause;
    const isCut = (cause as NodeJS.ErrnoException).code === "Z_BUF_ERROR";
    throw manifest || isCut ? new BadArchive("is cut short or damaged", { cause }) : foreign();
  }
  if (!manifest) throw foreign();
  if (!entries || !hasEnded) throw new BadArchive("is cut short or damaged");
  return {
    manifest,
    entries,
    names: [...kinds.keys()].filter((path) => path !== "" && !path.includes("/")),
    files: [...kinds.values()].filter((type) => type !== "directory").length,
  };
}

function isPlainName(name: string): boolean {
  return !["", ".", ".."].includes(name) && !(process.platform === "win32" ? /[\0\\:]/ : /\0/).test(name);
}

function manifestIn(json: string): BackupManifest {
  const found: unknown = JSON.parse(json);
  const { version } = manifestSchema.pick({ kind: true, version: true }).parse(found);
  if (version !== ARCHIVE_VERSION)
    throw new BadArchive(`has format version ${version}, and this release reads version ${ARCHIVE_VERSION}`);
  return manifestSchema.parse(found);
}

async function entriesIn(content: AsyncIterable<Buffer>): Promise<StoreEntry[]> {
  const decoder = new StringDecoder();
  const entries: StoreEntry[] = [];
  let line = "";
  for await (const chunk of content) {
    const [rest, ...next] = decoder.write(chunk).split("\n");
    line += rest;
    for (const start of next) {
      entries.push(entrySchema.parse(JSON.parse(line)));
      line = start;
    }
  }
  if (line !== "") throw new Error("the last entry has no end");
  return entries;
}
