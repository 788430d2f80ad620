import { randomBytes } from "node:crypto";
import type { Catalog } from "../catalog/catalog.js";
import type { Observer } from "../pipeline/layers/observe.js";
import { TOOLS } from "../protocol/mcp.js";
import type { Bus } from "../store/bus.js";
import type { Store } from "../store/store.js";
import type { Log } from "../telemetry/log.js";
import type { KnownSecrets } from "../telemetry/redact.js";
import { systemClock, within, type Clock } from "../util/clock.js";
import { UsageBatch } from "./batch.js";
import { UsageCounter } from "./counter.js";
import { noCounts } from "./counts.js";
import { UsageRecords } from "./records.js";
import { ALL, BLOCK_DAYS, dayOf, LISTED, toolRowOf, TOTAL } from "./tables.js";
import { UnsentBatches } from "./unsent.js";

export const FLUSH_EVERY_MS = 60_000;
const LAST_FLUSH_MS = 1000;
const FLUSH = "usage-flush";

interface UsageRecorderOptions {
  readonly store: Store;
  readonly bus: Bus;
  readonly clock: Clock;
  readonly log: Log;
  readonly secrets: KnownSecrets;
  readonly dataDir: string;
  readonly catalog: () => Catalog;
}

/** Counts calls in memory, and adds the counts to the store in the background. */
export class UsageRecorder {
  readonly records: UsageRecords;
  readonly #unsent: UnsentBatches;
  /** These are no longer added to, as the store may have part of the first. */
  readonly #queue: UsageBatch[];
  #open = new UsageBatch(randomBytes(6).toString("hex"), 1);
  #counter: UsageCounter;
  /** The counter and the lists whose presence today is in a batch already. */
  #noted = new WeakSet<object>();
  #running: Promise<boolean> = Promise.resolve(true);
  #waiting: Promise<boolean> | undefined;
  #isFailing = false;

  constructor(private readonly options: UsageRecorderOptions) {
    const { store, bus, clock, log, dataDir } = options;
    this.records = new UsageRecords(store, clock);
    this.#unsent = new UnsentBatches(dataDir, log);
    this.#queue = this.#unsent.load();
    this.#counter = new UsageCounter(dayOf(clock.now()));
    bus.on(FLUSH, () => this.#flush());
    this.#flushLater();
  }

  readonly observer: Observer = (call, outcome, startedAt, endedAt) => {
    this.#turnTo(dayOf(endedAt));
    this.#counter.count(call, outcome, endedAt - startedAt);
  };

  /** Has every replica write what it has counted. Says whether this one could. */
  async flushEverywhere(): Promise<boolean> {
    const [isWritten] = await Promise.all([this.#flush(), this.options.bus.inform(FLUSH, {})]);
    return isWritten;
  }

  async close(): Promise<void> {
    await within(systemClock, LAST_FLUSH_MS, this.#flush());
    this.#counter.moveTo(this.#open, this.options.secrets.redact);
    for (const batch of [...this.#queue, this.#open]) if (batch.records.size > 0) this.#unsent.save(batch);
  }

  #flushLater(): void {
    this.options.clock.after(FLUSH_EVERY_MS, () => {
      this.#flushLater();
      void this.#flush();
    });
  }

  #turnTo(day: number): void {
    if (day === this.#counter.day) return;
    this.#collect();
    this.#counter = new UsageCounter(day);
    this.#noted = new WeakSet();
  }

  /** Moves the counts to the open batch, and notes that this day was counted, and for which tools. */
  #collect(): void {
    const { catalog, secrets } = this.options;
    const { day } = this.#counter;
    this.#counter.moveTo(this.#open, secrets.redact);
    if (!this.#noted.has(this.#counter)) this.#open.add(TOTAL, day, ALL, noCounts());
    this.#noted.add(this.#counter);
    for (const serverCatalog of catalog().serverCatalogs) {
      const list = serverCatalog.list(TOOLS).base;
      if (!list || this.#noted.has(list)) continue;
      this.#noted.add(list);
      for (const { name } of list.entries)
        this.#open.add(LISTED, day, toolRowOf(serverCatalog.name, name), 1 << (day % BLOCK_DAYS));
    }
  }

  /** One runs at a time, and all who ask meanwhile share the next. */
  #flush(): Promise<boolean> {
    return (this.#waiting ??= this.#running.then(() => {
      this.#waiting = undefined;
      return (this.#running = this.#write());
    }));
  }

  async #write(): Promise<boolean> {
    const { clock, log } = this.options;
    try {
      this.#turnTo(dayOf(clock.now()));
      this.#collect();
      // While the store is away, all that is counted gathers in the one open batch.
      await this.#sendQueue();
      if (this.#open.records.size > 0) {
        this.#queue.push(this.#open);
        this.#open = new UsageBatch(this.#open.writer, this.#open.serial + 1);
        await this.#sendQueue();
      }
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) log.warn("usage could not be stored, and is kept until it can be", { error });
      this.#isFailing = true;
    }
    return !this.#isFailing;
  }

  async #sendQueue(): Promise<void> {
    for (let batch; (batch = this.#queue[0]);) {
      await this.records.add(batch);
      this.#queue.shift();
      if (batch.writer !== this.#open.writer) this.#unsent.remove(batch);
    }
  }
}
