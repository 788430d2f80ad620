// How usage is laid out in the store. A record holds one shard of one table, for one span of days.
import { DAY_MS } from "../util/clock.js";
import { fingerprint } from "../util/fingerprint.js";
import type { UsageDimension } from "./contract.js";
import { addCounts, type Counts } from "./counts.js";

export const KEPT_DAYS = 400;
/** Counts are also summed in blocks of this many days, so that any period takes under 60 spans to read. */
export const BLOCK_DAYS = 20;
/** The row for the names that a record has no room for. */
export const OTHER = "(other)";
const MAX_TOOLS = 20_000;
export const MAX_NAME_LENGTH = 256;

export interface UsageTable<Value> {
  readonly name: string;
  /** Each fact is added to one record for each of these lengths in days. */
  readonly spans: readonly number[];
  /** Several keep each record small, and let one name be followed through a year without reading the rest. */
  readonly shards: number;
  /** For each record. */
  readonly maxRows: number;
  /** It may change `sum`. */
  merge(sum: Value, more: Value): Value;
}

function countsBy(name: string, shards: number, maxNames: number): UsageTable<Counts> {
  return { name, spans: [1, BLOCK_DAYS], shards, maxRows: maxNames / shards, merge: addCounts };
}

export const COUNTS: Readonly<Record<UsageDimension, UsageTable<Counts>>> = {
  caller: countsBy("caller", 4, 10_000),
  group: countsBy("group", 2, 4000),
  server: countsBy("server", 2, 4000),
  tool: countsBy("tool", 16, MAX_TOOLS),
  host: countsBy("host", 2, 2000),
};

/** It has the one row `ALL`, on every day that was counted. */
export const TOTAL: UsageTable<Counts> = { ...countsBy("total", 1, 1), spans: [1] };
export const ALL = "all";

/** For each tool, a bit for each day of the block on which it was listed. */
export const LISTED: UsageTable<number> = {
  name: "listed",
  spans: [BLOCK_DAYS],
  shards: 4,
  maxRows: MAX_TOOLS / 4,
  merge: (days, more) => days | more,
};

/** For each tool, the last day on which the group called it. */
export function lastUseBy(group: string): UsageTable<number> {
  const name = `used-${fingerprint(group, 16)}`;
  return { name, spans: [KEPT_DAYS], shards: 1, maxRows: MAX_TOOLS / 2, merge: Math.max };
}

/** Days since the Unix epoch. */
export function dayOf(time: number): number {
  return Math.floor(time / DAY_MS);
}

export function dateOf(day: number): string {
  return new Date(day * DAY_MS).toISOString().slice(0, 10);
}

export function startOfSpan(day: number, span: number): number {
  return day - (day % span);
}

export function rowNameOf(text: string): string {
  return text.slice(0, MAX_NAME_LENGTH);
}

export function toolRowOf(server: string, tool: string): string {
  return rowNameOf(`${server}/${tool}`);
}

/** FNV-1a. Stored records depend on it. */
export function shardOf({ shards }: UsageTable<unknown>, row: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < row.length; at++) hash = Math.imul(hash ^ row.charCodeAt(at), 0x01000193);
  return (hash >>> 16) % shards;
}

export function recordKeyOf(
  { name }: UsageTable<unknown>,
  span: number,
  start: number,
  shard: number,
): string {
  return `usage:1:${name}:${span}:${start}:${shard}`;
}

/** The table that a record belongs to, as far as merging goes. */
export function tableOfRecord(key: string): UsageTable<unknown> {
  const name = key.split(":")[2];
  return [...Object.values(COUNTS), TOTAL, LISTED].find((table) => table.name === name) ?? lastUseBy("");
}

/** A period of 400 days looks at the day before it too. */
export function expiryOfRecord(key: string): number {
  const [span, start] = key.split(":").slice(3).map(Number);
  return (start! + span! + KEPT_DAYS + 1) * DAY_MS;
}

/** `value` stays as it is. */
export function mergeRow<Value>(
  table: UsageTable<Value>,
  rows: Map<string, Value>,
  name: string,
  value: Value,
): void {
  const row = rows.size < table.maxRows || rows.has(name) ? name : OTHER;
  const sum = rows.get(row);
  if (sum !== undefined) rows.set(row, table.merge(sum, value));
  else rows.set(row, Array.isArray(value) ? ([...value] as Value) : value);
}
