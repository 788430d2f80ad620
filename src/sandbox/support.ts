import { createRequire } from "node:module";
import { release } from "node:os";
import type * as Koffi from "koffi";

/** Before this version a process could signal the gateway, and SIGUSR1 opens Node's debugger. */
const MIN_ABI = 6;
/** From this version Landlock decides which Unix sockets a process reaches. */
export const UNIX_SOCKETS_ABI = 9;
const [CREATE_RULESET, ASK_VERSION] = [444, 1];

export function loadKoffi(): typeof Koffi {
  return createRequire(import.meta.url)("koffi") as typeof Koffi;
}

/** The version of Landlock's interface, or why no process can be confined here. */
export function landlockAbi(): number | string {
  if (process.platform !== "linux") return `confinement needs Linux, and this is ${process.platform}`;
  if (process.arch !== "x64" && process.arch !== "arm64")
    return `confinement needs an x64 or arm64 processor, and this is ${process.arch}`;
  let abi: number;
  try {
    const syscall = loadKoffi().load("libc.so.6").func("long syscall(long, long, long, long)");
    abi = syscall(CREATE_RULESET, 0, 0, ASK_VERSION) as number;
  } catch (error) {
    return `the koffi package cannot be loaded (${(error as Error).message.split("\n")[0]})`;
  }
  if (abi < 0) return `Landlock is missing or switched off in Linux ${release()}`;
  return abi < MIN_ABI ? `Linux ${release()} has Landlock ${abi}, and confinement needs ${MIN_ABI}` : abi;
}

export const WAYS_OUT =
  'run the gateway on Linux 6.12 or later with Landlock on, or set "sandbox": false on the server to run it unconfined';
