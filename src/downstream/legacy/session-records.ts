import type { LogLevel } from "../../protocol/mcp.js";
import type { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import { waitForLease, type LeaseWait } from "../../store/wait-for-lease.js";
import { DAY_MS } from "../../util/clock.js";

const PURPOSE = "session record";
const RECORD_MS = 30 * DAY_MS;
const TOMBSTONE_MS = 7 * DAY_MS;
/** For one caller's records: about 4,000 ended sessions. Those expire first, and so make way first. */
const CALLER_BYTES = 2 * 1024 * 1024;
const LOCK: LeaseWait = {
  ttlMs: 3000,
  pollMs: 10,
  giveUpMs: 6000,
  problem: "a session's record stays locked",
};

/** What has changed in a session since its id was sealed. */
export interface SessionRecord {
  readonly logs?: LogLevel;
  readonly uris?: readonly string[];
  readonly ended?: true;
}

export type SessionChange =
  | { readonly logs: LogLevel }
  | { readonly subscribe: string }
  | { readonly unsubscribe: string }
  | { readonly ended: true };

function changed(record: SessionRecord, changes: readonly SessionChange[]): SessionRecord {
  const uris = new Set(record.uris);
  let { logs } = record;
  for (const change of changes) {
    if ("logs" in change) logs = change.logs;
    else if ("subscribe" in change) uris.add(change.subscribe);
    else if ("unsubscribe" in change) uris.delete(change.unsubscribe);
    else return change;
  }
  return record.ended ? record : { logs, uris: [...uris] };
}

/** Sessions' records in the store, so that they outlast idleness and restarts, and every replica has them. */
export class SessionRecords {
  /** For each session that is being written: the last write, and the changes that have yet to join one. */
  readonly #writes = new Map<string, { done: Promise<void>; waiting: SessionChange[] }>();

  constructor(
    private readonly store: Store,
    private readonly sealer: Sealer,
  ) {}

  async read(id: string): Promise<SessionRecord> {
    const sealed = await this.store.get(`session:${id}`);
    return (sealed === undefined ? undefined : this.sealer.open<SessionRecord>(PURPOSE, id, sealed)) ?? {};
  }

  /** Changes that come while a write is under way share the next. */
  write(id: string, callerId: string, change: SessionChange): Promise<void> {
    const writes = this.#writes.get(id) ?? { done: Promise.resolve(), waiting: [] };
    this.#writes.set(id, writes);
    if (writes.waiting.push(change) > 1) return writes.done;
    const next = (): Promise<void> => this.#write(id, callerId, writes.waiting.splice(0));
    const done = writes.done.then(next, next).finally(() => writes.done === done && this.#writes.delete(id));
    return (writes.done = done);
  }

  async #write(id: string, callerId: string, changes: readonly SessionChange[]): Promise<void> {
    const { store } = this;
    const lock = `session-lock:${id}`;
    const holder = store.isShared ? await waitForLease(store, lock, LOCK) : undefined;
    const record = changed(await this.read(id), changes);
    await store.setWithin(
      { owner: `sessions:${callerId}`, maxBytes: CALLER_BYTES },
      `session:${id}`,
      this.sealer.seal(PURPOSE, id, record),
      record.ended ? TOMBSTONE_MS : RECORD_MS,
    );
    if (holder) await store.release(lock, holder);
  }
}
