import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { sleep } from "../../util/clock.js";
import { digest, MAX_CALLERS, type CredentialContext } from "./context.js";
import type { Grant } from "./grant.js";
import { Problem } from "./problem.js";

const CHANNEL = "grants";
/** Well above the time limit of the request that is made under it. */
const LEASE_MS = 45_000;
const LEASE_POLL_MS = 100;
/** Makes up for a message that another replica could not send. */
const RECHECK_MS = 5 * 60_000;

/** What this replica knows of one caller's grant for one server. */
export interface Slot {
  readonly server: string;
  readonly callerId: string;
  /** False until the store has been read, and again once it may have changed. */
  isKnown: boolean;
  grant: Grant | undefined;
  sealed: string | undefined;
  /** On the monotonic clock. 0 until it is first read. */
  recheckAt: number;
  /** Counts changes, so that a read that one overtook is not believed. */
  revision: number;
  reading: Promise<Grant | undefined> | undefined;
  /** How many updates are under way. */
  updates: number;
  /** The holder of a lease that could not be released. Taking its place saves waiting the lease out. */
  strandedHolder: string | undefined;
  /** A refresh that the store could not take, and what it follows. It may hold the only good refresh token. */
  unsaved: { readonly grant: Grant; readonly follows: string | undefined } | undefined;
}

type Message = [sender: string, server: string, callerId: string, isNews: boolean];
/** Gives the grant to keep: the same one, another, or none. */
export type Edit = (grant: Grant | undefined) => Grant | undefined | Promise<Grant | undefined>;

const prefixOf = (callerId: string): string => `grant:${digest(callerId)}:`;
const keyOf = ({ server, callerId }: Pick<Slot, "server" | "callerId">): string =>
  prefixOf(callerId) + server;
const purposeOf = (server: string): string => `grant ${server}`;

/** The stored grants, and a cache of them that all replicas keep in step. */
export class Grants {
  readonly #replica = randomUUID();
  readonly #callers = new LRUCache<string, Map<string, Slot>>({ max: MAX_CALLERS });
  /**
   * By key, the slots that must outlast the cache: those being updated, and those with an unsaved refresh.
   * A refresh needs the store for its lease, so an outage adds only those that it interrupted.
   */
  readonly #pinned = new Map<string, Slot>();

  constructor(private readonly context: CredentialContext) {}

