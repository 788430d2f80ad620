import TransportStream from "winston-transport";
import { systemClock, within } from "../util/clock.js";
import { lossLine } from "./audit-line.js";
import {
  type AuditBatch,
  type AuditOutput,
  type AuditOutputOptions,
  MAX_UNWRITTEN_BYTES,
} from "./audit-output.js";
import { ignoreLine } from "./log.js";

/** A wait for another process, so it is real time. */
const FINISH_TIMEOUT_MS = 1_000;

export type AuditStream = NodeJS.WritableStream & {
  readonly isTTY?: boolean;
  readonly _handle?: { setBlocking(isBlocking: boolean): void };
};

/** Writes one batch at a time, as the log shares the stream and drops its own lines if that has a backlog. */
export class AuditStdoutTransport extends TransportStream implements AuditOutput {
  readonly name = "stdout";
  readonly #queue: { readonly lines: Buffer; readonly entries: number; readonly at: number }[] = [];
  #unwrittenBytes = 0;
  #unreported = 0;
  #writing: Promise<void> | undefined;

  constructor(
    private readonly stream: AuditStream,
    private readonly options: AuditOutputOptions,
  ) {
    super();
    // Losing the reader is no reason to stop serving. Each write reports its own error.
    if (!stream.listeners("error").includes(ignoreLine)) stream.on("error", ignoreLine);
    // Node writes to a terminal synchronously, so a paused one would stop every call.
    if (stream.isTTY) stream._handle?.setBlocking(false);
  }

  get waitingSince(): number | undefined {
    return this.#queue[0]?.at;
  }

  override log({ message, entries }: AuditBatch, next: () => void): void {
    if (this.#unwrittenBytes < MAX_UNWRITTEN_BYTES) this.#hold(message, entries);
    else this.#lose(entries);
    this.#writing ??= this.#writeQueue();
    next();
  }

  async finish(): Promise<void> {
    await within(systemClock, FINISH_TIMEOUT_MS, this.#writing ?? Promise.resolve());
    const lost = this.#queue.reduce((sum, { entries }) => sum + entries, this.#unreported);
    if (lost > 0) this.options.log.error("Standard output has not taken the last audit entries", { lost });
  }

  #hold(text: string, entries: number): void {
    const lines = Buffer.from(text);
    this.#queue.push({ lines, entries, at: this.options.clock.now() });
    this.#unwrittenBytes += lines.length;
  }

  #lose(entries: number): void {
    if (this.#unreported === 0) this.options.log.error("Standard output is not taking audit entries");
    this.#unreported += entries;
    this.options.losses.stdout += entries;
  }

  async #writeQueue(): Promise<void> {
    while (this.#queue[0]) {
      const { lines, entries } = this.#queue[0];
      const error = await new Promise((resolve) => this.stream.write(lines, resolve));
      this.#queue.shift();
      this.#unwrittenBytes -= lines.length;
      if (error) {
        this.#lose(entries);
      } else if (this.#unreported > 0) {
        this.#hold(lossLine(this.options.clock.now(), this.#unreported), 0);
        this.#unreported = 0;
      }
    }
    this.#writing = undefined;
  }
}
