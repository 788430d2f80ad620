import type { Bus } from "../../store/bus.js";
import type { Store } from "../../store/store.js";
import type { Log } from "../../telemetry/log.js";
import type { Clock } from "../../util/clock.js";
import { RECHECK_MS } from "./people.js";

const PREFIX = "revoked:";
const TOPIC = "revoked";
/** Nothing is admitted from memory for longer than `RECHECK_MS`. The rest allows for replicas' clocks. */
const KEPT_MS = 2 * RECHECK_MS;

export interface RevocationsOptions {
  readonly store: Store;
  readonly bus: Bus;
  readonly clock: Clock;
  readonly log: Log;
  /** Called on every replica when a sign-in has ended, so that its streams can be closed. */
  readonly onRevoked: () => void;
}

/** The sign-ins that ended lately. Every replica holds them all in memory, so that a call needs no store. */
export class Revocations {
  /** When each can be forgotten, on the monotonic clock, earliest first. */
  readonly #ids = new Map<string, number>();
  #loading: Promise<boolean> | undefined;

  constructor(private readonly options: RevocationsOptions) {
    options.bus.on(TOPIC, (ids) => this.#note(ids.decode() as string[]));
    // Messages may have been missed.
    options.store.onAvailability((isAvailable) => {
      if (isAvailable && this.#loading) void this.#load();
    });
  }

  has(id: string): boolean {
    return this.#ids.has(id);
  }

  /** Whether `has` can be believed. The stored ones are read the first time, and until that has worked. */
  async isLoaded(): Promise<boolean> {
    if (await (this.#loading ??= this.#load())) return true;
    this.#loading = undefined;
    return false;
  }

  /** Settles once they are stored, and the other replicas know. */
  async add(ids: readonly string[]): Promise<void> {
    const { store, bus } = this.options;
    if (ids.length === 0) return;
    this.#note(ids);
    // A store that is full still carries messages.
    await Promise.all([bus.inform(TOPIC, ids), ...ids.map((id) => store.set(PREFIX + id, "1", KEPT_MS))]);
  }

  async #load(): Promise<boolean> {
    try {
      const entries = await this.options.store.entries(PREFIX);
      this.#note(entries.map(([key]) => key.slice(PREFIX.length)));
      return true;
    } catch (error) {
      this.options.log.warn("Could not read which sign-ins have ended", { error });
      return false;
    }
  }

  #note(ids: readonly string[]): void {
    const now = this.options.clock.monotonic();
    for (const [id, until] of this.#ids) {
      if (until > now) break;
      this.#ids.delete(id);
    }
    const added = ids.filter((id) => !this.#ids.has(id));
    for (const id of added) this.#ids.set(id, now + KEPT_MS);
    if (added.length > 0) this.options.onRevoked();
  }
}
