import { hash } from "node:crypto";
import { promisify } from "node:util";
import { deflateRaw, inflateRaw } from "node:zlib";
import { ignore } from "../protocol/call.js";
import { redactCalls, selectCalls, type RecentCall } from "../telemetry/call-record.js";
import { RingBuffer } from "../telemetry/ring-buffer.js";
import { DAY_MS, sleep, systemClock, type Clock, type Timer } from "../util/clock.js";
import type { Sealer } from "./sealer.js";
import type { Quota, Store } from "./store.js";

export const FAILURES_PREFIX = "failures:1:";
const PURPOSE = "failures/1";
const LEASE = "failures-writer";
const LEASE_MS = 5000;
const KEPT_FAILURES = 200;
const KEPT_MS = 30 * DAY_MS;
/** When it is used up, the callers whose last failure is the oldest lose theirs. */
const QUOTA: Quota = { owner: "failures", maxBytes: 32 * 2 ** 20 };
const SAVE_MS = 2000;
const CALLERS_PER_SAVE = 10;
const MAX_UNSAVED_CALLERS = 1000;
const CLOSE_TRIES = 10;
const CLOSE_RETRY_MS = 50;
const FORGET_MS = 60_000;

export interface FailureHistoryOptions {
  readonly store: Store;
  readonly sealer: Sealer;
  readonly clock: Clock;
  readonly replica: string;
  readonly redact: (text: string) => string;
}

interface OpenedFailures {
  /** The start of the sealed text, whose salt differs with every write. */
  readonly stamp: string;
  readonly calls: Promise<RecentCall[]>;
}

/**
 * Each caller's last failures, as one compressed and sealed entry that all replicas add to. Callers take turns
 * to be saved, so the number of writes does not depend on the number of failures.
 */
export class FailureHistory {
  /** By caller's id, the longest waiting first. */
  readonly #unsaved = new Map<string, RingBuffer<RecentCall>>();
  #beingSaved: RecentCall[][] = [];
  #saving: Promise<void> = Promise.resolve();
  #isSaveDue = false;
  /** By key, for as long as somebody keeps reading. */
  #opened = new Map<string, OpenedFailures>();
  #forgetTimer: Timer | undefined;

  constructor(private readonly options: FailureHistoryOptions) {}

  add(callerId: string, call: RecentCall): void {
    let calls = this.#unsaved.get(callerId);
    if (!calls && this.#unsaved.size >= MAX_UNSAVED_CALLERS) return;
    if (!calls) this.#unsaved.set(callerId, (calls = new RingBuffer(KEPT_FAILURES)));
    calls.add(call);
    this.#saveSoon();
  }

  /** This replica's failures that the store may not have yet. They are not redacted. */
  unsaved(): RecentCall[][] {
    return [...this.#beingSaved, ...Array.from(this.#unsaved.values(), (calls) => calls.oldestFirst())];
  }

  /** One list for each caller, newest first. Rejects if the store is unavailable. */
  async saved(): Promise<RecentCall[][]> {
    const { store, clock } = this.options;
    const opened = new Map<string, OpenedFailures>();
    for (const [key, sealed] of await store.entries(FAILURES_PREFIX)) {
      const stamp = Buffer.from(sealed.slice(0, 32)).toString();
      const known = this.#opened.get(key);
      opened.set(key, known?.stamp === stamp ? known : { stamp, calls: this.#open(key, sealed) });
    }
    this.#opened = opened;
    this.#forgetTimer?.cancel();
    this.#forgetTimer = clock.after(FORGET_MS, () => this.#opened.clear());
    return Promise.all(Array.from(opened.values(), ({ calls }) => calls));
  }

  /** Saves all that is left. Another replica may be writing just then. */
  async close(): Promise<void> {
    await this.#saving;
    for (let tries = 0; tries < CLOSE_TRIES && this.#unsaved.size > 0; tries++) {
      if (!this.options.store.isWritable) return;
      if (tries > 0) await sleep(systemClock, CLOSE_RETRY_MS);
      await (this.#saving = this.#saving.then(() => this.#save(Infinity)));
    }
  }

  #saveSoon(): void {
    if (this.#isSaveDue) return;
    this.#isSaveDue = true;
    this.options.clock.after(SAVE_MS, () => {
      this.#saving = this.#saving.then(async () => {
        await this.#save(CALLERS_PER_SAVE);
        this.#isSaveDue = false;
        if (this.#unsaved.size > 0) this.#saveSoon();
      });
    });
  }

  /** Never rejects: what cannot be saved waits for another turn. */
  async #save(maxCallers: number): Promise<void> {
    const { store, replica } = this.options;
    if (this.#unsaved.size === 0 || !store.isWritable) return;
    if (store.isShared && (await store.lease(LEASE, replica, LEASE_MS).catch(ignore)) !== replica) return;
    const turn = [...this.#unsaved]
      .slice(0, maxCallers)
      .map(([id, calls]) => [id, calls.oldestFirst()] as const);
    for (const [callerId] of turn) this.#unsaved.delete(callerId);
    this.#beingSaved = turn.map(([, calls]) => calls);
    await Promise.all(
      turn.map(([callerId, calls]) =>
        this.#append(callerId, calls).catch(() => this.#putBack(callerId, calls)),
      ),
    );
    this.#beingSaved = [];
    if (store.isShared) await store.release(LEASE, replica).catch(ignore);
  }

  #putBack(callerId: string, calls: readonly RecentCall[]): void {
    const newer = this.#unsaved.get(callerId)?.oldestFirst() ?? [];
    this.#unsaved.delete(callerId);
    for (const call of [...calls, ...newer]) this.add(callerId, call);
  }

  async #append(callerId: string, calls: readonly RecentCall[]): Promise<void> {
    const { store, sealer, redact } = this.options;
    const key = FAILURES_PREFIX + hash("sha256", callerId, "base64url");
    const earlier = await this.#open(key, await store.get(key));
    const kept = selectCalls([redactCalls(calls, redact), earlier], { limit: KEPT_FAILURES });
    const packed = await promisify(deflateRaw)(JSON.stringify(kept));
    await store.setWithin(QUOTA, key, sealer.seal(PURPOSE, key, packed.toString("base64")), KEPT_MS);
  }

  /** What was sealed with a secret that is gone counts as empty. */
  async #open(key: string, sealed: string | undefined): Promise<RecentCall[]> {
    const packed = sealed && this.options.sealer.open<string>(PURPOSE, key, sealed);
    if (!packed) return [];
    const json = await promisify(inflateRaw)(Buffer.from(packed, "base64"), { chunkSize: 128 * 1024 });
    return JSON.parse(json.toString()) as RecentCall[];
  }
}
