import { ignore } from "../protocol/call.js";
import type { Clock } from "../util/clock.js";
import type { Json } from "../json/json.js";
import { HELLO, type Bus } from "../store/bus.js";
import type { Store } from "../store/store.js";

const PING_MS = 1000;
/** A replica that is still subscribed but has said nothing for this long is frozen, or cut off. */
const SILENCE_MS = 15_000;

/** `absent`: the other replica provably never got the first message. `lost`: it may have got any of them. */
type Ending = "closed" | "absent" | "lost";

export interface StreamListener {
  message(body: Json): void;
  /** Not called when this side closes the stream. */
  ended(how: Ending): void;
}

export interface ReplicaStream {
  send(body: unknown): void;
  close(): void;
}

export const IGNORING: StreamListener = { message: ignore, ended: ignore };

/** Says that the work which a stream was opened for was not begun. */
export function turnAway(stream: ReplicaStream): StreamListener {
  stream.send({});
  stream.close();
  return IGNORING;
}

interface OtherReplica {
  readonly streams: Map<string, StreamListener>;
  heardAt: number;
}

/** Two-way conversations between replicas, each of which ends, on both sides, even if the other side dies. */
export class ReplicaStreams {
  readonly #others = new Map<string, OtherReplica>();
  readonly #acceptors = new Map<string, (body: Json, stream: ReplicaStream) => StreamListener>();
  #isPinging = false;
  #lastId = 0;

  constructor(
    private readonly bus: Bus,
    store: Store,
    private readonly clock: Clock,
  ) {
    // "thread" is what released versions call a stream's messages.
    bus.on("thread", (message, from) => this.#receive(message, from));
    bus.on("ping", (_body, from) => void bus.send(from, "pong", {}).catch(ignore));
    bus.on("pong", (_body, from) => this.#heard(from));
    bus.on(HELLO, (_body, from) => this.#lose(from));
    store.onAvailability((isAvailable) => {
      if (!isAvailable) for (const replica of this.#others.keys()) this.#lose(replica);
    });
  }

  accept(topic: string, acceptor: (body: Json, stream: ReplicaStream) => StreamListener): void {
    this.#acceptors.set(topic, acceptor);
  }

  open(replica: string, topic: string, body: unknown, handlers: StreamListener): ReplicaStream {
    const id = `${this.bus.replica} ${++this.#lastId}`;
    this.#add(replica, id, handlers);
    this.bus.send(replica, "thread", { id, topic, body }).then(
      (isHeard) => isHeard || this.#remove(replica, id)?.ended("absent"),
      () => this.#remove(replica, id)?.ended("lost"),
    );
    return this.#stream(replica, id);
  }

  #stream(replica: string, id: string): ReplicaStream {
    const post = (message: object): void => {
      const lose = (): void => this.#remove(replica, id)?.ended("lost");
      this.bus.send(replica, "thread", message).then((isHeard) => isHeard || lose(), lose);
    };
    return {
      send: (body) => this.#others.get(replica)?.streams.has(id) && post({ id, body }),
      close: () => this.#remove(replica, id) && post({ id }),
    };
  }

  #receive(message: Json, from: string): void {
    const id = message.get("id")!.string!;
    const topic = message.get("topic")?.string;
    const body = message.get("body");
    this.#heard(from);
    if (topic === undefined) {
      if (body) this.#others.get(from)?.streams.get(id)?.message(body);
      else this.#remove(from, id)?.ended("closed");
      return;
    }
    // Registered first, so that the acceptor can answer at once.
    let handlers: StreamListener | undefined;
    this.#add(from, id, { message: (each) => handlers?.message(each), ended: (how) => handlers?.ended(how) });
    const stream = this.#stream(from, id);
    try {
      handlers = this.#acceptors.get(topic)?.(body!, stream);
    } finally {
      if (!handlers) stream.close();
    }
  }

  #add(replica: string, id: string, handlers: StreamListener): void {
    const other = this.#others.get(replica) ?? { streams: new Map(), heardAt: this.clock.monotonic() };
    this.#others.set(replica, other);
    other.streams.set(id, handlers);
    if (!this.#isPinging) this.#pingSoon();
  }

  #remove(replica: string, id: string): StreamListener | undefined {
    const streams = this.#others.get(replica)?.streams;
    const handlers = streams?.get(id);
    streams?.delete(id);
    if (streams?.size === 0) this.#others.delete(replica);
    return handlers;
  }

  #heard(replica: string): void {
    const other = this.#others.get(replica);
    if (other) other.heardAt = this.clock.monotonic();
  }

  #lose(replica: string): void {
    for (const id of Array.from(this.#others.get(replica)?.streams.keys() ?? [])) {
      const handlers = this.#others.get(replica)?.streams.get(id);
      // The other replica may only be slow, so it is told to end its side too.
      this.#stream(replica, id).close();
      handlers?.ended("lost");
    }
  }

  #pingSoon(): void {
    this.#isPinging = this.#others.size > 0;
    if (this.#isPinging) this.clock.after(PING_MS, () => this.#ping());
  }

  #ping(): void {
    this.#pingSoon();
    for (const [replica, { heardAt }] of this.#others) {
      if (this.clock.monotonic() - heardAt > SILENCE_MS) this.#lose(replica);
      else this.bus.send(replica, "ping", {}).then((isHeard) => isHeard || this.#lose(replica), ignore);
    }
  }
}
