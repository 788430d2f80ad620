import { EventEmitter, once } from "node:events";
import { connect, type Socket } from "node:net";
import { ACKNOWLEDGED } from "../../test/kit/messages.js";
import { LIST_CHANGED } from "../protocol.js";
import { GRACE_MS } from "./generate.js";
import type { Host } from "./host.js";

/** Fewer than a listening socket's backlog. */
const OPENED_AT_ONCE = 250;

/** Hosts that each hold a notification stream open. */
export class Audience {
  readonly #sockets: Socket[] = [];
  readonly #progress = new EventEmitter();
  #awaited = ACKNOWLEDGED;
  #missing = new Set<Socket>();
  #lastText = "";

  async grow(host: Host, port: number, count: number): Promise<void> {
    for (let left = count; left > 0; left -= OPENED_AT_ONCE) {
      const batch = Array.from({ length: Math.min(left, OPENED_AT_ONCE) }, () => this.#open(host, port));
      await this.#allHear(batch, ACKNOWLEDGED);
    }
  }

  /** The milliseconds from `change` until every stream has had the news. */
  async time(change: () => void): Promise<number> {
    const heard = this.#allHear(this.#sockets, LIST_CHANGED);
    const startedAt = performance.now();
    change();
    await heard;
    return performance.now() - startedAt;
  }

  close(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  async #allHear(sockets: readonly Socket[], method: string): Promise<void> {
    this.#awaited = method;
    this.#missing = new Set(sockets);
    await once(this.#progress, "all", { signal: AbortSignal.timeout(GRACE_MS) }).catch((cause: Error) => {
      throw new Error(
        `${this.#missing.size} streams did not get ${method} (${cause.message}). Last heard: ${this.#lastText}`,
        { cause },
      );
    });
  }

  #open(host: Host, port: number): Socket {
    const socket = connect(port, "127.0.0.1").setEncoding("latin1");
    let tail = "";
    socket.on("error", (error) => (this.#lastText = error.message));
    socket.on("data", (text: string) => {
      this.#lastText = tail + text;
      const isHeard = this.#lastText.includes(this.#awaited);
      tail = isHeard ? "" : this.#lastText.slice(-ACKNOWLEDGED.length);
      if (isHeard && this.#missing.delete(socket) && this.#missing.size === 0) this.#progress.emit("all");
    });
    socket.write(host.listen().join(""));
    this.#sockets.push(socket);
    return socket;
  }
}
