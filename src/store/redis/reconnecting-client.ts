import { LRUCache } from "lru-cache";
import type { Pieces } from "../../json/pieces.js";
import type { Log } from "../../telemetry/log.js";
import { ChannelListeners, type ChannelListener } from "../listeners.js";
import { StoreUnavailable } from "../store.js";
import {
  RedisConnection,
  PING,
  PREFIX,
  PROBE,
  problemIn,
  isOutOfMemory,
  type Command,
  type ConnectionEvents,
} from "./connection.js";
import { asUnusable, requireUsable } from "./server-check.js";
import { PubSub } from "./pub-sub.js";

const RETRY_MS = 500;
/** A server that refuses one command is likely to refuse thousands. */
const REFUSAL_GAP_MS = 60_000;
const MAX_REFUSALS = 16;
/** A write that changes nothing, and that a full server refuses. */
const ROOM_PROBE: Command = ["SET", `${PREFIX}probe`, "", "XX"];
const ROOM_PROBE_MS = 2_000;

interface ConnectionPair {
  readonly commands: RedisConnection;
  /** A connection that subscribes can do nothing else. */
  readonly subscriber: RedisConnection;
  readonly pubSub: PubSub;
}

/** Keeps two connections to Redis, and makes both anew when one is lost. Like Redis's expiry, it runs on real time. */
export class ReconnectingClient {
  readonly #url: string;
  /** Unlike the URL, it holds no password. */
  readonly #location: string;
  /** Channels ignore the database's number, so their names hold it. */
  readonly #channelPrefix: string;
  readonly #log: Log;
  readonly #listeners: ChannelListeners;
  readonly #watchers: ((isAvailable: boolean) => void)[] = [];
  readonly #loggedRefusals = new LRUCache<string, true>({ max: MAX_REFUSALS, ttl: REFUSAL_GAP_MS });
  #pair: ConnectionPair | undefined;
  #isUp = false;
  #isFull = false;
  #roomProbe: NodeJS.Timeout | undefined;
  #isClosed = false;
  #retry: NodeJS.Timeout | undefined;
  #lastProblem: string | undefined;

  constructor(url: string, log: Log) {
    // The parser's own error would quote the password.
    if (!URL.canParse(url)) throw new Error('"store" is not a URL such as redis://127.0.0.1:6379');
    const { host, pathname } = new URL(url);
    this.#url = url;
    this.#location = host;
    this.#channelPrefix = `${PREFIX}${Number(pathname.slice(1))}:`;
    this.#log = log;
    this.#listeners = new ChannelListeners(log);
  }

  /** Settles after one attempt, with the reason if it failed. Attempts go on until `close`. */
  async connect(): Promise<Error | undefined> {
    const lose = (reason: Error): void => this.#lose(pair, reason);
    const events: ConnectionEvents = { ended: lose, refused: (reply) => this.#noteRefusal(reply) };
    const commands = new RedisConnection(this.#url, PROBE, events);
    const subscriber = new RedisConnection(this.#url, PING, events);
    const pair: ConnectionPair = { commands, subscriber, pubSub: new PubSub(commands, `${PREFIX}parcel:`) };
    this.#pair = pair;
    this.#isFull = false;
    try {
      await Promise.all([commands.open(), subscriber.open()]);
      await requireUsable(pair, this.#location, `${this.#channelPrefix}probe`);
      // A channel may be added while an earlier one is awaited.
      for (let done = 0, channel; (channel = this.#listeners.channels()[done]) !== undefined; done++) {
        await this.#listen(pair, channel);
      }
    } catch (error) {
      const reason = asUnusable(error as Error, this.#location) ?? (error as Error);
      lose(reason);
      return reason;
    }
    if (this.#pair !== pair) return undefined;
    this.#log.info("Connected to the store", { store: this.#location });
    this.#lastProblem = undefined;
    this.#roomProbe = setInterval(() => this.#probeRoom(pair), ROOM_PROBE_MS).unref();
    this.#announce(true);
    return undefined;
  }

  get isWritable(): boolean {
    return this.#isUp && !this.#isFull;
  }

  get commands(): RedisConnection {
    return this.#working().commands;
  }

  publish(channel: string, message: Pieces): Promise<number> {
    return this.#working().pubSub.publish(this.#channelPrefix + channel, message);
  }

  /** Succeeds in an outage too: the next connection subscribes before the store counts as available. */
  async subscribe(channel: string, listener: ChannelListener): Promise<void> {
    const isNew = !this.#listeners.has(channel);
    this.#listeners.add(channel, listener);
    const pair = this.#pair;
    if (!pair || !this.#isUp) return;
    const confirmed = isNew ? this.#listen(pair, channel) : pair.subscriber.send(PING);
    await confirmed.catch((error: Error) => this.#lose(pair, error));
  }

  onAvailability(watcher: (isAvailable: boolean) => void): void {
    this.#watchers.push(watcher);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#retry);
    // Its answer comes after those of all commands sent so far.
    if (this.#isUp) await this.#pair?.commands.send(PING).catch(() => {});
    if (this.#pair) this.#lose(this.#pair, new Error("it is closed"));
  }

  #working(): ConnectionPair {
    if (this.#pair && this.#isUp) return this.#pair;
    throw new StoreUnavailable("the store is unavailable: there is no connection to it");
  }

  #probeRoom({ commands }: ConnectionPair): void {
    // A refusal reaches `#noteRefusal`, as any command's does.
    commands.send(ROOM_PROBE).then(
      () => (this.#isFull = false),
      () => {},
    );
  }

  #noteRefusal(reply: Error): void {
    if (isOutOfMemory(reply)) this.#isFull = true;
    const problem = problemIn(reply);
    if (this.#loggedRefusals.has(problem)) return;
    this.#loggedRefusals.set(problem, true);
    this.#log.warn("The store refused a command", { store: this.#location, problem });
  }

  #listen({ subscriber, pubSub }: ConnectionPair, channel: string): Promise<void> {
    return subscriber.subscribe(this.#channelPrefix + channel, (published) =>
      pubSub.receive(published, (message) => this.#listeners.deliver(channel, message)),
    );
  }

  #lose(pair: ConnectionPair, reason: NodeJS.ErrnoException): void {
    if (this.#pair !== pair) return;
    this.#pair = undefined;
    clearInterval(this.#roomProbe);
    pair.commands.end(reason);
    pair.subscriber.end(reason);
    if (this.#isClosed) return;
    const problem = problemIn(reason);
    if (problem !== this.#lastProblem)
      this.#log.warn("The store is unavailable", { store: this.#location, problem });
    this.#lastProblem = problem;
    this.#retry = setTimeout(() => void this.connect(), RETRY_MS * (0.5 + Math.random())).unref();
    if (this.#isUp) this.#announce(false);
  }

  #announce(isUp: boolean): void {
    this.#isUp = isUp;
    for (const watcher of this.#watchers) watcher(isUp);
  }
}
