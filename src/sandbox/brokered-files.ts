import {
  chmodSync,
  constants,
  lstatSync,
  openSync,
  renameSync,
  statSync,
  truncateSync,
  unlinkSync,
} from "node:fs";
import { constants as os } from "node:os";
import { basename, dirname, join } from "node:path";
import { attempt } from "../util/attempt.js";
import { AT_FDCWD, holding, int, pathIn, type BrokerAnswer, type BrokeredCall } from "./brokered-call.js";
import { resolveLinks } from "./paths.js";
import { canWrite } from "./rules.js";

const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_SYNC } = constants;
const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK } = constants;
const PASSED_FLAGS = O_WRONLY | O_RDWR | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_SYNC | O_DIRECTORY;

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

export function answerFileCall(allowed: BrokeredFiles, { name, pid, args }: BrokeredCall): BrokerAnswer {
  const [first, second, third, fourth, fifth] = args;
  const path = (folder: bigint, text: bigint): string => attempt(() => pathIn(pid, folder, text)) ?? "/\0";
  switch (name) {
    case "truncate":
      return truncate(allowed, pid, pathIn(pid, AT_FDCWD, first), Number(second));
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
      if (name === "renameat2" && int(fifth) !== 0) return undefined;
      return rename(allowed, path(first, second), path(third, fourth));
    case "unlink":
      return unlink(allowed, path(AT_FDCWD, first));
    case "unlinkat":
      return int(third) === 0 ? unlink(allowed, path(first, second)) : undefined;
    default:
      return os.errno.ENOSYS;
  }
}

function open(allowed: BrokeredFiles, path: string, flags: number, mode: number): BrokerAnswer {
  if (allowed.folders.has(path) && !(flags & (O_WRONLY | O_RDWR)) && resolveLinks(path).real === path)
    return { fd: openSync(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW), flags };
  const file = ownFile(allowed, path);
  if (file === undefined) return undefined;
  return { fd: openSync(file, (flags & PASSED_FLAGS) | O_NOFOLLOW | O_NONBLOCK, mode & 0o666), flags };
}

function rename(allowed: BrokeredFiles, fromPath: string, toPath: string): BrokerAnswer {
  const [from, to] = [ownFile(allowed, fromPath), ownFile(allowed, toPath)];
  if (from === undefined || to === undefined) return undefined;
  renameSync(from, to);
  return 0;
}

function unlink(allowed: BrokeredFiles, path: string): BrokerAnswer {
  const file = ownFile(allowed, path);
  if (file === undefined) return undefined;
  unlinkSync(file);
  return 0;
}

/** Never left to Landlock, which would allow it. */
function chmod(allowed: BrokeredFiles, pid: number, path: string, mode: number): number {
  return holding(pid, path, (held, real) => {
    const stats = statSync(held);
    if (!isWritable(allowed, real) || stats.isCharacterDevice() || stats.uid !== process.geteuid!())
      return os.errno.EPERM;
    chmodSync(held, mode & (stats.isDirectory() ? 0o3777 : 0o777));
    return 0;
  });
}

/** For where Landlock would allow it. */
function truncate(allowed: BrokeredFiles, pid: number, path: string, length: number): number {
  return holding(pid, path, (held, real) => {
    const stats = statSync(held);
    if (!stats.isFile() || length < 0) return os.errno.EINVAL;
    // Root's gateway could write what its process, which has no capabilities, cannot.
    const isRootsAlone = process.geteuid!() === 0 && !(stats.mode & (stats.uid === 0 ? 0o200 : 0o002));
    if (!isWritable(allowed, real) || isRootsAlone) return os.errno.EACCES;
    truncateSync(held, length);
    return 0;
  });
}

function isWritable(allowed: BrokeredFiles, real: string): boolean {
  return canWrite(allowed.rights, real) || ownFile(allowed, real) !== undefined;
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
