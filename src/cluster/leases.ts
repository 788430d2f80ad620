import { setTimeout as delay } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { ignore } from "../protocol/call.js";
import type { Clock, Timer } from "../util/clock.js";
import type { Store } from "../store/store.js";

const LEASE_MS = 15_000;
const RENEW_MS = 5000;
const REMEMBERED_OWNERS = 100_000;
/** After an outage, how long owners have to reconnect and renew. A wait for the network, so it is real time. */
const RECONNECT_GRACE_MS = 1500;

export interface LeaseHolder {
  /** Whether what the lease is for still exists. If not, the lease is given up. */
  isInUse(): boolean;
  /** Another replica has the lease, which this one failed to renew. */
  lost(): void;
}

interface HeldLease {
  readonly holder: LeaseHolder;
  usedAt: number;
  /** From then on another replica may have it. */
  validUntil: number;
}

/** Which replica owns each stateful connection. The store's lease is the only authority. */
export class Leases {
  readonly #held = new Map<string, HeldLease>();
  /** They expire, because an owner that is frozen or cut off never says that it has lost its lease. */
  readonly #owners = new LRUCache<string, { readonly replica: string; readonly until: number }>({
    maxSize: REMEMBERED_OWNERS,
    sizeCalculation: () => 1,
  });
  #renewer: Timer | undefined;
  #gracePeriod: Promise<void> | undefined;

  constructor(
    private readonly store: Store,
    private readonly replica: string,
    private readonly clock: Clock,
  ) {
    store.onAvailability((isAvailable) => (isAvailable ? this.#onStoreUp() : this.#onStoreDown()));
  }

  /** Asking counts as use, so that a lease is not given up just before its connection is made. */
  holds(key: string): boolean {
    const held = this.#held.get(key);
    return held !== undefined && (held.usedAt = this.clock.monotonic()) < held.validUntil;
  }

  /** Takes the lease if nobody has it. Rejects if that cannot be known. */
  async ownerOf(key: string, holder: LeaseHolder): Promise<string> {
    if (this.holds(key)) return this.replica;
    const known = this.#owners.get(key);
    if (known && this.clock.monotonic() < known.until) return known.replica;
    if (!this.#held.has(key)) await this.#gracePeriod;
    const askedAt = this.clock.monotonic();
    const owner = await this.store.lease(key, this.replica, LEASE_MS);
    if (owner !== this.replica) this.#owners.set(key, { replica: owner, until: askedAt + RENEW_MS });
    else if (!this.#held.has(key)) this.#held.set(key, { holder, usedAt: askedAt, validUntil: 0 });
    this.#learn(key, owner, askedAt);
    if (this.#held.size > 0) this.#renewer ??= this.clock.after(RENEW_MS, () => this.#renew());
    return owner;
  }

  release(key: string): void {
    if (this.#held.delete(key)) this.store.release(key, this.replica).catch(ignore);
  }

  forget(key: string): void {
    this.#owners.delete(key);
  }

  forgetOwners(): void {
    this.#owners.clear();
  }

  /** The owner no longer listens, so its lease need not be waited out, unless it may just be reconnecting. */
  evict(key: string, owner: string): Promise<void> {
    this.forget(key);
    return this.#gracePeriod ?? this.store.release(key, owner);
  }

  async releaseAll(): Promise<void> {
    this.#renewer?.cancel();
    const keys = [...this.#held.keys()];
    this.#held.clear();
    await Promise.allSettled(keys.map((key) => this.store.release(key, this.replica)));
  }

  /** The store may be out of reach for this replica alone, and then the others take over. */
  #onStoreDown(): void {
    for (const held of this.#held.values()) held.validUntil = 0;
    this.forgetOwners();
  }

  #onStoreUp(): void {
    const gracePeriod = delay(RECONNECT_GRACE_MS, undefined, { ref: false }).then(() => {
      if (this.#gracePeriod === gracePeriod) this.#gracePeriod = undefined;
    });
    this.#gracePeriod = gracePeriod;
    this.#confirm();
  }

  #confirm(): void {
    const askedAt = this.clock.monotonic();
    for (const [key, held] of this.#held) {
      const check = (owner: string): void => {
        if (this.#held.get(key) === held) this.#learn(key, owner, askedAt);
      };
      this.store.lease(key, this.replica, LEASE_MS).then(check, ignore);
    }
  }

  #learn(key: string, owner: string, askedAt: number): void {
    const held = this.#held.get(key);
    if (!held) return;
    if (owner === this.replica) {
      held.validUntil = askedAt + LEASE_MS;
      return;
    }
    this.#held.delete(key);
    held.holder.lost();
  }

  #renew(): void {
    for (const [key, { holder, usedAt }] of this.#held) {
      if (this.clock.monotonic() - usedAt >= RENEW_MS && !holder.isInUse()) this.release(key);
    }
    this.#confirm();
    this.#renewer = this.#held.size > 0 ? this.clock.after(RENEW_MS, () => this.#renew()) : undefined;
  }
}
