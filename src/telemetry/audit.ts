import winston from "winston";
import type { Clock, Timer } from "../util/clock.js";
import { AuditCollectorTransport, type CollectorOptions } from "./audit-collector.js";
import type { AuditConfig } from "./audit-config.js";
import { type AuditEntry, AuditLines } from "./audit-line.js";
import type { AuditBatch, AuditOutput } from "./audit-output.js";
import { AuditStdoutTransport, type AuditStream } from "./audit-stdout.js";
import { AuditFileTransport } from "./audit-transport.js";
import type { AuditOutputStatus } from "./status.js";

export type { AuditEntry };

/** The `caller` of a request that was refused before anyone was identified. */
export const UNKNOWN_CALLER = "unknown";

export interface AuditOptions extends CollectorOptions {
  /** Stands in for standard output. */
  readonly stdout?: AuditStream | undefined;
  readonly redact: (text: string) => string;
}

const FLUSH_MS = 250;
/** Lines are joined this often, before the garbage collector has to move their many small pieces. */
const BATCH_LENGTH = 32 * 1024;
const REFUSAL_WINDOW_MS = 60_000;
const MAX_REFUSAL_KINDS = 20;
const OTHER_REFUSALS = "others";

/**
 * The audit trail. Its outputs are the transports of a winston logger, which gets the lines in batches, as one
 * trip through it for each line would slow every call. An output that is slow or down never holds up a call.
 */
export class Audit {
  readonly #clock: Clock;
  readonly #lines: AuditLines;
  readonly #files: AuditFileTransport;
  readonly #collector: AuditCollectorTransport | undefined;
  readonly #outputs: AuditOutput[];
  readonly #logger: winston.Logger;
  readonly #refusals: RepeatedRefusals;
  #text = "";
  #entries = 0;
  #timer: Timer | undefined;
  #isClosed = false;

  /** Throws if the folder cannot be written, so that a gateway does not start without its trail. */
  constructor(
    private readonly config: AuditConfig,
    private readonly options: AuditOptions,
  ) {
    const { clock, redact, stdout } = options;
    this.#clock = clock;
    this.#lines = new AuditLines(redact, config.arguments);
    this.#files = new AuditFileTransport(config, options, (file) => this.#collector?.abandon(file));
    this.#collector = config.collector && new AuditCollectorTransport(config.dir, config.collector, options);
    this.#outputs = [this.#files];
    if (config.stdout) this.#outputs.push(new AuditStdoutTransport(stdout ?? process.stdout, options));
    if (this.#collector) this.#outputs.push(this.#collector);
    this.#logger = winston.createLogger({
      format: winston.format.printf(({ message }) => message as string),
      transports: this.#outputs,
    });
    this.#refusals = new RepeatedRefusals(clock, (entry) => this.record(entry));
  }

  record(entry: AuditEntry): void {
    this.#text += this.#lines.of(entry);
    this.#entries++;
    if (this.#isClosed) return this.#flush();
    if (this.#text.length >= BATCH_LENGTH) this.#endBatch();
    if (this.#timer === undefined) this.#flushLater();
  }

  /** For the refusal of someone who was not identified. */
  recordUnidentified(entry: AuditEntry): void {
    this.#refusals.add(entry);
  }

  /** Writes at once, and runs `action` when that is done, in place of any action that still waits. */
  whenWritten(action: () => void): void {
    this.#flush();
    this.#files.whenWritten(action);
  }

  status(): AuditOutputStatus[] {
    const now = this.#clock.now();
    return this.#outputs.map(({ name, waitingSince = now }) => ({
      output: name,
      lost: this.options.losses[name],
      delayMs: Math.max(0, now - waitingSince),
    }));
  }

  /** This one goes on recording its running calls, but the two must not both send the same files. */
  makeWayFor(next: Audit): void {
    if (next.#collector && next.config.dir === this.config.dir) this.#collector?.stop();
  }

  /** Settles once all is written, or the log says how much is not. A later entry is written at once. */
  async close(): Promise<void> {
    this.#refusals.flush();
    this.#isClosed = true;
    this.#timer?.cancel();
    this.#endBatch();
    // The files come first, as the collector reads them.
    for (const output of this.#outputs) await output.finish();
  }

  #flushLater(): void {
    this.#timer = this.#clock.after(FLUSH_MS, () => {
      this.#timer = undefined;
      this.#flush();
    });
  }

  #flush(): void {
    this.#endBatch();
    void this.#files.flush();
  }

  #endBatch(): void {
    if (this.#entries === 0) return;
    const batch: AuditBatch = { level: "info", message: this.#text, entries: this.#entries };
    this.#text = "";
    this.#entries = 0;
    this.#logger.log(batch);
  }
}

/**
 * Anyone can be refused, as often as they like, and must not push real entries out of the trail by it. So
 * only the first refusal of each kind in a minute is written at once, and the rest are counted.
 */
export class RepeatedRefusals {
  /** By kind: the last that is not written yet, with the count of those. */
  readonly #unwritten = new Map<string, AuditEntry | undefined>();
  #timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly write: (entry: AuditEntry) => void,
  ) {}

  add(entry: AuditEntry): void {
    const kind = `${entry.address} ${entry.name} ${entry.outcome}`;
    if (this.#unwritten.has(kind)) return this.#count(kind, entry);
    if (this.#unwritten.size >= MAX_REFUSAL_KINDS)
      return this.#count(OTHER_REFUSALS, {
        ...entry,
        address: undefined,
        name: undefined,
        outcome: "refused",
      });
    this.#unwritten.set(kind, undefined);
    this.#timer ??= this.clock.after(REFUSAL_WINDOW_MS, () => this.flush());
    this.write(entry);
  }

  flush(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    for (const entry of this.#unwritten.values()) if (entry) this.write(entry);
    this.#unwritten.clear();
  }

  #count(kind: string, entry: AuditEntry): void {
    this.#unwritten.set(kind, { ...entry, count: (this.#unwritten.get(kind)?.count ?? 0) + 1 });
  }
}
