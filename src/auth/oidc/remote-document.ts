import { within, type Clock } from "../../util/clock.js";
import type { Log } from "../../telemetry/log.js";
import { ProviderUnavailable } from "../rejection.js";

const REFRESH_AFTER_MS = 5 * 60_000;
const STALE_AFTER_MS = 10 * 60_000;
const BETWEEN_FETCHES_MS = 5_000;
const STALE_WAIT_MS = 2_000;

/** Something that the provider publishes. It is fetched on use, and the last good copy outlasts an outage. */
export class RemoteDocument<T> {
  readonly #name: string;
  readonly #load: (last: T | undefined) => Promise<T>;
  readonly #clock: Clock;
  readonly #log: Log;
  #value: T | undefined;
  #failure: Error | undefined;
  #loadedAt = -Infinity;
  #triedAt = -Infinity;
  #loading: Promise<void> | undefined;

  constructor(
    name: string,
    load: (last: T | undefined) => Promise<T>,
    { clock, log }: { clock: Clock; log: Log },
  ) {
    this.#name = name;
    this.#load = load;
    this.#clock = clock;
    this.#log = log;
  }

  /** The copy at hand, unless it is stale and the provider may have a newer one. Refreshes in the background. */
  peek(): T | undefined {
    const age = this.#clock.monotonic() - this.#loadedAt;
    if (age >= REFRESH_AFTER_MS) void this.#refresh();
    return age < STALE_AFTER_MS || this.#failure ? this.#value : undefined;
  }

  async get(): Promise<T> {
    const ready = this.peek();
    if (ready) return ready;
    if (this.#loading)
      await (this.#value ? within(this.#clock, STALE_WAIT_MS, this.#loading) : this.#loading);
    return this.#value ?? this.#fail();
  }

  /** A copy from the last few seconds. */
  async latest(): Promise<T> {
    await this.#refresh();
    return (this.#failure ? undefined : this.#value) ?? this.#fail();
  }

  #refresh(): Promise<void> | undefined {
    if (this.#clock.monotonic() - this.#triedAt >= BETWEEN_FETCHES_MS) this.#loading ??= this.#fetch();
    return this.#loading;
  }

  async #fetch(): Promise<void> {
    try {
      this.#value = await this.#load(this.#value);
      this.#loadedAt = this.#clock.monotonic();
      this.#failure = undefined;
    } catch (error) {
      this.#failure = error as Error;
      if (!(error instanceof ProviderUnavailable)) {
        this.#log.warn(`Could not fetch the identity provider's ${this.#name}`, { error });
      }
    }
    this.#triedAt = this.#clock.monotonic();
    this.#loading = undefined;
  }

  #fail(): never {
    throw new ProviderUnavailable(`the identity provider's ${this.#name} could not be fetched`);
  }
}
