import type { Json } from "../../../json/json.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import type { Delivery, Receiver, Transport } from "../transport.js";

/** Holds the handshake's messages for a process that cannot start yet. */
export class DeferredTransport implements Transport {
  readonly streamPerRequest = false;
  readonly #held = new Set<(transport: Transport) => void>();
  #transport: Transport | undefined;
  #isClosed = false;

  constructor(ready: Promise<Failure | undefined>, open: () => Transport, receiver: Receiver) {
    void ready.then((problem) => {
      if (this.#isClosed) return;
      if (problem) return receiver.closed(problem);
      try {
        this.#transport = open();
      } catch (error) {
        return receiver.closed(failure("unreachable", `it cannot be started (${(error as Error).message})`));
      }
      for (const deliver of this.#held) deliver(this.#transport);
      this.#held.clear();
    });
  }

  get pid(): number | undefined {
    return this.#transport?.pid;
  }

  request(id: number, message: Json): Delivery {
    if (this.#transport) return this.#transport.request(id, message);
    const deliver = (transport: Transport): void =>
      void (delivery.sent = transport.request(id, message).sent);
    const delivery = { sent: false, abandon: () => void this.#held.delete(deliver) };
    this.#held.add(deliver);
    return delivery;
  }

  async send(message: Json): Promise<void> {
    if (this.#transport) await this.#transport.send(message);
    else this.#held.add((transport) => void transport.send(message));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#transport?.close();
  }
}
