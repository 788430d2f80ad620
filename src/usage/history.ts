import type { UsageDay, UsageDimension, UsageReport } from "./contract.js";
import { addCounts, figuresOf, noCounts, type Counts } from "./counts.js";
import type { UsageRecords } from "./records.js";
import * as tables from "./tables.js";
import { BLOCK_DAYS, COUNTS, dateOf, recordKeyOf, startOfSpan, type UsageTable } from "./tables.js";

/** Days since the Unix epoch. Both ends are included. */
export interface DayRange {
  readonly from: number;
  readonly to: number;
  readonly isUpToToday: boolean;
}

/** What the store says of a range of days. */
export class UsageHistory {
  readonly period: { from: string; to: string };
  readonly dayCount: number;

  constructor(
    private readonly records: UsageRecords,
    private readonly range: DayRange,
  ) {
    this.period = { from: dateOf(range.from), to: dateOf(range.to) };
    this.dayCount = range.to - range.from + 1;
  }

  async report(by: UsageDimension | undefined, name: string | undefined): Promise<UsageReport> {
    const totals = await this.#series(tables.TOTAL, tables.ALL);
    const series = by && name !== undefined ? await this.#series(COUNTS[by], name) : totals;
    const days = series.map((counts, index): UsageDay => ({
      day: dateOf(this.range.from + index),
      isCounted: totals[index] !== undefined,
      ...figuresOf(counts ?? noCounts()),
    }));
    const rows = Array.from(by ? await this.sums(by) : [], ([row, counts]) => ({
      name: row,
      ...figuresOf(counts),
    }))
      .filter((row) => row.calls > 0 && row.name === (name ?? row.name))
      .sort((one, other) => other.calls - one.calls || (one.name < other.name ? -1 : 1));
    const total = series.filter((counts) => counts !== undefined).reduce(addCounts, noCounts());
    return { ...this.period, total: figuresOf(total), days, rows };
  }

  async sums(by: UsageDimension): Promise<Map<string, Counts>> {
    const { from, to, isUpToToday } = this.range;
    const keys: string[] = [];
    for (let day = from, span; day <= to; day += span) {
      span = day % BLOCK_DAYS === 0 && (isUpToToday || day + BLOCK_DAYS - 1 <= to) ? BLOCK_DAYS : 1;
      keys.push(...shardKeys(COUNTS[by], span, day));
    }
    const sums = new Map<string, Counts>();
    await this.records.read<Counts>(keys, (rows) => {
      for (const [name, counts] of rows) {
        const sum = sums.get(name);
        if (sum) addCounts(sum, counts);
        else sums.set(name, counts);
      }
    });
    return sums;
  }

  /** For each tool, on how many days it was listed from their start, which takes the day before too. */
  async listedDays(): Promise<(tool: string) => number> {
    const { from, to } = this.range;
    const starts = startsOf(BLOCK_DAYS, from - 1, to);
    const blocks = new Map<string, number[]>();
    const keys = starts.flatMap((start) => shardKeys(tables.LISTED, BLOCK_DAYS, start));
    await this.records.read<number>(keys, (rows, index) => {
      const block = Math.floor(index / tables.LISTED.shards);
      for (const [tool, days] of rows) (blocks.get(tool) ?? blocks.set(tool, []).get(tool)!)[block] = days;
    });
    return (tool) => {
      const bits = blocks.get(tool) ?? [];
      let count = 0;
      for (let day = from - 1, before = 0; day <= to; day++) {
        const listed = ((bits[Math.floor((day - starts[0]!) / BLOCK_DAYS)] ?? 0) >> (day % BLOCK_DAYS)) & 1;
        count += listed & before;
        before = listed;
      }
      return count;
    };
  }

  async countedDays(): Promise<number> {
    return (await this.#series(tables.TOTAL, tables.ALL)).filter(Boolean).length;
  }

  /** The tools that the group has called since the range began. */
  async toolsUsedBy(group: string): Promise<Set<string>> {
    const { from, to } = this.range;
    const table = tables.lastUseBy(group);
    const keys = startsOf(tables.KEPT_DAYS, from, to).flatMap((start) =>
      shardKeys(table, tables.KEPT_DAYS, start),
    );
    const used = new Set<string>();
    await this.records.read<number>(keys, (rows) => {
      for (const [tool, lastDay] of rows) if (lastDay >= from) used.add(tool);
    });
    return used;
  }

  async #series(table: UsageTable<Counts>, name: string): Promise<(Counts | undefined)[]> {
    const shard = tables.shardOf(table, name);
    const days = startsOf(1, this.range.from, this.range.to);
    const series = days.map((): Counts | undefined => undefined);
    // Any shard may have a row for the names that it had no room for.
    const perDay = name === tables.OTHER ? table.shards : 1;
    const keys = days.flatMap((day) =>
      perDay > 1 ? shardKeys(table, 1, day) : recordKeyOf(table, 1, day, shard),
    );
    await this.records.read<Counts>(keys, (rows, index) => {
      const counts = rows.find(([row]) => row === name)?.[1];
      if (counts) addCounts((series[Math.floor(index / perDay)] ??= noCounts()), counts);
    });
    return series;
  }
}

function shardKeys(table: UsageTable<unknown>, span: number, start: number): string[] {
  return Array.from({ length: table.shards }, (_, shard) => recordKeyOf(table, span, start, shard));
}

function startsOf(span: number, from: number, to: number): number[] {
  const starts: number[] = [];
  for (let start = startOfSpan(from, span); start <= to; start += span) starts.push(start);
  return starts;
}
