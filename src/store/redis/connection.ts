import { isIP } from "node:net";
import { createClient, ErrorReply, RESP_TYPES } from "redis";
import { StoreUnavailable } from "../store.js";

const TICK_MS = 250;
/** Counted in ticks, so that a stall of this process is not taken for the server's silence. */
const SILENT_TICKS = 6;
const TICKS_PER_HEARTBEAT = 8;
const MAX_WAITING = 20_000;
const AS_BYTES = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };

export type Command = readonly (string | Buffer)[];

export const PREFIX = "manifold:";
export const PING: Command = ["PING"];
/** A write that changes nothing. A full server takes it; a demoted primary does not. */
export const PROBE: Command = ["DEL", `${PREFIX}probe`];

export interface ConnectionEvents {
  ended(reason: Error): void;
  /** The server answered a command with an error, as when it is full or an ACL denies it. */
  refused(reply: Error): void;
}

/** One socket to Redis. It ends for good at its first fault, or when the server falls silent. */
export class RedisConnection {
  readonly #client: ReturnType<typeof createClient>;
  readonly #heartbeat: Command;
  readonly #events: ConnectionEvents;
  readonly #ending = new AbortController();
  readonly #ticker = setInterval(() => this.#tick(), TICK_MS).unref();
  #waiting = 0;
  #quietTicks = 0;
  #ticks = 0;

  constructor(url: string, heartbeat: Command, events: ConnectionEvents) {
    this.#heartbeat = heartbeat;
    this.#events = events;
    this.#client = createClient({
      url,
      disableOfflineQueue: true,
      // Only the signal reaches a socket that is still connecting.
      socket: { reconnectStrategy: false, signal: this.#ending.signal, ...tlsNameOf(url) },
    });
    this.#client.on("error", (error: Error) => this.end(error));
  }

  async open(): Promise<void> {
    await this.#watch(() => this.#client.connect());
  }

  /** Commands run in the order in which they are sent. */
  send<T>(command: Command): Promise<T> {
    return this.#watch(() => this.#client.sendCommand<T>(command));
  }

  sendForBytes(command: Command): Promise<Buffer | null> {
    return this.#watch(() => this.#client.sendCommand<Buffer | null>(command, AS_BYTES));
  }

  subscribe(channel: string, listener: (message: Buffer) => void): Promise<void> {
    return this.#watch(() => this.#client.subscribe(channel, listener, true));
  }

  end(reason: Error): void {
    if (this.#ending.signal.aborted) return;
    clearInterval(this.#ticker);
    this.#ending.abort(reason);
    if (this.#client.isOpen) this.#client.destroy();
    this.#events.ended(reason);
  }

  async #watch<T>(start: () => Promise<T>): Promise<T> {
    if (this.#waiting >= MAX_WAITING) throw new StoreUnavailable("the store has too many commands waiting");
    if (this.#waiting++ === 0) this.#quietTicks = 0;
    try {
      return await start();
    } catch (error) {
      // A primary that a failover has demoted still answers, while its name leads to the new one.
      if ((error as Error).message.includes("READONLY")) this.end(error as Error);
      else if (error instanceof ErrorReply && this.#client.isReady) this.#events.refused(error);
      const cause = (this.#ending.signal.reason ?? error) as NodeJS.ErrnoException;
      throw new StoreUnavailable(`the store is unavailable: ${problemIn(cause)}`, { cause });
    } finally {
      this.#waiting--;
      this.#quietTicks = 0;
    }
  }

  #tick(): void {
    if (this.#waiting > 0 && ++this.#quietTicks >= SILENT_TICKS)
      return this.end(new Error("it did not answer in time"));
    // Even while other commands are answered, as reads and messages are by a demoted primary.
    if (++this.#ticks % TICKS_PER_HEARTBEAT === 0 && this.#client.isReady && this.#waiting < MAX_WAITING)
      this.send(this.#heartbeat).catch((error: Error) => this.end(error));
  }
}

/** Redis repeats the arguments of a command that it does not know, which may be a password or a sealed value. */
export function problemIn({ message, code }: NodeJS.ErrnoException): string {
  return message.replace(/, with args beginning with.*/s, "") || String(code);
}

export function isOutOfMemory(reply: Error | undefined): boolean {
  return reply?.message.startsWith("OOM") ?? false;
}

/** Neither the client nor `tls.connect` sends SNI unasked, and hosted servers route by it. */
function tlsNameOf(url: string): { servername?: string } {
  const { hostname } = new URL(url);
  return hostname.startsWith("[") || isIP(hostname) ? {} : { servername: hostname };
}
