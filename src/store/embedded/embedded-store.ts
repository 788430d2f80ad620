import type { Clock, Timer } from "../../util/clock.js";
import type { Pieces } from "../../json/pieces.js";
import type { Log } from "../../telemetry/log.js";
import { ChannelListeners, type ChannelListener } from "../listeners.js";
import { StoreUnavailable, type Quota, type Store, type StoreEntry } from "../store.js";
import { Table } from "./table.js";
import { LRUCache } from "lru-cache";

const SWEEP_EVERY_MS = 60_000;
const SWEEP_BATCH = 1_000;
const PROBE_EVERY_MS = 2_000;
const PROBE_KEY = "probe";
/** A small write may fit in pages that the file has spare, on a disk that is still full. */
const MIN_PROBE_BYTES = 256 * 1024;

/** One node's store. Processes that share the folder share entries and leases, but not counts or messages. */
export class EmbeddedStore implements Store {
  readonly isShared = false;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #table: Table;
  readonly #windows: RateWindows;
  readonly #listeners: ChannelListeners;
  readonly #watchers: ((isAvailable: boolean) => void)[] = [];
  #sweeper: Timer;
  /** Set from a failed write until a probe as large as any that failed has been written. */
  #outage: { probe: Timer; bytes: number } | undefined;
  #closing: Promise<void> | undefined;

  constructor(dataDir: string, clock: Clock, log: Log) {
    this.#clock = clock;
    this.#log = log;
    this.#table = new Table(dataDir, clock);
    this.#windows = new RateWindows(clock);
    this.#listeners = new ChannelListeners(log);
    this.#sweeper = clock.after(SWEEP_EVERY_MS, () => void this.#sweep());
  }

  get isWritable(): boolean {
    return this.#outage === undefined;
  }

  get(key: string): Promise<string | undefined> {
    return this.#attempt(() => this.#table.read(() => this.#table.get(key)));
  }

  entries(prefix: string): Promise<[string, string][]> {
    return this.#attempt(() => this.#table.read(() => this.#table.entries(prefix)));
  }

  set(key: string, value: string, ttlMs?: number): Promise<void> {
    return this.#write(() => this.#table.put(key, value, ttlMs), value.length);
  }

  setWithin(quota: Quota, key: string, value: string, ttlMs: number): Promise<void> {
    return this.#write(() => this.#table.putWithin(quota, key, value, ttlMs), value.length);
  }

  delete(key: string): Promise<void> {
    return this.#write(() => this.#table.remove(key));
  }

  take(key: string): Promise<string | undefined> {
    return this.#write(() => {
      const value = this.#table.get(key);
      this.#table.remove(key);
      return value;
    });
  }

  create(key: string, value: string, ttlMs: number): Promise<boolean> {
    return this.#write(() => {
      const isFree = this.#table.get(key) === undefined;
      if (isFree) this.#table.put(key, value, ttlMs);
      return isFree;
    }, value.length);
  }

  replace(key: string, expected: string, value: string): Promise<boolean> {
    return this.#write(() => this.#table.replace(key, expected, value), value.length);
  }

  snapshot(except: readonly string[]): Promise<StoreEntry[]> {
    return this.#attempt(() => this.#table.read(() => this.#table.snapshot(except)));
  }

  lease(key: string, holder: string, ttlMs: number): Promise<string> {
    return this.#write(() => {
      const owner = this.#table.get(key) ?? holder;
      if (owner === holder) this.#table.put(key, holder, ttlMs, true);
      return owner;
    });
  }

  release(key: string, holder: string): Promise<void> {
    return this.#write(() => {
      if (this.#table.get(key) === holder) this.#table.remove(key);
    });
  }

  count(key: string, limit: number, windowMs: number): number {
    return this.#windows.count(key, limit, windowMs);
  }

  publish(channel: string, message: Pieces): Promise<number> {
    return this.#attempt(() => {
      // As over a network, a listener never runs inside the publisher's own call.
      queueMicrotask(() => void this.#listeners.deliver(channel, message));
      return this.#listeners.has(channel) ? 1 : 0;
    });
  }

  subscribe(channel: string, listener: ChannelListener): Promise<void> {
    return this.#attempt(() => this.#listeners.add(channel, listener));
  }

  onAvailability(listener: (isAvailable: boolean) => void): void {
    this.#watchers.push(listener);
  }

  close(): Promise<void> {
    this.#sweeper.cancel();
    this.#outage?.probe.cancel();
    return (this.#closing ??= this.#table.close());
  }

  async #sweep(): Promise<void> {
    this.#sweeper = this.#clock.after(SWEEP_EVERY_MS, () => void this.#sweep());
    try {
      let removed = SWEEP_BATCH;
      while (removed === SWEEP_BATCH && !this.#closing) {
        removed = await this.#write(() => this.#table.removeExpired(SWEEP_BATCH));
      }
    } catch (error) {
      this.#log.warn("Could not remove expired entries from the store", { error });
    }
  }

  #write<T>(work: () => T, bytes = 0): Promise<T> {
    return this.#attempt(async () => {
      try {
        return await this.#table.write(work);
      } catch (error) {
        this.#writeFailed(error as Error, bytes);
        throw error;
      }
    });
  }

  #writeFailed(error: Error & { commitError?: Promise<never> }, bytes: number): void {
    // lmdb gives the reason for a failed commit as a second rejected promise, which would end the process.
    const reason = error.commitError?.catch((cause: Error) => cause) ?? Promise.resolve(error);
    if (this.#outage) this.#outage.bytes = Math.max(this.#outage.bytes, bytes);
    if (this.#outage || this.#closing) return;
    this.#outage = { probe: this.#probeLater(), bytes: Math.max(MIN_PROBE_BYTES, bytes) };
    void reason.then(({ message: problem }) =>
      this.#log.error("The store is unavailable, as it cannot be written. Is its disk full?", { problem }),
    );
    for (const watcher of this.#watchers) watcher(false);
  }

  #probeLater(): Timer {
    return this.#clock.after(PROBE_EVERY_MS, () => void this.#probe());
  }

  async #probe(): Promise<void> {
    const outage = this.#outage!;
    try {
      await this.set(PROBE_KEY, "x".repeat(outage.bytes), PROBE_EVERY_MS);
      await this.delete(PROBE_KEY);
    } catch {
      if (!this.#closing) outage.probe = this.#probeLater();
      return;
    }
    this.#outage = undefined;
    this.#log.info("The store can be written again");
    for (const watcher of this.#watchers) watcher(true);
  }

  async #attempt<T>(work: () => T | Promise<T>): Promise<T> {
    if (this.#closing) throw new StoreUnavailable("the store is closed");
    try {
      return await work();
    } catch (cause) {
      throw new StoreUnavailable(`the store failed: ${(cause as Error).message}`, { cause });
    }
  }
}

const MAX_BYTES = 16 * 1024 * 1024;
const BYTES_PER_WINDOW = 128;

/** Fixed windows in memory. When they fill it, the one unused for longest is forgotten. */
class RateWindows {
  readonly #clock: Clock;
  readonly #windows = new LRUCache<string, { uses: number; endsAt: number }>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_window, key) => BYTES_PER_WINDOW + key.length,
  });

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  count(key: string, limit: number, windowMs: number): number {
    const now = this.#clock.monotonic();
    let window = this.#windows.get(key);
    if (!window || window.endsAt <= now) {
      window = { uses: 0, endsAt: now + windowMs };
      this.#windows.set(key, window);
    }
    return ++window.uses <= limit ? 0 : window.endsAt - now;
  }
}
