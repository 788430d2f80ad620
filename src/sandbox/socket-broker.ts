import { closeSync } from "node:fs";
import { constants } from "node:os";
import type { node } from "koffi";
import { assemble } from "./seccomp.js";
import { loadKoffi } from "./support.js";

const [AF_UNIX, AF_INET, SOCK_STREAM, NONBLOCK, CLOEXEC] = [1, 2, 1, 0o4000, 0o2000000];
const [SOL_SOCKET, SO_BINDTODEVICE, SO_ATTACH_FILTER, SO_LOCK_FILTER] = [1, 25, 26, 44];
const [MSG_DONTWAIT, MSG_CMSG_CLOEXEC, POLLIN] = [0x40, 0x40000000, 1];
const [NOTIF_RECV, NOTIF_SEND, NOTIF_ADDFD, ADDFD_AND_SEND] = [0xc0502100, 0xc0182101, 0x40182103, 2];
/** Where `struct seccomp_notif` has the second argument of the call. */
const SOCKET_TYPE_AT = 40;
const [LOAD_WORD, LOAD_HALF, IF_EQUAL, RETURN] = [0x20, 0x28, 0x15, 0x06];
const [SOURCE_ADDRESS_AT, SOURCE_PORT_AT, LOOPBACK] = [-0x100000 + 12, 0, 0x7f000001];

type Call = (...args: unknown[]) => number;

/**
 * Makes the TCP sockets of a process that has a list of hosts. Landlock can hold it to the proxy's port, but not to
 * the proxy's address. So seccomp passes each `socket()` here, and the process gets one that is tied to the loopback
 * device and hears only the proxy. Without capabilities it can undo neither.
 */
export class SocketBroker {
  /** For the launcher, which sends seccomp's listener over it. The caller closes it. */
  readonly launcherFd: number;
  readonly #koffi = loadKoffi();
  readonly #libc: Record<"socketpair" | "recvmsg" | "poll" | "ioctl" | "socket" | "setsockopt", Call>;
  /** The gateway's end of that pair, and then the listener. */
  #fd: number | undefined;
  #watch: node.PollHandle | undefined;

  constructor() {
    const libc = this.#koffi.load("libc.so.6");
    this.#libc = {
      socketpair: libc.func("int socketpair(int, int, int, void *)"),
      recvmsg: libc.func("long recvmsg(int, void *, int)"),
      poll: libc.func("int poll(void *, long, int)"),
      ioctl: libc.func("int ioctl(int, unsigned long, void *)"),
      socket: libc.func("int socket(int, int, int)"),
      setsockopt: libc.func("int setsockopt(int, int, int, void *, int)"),
    };
    const pair = new Int32Array(2);
    if (this.#libc.socketpair(AF_UNIX, SOCK_STREAM | CLOEXEC, 0, pair) < 0)
      throw new Error("no file descriptor is left");
    this.#fd = pair[0];
    this.launcherFd = pair[1]!;
  }

  start(proxyPort: number): void {
    this.#whenReadable(() => {
      const listener = this.#receiveListener();
      this.close();
      this.#fd = listener;
      this.#whenReadable(() => this.#answer(proxyPort));
    });
  }

  close(): void {
    this.#watch?.close();
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#watch = this.#fd = undefined;
  }

  #whenReadable(act: () => void): void {
    if (this.#fd !== undefined) this.#watch = this.#koffi.node.poll(this.#fd, { readable: true }, act);
  }

  #receiveListener(): number | undefined {
    const { address } = this.#koffi;
    // One buffer holds the message's header, its vector, its byte and its control data.
    const memory = new BigUint64Array(13);
    const at = (index: number): bigint => address(memory) + BigInt(8 * index);
    memory.set([0n, 0n, at(7), 1n, at(10), 24n, 0n, at(9), 1n]);
    const received = this.#libc.recvmsg(this.#fd, memory, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    return received > 0 && memory[10] !== 0n ? Number(BigInt.asIntN(32, memory[12]!)) : undefined;
  }

  #answer(proxyPort: number): void {
    const { poll, ioctl } = this.#libc;
    // Receiving blocks if nothing waits, as when the last process has gone.
    const polled = Int32Array.of(this.#fd!, POLLIN);
    poll(polled, 1, 0);
    const events = polled[1]! >> 16;
    if (!(events & POLLIN)) return events ? this.close() : undefined;
    const request = Buffer.alloc(80);
    if (ioctl(this.#fd, NOTIF_RECV, request) < 0) return;

    const type = request.readUInt32LE(SOCKET_TYPE_AT);
    const socket = this.#tiedSocket(type & NONBLOCK, proxyPort);
    const reply = new Int32Array(6);
    reply.set([request.readInt32LE(0), request.readInt32LE(4), ADDFD_AND_SEND, socket, 0, type & CLOEXEC]);
    if (socket < 0 || ioctl(this.#fd, NOTIF_ADDFD, reply) < 0) {
      reply.set([0, 0, -constants.errno.EMFILE, 0], 2);
      ioctl(this.#fd, NOTIF_SEND, reply);
    }
    if (socket >= 0) closeSync(socket);
  }

  #tiedSocket(flags: number, proxyPort: number): number {
    const socket = this.#libc.socket(AF_INET, SOCK_STREAM | CLOEXEC | flags, 0);
    if (socket < 0) return socket;
    const filter = assemble([
      [LOAD_WORD, 0, 0, SOURCE_ADDRESS_AT],
      [IF_EQUAL, 0, 3, LOOPBACK],
      [LOAD_HALF, 0, 0, SOURCE_PORT_AT],
      [IF_EQUAL, 0, 1, proxyPort],
      [RETURN, 0, 0, -1],
      [RETURN, 0, 0, 0],
    ]);
    const options = [
      [SO_BINDTODEVICE, Buffer.from("lo\0")],
      [SO_ATTACH_FILTER, BigUint64Array.of(BigInt(filter.length / 8), this.#koffi.address(filter))],
      [SO_LOCK_FILTER, Int32Array.of(1)],
    ] as const;
    const isTied = options.every(
      ([name, value]) => this.#libc.setsockopt(socket, SOL_SOCKET, name, value, value.byteLength) === 0,
    );
    if (!isTied) closeSync(socket);
    return isTied ? socket : -1;
  }
}
