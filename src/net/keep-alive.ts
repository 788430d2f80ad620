import type { Socket } from "node:net";
import { systemClock } from "../util/clock.js";

/** Many servers close a connection after 5 idle seconds, and a request sent at that moment is lost. */
export const IDLE_MS = 4000;
/** How much sooner than the server an idle connection is given up. */
export const IDLE_MARGIN_MS = 1000;
/** A server that closes a connection sooner is restarting, and says nothing of its idle time. */
const SHORTEST_IDLE_TIME_MS = 200;

/** What has been learnt of how long one origin keeps its connections. */
export class KeepAlive {
  /** Grows when a socket turns out stale. All that were open then are likely to have gone with it. */
  generation = 0;
  #idleTimeMs = IDLE_MS + IDLE_MARGIN_MS;

  get limitMs(): number {
    return Math.max(this.#idleTimeMs - IDLE_MARGIN_MS, this.#idleTimeMs / 2);
  }

  closedAfter(idleMs: number): void {
    if (idleMs >= SHORTEST_IDLE_TIME_MS) this.#idleTimeMs = Math.min(this.#idleTimeMs, idleMs);
  }

  /** Corrects what was learnt from a close that had another cause. */
  openAfter(idleMs: number): void {
    this.#idleTimeMs = Math.max(this.#idleTimeMs, idleMs);
  }
}

/** One socket's uses. It ages by the system's clock, as it does at the server. */
export class PooledSocket {
  readonly #generation: number;
  /** Absent until it has carried a whole response. */
  #freedAt: number | undefined;
  #idleMs = 0;
  #bytesRead = 0;
  #isIdle = false;

  constructor(
    readonly socket: Socket,
    private readonly keepAlive: KeepAlive,
  ) {
    this.#generation = keepAlive.generation;
    const closedByServer = (): void => {
      if (this.#isIdle) keepAlive.closedAfter(systemClock.monotonic() - this.#freedAt!);
    };
    socket.on("end", closedByServer);
    socket.on("error", ({ code }: NodeJS.ErrnoException) => code === "ECONNRESET" && closedByServer());
  }

  /** Closes it, unless it can be trusted with another request. */
  closeIfDoubtful(): void {
    if (!this.#isIdle || this.socket.destroyed) return;
    const { keepAlive } = this;
    this.#idleMs = systemClock.monotonic() - this.#freedAt!;
    if (this.#idleMs < keepAlive.limitMs && this.#generation === keepAlive.generation) return;
    keepAlive.openAfter(this.#idleMs);
    this.socket.destroy();
  }

  use(): void {
    this.#isIdle = false;
  }

  free(): void {
    this.#isIdle = true;
    this.#freedAt = systemClock.monotonic();
    this.#bytesRead = this.socket.bytesRead;
  }

  /**
   * Its request has failed. If it was used before, and closed with no byte of a reply, it was stale:
   * then this gives a number that it shares with the sockets that were open with it.
   */
  noteFailure(): number | undefined {
    const { keepAlive, socket } = this;
    const isClosed = socket.destroyed || socket.readableEnded;
    if (this.#freedAt === undefined || !isClosed || socket.bytesRead > this.#bytesRead) return undefined;
    this.#freedAt = undefined;
    this.#isIdle = false;
    if (this.#generation === keepAlive.generation) keepAlive.generation++;
    keepAlive.closedAfter(this.#idleMs);
    return keepAlive.generation;
  }
}
