import type { ServerConfig } from "../config/config.js";
import { sleep } from "../util/clock.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { StoreUnavailable } from "../store/store.js";
import type { ProcessLock, ProcessLocks } from "../upstream/process-lock.js";
import type { Upstream } from "../upstream/upstream.js";
import type { Cluster } from "./cluster.js";
import type { NotTaken } from "./forwarded-calls.js";

const MAX_TRIES = 6;
const PAUSE_MS = 50;

/** Which replica owns each affinity key of one server. This one becomes the owner of a key that has none. */
export class Ownership {
  /** What in the server's config decides who shares a session. */
  readonly sharing: string;
  /** The requests that were accepted for each key and have not ended, the queued ones too. */
  readonly #work = new Map<string, Set<Promise<unknown>>>();
  readonly #leaving = new Map<string, Promise<void>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly config: ServerConfig,
    private readonly local: Upstream,
    private readonly locks: ProcessLocks,
  ) {
    this.sharing = [config.isolation, local.status.isPersonal, ...config.forwardHeaders].join(" ");
  }

  holds(key: string): boolean {
    return this.cluster.leases.holds(this.#leaseOf(key));
  }

  release(key: string): void {
    this.cluster.leases.release(this.#leaseOf(key));
  }

  hasState(key: string): boolean {
    return this.local.status.hasSession(key) || (this.locks.lockFor(this.config, key)?.isHeld ?? false);
  }

  /** For a replica that is stopping. A key with a process lock is given up only later, when the promise settles. */
  giveUp(key: string): Promise<void> | undefined {
    const lock = this.holds(key) ? this.locks.lockFor(this.config, key) : undefined;
    if (!lock) this.release(key);
    else if (!this.#leaving.has(key)) this.#leaving.set(key, this.#releaseAfterExit(key, lock));
    return this.#leaving.get(key);
  }

  track<T>(key: string, work: Promise<T>): Promise<T> {
    const all = this.#work.get(key) ?? new Set();
    const ended = (): void => {
      if (all.delete(work) && all.size === 0) this.#work.delete(key);
    };
    this.#work.set(key, all.add(work));
    work.then(ended, ended);
    return work;
  }

  /** Has the key's owner do some work, looking for the owner anew while the work provably was not begun. */
  async atOwner<T extends object>(
    key: string,
    here: () => Promise<T>,
    there: (replica: string) => Promise<T | NotTaken>,
  ): Promise<T | Failure> {
    const { cluster } = this;
    const server = this.config.name;
    const { leases, bus, clock } = cluster;
    const lease = this.#leaseOf(key);
    const holder = {
      isInUse: () => cluster.member(server)?.hasState(key) ?? false,
      lost: () => cluster.member(server)?.lose(key),
    };
    try {
      for (let tries = 1; tries <= MAX_TRIES; tries++) {
        const owner = await leases.ownerOf(lease, holder);
        const result = await (owner === bus.replica ? this.track(key, here()) : there(owner));
        if (typeof result !== "string") return result;
        leases.forget(lease);
        if (result === "absent") await leases.evict(lease, owner);
        else if (tries > 1) await sleep(clock, PAUSE_MS * tries);
      }
      return failure("busy", "the replica that holds the connection to it does not take calls", {
        retryAfterMs: 1000,
      });
    } catch (error) {
      if (!(error instanceof StoreUnavailable)) throw error;
      return failure(
        "store_unavailable",
        "it holds state, and the store that says which replica has it is unavailable",
      );
    }
  }

  async #releaseAfterExit(key: string, lock: ProcessLock): Promise<void> {
    do {
      for (let all; (all = this.#work.get(key));) await Promise.allSettled(all);
      this.local.signal({ kind: "end_session", key });
      await lock.released();
      // A request that this replica had already read may have come meanwhile.
    } while (this.#work.has(key) || lock.isHeld);
    this.#leaving.delete(key);
    this.release(key);
  }

  /** Released versions look for a lease under "place", so the prefix must stay. */
  #leaseOf(key: string): string {
    return `place:${this.config.name}:${key}`;
  }
}
