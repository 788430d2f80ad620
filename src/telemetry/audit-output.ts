import type TransportStream from "winston-transport";
import type { Clock } from "../util/clock.js";
import type { Log } from "./log.js";

export type AuditOutputName = "files" | "stdout" | "collector";

/** The entries that each output has lost since the process started. */
export type AuditLosses = Record<AuditOutputName, number>;

/** What the audit trail's logger carries. */
export interface AuditBatch {
  readonly level: "info";
  /** Whole lines. */
  readonly message: string;
  readonly entries: number;
}

/** Its `log` calls `next` at once, or winston would queue batches without a bound, and hold up other outputs. */
export interface AuditOutput extends TransportStream {
  readonly name: AuditOutputName;
  /** The date since which the oldest entry that it has not delivered has waited. */
  readonly waitingSince: number | undefined;
  /** Delivers what it can in a short time. Never rejects. */
  finish(): Promise<void>;
}

export interface AuditOutputOptions {
  readonly clock: Clock;
  readonly log: Log;
  readonly losses: AuditLosses;
}

/** With this much held in memory, an output drops entries and counts them. */
export const MAX_UNWRITTEN_BYTES = 16 * 1024 * 1024;
