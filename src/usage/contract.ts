// What `/admin/api/usage` says. A day is a UTC date, such as 2030-01-31.

export type UsageDimension = "caller" | "group" | "server" | "tool" | "host";

export interface UsageFigures {
  readonly calls: number;
  readonly failures: number;
  readonly meanMs: number;
  readonly maxMs: number;
  /** Of all results together. */
  readonly bytes: number;
  readonly maxBytes: number;
}

export interface UsageDay extends UsageFigures {
  readonly day: string;
  /** False if no gateway counted on that day. */
  readonly isCounted: boolean;
}

export interface UsageRow extends UsageFigures {
  readonly name: string;
}

/** Both days are included. */
interface UsagePeriod {
  readonly from: string;
  readonly to: string;
}

/** `GET usage?since=&until=&by=&name=`. With `name`, `total` and `days` are of that row alone. */
export interface UsageReport extends UsagePeriod {
  readonly total: UsageFigures;
  readonly days: readonly UsageDay[];
  /** With `by`, the busiest first. */
  readonly rows: readonly UsageRow[];
}

export interface UncalledTool {
  /** `<server>/<the upstream's own name>` */
  readonly name: string;
  readonly tokens: number;
  /** The days of the period for which it was listed and counted from their start. */
  readonly countedDays: number;
}

/** `GET usage/unused?since=` */
export interface UnusedReport extends UsagePeriod {
  readonly dayCount: number;
  readonly unused: readonly UncalledTool[];
  /** No call was counted, but neither was the whole period. */
  readonly undecided: readonly UncalledTool[];
  /** The servers whose tools are not known, or differ by caller. */
  readonly unlistedServers: readonly string[];
}

export interface ListCost {
  readonly tools: number;
  readonly tokens: number;
}

export interface ViewCost extends ListCost {
  readonly path: string;
  readonly isSearch: boolean;
}

export interface OfferedView extends ListCost {
  readonly group: string;
  readonly name: string;
  /** A member of the config's `views`, as text to paste. */
  readonly text: string;
  readonly notes: readonly string[];
}

/** `GET usage/views?since=&group=`. There is no offer for a group that called no tool. */
export interface ViewsReport extends UsagePeriod {
  readonly views: readonly ViewCost[];
  readonly groups: readonly string[];
  readonly offer: OfferedView | undefined;
}
