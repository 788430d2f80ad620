import { constants } from "node:os";
import { loadKoffi } from "./support.js";

const PROTOTYPES = {
  socketpair: "int socketpair(int, int, int, void *)",
  recvmsg: "long recvmsg(int, void *, int)",
  poll: "int poll(void *, long, int)",
  ioctl: "int ioctl(int, unsigned long, void *)",
  socket: "int socket(int, int, int)",
  connect: "int connect(int, void *, int)",
  bind: "int bind(int, void *, int)",
  listen: "int listen(int, int)",
  fcntl: "int fcntl(int, int, long)",
  setsockopt: "int setsockopt(int, int, int, void *, int)",
  getpgid: "int getpgid(int)",
};

type Libc = Record<keyof typeof PROTOTYPES, (...args: unknown[]) => number>;
let loaded: Libc | undefined;

/** The calls that Node does not offer. */
export function libc(): Libc {
  if (loaded) return loaded;
  const library = loadKoffi().load("libc.so.6");
  const functions = Object.entries(PROTOTYPES).map(([name, prototype]) => [name, library.func(prototype)]);
  return (loaded = Object.fromEntries(functions) as Libc);
}

/** Throws as Node's own calls do, unless the error is the one that is `expected`. */
export function checked(result: number, expected?: number): number {
  const errno = result < 0 ? loadKoffi().errno() : undefined;
  if (errno === undefined || errno === expected) return result;
  throw Object.assign(new Error(`a system call failed with error ${errno}`), { errno: -errno });
}

export function errnoOf(error: unknown): number {
  return -((error as NodeJS.ErrnoException).errno ?? -constants.errno.EACCES);
}
