import TransportStream from "winston-transport";
import { createFetch, type Fetch } from "../net/fetch.js";
import type { Outbound } from "../net/outbound.js";
import { systemClock, type Timer, within } from "../util/clock.js";
import type { CollectorConfig } from "./audit-config.js";
import { AuditCursor } from "./audit-cursor.js";
import { type CollectorFormat, collectorFormat, outgoing, type OutgoingEntry } from "./audit-formats.js";
import { lossLine } from "./audit-line.js";
import type { AuditBatch, AuditOutput, AuditOutputOptions } from "./audit-output.js";
import { countAfter, newestFile, readAfter, type TrailPosition } from "./audit-tail.js";
import type { Log } from "./log.js";
import { throttled } from "./throttle.js";

export interface CollectorOptions extends AuditOutputOptions {
  readonly outbound: Outbound;
  readonly env: NodeJS.ProcessEnv;
}

const POLL_MS = 1_000;
const MAX_BACKOFF_MS = 30_000;
const MAX_RETRY_AFTER_MS = 300_000;
/** A wait for the network, so it is real time. */
const FINISH_TIMEOUT_MS = 2_000;
/** These may blame the entries. Any other failure, such as an expired token, can be mended, so the entries wait. */
const REFUSALS: readonly number[] = [400, 413, 422];

/** Sends the trail to a collector. Its queue is the trail's own files, so an outage takes no memory. */
export class AuditCollectorTransport extends TransportStream implements AuditOutput {
  readonly name = "collector";
  waitingSince: number | undefined;
  readonly #cursor: AuditCursor;
  readonly #format: CollectorFormat;
  readonly #fetch: Fetch;
  readonly #problems: Log;
  #request: AbortController | undefined;
  #lastFile = 0;
  #failures = 0;
  #notBefore = 0;
  #isFinishing = false;
  #isStopped = false;
  #timer: Timer;
  #sending: Promise<void> = Promise.resolve();

  constructor(
    private readonly dir: string,
    private readonly config: CollectorConfig,
    private readonly options: CollectorOptions,
  ) {
    super();
    const { clock, log, outbound, env } = options;
    this.#cursor = new AuditCursor(dir);
    this.#format = collectorFormat(config.format, env);
    this.#fetch = createFetch(outbound, config, clock);
    this.#problems = throttled(log, clock);
    this.#timer = this.#sendAfter(POLL_MS);
  }

  /** The batch itself is read back from the files. */
  override log(_: AuditBatch, next: () => void): void {
    this.waitingSince ??= this.options.clock.now();
    next();
  }

