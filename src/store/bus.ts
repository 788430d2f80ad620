import { randomUUID } from "node:crypto";
import { ignore } from "../protocol/call.js";
import { within, type Clock } from "../util/clock.js";
import { ByteWriter } from "../json/byte-writer.js";
import { Json } from "../json/json.js";
import type { Pieces } from "../json/pieces.js";
import { JsonReader } from "../json/reader.js";
import type { Log } from "../telemetry/log.js";
import type { Store } from "./store.js";

const EVERYONE = "replicas";
/** Sent by a replica that has started or got the store back, and so knows nothing of what went before. */
export const HELLO = "hello";

const ACKNOWLEDGEMENT_MS = 2000;

type BusHandler = (body: Json, from: string) => unknown;

/** Messages between replicas. Without a shared store there are no others, and it does nothing. */
export class Bus {
  readonly replica = randomUUID();
  readonly #handlers = new Map<string, BusHandler[]>();
  readonly #awaited = new Map<number, () => void>();
  readonly #reader = new JsonReader(Infinity, false);
  #lastReceipt = 0;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {
    this.on("receipt", (body) => this.#awaited.get(body.number!)?.());
  }

  get hasOthers(): boolean {
    return this.store.isShared;
  }

  async start(): Promise<void> {
    if (!this.hasOthers) return;
    const receive = (message: Pieces): Promise<void> | void => this.#receive(message);
    this.store.onAvailability((isAvailable) => isAvailable && this.broadcast(HELLO, {}));
    await Promise.all(
      [EVERYONE, channelOf(this.replica)].map((channel) => this.store.subscribe(channel, receive)),
    );
    this.broadcast(HELLO, {});
  }

  on(topic: string, handler: BusHandler): void {
    this.#handlers.set(topic, [...(this.#handlers.get(topic) ?? []), handler]);
  }

  /** Tells the other replicas, as far as the store allows. */
  broadcast(topic: string, body: unknown): void {
    if (this.hasOthers) this.#publish(EVERYONE, topic, body).catch(ignore);
  }

  /** As `broadcast`, and waits a while for every other replica to have dealt with it. */
  async inform(topic: string, body: unknown): Promise<void> {
    if (!this.hasOthers) return;
    const receipt = ++this.#lastReceipt;
    const done = new Promise<void>((resolve) => {
      // This replica is one of the listeners, and sends no receipt.
      let missing = -1;
      let isCounted = false;
      const add = (count: number): void => {
        missing += count;
        if (isCounted && missing <= 0) resolve();
      };
      this.#awaited.set(receipt, () => add(-1));
      const counted = (listeners: number): void => {
        isCounted = true;
        add(listeners);
      };
      this.#publish(EVERYONE, topic, body, receipt).then(counted, () => resolve());
    });
    await within(this.clock, ACKNOWLEDGEMENT_MS, done);
    this.#awaited.delete(receipt);
  }

  /** How many replicas have started their bus. Rejects if the store is unavailable. */
  async countListeners(): Promise<number> {
    return this.hasOthers ? this.#publish(EVERYONE, "count", {}) : 0;
  }

  /** Says whether that replica was listening. Rejects if the store is unavailable. */
  async send(replica: string, topic: string, body: unknown): Promise<boolean> {
    return (await this.#publish(channelOf(replica), topic, body)) > 0;
  }

  #publish(channel: string, topic: string, body: unknown, receipt?: number): Promise<number> {
    const message = Json.of({ from: this.replica, topic, body, receipt });
    return this.store.publish(channel, message.writeTo(new ByteWriter()).toPieces());
  }

  /** Later messages wait until this one has been read, but not until it has been handled. */
  #receive(pieces: Pieces): Promise<void> | void {
    const message = this.#reader.readAnySize(pieces);
    if (message instanceof Promise) return message.then((each) => void this.#handle(each));
    void this.#handle(message);
  }

  async #handle(message: Json): Promise<void> {
    try {
      const from = message.get("from")!.string!;
      if (from === this.replica) return;
      const handlers = this.#handlers.get(message.get("topic")!.string!) ?? [];
      await Promise.all(handlers.map((handler) => handler(message.get("body")!, from)));
      const receipt = message.get("receipt");
      if (receipt) this.send(from, "receipt", receipt).catch(ignore);
    } catch (error) {
      this.log.error("a message from another replica could not be handled", { error });
    }
  }
}

function channelOf(replica: string): string {
  return `replica:${replica}`;
}
