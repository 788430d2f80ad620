import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { sleep } from "../../util/clock.js";
import { digest, MAX_CALLERS, type CredentialContext } from "./context.js";
import type { Grant } from "./grant.js";
import { CredentialError } from "./errors.js";

const CHANNEL = "grants";
/** Well above the time limit of the request that is made under it. */
const LEASE_MS = 45_000;
const LEASE_POLL_MS = 100;
/** Makes up for a message that another replica could not send. */
const RECHECK_MS = 5 * 60_000;

/** What this replica knows of one caller's grant for one server. */
export interface GrantEntry {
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
  /** The holder of a lease that could not be released. Using its name again saves waiting for the lease to expire. */
  unreleasedHolder: string | undefined;
  /** A refresh that the store could not take, and what it follows. It may hold the only good refresh token. */
  unsaved: { readonly grant: Grant; readonly follows: string | undefined } | undefined;
}

type GrantMessage = [sender: string, server: string, callerId: string, isChange: boolean];
/** Gives the grant to keep: the same one, another, or none. */
export type GrantEdit = (grant: Grant | undefined) => Grant | undefined | Promise<Grant | undefined>;

const prefixOf = (callerId: string): string => `grant:${digest(callerId)}:`;
const keyOf = ({ server, callerId }: Pick<GrantEntry, "server" | "callerId">): string =>
  prefixOf(callerId) + server;
const purposeOf = (server: string): string => `grant ${server}`;

/** The stored grants, and a cache of them that all replicas keep in step. */
export class Grants {
  readonly #replica = randomUUID();
  readonly #callers = new LRUCache<string, Map<string, GrantEntry>>({ max: MAX_CALLERS });
  /**
   * By key, the entries that must outlast the cache: those being updated, and those with an unsaved refresh.
   * A refresh needs the store for its lease, so an outage adds only those that it interrupted.
   */
  readonly #pinned = new Map<string, GrantEntry>();

  constructor(private readonly context: CredentialContext) {}

