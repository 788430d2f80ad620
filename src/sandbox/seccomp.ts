import { constants as fs } from "node:fs";
import { constants } from "node:os";
import type { Plan } from "./plan.js";
import { ABI } from "./support.js";

/** Each system call's number on x64 and on arm64, which lacks some. */
const SYSCALLS = {
  open: [2, undefined],
  openat: [257, 56],
  openat2: [437, 437],
  truncate: [76, 45],
  rename: [82, undefined],
  renameat: [264, 38],
  renameat2: [316, 276],
  unlink: [87, undefined],
  unlinkat: [263, 35],
  chmod: [90, undefined],
  fchmod: [91, 52],
  fchmodat: [268, 53],
  fchmodat2: [452, 452],
  setxattr: [188, 5],
  lsetxattr: [189, 6],
  fsetxattr: [190, 7],
  setxattrat: [463, 463],
  removexattr: [197, 14],
  lremovexattr: [198, 15],
  fremovexattr: [199, 16],
  removexattrat: [466, 466],
  socket: [41, 198],
  connect: [42, 203],
  bind: [49, 200],
  listen: [50, 201],
  sendto: [44, 206],
  sendmsg: [46, 211],
  socketpair: [53, 199],
  setrlimit: [160, 164],
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  prlimit: [302, 261],
  sendmmsg: [307, 269],
  seccomp: [317, 277],
  io_uring_setup: [425, 425],
  kill: [62, 129],
  tkill: [200, 130],
  tgkill: [234, 131],
  rt_sigqueueinfo: [129, 138],
  rt_tgsigqueueinfo: [297, 240],
  pidfd_send_signal: [424, 424],
  fcntl: [72, 25],
  ioctl: [16, 29],
} as const;
const AUDIT_ARCH = [0xc000003e, 0xc00000b7] as const;
const ARCH = process.arch === "x64" ? 0 : 1;
const X32_CALLS = 0x40000000;

const [LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x06];
const [NUMBER_AT, ARCH_AT, ARGUMENTS_AT] = [0, 4, 16];
const [ALLOW, ASK_GATEWAY, ERRNO] = [0x7fff0000, 0x7fc00000, 0x50000];
const [DENY, ABSENT] = [ERRNO | constants.errno.EACCES, ERRNO | constants.errno.ENOSYS];

const [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, SOCK_STREAM, SOCK_SEQPACKET] = [1, 2, 10, 16, 1, 5];
const [SOCK_TYPE, NETLINK_ROUTE, NETLINK_UEVENT, IPPROTO_TCP] = [0xf, 0, 15, 6];
const [MSG_FASTOPEN, RLIMIT_LOCKS, NEW_LISTENER] = [0x20000000, 10, 8];
const [O_ACCMODE, F_SETOWN, F_SETOWN_EX, FIOSETOWN, SIOCSPGRP] = [3, 8, 15, 0x8901, 0x8902];

export const SIGNAL_CALLS = ["kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"] as const;

type Instruction = readonly [code: number, ifTrue: number, ifFalse: number, operand: number];
/** The low half of an argument, under a mask, has this value. A half more on the index means the high half. */
type Condition = readonly [argument: number, value: number, mask?: number];
type Case = readonly [name: keyof typeof SYSCALLS, action: number, ...conditions: Condition[]];

/** What Landlock does not cover. The first case that fits decides. */
const ALWAYS: readonly Case[] = [
  // Its operations pass no filter.
  ["io_uring_setup", ABSENT],
  // Landlock lets an owner change any file's mode, which access control lists in attributes do too.
  ["chmod", ASK_GATEWAY],
  ["fchmod", ASK_GATEWAY],
  ["fchmodat", ASK_GATEWAY],
  ["fchmodat2", ABSENT],
  ...(Object.keys(SYSCALLS) as Case[0][])
    .filter((name) => name.includes("xattr"))
    .map((name): Case => [name, ERRNO | constants.errno.ENOTSUP]),
  // A listener of its own could answer in the gateway's place.
  ["seccomp", DENY, [1, NEW_LISTENER, NEW_LISTENER]],
  // All processes of a user share a keyring.
  ["add_key", ABSENT],
  ["request_key", ABSENT],
  ["keyctl", ABSENT],
  // It may read any limit, and set its own but for its tag. Another process's limits are not its to lower.
  ["prlimit", ALLOW, [2, 0], [2.5, 0]],
  ["prlimit", DENY, [1, RLIMIT_LOCKS]],
  ["prlimit", ALLOW, [0, 0]],
  ["prlimit", DENY],
  ["setrlimit", DENY, [0, RLIMIT_LOCKS]],
];

