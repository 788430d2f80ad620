import { mergeRow, recordKeyOf, shardOf, startOfSpan, type UsageTable } from "./tables.js";

/** What is to be added to the store, by record. A record takes each batch once, however often it is sent. */
export class UsageBatch {
  constructor(
    /** Names the process that counted it. */
    readonly writer: string,
    /** A writer's batches are sent in this order. */
    readonly serial: number,
    readonly records = new Map<string, Map<string, unknown>>(),
  ) {}

  static parse(text: string): UsageBatch {
    const [writer, serial, records] = JSON.parse(text) as [string, number, [string, [string, unknown][]][]];
    return new UsageBatch(writer, serial, new Map(records.map(([key, rows]) => [key, new Map(rows)])));
  }

  add<Value>(table: UsageTable<Value>, day: number, name: string, value: Value): void {
    const shard = shardOf(table, name);
    for (const span of table.spans) {
      const key = recordKeyOf(table, span, startOfSpan(day, span), shard);
      let rows = this.records.get(key);
      if (!rows) this.records.set(key, (rows = new Map()));
      mergeRow(table, rows as Map<string, Value>, name, value);
    }
  }

  toJSON(): unknown {
    return [this.writer, this.serial, Array.from(this.records, ([key, rows]) => [key, [...rows]])];
  }
}
