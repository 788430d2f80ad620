import type { Era } from "../protocol/mcp.js";
import type { AuditOutputName } from "./audit-output.js";
import type { CallTotals } from "./call-stats.js";
import type { VerdictTotal } from "./verdict-counts.js";

export const SERVER_STATES = [
  "starting",
  "up",
  "degraded",
  "down",
  "needs_credentials",
  "per_caller",
  "idle",
] as const;
export type ServerState = (typeof SERVER_STATES)[number];

/** A half-open circuit lets its next call through as a probe. */
export const CIRCUIT_STATES = ["closed", "open", "half_open"] as const;
export type CircuitState = (typeof CIRCUIT_STATES)[number];

interface Lookups {
  readonly hits: number;
  readonly misses: number;
}

/** Of a server that runs as processes. */
export interface ProcessFigures {
  readonly running: number;
  /** The mean memory of one with its descendants, once that has been measured. */
  readonly bytesEach: number | undefined;
  /** Processes that calls are waiting to have room for. */
  readonly waiting: number;
  /** Callers' processes that were ended to make room. */
  readonly evictions: number;
  /** Whether one has lately had to wait, or to make way. */
  readonly isShortOfRoom: boolean;
}

export interface ServerStatus {
  readonly name: string;
  /** The included file that it is from. Absent: the main config. */
  readonly file?: string | undefined;
  readonly transport: string;
  readonly state: ServerState;
  /** Why it is down, degraded or in need of credentials. */
  readonly reason: string | undefined;
  readonly era: Era | undefined;
  /** Of the last call that failed through the server's fault. */
  readonly lastError: { readonly code: string; readonly reason: string; readonly at: number } | undefined;
  /** When it last answered a call or gave a list. Nothing checks on an idle server that holds no stream open. */
  readonly heardAt: number | undefined;
  /** Of its tools in `items`, how many wait for approval. */
  readonly withheld: number;
  readonly circuit: CircuitState;
  /** The other open circuits, each as a method and name, and with its caller unless it is everyone's. */
  readonly openCircuits: readonly string[];
  /** Empty unless it has several `urls`. */
  readonly addresses: readonly {
    readonly url: string;
    readonly isUp: boolean;
    readonly reason: string | undefined;
    readonly running: number;
  }[];
  readonly running: number;
  readonly queued: number;
  readonly processes: ProcessFigures | undefined;
  /** In the lists that are no caller's own. */
  readonly items: Readonly<Record<"tools" | "prompts" | "resources" | "templates", number>>;
  readonly cache: Readonly<Record<"lists" | "reads", Lookups>>;
  readonly calls: CallTotals;
}

export interface PoolStatus {
  /** Its key under `limits`. */
  readonly setting: string;
  readonly limit: number;
  readonly used: number;
  /** How often it has refused. */
  readonly shed: number;
}

type PoolName =
  | "calls"
  | "bufferedBytes"
  | "sessions"
  | "streams"
  | "subscriptionBytes"
  | "processes"
  | "processBytes"
  | "connections"
  | "parkedCalls";

export interface AuditOutputStatus {
  readonly output: AuditOutputName;
  readonly lost: number;
  /** How long the oldest entry that it has not delivered has waited. */
  readonly delayMs: number;
}

/** One replica at one moment, as plain data with no secret in it. Times are milliseconds since the epoch. */
export interface Status {
  readonly version: string;
  readonly at: number;
  readonly startedAt: number;
  readonly isDraining: boolean;
  readonly store: { readonly isShared: boolean; readonly isAvailable: boolean };
  /** `error` says why the file is not what is being served. */
  readonly reloads: { readonly applied: number; readonly failed: number; readonly error: string | undefined };
  readonly pools: Readonly<Record<PoolName, PoolStatus>>;
  readonly cacheBytes: number;
  /** Lists, and calls that found no route. */
  readonly unrouted: CallTotals;
  readonly verdicts: readonly VerdictTotal[];
  readonly audit: readonly AuditOutputStatus[];
  readonly servers: readonly ServerStatus[];
}
