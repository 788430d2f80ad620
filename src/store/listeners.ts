import type { Log } from "../telemetry/log.js";

/** This process's subscribers, by channel. */
export class ChannelListeners {
  readonly #log: Log;
  readonly #byChannel = new Map<string, ((message: Buffer) => void)[]>();

  constructor(log: Log) {
    this.#log = log;
  }

  add(channel: string, listener: (message: Buffer) => void): void {
    this.#byChannel.set(channel, [...(this.#byChannel.get(channel) ?? []), listener]);
  }

  has(channel: string): boolean {
    return this.#byChannel.has(channel);
  }

  channels(): string[] {
    return [...this.#byChannel.keys()];
  }

  deliver(channel: string, message: Buffer): void {
    for (const listener of this.#byChannel.get(channel) ?? []) {
      try {
        listener(message);
      } catch (error) {
        this.#log.error("A subscriber of the store failed", { channel, error });
      }
    }
  }
}
