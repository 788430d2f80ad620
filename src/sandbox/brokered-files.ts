import {
  chmodSync,
  closeSync,
  fstatSync,
  constants,
  lstatSync,
  openSync,
  readlinkSync,
  readSync,
  renameSync,
  unlinkSync,
} from "node:fs";
import { constants as os } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { attempt, resolveLinks } from "./paths.js";
import { canWrite } from "./rules.js";

const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_SYNC } = constants;
const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK } = constants;
const PASSED_FLAGS = O_WRONLY | O_RDWR | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_SYNC | O_DIRECTORY;
const [AT_FDCWD, PATH_MAX, O_PATH] = [-100n, 4096, 0o10000000];

/** What a process may do to files: by Landlock's rules, and in folders that those keep closed for their other contents. */
export interface BrokeredFiles {
  /** Landlock's rights, by real path. */
  readonly rights: ReadonlyMap<string, number>;
  /** Real paths of folders that it may list. */
  readonly folders: ReadonlySet<string>;
  /** Files that it may create, replace and remove, each with its drafts, such as `name.tmp` or `name-wal`. */
  readonly files: readonly { readonly written: string; readonly real: string }[];
  readonly isHidden: (path: string) => boolean;
}

export type FileCall =
  | "open"
  | "openat"
  | "rename"
  | "renameat"
  | "renameat2"
  | "unlink"
  | "unlinkat"
  | "chmod"
  | "fchmod"
  | "fchmodat";

/** A descriptor for the process, an error number or 0, or `undefined` to leave the call to Landlock. */
type FileAnswer = { readonly fd: number; readonly flags: number } | number | undefined;

export function answerFileCall(
  allowed: BrokeredFiles,
  call: FileCall,
  pid: number,
  args: bigint[],
): FileAnswer {
  const [first, second, third, fourth, fifth] = args as [bigint, bigint, bigint, bigint, bigint];
  const path = (folder: bigint, text: bigint): string => attempt(() => pathIn(pid, folder, text)) ?? "/\0";
  try {
    switch (call) {
      case "chmod":
        return chmod(allowed, pid, pathIn(pid, AT_FDCWD, first), int(second));
      case "fchmod":
        return chmod(allowed, pid, `/proc/self/fd/${int(first)}`, int(second));
      case "fchmodat":
        return chmod(allowed, pid, pathIn(pid, first, second), int(third));
      case "open":
        return open(allowed, path(AT_FDCWD, first), int(second), int(third));
      case "openat":
        return open(allowed, path(first, second), int(third), int(fourth));
      case "rename":
        return rename(allowed, path(AT_FDCWD, first), path(AT_FDCWD, second));
      case "renameat":
      case "renameat2":
        if (call === "renameat2" && int(fifth) !== 0) return undefined;
        return rename(allowed, path(first, second), path(third, fourth));
      case "unlink":
        return unlink(allowed, path(AT_FDCWD, first));
      case "unlinkat":
        return int(third) === 0 ? unlink(allowed, path(first, second)) : undefined;
    }
  } catch (error) {
    return -((error as NodeJS.ErrnoException).errno ?? -os.errno.EACCES);
  }
}

function open(allowed: BrokeredFiles, path: string, flags: number, mode: number): FileAnswer {
  if (allowed.folders.has(path) && !(flags & (O_WRONLY | O_RDWR)) && resolveLinks(path).real === path)
    return { fd: openSync(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW), flags };
  const file = ownFile(allowed, path);
  if (file === undefined) return undefined;
  return { fd: openSync(file, (flags & PASSED_FLAGS) | O_NOFOLLOW | O_NONBLOCK, mode & 0o666), flags };
}

function rename(allowed: BrokeredFiles, fromPath: string, toPath: string): FileAnswer {
  const [from, to] = [ownFile(allowed, fromPath), ownFile(allowed, toPath)];
  if (from === undefined || to === undefined) return undefined;
  renameSync(from, to);
  return 0;
}

function unlink(allowed: BrokeredFiles, path: string): FileAnswer {
  const file = ownFile(allowed, path);
  if (file === undefined) return undefined;
  unlinkSync(file);
  return 0;
}

/** Never left to Landlock, which would allow it. The file is held open, so that what is judged is what is changed. */
function chmod(allowed: BrokeredFiles, pid: number, path: string, mode: number): number {
  const fd = openSync(path.replace(/^\/proc\/self\//, `/proc/${pid}/`), O_PATH);
  try {
    const [held, stats] = [`/proc/self/fd/${fd}`, fstatSync(fd)];
    const real = readlinkSync(held);
    const isWritable = canWrite(allowed.rights, real) || ownFile(allowed, real) !== undefined;
    if (!isWritable || stats.isCharacterDevice() || stats.uid !== process.geteuid!()) return os.errno.EPERM;
    chmodSync(held, mode & (stats.isDirectory() ? 0o3777 : 0o777));
    return 0;
  } finally {
    closeSync(fd);
  }
}

/** The real path of one of the process's files or drafts. */
function ownFile({ files, isHidden }: BrokeredFiles, path: string): string | undefined {
  const name = basename(path);
  const file = files.find(({ written, real }) =>
    [written, real].some((each) => dirname(each) === dirname(path) && isDraftOf(name, basename(each))),
  );
  if (!file) return undefined;
  const real = name === basename(file.written) ? file.real : join(dirname(file.real), name);
  const isPlain = lstatSync(real, { throwIfNoEntry: false })?.isFile() ?? true;
  return isPlain && resolveLinks(real).real === real && !isHidden(real) ? real : undefined;
}

function isDraftOf(name: string, file: string): boolean {
  // Without an extension, `id` would cover `id.pub`, and `key-al` the caller `key-al-b`.
  const rest = file.includes(".") ? /^(?:$|\W)/ : /^$|\.(?:tmp|lock)$|^-(?:wal|shm|journal)$/;
  return [file, `.${file}`].some((start) => name.startsWith(start) && rest.test(name.slice(start.length)));
}

/** A path that a process has passed, made absolute. */
function pathIn(pid: number, folder: bigint, address: bigint): string {
  const bytes = readMemory(pid, address, PATH_MAX);
  const path = bytes.toString("utf8", 0, Math.max(0, bytes.indexOf(0)));
  if (path === "") throw new Error("no path");
  if (path.startsWith("/")) return resolve(path);
  const fd = int(folder);
  return resolve(readlinkSync(fd === Number(AT_FDCWD) ? `/proc/${pid}/cwd` : `/proc/${pid}/fd/${fd}`), path);
}

/** What cannot be read is left as zeros. */
export function readMemory(pid: number, address: bigint, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  const memory = openSync(`/proc/${pid}/mem`, "r");
  attempt(() => readSync(memory, bytes, 0, length, address));
  closeSync(memory);
  return bytes;
}

function int(argument: bigint): number {
  return Number(BigInt.asIntN(32, argument));
}
