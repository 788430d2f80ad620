import { createRequire } from "node:module";
import { release } from "node:os";
import type * as Koffi from "koffi";

/** The version of Landlock from which it covers each of these. Before that, seccomp and the broker do. */
export const ABI = { truncation: 3, tcp: 4, deviceControl: 5, signals: 6, unixSockets: 9 } as const;
/** Before this version no file could be moved to another folder, which servers and installers do. */
const MIN_ABI = 2;
const [CREATE_RULESET, ASK_VERSION] = [444, 1];

let koffi: typeof Koffi | undefined;

/** Kept, as looking for it again would overwrite `errno`. */
export function loadKoffi(): typeof Koffi {
  return (koffi ??= createRequire(import.meta.url)("koffi") as typeof Koffi);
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
  'run the gateway on Linux 5.19 or later with Landlock on, or set "sandbox": false on the server to run it unconfined';
