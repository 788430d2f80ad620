import { accessSync, constants, mkdirSync } from "node:fs";
import TransportStream from "winston-transport";
import { DAY_MS, HOUR_MS, within, type Clock, type Timer } from "../util/clock.js";
import type { AuditConfig } from "./audit-config.js";
import { appendLines, type BeforeRemoval, FOLDER_OPTIONS, removeExpired } from "./audit-files.js";
import { lossLine } from "./audit-line.js";
import {
  type AuditBatch,
  type AuditLosses,
  type AuditOutput,
  type AuditOutputOptions,
  MAX_UNWRITTEN_BYTES,
} from "./audit-output.js";
import type { Log } from "./log.js";

/** With this much unwritten, a write does not wait for `flush`. */
const WRITE_BYTES = 1024 * 1024;
const EXPIRY_CHECK_MS = HOUR_MS;
const RETRY_MS = 250;
const FINISH_TIMEOUT_MS = 10_000;

/**
 * Writes batches to the trail's files, and holds them while the disk fails. winston's own file transport
 * neither shares a folder between processes nor tries a failed write again.
 */
export class AuditFileTransport extends TransportStream implements AuditOutput {
  readonly name = "files";
  waitingSince: number | undefined;
  readonly #config: AuditConfig;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #losses: AuditLosses;
  readonly #beforeRemoval: BeforeRemoval;
  #chunks: Buffer[] = [];
  #onWritten: (() => void) | undefined;
  #expiry: Timer | undefined;
  #unwrittenBytes = 0;
  #lost = 0;
  #isFailing = false;
  #isFinished = false;
  #retry: Timer | undefined;
  #writing: Promise<void> | undefined;

  constructor(config: AuditConfig, { clock, log, losses }: AuditOutputOptions, beforeRemoval: BeforeRemoval) {
    super();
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
    this.#losses = losses;
    this.#beforeRemoval = beforeRemoval;
    if (config.maxDays !== undefined) this.#expireAfter(0, config.maxDays);
  }

  override log({ message, entries }: AuditBatch, next: () => void): void {
    if (this.#unwrittenBytes < MAX_UNWRITTEN_BYTES) {
      this.#hold(message);
      if (this.#unwrittenBytes >= WRITE_BYTES && !this.#isFailing) void this.flush();
    } else {
      if (this.#lost === 0) this.#log.error("Dropping audit entries, as the disk is not taking them");
      this.#lost += entries;
      this.#losses.files += entries;
    }
    next();
  }

  /** Never rejects. */
  flush(): Promise<void> {
    if (this.#writing === undefined && this.#chunks.length > 0) this.#writing = this.#writeChunks();
    return this.#writing ?? Promise.resolve();
  }

  /** Runs `action` once all that is held is on disk, in place of any action that still waits. */
  whenWritten(action: () => void): void {
    if (this.#unwrittenBytes === 0) action();
    else this.#onWritten = action;
  }

  /** Tries once more to write what is held, and logs how much is lost. */
  async finish(): Promise<void> {
    this.#isFinished = true;
    this.#retry?.cancel();
    this.#expiry?.cancel();
    await within(this.#clock, FINISH_TIMEOUT_MS, this.flush());
    if (this.#unwrittenBytes === 0) return;
    const unwritten = Buffer.concat(this.#chunks).toString().split("\n").length - 1;
    this.#log.error("The audit trail is incomplete", { lost: this.#lost + unwritten });
  }

  #hold(lines: string): void {
    const chunk = Buffer.from(lines);
    this.#chunks.push(chunk);
    this.waitingSince ??= this.#clock.now();
    this.#unwrittenBytes += chunk.length;
  }

  async #writeChunks(): Promise<void> {
    try {
      while (this.#chunks.length > 0) {
        const lines = this.#chunks.length === 1 ? (this.#chunks[0] as Buffer) : Buffer.concat(this.#chunks);
        this.#chunks = [lines];
        const written = await appendLines(this.#config, lines, this.#beforeRemoval);
        this.#unwrittenBytes -= written;
        if (written < lines.length) this.#chunks[0] = lines.subarray(written);
        else this.#chunks.shift();
        this.waitingSince = this.#clock.now();
        this.#noteRecovery();
      }
      this.waitingSince = undefined;
      this.#onWritten?.();
      this.#onWritten = undefined;
    } catch (error) {
      if (!this.#isFailing) this.#log.error("Cannot write the audit trail; holding its entries", { error });
      this.#isFailing = true;
      if (this.#retry === undefined && !this.#isFinished) this.#retryLater();
    }
    this.#writing = undefined;
  }

  #expireAfter(delayMs: number, maxDays: number): void {
    this.#expiry = this.#clock.after(delayMs, () => {
      this.#expireAfter(EXPIRY_CHECK_MS, maxDays);
      removeExpired(this.#config.dir, this.#clock.now() - maxDays * DAY_MS, this.#beforeRemoval).catch(
        (error: unknown) => this.#log.error("Cannot delete old audit files", { error }),
      );
    });
  }

  #retryLater(): void {
    this.#retry = this.#clock.after(RETRY_MS, () => {
      this.#retry = undefined;
      void this.flush();
    });
  }

  #noteRecovery(): void {
    if (this.#isFailing) this.#log.info("The audit trail is being written again");
    this.#isFailing = false;
    if (this.#lost === 0) return;
    this.#log.error("The audit trail has a gap", { lost: this.#lost });
    this.#hold(lossLine(this.#clock.now(), this.#lost));
    this.#lost = 0;
  }
}
