import { isUtf8 } from "node:buffer";
import { constants, type Stats } from "node:fs";
import { lstat, open, readdir, readlink, type FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Pack } from "tar-stream";
import { FILES, isCopied } from "./archive.js";

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = constants;
/** An operator may have linked these to another disk. */
const FOLLOWED = ["homes", "servers", "audit"];
/** So that any path can be made again, beneath a data folder. */
const MAX_PATH_BYTES = 3000;
const MAX_DEPTH = 200;
const CHUNK_BYTES = 1024 * 1024;
/** A file of up to this size is read again if it changes meanwhile. */
const MAX_RETRIED_BYTES = 32 * CHUNK_BYTES;
const MAX_SPARSE_BYTES = 1024 * CHUNK_BYTES;
const TRIES = 3;
/** What a running process can cause, by what it does to its own files. */
const CALLERS_ERRORS = ["EACCES", "EPERM", "ELOOP", "ENXIO", "EINVAL", "EAGAIN"];

export interface FileProblem {
  readonly path: string;
  readonly problem: string;
}

/** Adds the data folder to an archive, while callers' processes may be changing it. */
export class FilePacker {
  files = 0;
  readonly problems: FileProblem[] = [];

  /** `excluded` holds absolute paths. */
  constructor(
    private readonly tar: Pack,
    private readonly dataDir: string,
    private readonly excluded: readonly string[],
  ) {}

  /** `location` leads to the folder, and `path` is its name within the data folder. */
  async addFolder(location = this.dataDir, path: readonly string[] = []): Promise<void> {
    const names = await readdir(location, "buffer").catch((error: unknown) => this.#skip(path, error));
    for (const bytes of names ?? []) {
      const name = bytes.toString();
      const child = [...path, name];
      if (this.#isLeftOut(child)) continue;
      if (!isUtf8(bytes)) this.#note(child, "is left out, as its name is not UTF-8");
      else if (child.length > MAX_DEPTH || Buffer.byteLength(child.join("/")) > MAX_PATH_BYTES)
        this.#note(child, "is left out, as its path is too long");
      else await this.#add(join(location, name), child);
    }
  }

  #isLeftOut(path: readonly string[]): boolean {
    const isTemporary =
      path[0] === "homes" && (path[1]?.startsWith(".removed-") || (path.length === 4 && path[3] === "tmp"));
    return isTemporary || !isCopied(path[0]!) || this.excluded.includes(join(this.dataDir, ...path));
  }

  async #add(location: string, path: readonly string[]): Promise<void> {
    const name = FILES + path.join("/");
    const isFollowed = path.length === 1 && FOLLOWED.includes(path[0]!);
    let handle: FileHandle;
    try {
      const found = await lstat(location);
      if (found.isSymbolicLink() && !isFollowed) {
        this.tar.entry({ name, type: "symlink", linkname: await readlink(location) });
        this.files++;
        return;
      }
      // Sockets and pipes mean nothing without their process.
      if (!found.isFile() && !found.isDirectory() && !isFollowed) return;
      handle = await open(location, O_RDONLY | O_NONBLOCK | (isFollowed ? 0 : O_NOFOLLOW));
    } catch (error) {
      return this.#skip(path, error);
    }
    try {
      const stats = await handle.stat();
      if (stats.isFile()) await this.#addFile(handle, stats, path);
      if (!stats.isDirectory()) return;
      this.tar.entry({ name, type: "directory", mode: stats.mode & 0o777, mtime: stats.mtime });
      // By its descriptor, or a confined process could swap the folder for a link to what it may not read.
      await this.addFolder(process.platform === "linux" ? `/proc/self/fd/${handle.fd}` : location, path);
    } finally {
      await handle.close();
    }
  }

  async #addFile(handle: FileHandle, first: Stats, path: readonly string[]): Promise<void> {
    // It costs a caller nothing to make one that would take days to copy, and fill the disk when restored.
    if (first.size > MAX_SPARSE_BYTES && first.blocks * 512 < first.size / 100)
      return this.#note(path, "is left out, as it is a sparse file of over 1 GB that is nearly empty");
    let stats = first;
    let chunks: Buffer[] | undefined;
    let isWhole = false;
    for (let tries = 0; tries < TRIES && !isWhole; tries++) {
      if (tries > 0) stats = await handle.stat();
      chunks = stats.size > MAX_RETRIED_BYTES ? undefined : [];
      if (!chunks) break;
      for await (const chunk of chunksOf(handle, stats.size)) chunks.push(chunk);
      isWhole = isSame(stats, await handle.stat());
    }
    const { size, mode, mtime } = stats;
    const entry = this.tar.entry({ name: FILES + path.join("/"), size, mode: mode & 0o777, mtime });
    await pipeline(chunks ?? chunksOf(handle, size), entry);
    this.files++;
    if (!(chunks ? isWhole : isSame(stats, await handle.stat())))
      this.#note(path, "was being written, so its copy may be incomplete");
  }

  #skip(path: readonly string[], error: unknown): undefined {
    const { code = "" } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return;
    // At the top it is the wrong user who is asking, and the backup would be empty.
    if (path.length <= 1 || !CALLERS_ERRORS.includes(code)) throw error;
    this.#note(path, `is left out, as it cannot be read (${code})`);
  }

  #note(path: readonly string[], problem: string): void {
    this.problems.push({ path: path.join("/"), problem });
  }
}

function isSame(before: Stats, after: Stats): boolean {
  return before.size === after.size && before.mtimeMs === after.mtimeMs;
}

/** Exactly `size` bytes, as the archive has been promised, even if the file shrinks. */
async function* chunksOf(handle: FileHandle, size: number): AsyncGenerator<Buffer> {
  for (let at = 0; at < size;) {
    const chunk = Buffer.alloc(Math.min(CHUNK_BYTES, size - at));
    const length = (await handle.read(chunk, 0, chunk.length, at)).bytesRead || chunk.length;
    at += length;
    yield chunk.subarray(0, length);
  }
}