  async start(): Promise<void> {
    const { store } = this.context;
    store.onAvailability((isAvailable) => {
      const slots = [...this.#callers.values()].flatMap((servers) => [...servers.values()]);
      for (const slot of slots) forget(slot);
      if (isAvailable) this.#catchUp(slots).catch(this.#noteOutage);
    });
    await store.subscribe(CHANNEL, (message) => this.#hear(JSON.parse(message.toString()) as Message));
  }

  slotOf(server: string, callerId: string): Slot {
    let servers = this.#callers.get(callerId);
    if (!servers) this.#callers.set(callerId, (servers = new Map()));
    let slot = servers.get(server);
    if (!slot) {
      slot = this.#pinned.get(keyOf({ server, callerId })) ?? emptySlot(server, callerId);
      // While it was out of the cache it heard of no change.
      forget(slot);
      servers.set(server, slot);
    }
    return slot;
  }

  /** Looks at the store again if it is time to, without making anyone wait. */
  recheck(slot: Slot): void {
    if (!this.context.store.isShared) return;
    const now = this.context.clock.monotonic();
    if (now < slot.recheckAt) return;
    slot.recheckAt = now + RECHECK_MS;
    this.read(slot).catch(this.#noteOutage);
  }

  read(slot: Slot): Promise<Grant | undefined> {
    return (slot.reading ??= this.#load(slot).finally(() => (slot.reading = undefined)));
  }

  async allOf(callerId: string): Promise<Map<string, Grant>> {
    const prefix = prefixOf(callerId);
    const grants = new Map<string, Grant>();
    for (const [key, sealed] of await this.context.store.entries(prefix)) {
      const grant = this.#open(key.slice(prefix.length), callerId, sealed);
      if (grant) grants.set(key.slice(prefix.length), grant);
    }
    return grants;
  }

  /** Changes a grant while no one else can, on any replica. Settles once the change is stored. */
  async update({ server, callerId }: Slot, edit: Edit): Promise<Grant | undefined> {
    // The cache may have dropped the given slot and made another.
    const slot = this.slotOf(server, callerId);
    this.#pinned.set(keyOf(slot), slot);
    slot.updates++;
    try {
      return await this.#updateUnderLease(slot, edit);
    } finally {
      if (--slot.updates === 0 && !slot.unsaved) this.#pinned.delete(keyOf(slot));
    }
  }

  async #updateUnderLease(slot: Slot, edit: Edit): Promise<Grant | undefined> {
    const { store, clock } = this.context;
    const [lease, holder] = [`lease:${keyOf(slot)}`, slot.strandedHolder ?? randomUUID()];
    slot.strandedHolder = undefined;
    const giveUpAt = clock.monotonic() + LEASE_MS + LEASE_POLL_MS;
    try {
      while ((await store.lease(lease, holder, LEASE_MS)) !== holder) {
        if (clock.monotonic() > giveUpAt) throw new Problem("your account for it is being updated", "busy");
        await sleep(clock, LEASE_POLL_MS);
      }
      await this.#load(slot);
      if (slot.unsaved && slot.unsaved.follows === slot.sealed) await this.#write(slot, slot.unsaved.grant);
      slot.unsaved = undefined;
      const before = slot.grant;
      const after = await edit(before);
      if (after === before) return after;
      if (after && after.id === before?.id) slot.unsaved = { grant: after, follows: slot.sealed };
      await this.#write(slot, after);
      slot.unsaved = undefined;
      return after;
    } finally {
      await store.release(lease, holder).catch(() => (slot.strandedHolder ??= holder));
    }
  }

  async #load(slot: Slot): Promise<Grant | undefined> {
    const { revision } = slot;
    const sealed = await this.context.store.get(keyOf(slot));
    if (revision !== slot.revision) return this.#load(slot);
    this.#learn(
      slot,
      sealed === slot.sealed ? slot.grant : this.#open(slot.server, slot.callerId, sealed),
      sealed,
    );
    return slot.grant;
  }

  async #write(slot: Slot, grant: Grant | undefined): Promise<void> {
    const { store, sealer } = this.context;
    const { server, callerId } = slot;
    const message: Message = [this.#replica, server, callerId, differs(grant, slot.grant)];
    const sealed = grant && sealer.seal(purposeOf(server), callerId, grant);
    await (sealed ? store.set(keyOf(slot), sealed) : store.delete(keyOf(slot)));
    // A read that began earlier is out of date.
    forget(slot);
    this.#learn(slot, grant, sealed);
    await store.publish(CHANNEL, Buffer.from(JSON.stringify(message))).catch(this.#noteOutage);
  }

  #learn(slot: Slot, grant: Grant | undefined, sealed: string | undefined): void {
    const isNews = slot.recheckAt > 0 && differs(grant, slot.grant);
    Object.assign(slot, {
      grant,
      sealed,
      isKnown: true,
      recheckAt: this.context.clock.monotonic() + RECHECK_MS,
    });
    if (isNews) this.context.changed(slot.server, slot.callerId);
  }

  #open(server: string, callerId: string, sealed: string | undefined): Grant | undefined {
    const grant = this.context.sealer.open<Grant>(purposeOf(server), callerId, sealed ?? "");
    if (grant?.format === 1) return grant;
    if (sealed)
      this.context.log.warn("a stored account has another secret or format", { server, caller: callerId });
    return undefined;
  }

  #hear([sender, server, callerId, isNews]: Message): void {
    if (sender === this.#replica) return;
    const slot = this.#callers.peek(callerId)?.get(server);
    if (slot) forget(slot);
    if (!isNews) return;
    // So that the next read does not announce it again.
    if (slot) slot.recheckAt = 0;
    this.context.changed(server, callerId);
  }

  /** Stores what could not be stored, and finds the changes whose messages were missed. */
  async #catchUp(slots: readonly Slot[]): Promise<void> {
    const unsaved = [...this.#pinned.values()].filter((slot) => slot.unsaved);
    await Promise.all(unsaved.map((slot) => this.update(slot, (grant) => grant)));
    for (const slot of slots) if (!slot.isKnown) await this.read(slot);
  }

  readonly #noteOutage = (error: unknown): void => {
    this.context.log.warn("accounts could not be brought up to date", { error });
  };
}

/** Whether its caller's tools may differ. A refresh alone changes none. */
function differs(one: Grant | undefined, other: Grant | undefined): boolean {
  return one?.id !== other?.id || one?.refused !== other?.refused;
}

function forget(slot: Slot): void {
  slot.isKnown = false;
  slot.revision++;
}

function emptySlot(server: string, callerId: string): Slot {
  const nothing = { grant: undefined, sealed: undefined, reading: undefined, unsaved: undefined };
  return {
    server,
    callerId,
    isKnown: false,
    recheckAt: 0,
    revision: 0,
    updates: 0,
    strandedHolder: undefined,
    ...nothing,
  };
}
