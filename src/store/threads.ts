import { ignore } from "../protocol/call.js";
import type { Clock } from "../protocol/clock.js";
import type { Json } from "../protocol/json.js";
import { HELLO, type Bus } from "./bus.js";
import type { Store } from "./store.js";

const PING_MS = 1000;
/** A replica that is still subscribed but has said nothing for this long is frozen, or cut off. */
const SILENCE_MS = 15_000;

/** `absent`: the other replica provably never got the first message. `lost`: it may have got any of them. */
type Ending = "closed" | "absent" | "lost";

export interface ThreadHandlers {
  message(body: Json): void;
  /** Not called when this side closes the thread. */
  ended(how: Ending): void;
}

export interface Thread {
  send(body: unknown): void;
  close(): void;
}

interface Partner {
  readonly threads: Map<string, ThreadHandlers>;
  heardAt: number;
}

/** Two-way conversations between replicas, each of which ends, on both sides, even if the other side dies. */
export class Threads {
  readonly #partners = new Map<string, Partner>();
  readonly #acceptors = new Map<string, (body: Json, thread: Thread) => ThreadHandlers>();
  #isPinging = false;
  #lastId = 0;

  constructor(
    private readonly bus: Bus,
    store: Store,
    private readonly clock: Clock,
  ) {
    bus.on("thread", (message, from) => this.#receive(message, from));
    bus.on("ping", (_body, from) => void bus.send(from, "pong", {}).catch(ignore));
    bus.on("pong", (_body, from) => this.#heard(from));
    bus.on(HELLO, (_body, from) => this.#lose(from));
    store.onAvailability((isAvailable) => {
      if (!isAvailable) for (const replica of this.#partners.keys()) this.#lose(replica);
    });
  }

  accept(topic: string, acceptor: (body: Json, thread: Thread) => ThreadHandlers): void {
    this.#acceptors.set(topic, acceptor);
  }

  open(replica: string, topic: string, body: unknown, handlers: ThreadHandlers): Thread {
    const id = `${this.bus.replica} ${++this.#lastId}`;
    this.#add(replica, id, handlers);
    this.bus.send(replica, "thread", { id, topic, body }).then(
      (isHeard) => isHeard || this.#remove(replica, id)?.ended("absent"),
      () => this.#remove(replica, id)?.ended("lost"),
    );
    return this.#thread(replica, id);
  }

  #thread(replica: string, id: string): Thread {
    const post = (message: object): void => {
      const lose = (): void => this.#remove(replica, id)?.ended("lost");
      this.bus.send(replica, "thread", message).then((isHeard) => isHeard || lose(), lose);
    };
    return {
      send: (body) => this.#partners.get(replica)?.threads.has(id) && post({ id, body }),
      close: () => this.#remove(replica, id) && post({ id }),
    };
  }

  #receive(message: Json, from: string): void {
    const id = message.get("id")!.string!;
    const topic = message.get("topic")?.string;
    const body = message.get("body");
    this.#heard(from);
    if (topic === undefined) {
      if (body) this.#partners.get(from)?.threads.get(id)?.message(body);
      else this.#remove(from, id)?.ended("closed");
      return;
    }
    // Registered first, so that the acceptor can answer at once.
    let handlers: ThreadHandlers | undefined;
    this.#add(from, id, { message: (each) => handlers?.message(each), ended: (how) => handlers?.ended(how) });
    const thread = this.#thread(from, id);
    try {
      handlers = this.#acceptors.get(topic)?.(body!, thread);
    } finally {
      if (!handlers) thread.close();
    }
  }

  #add(replica: string, id: string, handlers: ThreadHandlers): void {
    const partner = this.#partners.get(replica) ?? { threads: new Map(), heardAt: this.clock.monotonic() };
    this.#partners.set(replica, partner);
    partner.threads.set(id, handlers);
    if (!this.#isPinging) this.#pingSoon();
  }

  #remove(replica: string, id: string): ThreadHandlers | undefined {
    const threads = this.#partners.get(replica)?.threads;
    const handlers = threads?.get(id);
    threads?.delete(id);
    if (threads?.size === 0) this.#partners.delete(replica);
    return handlers;
  }

  #heard(replica: string): void {
    const partner = this.#partners.get(replica);
    if (partner) partner.heardAt = this.clock.monotonic();
  }

  #lose(replica: string): void {
    for (const id of Array.from(this.#partners.get(replica)?.threads.keys() ?? [])) {
      const handlers = this.#partners.get(replica)?.threads.get(id);
      // In case it is only slow, so that it does not go on alone.
      this.#thread(replica, id).close();
      handlers?.ended("lost");
    }
  }

  #pingSoon(): void {
    this.#isPinging = this.#partners.size > 0;
    if (this.#isPinging) this.clock.after(PING_MS, () => this.#ping());
  }

  #ping(): void {
    this.#pingSoon();
    for (const [replica, { heardAt }] of this.#partners) {
      if (this.clock.monotonic() - heardAt > SILENCE_MS) this.#lose(replica);
      else this.bus.send(replica, "ping", {}).then((isHeard) => isHeard || this.#lose(replica), ignore);
    }
  }
}
