import type { Readable } from "node:stream";
import { readInTurns } from "../net/read-in-turns.js";
import { failure, type Failure } from "../protocol/outcome.js";
import type { Clock, Timer } from "../util/clock.js";
import { Reservation, type ByteQuota } from "./byte-quota.js";

/** Up to this size a message costs no more than its connection's own buffers, so it is not counted. */
export const UNCOUNTED_BYTES = 64 * 1024;

/** Must discard the unfinished message, which has waited too long for room. */
type Drop = (reason: Failure) => void;

/** Finds the messages in a stream. */
interface Splitter {
  /** The bytes that it keeps of an unfinished one. */
  readonly held: number;
  take(chunk: Buffer): Buffer | undefined;
}

/**
 * Counts one upstream's unfinished messages against a quota, and pauses their streams while it has no room.
 * Hosts have a quota of their own, so that a flood from an upstream sheds nobody's requests.
 */
export class Backpressure {
  /** The oldest first. */
  readonly #messages = new Map<Readable, { readonly reservation: Reservation; readonly end: () => void }>();
  readonly #paused = new Map<Readable, Drop>();
  readonly #holder: string;
  #timeout: Timer | undefined;
  #wholeMessages = 0;

  constructor(
    private readonly quota: ByteQuota,
    private readonly clock: Clock,
    server: string,
    private readonly timeoutMs: number,
  ) {
    this.#holder = `server ${server}`;
  }

  /** Feeds a stream to `splitter`, only as fast as there is room for its unfinished message. */
  read(stream: Readable, splitter: Splitter, drop: Drop): void {
    readInTurns(stream, (chunk) => {
      if (this.defers(stream, chunk, drop)) return undefined;
      const rest = splitter.take(chunk);
      this.hold(stream, splitter.held);
      return rest;
    });
  }

  /** Says whether the chunk was put back, to come again when there may be room. */
  defers(stream: Readable, chunk: Buffer, drop: Drop): boolean {
    if (this.#mayGrow(stream, chunk.length) || stream.destroyed) return false;
    stream.pause().unshift(chunk);
    this.#paused.set(stream, drop);
    this.#wait();
    return true;
  }

  /** Sets the length of the stream's unfinished message. A shorter one is the next message. */
  hold(stream: Readable, length: number): void {
    const message = this.#messages.get(stream);
    if (message && length < message.reservation.size) message.end();
    if (length <= UNCOUNTED_BYTES || stream.destroyed) return;
    (this.#messages.get(stream)?.reservation ?? this.#reserve(stream)).resize(length);
  }

  /** Goes on counting a whole message for as long as `work` on it lasts. */
  holdUntil(length: number, work: Promise<unknown>): void {
    const reservation = new Reservation(this.quota, this.#holder);
    const end = (): void => {
      reservation.release();
      this.#wholeMessages--;
      this.#wakeAll();
    };
    reservation.resize(length);
    this.#wholeMessages++;
    work.then(end, end);
  }

  /** Unless room is about to be freed, the oldest message may, or all might wait for each other. */
  #mayGrow(stream: Readable, amount: number): boolean {
    if (!this.#messages.has(stream) || this.quota.hasRoom(this.#holder, amount)) return true;
    return this.#wholeMessages === 0 && this.#messages.keys().next().value === stream;
  }

  #reserve(stream: Readable): Reservation {
    const reservation = new Reservation(this.quota, this.#holder);
    const end = (): void => {
      this.#release(stream);
      this.#wakeAll();
    };
    stream.on("close", end);
    this.#messages.set(stream, { reservation, end });
    return reservation;
  }

  #release(stream: Readable): void {
    const message = this.#messages.get(stream);
    if (!message) return;
    stream.off("close", message.end);
    message.reservation.release();
    this.#messages.delete(stream);
    this.#paused.delete(stream);
  }

  #wait(): void {
    this.quota.waiters.add(this.#resume);
    // Half, so that calls fail with their cause before they time out.
    this.#timeout ??= this.clock.after(this.timeoutMs / 2, () => this.#dropPaused());
  }

  #wakeAll(): void {
    this.#timeout?.cancel();
    this.#timeout = undefined;
    for (const resume of this.quota.waiters) resume();
  }

  readonly #resume = (): void => {
    for (const stream of this.#paused.keys()) {
      if (!this.#mayGrow(stream, UNCOUNTED_BYTES)) continue;
      this.#paused.delete(stream);
      stream.resume();
    }
    if (this.#paused.size > 0) this.#wait();
    else this.quota.waiters.delete(this.#resume);
  };

  /** No message has ended for long. All that wait are dropped, as freeing one's room would only let the next stall. */
  #dropPaused(): void {
    const { setting, limit } = this.quota;
    const reason = `its unfinished replies have filled their share of limits.${setting} (${limit})`;
    for (const [stream, drop] of this.#paused) {
      this.#release(stream);
      drop(failure("busy", reason, { sent: true }));
      stream.resume();
    }
    this.#wakeAll();
  }
}
