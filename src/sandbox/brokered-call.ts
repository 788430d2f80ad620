import { closeSync, constants, openSync, readlinkSync, readSync } from "node:fs";
import { resolve } from "node:path";
import { attempt } from "../util/attempt.js";

export const AT_FDCWD = -100n;
const [PATH_MAX, O_PATH] = [4096, 0o10000000];

/** A system call that seccomp has passed to the gateway. Its thread waits for the answer. */
export interface BrokeredCall {
  readonly name: string;
  readonly pid: number;
  readonly args: readonly [bigint, bigint, bigint, bigint, bigint];
}

/** A descriptor of the gateway's that goes to the process: as the call's result, or in place of one of its own. */
interface PassedDescriptor {
  readonly fd: number;
  readonly flags: number;
  readonly replaces?: number;
}

/** A number is an error's, or 0. `undefined` lets the kernel make the call, under Landlock's rules. */
export type BrokerAnswer = PassedDescriptor | number | undefined;

export function int(argument: bigint): number {
  return Number(BigInt.asIntN(32, argument));
}

/** What cannot be read is left as zeros. */
export function readMemory(pid: number, address: bigint, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  const memory = openSync(`/proc/${pid}/mem`, constants.O_RDONLY);
  attempt(() => readSync(memory, bytes, 0, length, address));
  closeSync(memory);
  return bytes;
}

/** The path at an address of a process's, made absolute. */
export function pathIn(pid: number, folder: bigint, address: bigint): string {
  const bytes = readMemory(pid, address, PATH_MAX);
  return absoluteIn(pid, folder, bytes.toString("utf8", 0, Math.max(0, bytes.indexOf(0))));
}

export function absoluteIn(pid: number, folder: bigint, path: string): string {
  if (path === "") throw new Error("no path");
  if (path.startsWith("/")) return resolve(path);
  const fd = int(folder);
  return resolve(readlinkSync(fd === Number(AT_FDCWD) ? `/proc/${pid}/cwd` : `/proc/${pid}/fd/${fd}`), path);
}

/** Holds open what a process's path leads to, so that what is judged by `real` is what is used by `held`. */
export function holding<T>(pid: number, path: string, use: (held: string, real: string) => T): T {
  const fd = openSync(path.replace(/^\/proc\/self\//, `/proc/${pid}/`), O_PATH);
  try {
    const held = `/proc/self/fd/${fd}`;
    return use(held, readlinkSync(held));
  } finally {
    closeSync(fd);
  }
}
