import { setImmediate as nextTurn } from "node:timers/promises";
import { StoreUnavailable, type Store } from "../store/store.js";
import type { Clock } from "../util/clock.js";
import type { UsageBatch } from "./batch.js";
import { expiryOfRecord, mergeRow, tableOfRecord } from "./tables.js";

/** How many processes a record remembers. A batch that is sent again after this many others' would count twice. */
const MAX_WRITERS = 100;
const MAX_TRIES = 20;
/** Calls are served between one such run of records and the next. */
const READ_AT_ONCE = 64;
const WRITTEN_AT_ONCE = 32;

interface UsageRecord<Value> {
  /** The last batch that each writer added, the latest writer last. */
  readonly writers: [writer: string, serial: number][];
  readonly rows: [name: string, value: Value][];
}

/** The usage records in the store. */
export class UsageRecords {
  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
  ) {}

  /** Each record leaves the batch once the store has it, so after a failure the rest can be sent again. */
  async add(batch: UsageBatch): Promise<void> {
    const keys = [...batch.records.keys()];
    for (let at = 0; at < keys.length; at += WRITTEN_AT_ONCE) {
      const writes = keys.slice(at, at + WRITTEN_AT_ONCE).map((key) => this.#addTo(key, batch));
      for (const write of await Promise.allSettled(writes))
        if (write.status === "rejected") throw write.reason;
    }
  }

  /** Visits the rows of each record that exists, with the index of its key. */
  async read<Value>(
    keys: readonly string[],
    visit: (rows: [name: string, value: Value][], index: number) => void,
  ): Promise<void> {
    for (let at = 0; at < keys.length; at += READ_AT_ONCE) {
      await nextTurn();
      const texts = await Promise.all(keys.slice(at, at + READ_AT_ONCE).map((key) => this.store.get(key)));
      for (const [index, text] of texts.entries())
        if (text !== undefined) visit((JSON.parse(text) as UsageRecord<Value>).rows, at + index);
    }
  }

  async #addTo(key: string, batch: UsageBatch): Promise<void> {
    const ttlMs = expiryOfRecord(key) - this.clock.now();
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const old = await this.store.get(key);
      const text = ttlMs > 0 ? withBatch(old, key, batch) : undefined;
      const isDone =
        text === undefined ||
        (await (old === undefined
          ? this.store.create(key, text, ttlMs)
          : this.store.replace(key, old, text)));
      if (isDone) return void batch.records.delete(key);
    }
    throw new StoreUnavailable("other replicas keep changing a usage record");
  }
}

/** `undefined` if the record has it already, as when the store's answer to an earlier try was lost. */
function withBatch(
  old: string | undefined,
  key: string,
  { writer, serial, records }: UsageBatch,
): string | undefined {
  const record = old === undefined ? { writers: [], rows: [] } : (JSON.parse(old) as UsageRecord<unknown>);
  if (record.writers.some(([id, last]) => id === writer && last >= serial)) return undefined;
  const table = tableOfRecord(key);
  const rows = new Map(record.rows);
  for (const [name, value] of records.get(key)!) mergeRow(table, rows, name, value);
  const writers = [...record.writers.filter(([id]) => id !== writer), [writer, serial]].slice(-MAX_WRITERS);
  return JSON.stringify({ writers, rows: [...rows] });
}
