import { closeSync } from "node:fs";
import { constants } from "node:os";
import type { node } from "koffi";
import type { BrokerAnswer, BrokeredCall } from "./brokered-call.js";
import { answerFileCall, type BrokeredFiles } from "./brokered-files.js";
import { answerSignal } from "./brokered-signals.js";
import { answerSocketCall } from "./brokered-sockets.js";
import { errnoOf, libc } from "./libc.js";
import { SIGNAL_CALLS, syscallName } from "./seccomp.js";
import { loadKoffi } from "./support.js";

const [AF_UNIX, SOCK_STREAM, CLOEXEC] = [1, 1, 0o2000000];
const [MSG_DONTWAIT, MSG_CMSG_CLOEXEC, POLLIN] = [0x40, 0x40000000, 1];
const [NOTIF_RECV, NOTIF_SEND, NOTIF_ADDFD] = [0xc0502100, 0xc0182101, 0x40182103];
const [ADDFD_IN_PLACE, ADDFD_AND_SEND, CONTINUE] = [1, 2, 1];
/** In `struct seccomp_notif`. */
const [NOTIFICATION_BYTES, PID_AT, NUMBER_AT, ARGUMENTS_AT] = [80, 8, 16, 32];

/**
 * Makes, for one process, the few system calls that Landlock's rules are too coarse to allow. Seccomp passes them
 * here. The gateway acts on its own copy of the arguments, and a call that it leaves alone still meets those rules.
 */
export class Broker {
  /** For the launcher, which sends seccomp's listener over it. The caller closes it. */
  readonly launcherFd: number;
  /** Set before the process asks for a socket. */
  proxyPort: number | undefined;
  readonly #koffi = loadKoffi();
  /** The gateway's end of that pair, and then the listener. It is closed when its other side has gone. */
  #fd: number | undefined;
  #watch: node.PollHandle | undefined;

  constructor(private readonly allowed: BrokeredFiles & { readonly abi: number; readonly tag: number }) {
    const pair = new Int32Array(2);
    if (libc().socketpair(AF_UNIX, SOCK_STREAM | CLOEXEC, 0, pair) < 0)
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
    const received = libc().recvmsg(this.#fd, memory, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    return received > 0 && memory[10] !== 0n ? Number(BigInt.asIntN(32, memory[12]!)) : undefined;
  }

  #answerNext(): void {
    const { poll, ioctl } = libc();
    // Receiving blocks if nothing waits, as when the last process has gone.
    const polled = Int32Array.of(this.#fd!, POLLIN);
    poll(polled, 1, 0);
    const events = polled[1]! >> 16;
    if (!(events & POLLIN)) return events ? this.#watchFor(undefined) : undefined;
    const request = Buffer.alloc(NOTIFICATION_BYTES);
    if (ioctl(this.#fd, NOTIF_RECV, request) < 0) return;

    const argument = (index: number): bigint => request.readBigInt64LE(ARGUMENTS_AT + 8 * index);
    const answer = this.#answer({
      name: syscallName(request.readInt32LE(NUMBER_AT)),
      pid: request.readUInt32LE(PID_AT),
      args: [argument(0), argument(1), argument(2), argument(3), argument(4)],
    });
    const reply = (command: number, ...fields: number[]): number =>
      ioctl(this.#fd, command, Int32Array.of(request.readInt32LE(0), request.readInt32LE(4), ...fields));
    if (typeof answer !== "object")
      return void reply(NOTIF_SEND, 0, 0, -(answer ?? 0), answer === undefined ? CONTINUE : 0);
    const { fd, flags, replaces } = answer;
    const how = replaces === undefined ? ADDFD_AND_SEND : ADDFD_IN_PLACE;
    if (reply(NOTIF_ADDFD, how, fd, replaces ?? 0, flags & CLOEXEC) < 0)
      reply(NOTIF_SEND, 0, 0, -constants.errno.EMFILE, 0);
    else if (how === ADDFD_IN_PLACE) reply(NOTIF_SEND, 0, 0, 0, 0);
    closeSync(fd);
  }

  #answer(call: BrokeredCall): BrokerAnswer {
    const { allowed, proxyPort } = this;
    try {
      if (SIGNAL_CALLS.some((name) => name === call.name)) return answerSignal(allowed.tag, call);
      if (["socket", "connect", "bind"].includes(call.name))
        return answerSocketCall({ ...allowed, proxyPort }, call);
      return answerFileCall(allowed, call);
    } catch (error) {
      return errnoOf(error);
    }
  }
}
