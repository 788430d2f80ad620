import { pipeline, Readable, type Transform } from "node:stream";
import zlib from "node:zlib";
import type { Dispatcher } from "undici";
import { ignore } from "../protocol/call.js";

const STREAM_BUFFER_BYTES = 64 * 1024;
const DECODERS: ReadonlyMap<string, () => Transform> = new Map<string, () => Transform>([
  ["gzip", zlib.createGunzip],
  ["x-gzip", zlib.createGunzip],
  ["deflate", zlib.createInflate],
  ["br", zlib.createBrotliDecompress],
]);

export interface BodySink {
  data(chunk: Buffer): void;
  end(isComplete: boolean): void;
}

const DISCARD: BodySink = { data: ignore, end: ignore };

/**
 * A response whose head has come. Its body is discarded, unless `read` or `stream` is called at once.
 * Most bodies are small, and go to a sink for much less than a stream costs.
 */
export class HttpResponse {
  /** Where the body's bytes go, as they are on the wire. */
  sink = DISCARD;
  #received = 0;

  constructor(
    readonly status: number,
    /** By lower-case name. */
    readonly headers: Readonly<Record<string, string | string[] | undefined>>,
    private readonly flow: Pick<Dispatcher.DispatchController, "pause" | "resume">,
    private readonly exchange: { abort(): void },
  ) {}

  /** If so, only `stream` gives its content. */
  get isCompressed(): boolean {
    return this.#decoder !== undefined;
  }

  get #decoder(): (() => Transform) | undefined {
    const encoding = this.header("content-encoding");
    return encoding === undefined ? undefined : DECODERS.get(encoding.toLowerCase());
  }

  header(name: string): string | undefined {
    const value = this.headers[name];
    return (Array.isArray(value) ? value.join(", ") : value)?.trim();
  }

  read(sink: BodySink): void {
    this.sink = sink;
  }

  /** The rest of the body, decompressed and with back-pressure, in place of the sink. */
  stream(): Readable {
    const length = Number(this.header("content-length"));
    const raw = new Readable({
      highWaterMark: STREAM_BUFFER_BYTES,
      read: () => this.flow.resume(),
      destroy: (error, done) => {
        this.abort();
        done(error);
      },
    });
    this.sink = {
      data: (chunk) => {
        // Paused at the last byte, undici would take the close of the idle socket for a broken reply.
        if (!raw.push(chunk) && this.#received !== length) this.flow.pause();
      },
      end: (isComplete) => (isComplete ? raw.push(null) : raw.destroy()),
    };
    const decoder = this.#decoder;
    return (decoder ? pipeline(raw, decoder(), ignore) : raw).on("error", ignore);
  }

  /** Closes the socket, unless the body has ended. */
  abort(): void {
    this.exchange.abort();
  }

  receive(chunk: Buffer): void {
    this.#received += chunk.length;
    this.sink.data(chunk);
  }
}
