import { LRUCache } from "lru-cache";
import type { Clock, Timer } from "../util/clock.js";
import { HELLO, type Bus } from "../store/bus.js";

/** A host that has lost its stream is probably about to open another. */
const GRACE_MS = 60_000;
const REPORT_MS = 20_000;
const MAX_REMEMBERED = 200_000;
const STREAMS = "open-streams";
const ENDED = "ended-session";

/** A host's session, as this replica holds it. */
export interface HeldSession {
  /** Whether it has a request running or a stream open here. */
  readonly isBusy: boolean;
}

/** Which host sessions are open: they have a call running or hold a stream, or did hold one a minute ago. */
export class OpenSessions {
  readonly #held = new Map<string, HeldSession>();
  /** Those with a stream on this replica, which the other replicas are told of again and again. */
  readonly #streaming = new Set<string>();
  readonly #openUntil = new LRUCache<string, number>({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });
  #reporter: Timer | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly clock: Clock,
  ) {
    bus.on(STREAMS, (ids) => {
      for (const id of ids.decode() as string[])
        this.#openUntil.set(id, clock.monotonic() + REPORT_MS + GRACE_MS);
    });
    bus.on(ENDED, (id) => this.#forget(id.string!));
    bus.on(HELLO, () => this.#report());
  }

  isOpen(id: string): boolean {
    return (
      (this.#held.get(id)?.isBusy ?? false) || (this.#openUntil.get(id) ?? -Infinity) > this.clock.monotonic()
    );
  }

  hold(id: string, session: HeldSession): void {
    this.#held.set(id, session);
  }

  /** It can still be built again from its id. */
  release(id: string): void {
    this.#held.delete(id);
  }

  streamOpened(id: string): void {
    this.#streaming.add(id);
    if (!this.bus.hasOthers) return;
    this.bus.broadcast(STREAMS, [id]);
    this.#reporter ??= this.clock.after(REPORT_MS, () => this.#report());
  }

  /** Its last stream here has closed. */
  streamClosed(id: string): void {
    if (this.#streaming.delete(id)) this.#openUntil.set(id, this.clock.monotonic() + GRACE_MS);
  }

  /** The host has ended it for good. */
  ended(id: string): void {
    this.#forget(id);
    this.bus.broadcast(ENDED, id);
  }

  #forget(id: string): void {
    this.#streaming.delete(id);
    this.#openUntil.delete(id);
  }

  #report(): void {
    this.#reporter?.cancel();
    this.#reporter = undefined;
    if (this.#streaming.size === 0) return;
    this.bus.broadcast(STREAMS, [...this.#streaming]);
    this.#reporter = this.clock.after(REPORT_MS, () => this.#report());
  }
}