const NETWORK_BY_PROXY: readonly Case[] = [
  ["socket", ASK_GATEWAY, [0, AF_INET], [1, SOCK_STREAM, SOCK_TYPE], [2, 0]],
  ["socket", ASK_GATEWAY, [0, AF_INET], [1, SOCK_STREAM, SOCK_TYPE], [2, IPPROTO_TCP]],
  ["connect", ASK_GATEWAY],
  // TCP Fast Open connects without connect().
  ["sendto", DENY, [3, MSG_FASTOPEN, MSG_FASTOPEN]],
  ["sendmsg", DENY, [2, MSG_FASTOPEN, MSG_FASTOPEN]],
  ["sendmmsg", DENY, [3, MSG_FASTOPEN, MSG_FASTOPEN]],
];

const LISTING: readonly Case[] = [
  ["open", ASK_GATEWAY, [1, fs.O_DIRECTORY, fs.O_DIRECTORY]],
  ["openat", ASK_GATEWAY, [2, fs.O_DIRECTORY, fs.O_DIRECTORY]],
];

const FILE_CALLS = (["open", "openat", "rename", "renameat", "renameat2", "unlink", "unlinkat"] as const).map(
  (name): Case => [name, ASK_GATEWAY],
);

const LOCAL_SOCKETS_ONLY: readonly Case[] = [
  ["socket", ALLOW, [0, AF_UNIX]],
  ["socketpair", ALLOW, [0, AF_UNIX]],
  ["socketpair", DENY],
  // For listing the machine's interfaces and devices.
  ["socket", ALLOW, [0, AF_NETLINK], [2, NETLINK_ROUTE]],
  ["socket", ALLOW, [0, AF_NETLINK], [2, NETLINK_UEVENT]],
  // Programs fall back to IPv4 on this.
  ["socket", ERRNO | constants.errno.EAFNOSUPPORT, [0, AF_INET6]],
  ["socket", DENY],
];

/** What stands in for each part of Landlock, on a kernel that lacks it. */
function substitutes({ network, pid }: FilterOptions): Record<keyof typeof ABI, readonly Case[]> {
  const opening = (flags: number, mask: number): Case[] => [
    ["open", DENY, [1, flags, mask]],
    ["openat", DENY, [2, flags, mask]],
    // Its flags are out of the filter's sight.
    ["openat2", ABSENT],
  ];
  return {
    // Linux empties a file that is opened with O_TRUNC even for reading.
    truncation: [["truncate", ASK_GATEWAY], ...opening(fs.O_TRUNC, fs.O_TRUNC | O_ACCMODE)],
    // The broker's Unix sockets listen already, so this succeeds and does nothing. It also refuses `connect`.
    tcp: network === "proxy" ? [["listen", ERRNO]] : [],
    // In this mode a file is opened for neither reading nor writing, so Landlock asks for no right to it.
    deviceControl: opening(O_ACCMODE, O_ACCMODE),
    // SIGUSR1 would open the gateway's debugger.
    signals: [
      // Go signals its own threads many times a second.
      ...SIGNAL_CALLS.flatMap((name): Case[] => [
        [name, ALLOW, [0, pid]],
        [name, ASK_GATEWAY],
      ]),
      ["pidfd_send_signal", ABSENT],
      // A descriptor's owner is sent a signal of the process's choosing.
      ["fcntl", ALLOW, [1, F_SETOWN], [2, pid]],
      ["fcntl", DENY, [1, F_SETOWN]],
      ["fcntl", DENY, [1, F_SETOWN_EX]],
      ["ioctl", DENY, [1, FIOSETOWN]],
      ["ioctl", DENY, [1, SIOCSPGRP]],
    ],
    // Docker's socket, or the user's systemd, would let a process out.
    unixSockets: [
      ["socket", ASK_GATEWAY, [0, AF_UNIX], [1, SOCK_STREAM, SOCK_TYPE]],
      ["socket", DENY, [0, AF_UNIX]],
      ["connect", ASK_GATEWAY],
      ["bind", ASK_GATEWAY],
      // Unlike a pair of datagram sockets, these cannot be pointed elsewhere.
      ["socketpair", ALLOW, [0, AF_UNIX], [1, SOCK_STREAM, SOCK_TYPE]],
      ["socketpair", ALLOW, [0, AF_UNIX], [1, SOCK_SEQPACKET, SOCK_TYPE]],
      ["socketpair", DENY],
    ],
  };
}

