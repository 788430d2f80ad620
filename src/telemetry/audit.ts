import { accessSync, constants, mkdirSync } from "node:fs";
import type { AuditConfig } from "../config/policy-config.js";
import { type Clock, type Timer, within } from "../util/clock.js";
import { appendLines, FOLDER_OPTIONS } from "./audit-files.js";
import { type AuditEntry, AuditLines } from "./audit-line.js";
import { StrangerEntries } from "./audit-strangers.js";
import type { Log } from "./log.js";

export type { AuditEntry };

/** The `caller` of a request that was refused before anyone was identified. */
export const UNKNOWN_CALLER = "unknown";

export interface AuditOptions {
  readonly clock: Clock;
  readonly log: Log;
  readonly redact: (text: string) => string;
}

const FLUSH_MS = 250;
/** Lines become bytes this often, before the collector has to move their many small pieces. */
const CHUNK_LENGTH = 16 * 1024;
const BATCH_BYTES = 1024 * 1024;
/** With this much unwritten, entries are dropped and counted. */
const MAX_UNWRITTEN_BYTES = 16 * 1024 * 1024;
const CLOSE_TIMEOUT_MS = 10_000;

/** The audit trail. A slow or full disk never holds up a call. */
export class Audit {
  readonly #config: AuditConfig;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #lines: AuditLines;
  readonly #strangers: StrangerEntries;
  #text = "";
  #chunks: Buffer[] = [];
  #unwrittenBytes = 0;
  #lost = 0;
  #isFailing = false;
  #timer: Timer | undefined;
  #writing: Promise<void> | undefined;
  #isClosed = false;

  /** Throws if the folder cannot be written, so that a gateway does not start without its trail. */
  constructor(config: AuditConfig, { clock, log, redact }: AuditOptions) {
    try {
      mkdirSync(config.dir, FOLDER_OPTIONS);
      accessSync(config.dir, constants.R_OK | constants.W_OK);
    } catch (cause) {
      throw new Error(
        `cannot use the audit folder ${config.dir}: ${(cause as Error).message}\n` +
          `  fix: let this user read and write it, or set "dir" in "audit" to another folder`,
        { cause },
      );
    }
    this.#config = config;
    this.#clock = clock;
    this.#log = log;
    this.#lines = new AuditLines(redact, config.arguments);
    this.#strangers = new StrangerEntries(clock, (entry) => this.record(entry));
  }

  record(entry: AuditEntry): void {
    if (this.#unwrittenBytes >= MAX_UNWRITTEN_BYTES) {
      if (this.#lost++ === 0) this.#log.error("Dropping audit entries, as the disk is not taking them");
      return;
    }
    this.#text += this.#lines.of(entry);
    if (this.#text.length >= CHUNK_LENGTH) this.#endChunk();
    if (this.#isClosed || (this.#unwrittenBytes >= BATCH_BYTES && !this.#isFailing)) void this.#flush();
    else if (this.#timer === undefined) this.#flushLater();
  }

  /** For an entry that anyone could have caused. */
  recordStranger(entry: AuditEntry): void {
    this.#strangers.add(entry);
  }

  /** Settles once all is written, or the log says how much is not. A later entry is written at once. */
  async close(): Promise<void> {
    this.#strangers.flush();
    this.#isClosed = true;
    this.#timer?.cancel();
    await within(this.#clock, CLOSE_TIMEOUT_MS, this.#flush());
    if (this.#unwrittenBytes === 0) return;
    const unwritten = Buffer.concat(this.#chunks).toString().split("\n").length - 1;
    this.#log.error("The audit trail is incomplete", { lost: this.#lost + unwritten });
  }

  #endChunk(): void {
    if (this.#text === "") return;
    const chunk = Buffer.from(this.#text);
    this.#text = "";
    this.#chunks.push(chunk);
    this.#unwrittenBytes += chunk.length;
  }

  #flushLater(): void {
    this.#timer = this.#clock.after(FLUSH_MS, () => {
      this.#timer = undefined;
      void this.#flush();
    });
  }

  #flush(): Promise<void> {
    this.#endChunk();
    if (this.#writing === undefined && this.#chunks.length > 0) this.#writing = this.#writeChunks();
    return this.#writing ?? Promise.resolve();
  }

  async #writeChunks(): Promise<void> {
    try {
      while (this.#chunks.length > 0) {
        const batch = this.#chunks.length === 1 ? (this.#chunks[0] as Buffer) : Buffer.concat(this.#chunks);
        this.#chunks = [batch];
        const written = await appendLines(this.#config, batch);
        this.#unwrittenBytes -= written;
        if (written < batch.length) this.#chunks[0] = batch.subarray(written);
        else this.#chunks.shift();
        this.#noteRecovery();
      }
    } catch (error) {
      if (!this.#isFailing) this.#log.error("Cannot write the audit trail; holding its entries", { error });
      this.#isFailing = true;
      if (this.#timer === undefined && !this.#isClosed) this.#flushLater();
    }
    this.#writing = undefined;
  }

  #noteRecovery(): void {
    if (this.#isFailing) this.#log.info("The audit trail is being written again");
    this.#isFailing = false;
    if (this.#lost === 0) return;
    this.#log.error("The audit trail has a gap", { lost: this.#lost });
    this.#text += this.#lines.ofLoss(this.#clock.now(), this.#lost);
    this.#lost = 0;
    this.#endChunk();
  }
}