  /** Counts what is unsent in a file that is about to be deleted. */
  async abandon(file: number): Promise<void> {
    const cursor = this.#cursor;
    await cursor.load();
    const from = cursor.position;
    if (this.#isStopped || from.file > file) return;
    cursor.advance({ file: file + 1, offset: 0 });
    this.#noteDeleted(await countAfter(this.dir, from.file === file ? from : { file, offset: 0 }));
    await cursor.save();
  }

  /** What is not sent in time stays for the next start. */
  async finish(): Promise<void> {
    this.#isFinishing = true;
    this.#timer.cancel();
    const sendRest = async (): Promise<void> => {
      await this.#sending;
      this.#lastFile = Infinity;
      if (this.options.clock.monotonic() >= this.#notBefore) await (this.#sending = this.#sendAll());
    };
    await within(systemClock, FINISH_TIMEOUT_MS, sendRest());
    this.stop();
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer.cancel();
    this.#request?.abort();
  }

  #sendAfter(delayMs: number): Timer {
    return this.options.clock.after(delayMs, () => {
      this.#sending = this.#sendAll();
    });
  }

  /** Never rejects. */
  async #sendAll(): Promise<void> {
    const { clock, log } = this.options;
    let delayMs = POLL_MS;
    try {
      const lastFile = this.#lastFile;
      this.#lastFile = await newestFile(this.dir);
      while (!this.#isStopped && (await this.#sendChunk(lastFile)));
      if (this.#cursor.position.file >= this.#lastFile) this.waitingSince = undefined;
    } catch (error) {
      if (this.#isStopped) return;
      if (this.#failures++ === 0)
        log.warn(
          `Cannot send the audit trail to its collector; it will be sent later: ${(error as Error).message}`,
        );
      const backoffMs = Math.min(MAX_BACKOFF_MS, POLL_MS * 2 ** this.#failures) * (1 - Math.random() / 2);
      delayMs = Math.max(backoffMs, this.#notBefore - clock.monotonic());
    }
    if (!this.#isFinishing && !this.#isStopped) this.#timer = this.#sendAfter(delayMs);
  }

  /** False if there was nothing to read. */
  async #sendChunk(lastFile: number): Promise<boolean> {
    const cursor = this.#cursor;
    await cursor.load();
    const from = cursor.position;
    if (cursor.lost > 0) {
      const { lost } = cursor;
      await this.#sendLoss(lost, from);
      cursor.lost -= lost;
      await cursor.save();
      return true;
    }
    const chunk = await readAfter(this.dir, from, lastFile);
    // Rotation has moved it meanwhile.
    if (cursor.position !== from) return true;
    if (!chunk) return false;
    // Someone else deleted them, so all that is known is that each held something.
    this.#noteDeleted(chunk.missedFiles);
    const entries = outgoing(chunk.lines);
    if (entries[0]) {
      this.waitingSince = entries[0].time;
      await this.#send(entries);
      cursor.advance(chunk.end);
    } else {
      cursor.position = chunk.end;
    }
    await cursor.save();
    return true;
  }

  /** Throws unless the collector has taken each entry, or word of its loss. */
  async #send(entries: readonly OutgoingEntry[]): Promise<void> {
    const response = await this.#post(entries, REFUSALS);
    const { ok, status } = response;
    if (!ok && entries.length > 1) {
      // One caller's odd or large entry must not take the others with it.
      const half = entries.length >> 1;
      await this.#send(entries.slice(0, half));
      return this.#send(entries.slice(half));
    }
    const { end } = entries.at(-1)!;
    // One that refuses this too refuses everything, as an HTTPS port does plain HTTP. Then the entry waits.
    if (!ok) await this.#sendLoss(1, end);
    this.#cursor.advance(end);
    const lost = ok ? Math.min(entries.length, this.#format.rejectedIn(await response.text())) : 1;
    if (lost === 0) return;
    this.options.losses.collector += lost;
    this.#problems.error("The collector refused audit entries", { status, lost });
  }

  async #sendLoss(lost: number, end: TrailPosition): Promise<void> {
    await this.#post(outgoing([{ text: lossLine(this.options.clock.now(), lost).trimEnd(), end }]), []);
  }

  /** Throws unless the answer is a success or has one of the `expected` statuses. */
  async #post(entries: readonly OutgoingEntry[], expected: readonly number[]): Promise<Response> {
    const { clock, log } = this.options;
    this.#request = new AbortController();
    if (this.#isStopped) this.#request.abort();
    const response = await this.#fetch(this.config.url, {
      method: "POST",
      headers: { ...this.config.headers, "content-type": this.#format.contentType },
      body: this.#format.encode(entries),
      // A redirect to a sign-in page would end in a 200.
      redirect: "manual",
      signal: this.#request.signal,
    });
    if (response.ok) {
      if (this.#failures > 0) log.info("The audit trail is being sent to its collector again");
      this.#failures = 0;
    } else if (!expected.includes(response.status)) {
      const waitMs = retryAfterMs(response.headers.get("retry-after"), clock.now());
      this.#notBefore = clock.monotonic() + Math.min(MAX_RETRY_AFTER_MS, waitMs);
      throw new Error(`it answered HTTP ${response.status}`);
    }
    return response;
  }

  #noteDeleted(lost: number): void {
    if (lost === 0) return;
    this.#cursor.lost += lost;
    this.options.losses.collector += lost;
    this.#problems.error("Audit entries were deleted before the collector had them", { lost });
  }
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string | null, now: number): number {
  return (/^\d*$/.test(header ?? "") ? Number(header) * 1000 : Date.parse(header!) - now) || 0;
}
