import type { Pieces } from "../json/pieces.js";
import type { Log } from "../telemetry/log.js";

/** While it reads a large message from a shared store, it can keep later ones waiting by giving a promise. */
export type ChannelListener = (message: Pieces) => unknown;

/** This process's subscribers, by channel. */
export class ChannelListeners {
  readonly #log: Log;
  readonly #byChannel = new Map<string, ChannelListener[]>();

  constructor(log: Log) {
    this.#log = log;
  }

  add(channel: string, listener: ChannelListener): void {
    this.#byChannel.set(channel, [...(this.#byChannel.get(channel) ?? []), listener]);
  }

  has(channel: string): boolean {
    return this.#byChannel.has(channel);
  }

  channels(): string[] {
    return [...this.#byChannel.keys()];
  }

  async deliver(channel: string, message: Pieces): Promise<void> {
    const tell = async (listener: ChannelListener): Promise<void> => {
      try {
        await listener(message);
      } catch (error) {
        this.#log.error("A subscriber of the store failed", { channel, error });
      }
    };
    await Promise.all((this.#byChannel.get(channel) ?? []).map(tell));
  }
}