export interface FilterOptions {
  readonly network: "open" | "proxy" | "none";
  /** Which calls on files go to the broker. */
  readonly files: "all" | "listing" | "none";
  readonly abi: number;
  /** Of the process that is to be filtered. */
  readonly pid: number;
}

export function syscallName(number: number): string {
  return Object.entries(SYSCALLS).find(([, numbers]) => numbers[ARCH] === number)![0];
}

export function seccompFilter(options: FilterOptions): Plan["seccomp"] {
  const { network, files, abi } = options;
  const cases = [
    ...ALWAYS,
    ...Object.entries(substitutes(options)).flatMap(([part, each]) =>
      abi < ABI[part as keyof typeof ABI] ? each : [],
    ),
    ...{ all: FILE_CALLS, listing: LISTING, none: [] }[files],
    ...(network === "proxy" ? NETWORK_BY_PROXY : []),
    ...(network === "open" ? [] : LOCAL_SOCKETS_ONLY),
  ];
  const program: Instruction[] = [
    // 32-bit calls have other numbers, and would slip past.
    [LOAD, 0, 0, ARCH_AT],
    [IF_EQUAL, 0, 2, AUDIT_ARCH[ARCH]],
    [LOAD, 0, 0, NUMBER_AT],
    [IF_AT_LEAST, 0, 1, X32_CALLS],
    [RETURN, 0, 0, ABSENT],
    ...cases.flatMap(([name, action, ...conditions]) => compile(SYSCALLS[name][ARCH], conditions, action)),
    [RETURN, 0, 0, ALLOW],
  ];
  return {
    syscall: SYSCALLS.seccomp[ARCH],
    filter: assemble(program).toString("base64"),
  };
}

function compile(
  syscall: number | undefined,
  conditions: readonly Condition[],
  action: number,
): Instruction[] {
  if (syscall === undefined) return [];
  const toNextCase = (conditionsLeft: number): number => 3 * conditionsLeft + 1;
  return [
    [LOAD, 0, 0, NUMBER_AT],
    [IF_EQUAL, 0, toNextCase(conditions.length), syscall],
    ...conditions.flatMap(([argument, value, mask = 0xffffffff], index): Instruction[] => [
      [LOAD, 0, 0, ARGUMENTS_AT + 8 * argument],
      [AND, 0, 0, mask],
      [IF_EQUAL, 0, toNextCase(conditions.length - index - 1), value],
    ]),
    [RETURN, 0, 0, action],
  ];
}

/** Classic BPF, as the kernel takes it. */
function assemble(program: readonly Instruction[]): Buffer {
  const bytes = Buffer.alloc(8 * program.length);
  for (const [index, [code, ifTrue, ifFalse, operand]] of program.entries()) {
    bytes.writeUInt16LE(code, 8 * index);
    bytes.set([ifTrue, ifFalse], 8 * index + 2);
    bytes.writeUInt32LE(operand >>> 0, 8 * index + 4);
  }
  return bytes;
}