  async start(): Promise<void> {
    const { store } = this.context;
    store.onAvailability((isAvailable) => {
      const entries = [...this.#callers.values()].flatMap((servers) => [...servers.values()]);
      for (const entry of entries) forget(entry);
      if (isAvailable) this.#catchUp(entries).catch(this.#noteOutage);
    });
    await store.subscribe(CHANNEL, (message) =>
      this.#onMessage(JSON.parse(Buffer.concat(message).toString()) as GrantMessage),
    );
  }

  entryOf(server: string, callerId: string): GrantEntry {
    let servers = this.#callers.get(callerId);
    if (!servers) this.#callers.set(callerId, (servers = new Map()));
    let entry = servers.get(server);
    if (!entry) {
      entry = this.#pinned.get(keyOf({ server, callerId })) ?? emptyEntry(server, callerId);
      // While it was out of the cache it heard of no change.
      forget(entry);
      servers.set(server, entry);
    }
    return entry;
  }

  /** Looks at the store again if it is time to, without making anyone wait. */
  recheck(entry: GrantEntry): void {
    if (!this.context.store.isShared) return;
    const now = this.context.clock.monotonic();
    if (now < entry.recheckAt) return;
    entry.recheckAt = now + RECHECK_MS;
    this.read(entry).catch(this.#noteOutage);
  }

  read(entry: GrantEntry): Promise<Grant | undefined> {
    return (entry.reading ??= this.#load(entry).finally(() => (entry.reading = undefined)));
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
  async update({ server, callerId }: GrantEntry, edit: GrantEdit): Promise<Grant | undefined> {
    // The cache may have dropped the given entry and made another.
    const entry = this.entryOf(server, callerId);
    this.#pinned.set(keyOf(entry), entry);
    entry.updates++;
    try {
      return await this.#updateUnderLease(entry, edit);
    } finally {
      if (--entry.updates === 0 && !entry.unsaved) this.#pinned.delete(keyOf(entry));
    }
  }

  async #updateUnderLease(entry: GrantEntry, edit: GrantEdit): Promise<Grant | undefined> {
    const { store, clock } = this.context;
    const [lease, holder] = [`lease:${keyOf(entry)}`, entry.unreleasedHolder ?? randomUUID()];
    entry.unreleasedHolder = undefined;
    const giveUpAt = clock.monotonic() + LEASE_MS + LEASE_POLL_MS;
    try {
      while ((await store.lease(lease, holder, LEASE_MS)) !== holder) {
        if (clock.monotonic() > giveUpAt)
          throw new CredentialError("your account for it is being updated", "busy");
        await sleep(clock, LEASE_POLL_MS);
      }
      await this.#load(entry);
      if (entry.unsaved && entry.unsaved.follows === entry.sealed)
        await this.#write(entry, entry.unsaved.grant);
      entry.unsaved = undefined;
      const before = entry.grant;
      const after = await edit(before);
      if (after === before) return after;
      if (after && after.id === before?.id) entry.unsaved = { grant: after, follows: entry.sealed };
      await this.#write(entry, after);
      entry.unsaved = undefined;
      return after;
    } finally {
      await store.release(lease, holder).catch(() => (entry.unreleasedHolder ??= holder));
    }
  }

  async #load(entry: GrantEntry): Promise<Grant | undefined> {
    const { revision } = entry;
    const sealed = await this.context.store.get(keyOf(entry));
    if (revision !== entry.revision) return this.#load(entry);
    this.#cache(
      entry,
      sealed === entry.sealed ? entry.grant : this.#open(entry.server, entry.callerId, sealed),
      sealed,
    );
    return entry.grant;
  }

  async #write(entry: GrantEntry, grant: Grant | undefined): Promise<void> {
    const { store, sealer } = this.context;
    const { server, callerId } = entry;
    const message: GrantMessage = [this.#replica, server, callerId, differs(grant, entry.grant)];
    const sealed = grant && sealer.seal(purposeOf(server), callerId, grant);
    await (sealed ? store.set(keyOf(entry), sealed) : store.delete(keyOf(entry)));
    // A read that began earlier is out of date.
    forget(entry);
    this.#cache(entry, grant, sealed);
    await store.publish(CHANNEL, [Buffer.from(JSON.stringify(message))]).catch(this.#noteOutage);
  }

  #cache(entry: GrantEntry, grant: Grant | undefined, sealed: string | undefined): void {
    const isChange = entry.recheckAt > 0 && differs(grant, entry.grant);
    Object.assign(entry, {
      grant,
      sealed,
      isKnown: true,
      recheckAt: this.context.clock.monotonic() + RECHECK_MS,
    });
    if (isChange) this.context.changed(entry.server, entry.callerId);
  }

  #open(server: string, callerId: string, sealed: string | undefined): Grant | undefined {
    const grant = this.context.sealer.open<Grant>(purposeOf(server), callerId, sealed ?? "");
    if (grant?.format === 1) return grant;
    if (sealed)
      this.context.log.warn("a stored account has another secret or format", { server, caller: callerId });
    return undefined;
  }

  #onMessage([sender, server, callerId, isChange]: GrantMessage): void {
    if (sender === this.#replica) return;
    const entry = this.#callers.peek(callerId)?.get(server);
    if (entry) forget(entry);
    if (!isChange) return;
    // So that the next read does not announce it again.
    if (entry) entry.recheckAt = 0;
    this.context.changed(server, callerId);
  }

  /** Stores what could not be stored, and finds the changes whose messages were missed. */
  async #catchUp(entries: readonly GrantEntry[]): Promise<void> {
    const unsaved = [...this.#pinned.values()].filter((entry) => entry.unsaved);
    await Promise.all(unsaved.map((entry) => this.update(entry, (grant) => grant)));
    for (const entry of entries) if (!entry.isKnown) await this.read(entry);
  }

  readonly #noteOutage = (error: unknown): void => {
    this.context.log.warn("accounts could not be brought up to date", { error });
  };
}

/** Whether its caller's tools may differ. A refresh alone changes none. */
function differs(one: Grant | undefined, other: Grant | undefined): boolean {
  return one?.id !== other?.id || one?.refused !== other?.refused;
}

function forget(entry: GrantEntry): void {
  entry.isKnown = false;
  entry.revision++;
}

function emptyEntry(server: string, callerId: string): GrantEntry {
  const nothing = { grant: undefined, sealed: undefined, reading: undefined, unsaved: undefined };
  return {
    server,
    callerId,
    isKnown: false,
    recheckAt: 0,
    revision: 0,
    updates: 0,
    unreleasedHolder: undefined,
    ...nothing,
  };
}
