import { closeSync } from "node:fs";
import { constants } from "node:os";
import type { node } from "koffi";
import { answerFileCall, readMemory, type BrokeredFiles, type FileCall } from "./brokered-files.js";
import { attempt } from "./paths.js";
import { syscallName } from "./seccomp.js";
import { loadKoffi } from "./support.js";

const [AF_UNIX, AF_INET, SOCK_STREAM, NONBLOCK, CLOEXEC] = [1, 2, 1, 0o4000, 0o2000000];
const [SOL_SOCKET, SO_BINDTODEVICE, F_SETFL, SOCKADDR_BYTES] = [1, 25, 4, 16];
const [MSG_DONTWAIT, MSG_CMSG_CLOEXEC, POLLIN] = [0x40, 0x40000000, 1];
const [NOTIF_RECV, NOTIF_SEND, NOTIF_ADDFD] = [0xc0502100, 0xc0182101, 0x40182103];
const [ADDFD_AND_SEND, CONTINUE] = [2, 1];
/** In `struct seccomp_notif`. */
const [NOTIFICATION_BYTES, PID_AT, NUMBER_AT, ARGUMENTS_AT] = [80, 8, 16, 32];

type NativeFunction = (...args: unknown[]) => number;
type BrokerAnswer = ReturnType<typeof answerFileCall>;

/**
 * Makes, for one process, the few system calls that Landlock's rules are too coarse to allow. Seccomp passes them
 * here. The gateway acts on its own copy of the arguments, and a call that it leaves alone still meets those rules.
 */
export class Broker {
  /** For the launcher, which sends seccomp's listener over it. The caller closes it. */
  readonly launcherFd: number;
  /** Set before the process asks for a socket. */
  proxyPort = 0;
  readonly #koffi = loadKoffi();
  readonly #libc: Record<
    "socketpair" | "recvmsg" | "poll" | "ioctl" | "socket" | "setsockopt" | "connect" | "fcntl",
    NativeFunction
  >;
  /** The gateway's end of that pair, and then the listener. It is closed when its other side has gone. */
  #fd: number | undefined;
  #watch: node.PollHandle | undefined;

  constructor(private readonly files: BrokeredFiles) {
    const libc = this.#koffi.load("libc.so.6");
    this.#libc = {
      socketpair: libc.func("int socketpair(int, int, int, void *)"),
      recvmsg: libc.func("long recvmsg(int, void *, int)"),
      poll: libc.func("int poll(void *, long, int)"),
      ioctl: libc.func("int ioctl(int, unsigned long, void *)"),
      socket: libc.func("int socket(int, int, int)"),
      connect: libc.func("int connect(int, void *, int)"),
      fcntl: libc.func("int fcntl(int, int, long)"),
      setsockopt: libc.func("int setsockopt(int, int, int, void *, int)"),
    };
    const pair = new Int32Array(2);
    if (this.#libc.socketpair(AF_UNIX, SOCK_STREAM | CLOEXEC, 0, pair) < 0)
      throw new Error("no file descriptor is left");
    this.launcherFd = pair[1]!;
    this.#watchFor(pair[0], () => this.#watchFor(this.#receiveListener(), () => this.#answerNext()));
  }

  #watchFor(fd: number | undefined, whenReadable?: () => void): void {
    this.#watch?.close();
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = fd;
    this.#watch = fd === undefined ? undefined : this.#koffi.node.poll(fd, { readable: true }, whenReadable!);
    this.#watch?.unref();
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

  #answerNext(): void {
    const { poll, ioctl } = this.#libc;
    // Receiving blocks if nothing waits, as when the last process has gone.
    const polled = Int32Array.of(this.#fd!, POLLIN);
    poll(polled, 1, 0);
    const events = polled[1]! >> 16;
    if (!(events & POLLIN)) return events ? this.#watchFor(undefined) : undefined;
    const request = Buffer.alloc(NOTIFICATION_BYTES);
    if (ioctl(this.#fd, NOTIF_RECV, request) < 0) return;

    const name = syscallName(request.readInt32LE(NUMBER_AT));
    const args = [0, 1, 2, 3, 4].map((index) => request.readBigInt64LE(ARGUMENTS_AT + 8 * index));
    const answer = this.#answer(name, request.readUInt32LE(PID_AT), args);
    const reply = (...fields: number[]): Int32Array =>
      Int32Array.of(request.readInt32LE(0), request.readInt32LE(4), ...fields);
    if (typeof answer !== "object")
      return void ioctl(
        this.#fd,
        NOTIF_SEND,
        reply(0, 0, -(answer ?? 0), answer === undefined ? CONTINUE : 0),
      );
    if (ioctl(this.#fd, NOTIF_ADDFD, reply(ADDFD_AND_SEND, answer.fd, 0, answer.flags & CLOEXEC)) < 0)
      ioctl(this.#fd, NOTIF_SEND, reply(0, 0, -constants.errno.EMFILE, 0));
    closeSync(answer.fd);
  }

  /**
   * Landlock could hold a process to the proxy's port, but not to its address, so it denies every TCP connection.
   * Each socket that the process gets is connected to the proxy already. Being tied to the loopback device, it
   * cannot be turned into a listener for other machines.
   */
  #proxySocket(type: number): BrokerAnswer {
    const { socket, setsockopt, connect, fcntl } = this.#libc;
    const fd = socket(AF_INET, SOCK_STREAM | CLOEXEC | NONBLOCK, 0);
    if (fd < 0) return constants.errno.EMFILE;
    const address = Buffer.concat([this.#proxyAddress], SOCKADDR_BYTES);
    const isConnecting =
      setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, Buffer.from("lo\0"), 3) === 0 &&
      (connect(fd, address, SOCKADDR_BYTES) === 0 || this.#koffi.errno() === constants.errno.EINPROGRESS) &&
      fcntl(fd, F_SETFL, type & NONBLOCK) === 0;
    if (isConnecting) return { fd, flags: type };
    closeSync(fd);
    return constants.errno.EACCES;
  }

  /** The start of a `struct sockaddr_in`. */
  get #proxyAddress(): Buffer {
    return Buffer.of(AF_INET, 0, this.proxyPort >> 8, this.proxyPort & 0xff, 127, 0, 0, 1);
  }

  #answer(name: string | undefined, pid: number, args: bigint[]): BrokerAnswer {
    if (name === "socket") return this.#proxySocket(Number(BigInt.asIntN(32, args[1]!)));
    if (name !== "connect") return answerFileCall(this.files, name as FileCall, pid, args);
    const proxy = this.#proxyAddress;
    return attempt(() => readMemory(pid, args[1]!, proxy.length))?.equals(proxy) ? 0 : undefined;
  }
}
