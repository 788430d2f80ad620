import { LRUCache } from "lru-cache";
import type { Clock } from "../util/clock.js";
import { detached } from "../util/text.js";
import type { Log, LogFields, LogSeverity } from "./log.js";
import { RingBuffer } from "./ring-buffer.js";
import { scrubFields, scrubText } from "./scrub.js";

const LINES_PER_SERVER = 100;
const MAX_LINE_LENGTH = 1000;
const MAX_SERVERS = 1024;

export interface ServerLine {
  readonly at: number;
  readonly level: string;
  readonly text: string;
  readonly stream?: string;
}

/** The last lines that were logged about each server, whatever the log's level. Debug lines are not kept. */
export class ServerLogs {
  readonly #buffers = new LRUCache<string, RingBuffer<ServerLine>>({ max: MAX_SERVERS });

  constructor(
    private readonly clock: Clock,
    private readonly redact: (text: string) => string,
  ) {}

  linesOf(server: string): ServerLine[] {
    return this.#buffers.get(server)?.oldestFirst() ?? [];
  }

  /** The same log, with a copy kept of each line that has a `server` field. */
  tap(log: Log, bound: LogFields = {}): Log {
    const methodFor =
      (level: LogSeverity): Log[LogSeverity] =>
      (message, fields) => {
        this.#keep(level, message, { ...bound, ...fields });
        log[level](message, fields);
      };
    return {
      error: methodFor("error"),
      warn: methodFor("warn"),
      info: methodFor("info"),
      // oxlint-disable-next-line typescript/unbound-method -- its identity says whether the level is off
      debug: log.debug,
      child: (fields) => this.tap(log.child(fields), { ...bound, ...fields }),
    };
  }

  #keep(level: LogSeverity, message: string, { server, stream, ...rest }: LogFields): void {
    if (typeof server !== "string") return;
    const details = JSON.stringify(scrubFields(rest, this.redact, false));
    const text = scrubText(message, this.redact) + (details === "{}" ? "" : ` ${details}`);
    if (!this.#buffers.has(server)) this.#buffers.set(server, new RingBuffer(LINES_PER_SERVER));
    this.#buffers.get(server)!.add({
      at: this.clock.now(),
      level,
      text: detached(text.slice(0, MAX_LINE_LENGTH)),
      stream: stream as string | undefined,
    });
  }
}
