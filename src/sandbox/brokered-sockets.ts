import { createHash } from "node:crypto";
import { closeSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { basename, dirname, join } from "node:path";
import { attempt } from "../util/attempt.js";
import {
  absoluteIn,
  AT_FDCWD,
  holding,
  int,
  readMemory,
  type BrokerAnswer,
  type BrokeredCall,
} from "./brokered-call.js";
import { checked, libc } from "./libc.js";
import { canConnect, canReplace } from "./rules.js";
import { ABI } from "./support.js";

const [AF_UNIX, AF_INET, SOCK_STREAM, NONBLOCK, CLOEXEC] = [1, 2, 1, 0o4000, 0o2000000];
const [SOL_SOCKET, SO_BINDTODEVICE, F_SETFL, BACKLOG] = [1, 25, 4, 128];
const [FAMILY_BYTES, INET_ADDRESS_BYTES, UNIX_ADDRESS_BYTES] = [2, 16, 110];
const { EACCES, EINPROGRESS } = constants.errno;

export interface BrokeredSockets {
  readonly rights: ReadonlyMap<string, number>;
  readonly abi: number;
  readonly tag: number;
  /** Set if the proxy is its only way to the network. */
  readonly proxyPort: number | undefined;
}

/**
 * An address in a process's memory can change after it has been judged. So the process is given no socket that it
 * could point anywhere: the gateway connects or binds one, and hands that over.
 */
export function answerSocketCall(allowed: BrokeredSockets, call: BrokeredCall): BrokerAnswer {
  const { name, pid, args } = call;
  const { abi, proxyPort } = allowed;
  if (name === "socket") {
    const flags = int(args[1]);
    return int(args[0]) === AF_UNIX ? placeholder(flags) : proxySocket(proxyPort!, flags);
  }
  const length = Math.max(0, Math.min(int(args[2]), UNIX_ADDRESS_BYTES));
  const address = attempt(() => readMemory(pid, args[1], length)) ?? Buffer.alloc(0);
  const family = address.length > FAMILY_BYTES ? address.readUInt16LE() : undefined;
  if (family === AF_UNIX && abi < ABI.unixSockets)
    return unixSocket(allowed, call, address.subarray(FAMILY_BYTES));
  if (proxyPort === undefined) return undefined;
  if (name === "bind") return family === AF_INET ? EACCES : undefined;
  const proxy = proxyAddress(proxyPort);
  if (address.subarray(0, proxy.length).equals(proxy)) return 0;
  return abi < ABI.tcp ? EACCES : undefined;
}

/** The start of a `struct sockaddr_in`. */
function proxyAddress(port: number): Buffer {
  return Buffer.of(AF_INET, 0, port >> 8, port & 0xff, 127, 0, 0, 1);
}

/**
 * Landlock could hold a process to the proxy's port, but not to its address, so every TCP connection is denied.
 * Being tied to the loopback device, this socket cannot be turned into a listener for other machines.
 */
function proxySocket(port: number, flags: number): BrokerAnswer {
  const fd = newSocket(AF_INET, flags, (socket) => {
    checked(libc().setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, Buffer.from("lo\0"), 3));
    const address = Buffer.concat([proxyAddress(port)], INET_ADDRESS_BYTES);
    checked(libc().connect(socket, address, address.length), EINPROGRESS);
  });
  return { fd, flags };
}

/** Stands for a Unix socket until the process says where it is to lead. One of a pair can never be connected again. */
function placeholder(flags: number): BrokerAnswer {
  const pair = new Int32Array(2);
  checked(libc().socketpair(AF_UNIX, SOCK_STREAM | CLOEXEC | (flags & NONBLOCK), 0, pair));
  closeSync(pair[1]!);
  return { fd: pair[0]!, flags };
}

function unixSocket({ rights, tag }: BrokeredSockets, call: BrokeredCall, name: Buffer): BrokerAnswer {
  const { pid, args } = call;
  const [replaces, isBind] = [int(args[0]), call.name === "bind"];
  const info = readFileSync(`/proc/${pid}/fdinfo/${replaces}`, "utf8");
  const flags = parseInt(/^flags:\s*(\d+)/m.exec(info)![1]!, 8);
  const socketAt = (path: string): BrokerAnswer => {
    const address = Buffer.concat([Buffer.of(AF_UNIX, 0), Buffer.from(path)]);
    const fd = newSocket(AF_UNIX, flags, (socket) => {
      checked((isBind ? libc().bind : libc().connect)(socket, address, address.length));
      // One that listens cannot be connected either.
      if (isBind) checked(libc().listen(socket, BACKLOG));
    });
    return { fd, flags, replaces };
  };
  // Abstract names belong to the whole machine, so each process and its descendants get a set of their own.
  if (name[0] === 0) return socketAt(`\0${tag}-${createHash("sha256").update(name).digest("hex")}`);

  const path = absoluteIn(pid, AT_FDCWD, name.toString().split("\0")[0]!);
  if (!isBind)
    return holding(pid, path, (held, real) => (canConnect(rights, real) ? socketAt(held) : EACCES));
  return holding(pid, dirname(path), (held, real) =>
    canReplace(rights, join(real, basename(path))) ? socketAt(join(held, basename(path))) : EACCES,
  );
}

/** It does not block while the gateway sets it up. */
function newSocket(family: number, flags: number, setUp: (fd: number) => void): number {
  const fd = checked(libc().socket(family, SOCK_STREAM | CLOEXEC | NONBLOCK, 0));
  try {
    setUp(fd);
    checked(libc().fcntl(fd, F_SETFL, flags & NONBLOCK));
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}
