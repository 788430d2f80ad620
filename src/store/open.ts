import type { Clock } from "../util/clock.js";
import type { Log } from "../telemetry/log.js";
import type { Store } from "./store.js";

export interface StoreOptions {
  readonly dataDir: string;
  /** Of Redis or Valkey. Absent: the embedded store in `dataDir`. */
  readonly url: string | undefined;
  readonly clock: Clock;
  readonly log: Log;
}

/** Loads only the library that is needed. Rejects with `StoreUnusable`, as for one that a newer release wrote. */
export async function openStore({ dataDir, url, clock, log }: StoreOptions): Promise<Store> {
  if (url !== undefined) {
    const { RedisStore } = await import("./redis/redis-store.js");
    return RedisStore.open(url, log);
  }
  const { EmbeddedStore } = await import("./embedded/embedded-store.js");
  return new EmbeddedStore(dataDir, clock, log);
}
