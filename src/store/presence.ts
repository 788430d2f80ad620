import { hostname } from "node:os";
import { ignore } from "../protocol/call.js";
import type { Log } from "../telemetry/log.js";
import type { Clock } from "../util/clock.js";
import { Bus } from "./bus.js";
import type { Sealer } from "./sealer.js";
import { StoreUnusable, type Store } from "./store.js";

export const PRESENCE_PREFIX = "gateway:1:";
/** In the store from a restore's first write until its last. */
export const RESTORING_KEY = "restoring:1";
export const PRESENCE_MS = 30_000;
export const UNNAMED_REPLICA = "an unnamed replica";
const RENEW_MS = 10_000;

export interface RunningGateway {
  /** Its machine and process, for people. */
  readonly name: string;
  /** It seals with the first. */
  readonly secretIds: readonly string[];
  /** When it last opened something with another than the first, to within `RENEW_MS`. */
  readonly oldSecretUsedAt?: number | undefined;
}

export interface PresenceOptions {
  readonly store: Store;
  readonly sealer: Sealer;
  readonly bus: Bus;
  readonly clock: Clock;
  readonly log: Log;
}

/** Keeps a note in the store that this gateway runs, and with which secrets, for `reseal` and `restore` to find. */
export class Presence {
  readonly #key: string;
  #timer: NodeJS.Timeout | undefined;
  #oldSecretUses = 0;
  #oldSecretUsedAt: number | undefined;

  constructor(private readonly options: PresenceOptions) {
    this.#key = PRESENCE_PREFIX + options.bus.replica;
  }

  /** Rejects with `StoreUnusable` during a restore. A restore writes and looks in turn too, so one sees the other. */
  async start(): Promise<void> {
    const { store } = this.options;
    await this.#renew();
    if (await store.get(RESTORING_KEY).catch(ignore)) {
      await this.stop();
      throw new StoreUnusable(
        store.isShared ? '"store"' : '"dataDir"',
        "is being restored, or its restore was interrupted",
        "let `mcp-manifold restore` finish, or run it again with the same backup",
      );
    }
    // In real time, as it is for other processes.
    this.#timer = setInterval(() => void this.#renew(), RENEW_MS).unref();
    store.onAvailability((isAvailable) => void (isAvailable && this.#timer && this.#renew()));
    if (store.isShared) this.#compareSecrets().catch(ignore);
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#timer = undefined;
    await this.options.store.delete(this.#key).catch(ignore);
  }

  async #renew(): Promise<void> {
    const { store, sealer, clock } = this.options;
    if (sealer.oldSecretUses > this.#oldSecretUses) this.#oldSecretUsedAt = clock.now();
    this.#oldSecretUses = sealer.oldSecretUses;
    const note: RunningGateway = {
      name: ownName(),
      secretIds: sealer.secretIds,
      oldSecretUsedAt: this.#oldSecretUsedAt,
    };
    await store.set(this.#key, JSON.stringify(note), PRESENCE_MS).catch(ignore);
  }

  async #compareSecrets(): Promise<void> {
    const { store, sealer, log } = this.options;
    const own = sealer.secretIds;
    const others = (await notesIn(store)).filter(
      ({ secretIds }) => !secretIds.includes(own[0]!) || !own.includes(secretIds[0]!),
    );
    if (others.length === 0) return;
    log.warn(
      "This replica and others cannot open each other's sessions and accounts\n" +
        '  fix: add a new secret at the end of "secret" on every replica before you put it first on any',
      { replicas: others.map(({ name }) => name) },
    );
  }
}

/** For a process that is not a gateway. One that was killed is listed for up to `PRESENCE_MS`. */
export async function runningGateways(store: Store, clock: Clock, log: Log): Promise<RunningGateway[]> {
  const noted = await notesIn(store);
  // A replica has no note if it is of release 0.1.0, or if Redis has just been emptied.
  const unnoted = Math.max(0, (await new Bus(store, clock, log).countListeners()) - noted.length);
  return [...noted, ...Array.from({ length: unnoted }, () => ({ name: UNNAMED_REPLICA, secretIds: [] }))];
}

export function ownName(): string {
  return `process ${process.pid} on ${hostname()}`;
}

/** By replica's id. One that was killed is listed for up to `PRESENCE_MS`. */
export async function gatewayNames(store: Store): Promise<Map<string, string>> {
  const notes = await store.entries(PRESENCE_PREFIX);
  return new Map(
    notes.map(([key, note]) => [
      key.slice(PRESENCE_PREFIX.length),
      (JSON.parse(note) as RunningGateway).name,
    ]),
  );
}

async function notesIn(store: Store): Promise<RunningGateway[]> {
  return (await store.entries(PRESENCE_PREFIX)).map(([, note]) => JSON.parse(note) as RunningGateway);
}
