import { hash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { open, type Database, type RootDatabase } from "lmdb";
import type { Clock } from "../../util/clock.js";
import { ownPath } from "../../util/own-entries.js";
import {
  FORMAT_VERSION,
  requireKnownFormat,
  entryBytes,
  StoreUnusable,
  type Quota,
  type StoreEntry,
} from "../store.js";
import { Quotas } from "./quotas.js";
import { isTruncated } from "./truncation.js";

const HEAD_BYTES = 256;
const TIME_BYTES = 8;
const IF_DAMAGED = "restore it, or delete it and lose connected accounts and approvals";

interface TableRow extends StoreEntry {
  readonly isLease?: true | undefined;
}

/** Expiring entries in an LMDB file. `put`, `putWithin`, `replace`, `remove` and `removeExpired` belong inside `write`. */
export class Table {
  readonly #clock: Clock;
  readonly #root: RootDatabase;
  readonly #rows: Database<TableRow, Buffer>;
  /** Keys only: a time, then the id of the row that expires then. */
  readonly #expiries: Database<string, Buffer>;
  readonly #quotas: Quotas;

  constructor(dataDir: string, clock: Clock) {
    this.#clock = clock;
    const path = ownPath(dataDir, "store.mdb");
    const options = {
      path,
      permissionsMode: 0o600,
      // So that a commit is on the disk when it settles.
      overlappingSync: false,
      // A batch has a promise that no one can handle, so a full disk would end the process.
      eventTurnBatching: false,
    };
    let root: RootDatabase | undefined;
    try {
      mkdirSync(dataDir, { recursive: true, mode: 0o700 });
      this.#root = root = open(options);
      becomeReader(path, root);
      if (isTruncated(root, path)) throw new StoreUnusable(path, "is cut short", IF_DAMAGED);
      const meta = root.openDB<string, string>("meta", { encoding: "string" });
      meta.transactionSync(() => {
        if (!meta.doesExist("format")) meta.putSync("format", FORMAT_VERSION);
      });
      requireKnownFormat(path, String(meta.get("format")));
      this.#rows = root.openDB("rows", { encoding: "json", keyEncoding: "binary" });
      this.#expiries = root.openDB("expiries", { encoding: "string", keyEncoding: "binary" });
      this.#quotas = new Quotas(root);
    } catch (error) {
      void root?.close();
      if (error instanceof StoreUnusable) throw error;
      throw new StoreUnusable(
        path,
        `cannot be opened: ${(error as Error).message}`,
        `check its permissions and the disk's free space; if it is damaged, ${IF_DAMAGED}`,
      );
    }
  }

  /** Sees what other processes have committed up to now. */
  read<T>(work: () => T): T {
    this.#root.resetReadTxn();
    return work();
  }

  /** All of `work` or none, and alone among all processes. */
  write<T>(work: () => T): Promise<T> {
    // No page is reused while a killed process is listed as a reader, and lmdb looks only every ten minutes.
    this.#root.readerCheck();
    return this.#root.childTransaction(work);
  }

  get(key: string): string | undefined {
    const row = this.#rows.get(idOf(key));
    return row && this.#isLive(row) ? row.value : undefined;
  }

  entries(prefix: string): [string, string][] {
    const head = headOf(prefix);
    const found: [string, string][] = [];
    for (const { key: id, value: row } of this.#rows.getRange(prefix ? { start: head } : {})) {
      if (!id.subarray(0, head.length).equals(head)) break;
      if (row.key.startsWith(prefix) && this.#isLive(row)) found.push([row.key, row.value]);
    }
    return found;
  }

  snapshot(except: readonly string[]): StoreEntry[] {
    const found: StoreEntry[] = [];
    for (const { value: row } of this.#rows.getRange())
      if (this.#isLive(row) && !row.isLease && !except.some((prefix) => row.key.startsWith(prefix)))
        found.push(row);
    return found;
  }

  replace(key: string, expected: string, value: string): boolean {
    const id = idOf(key);
    const row = this.#rows.get(id);
    if (row?.value !== expected || !this.#isLive(row)) return false;
    this.#rows.putSync(id, { ...row, value });
    return true;
  }

  put(key: string, value: string, ttlMs: number | undefined, isLease?: true): void {
    this.remove(key);
    const id = idOf(key);
    const expiresAt = ttlMs === undefined ? undefined : this.#clock.now() + ttlMs;
    this.#rows.putSync(id, { key, value, expiresAt, isLease });
    if (expiresAt !== undefined) this.#expiries.putSync(expiryOf(expiresAt, id), "");
  }

  putWithin({ owner, maxBytes }: Quota, key: string, value: string, ttlMs: number): void {
    this.remove(key);
    const bytes = entryBytes(key, value);
    for (let first; (first = this.#quotas.firstOver(owner, maxBytes - bytes));) {
      this.#quotas.remove(owner, first);
      this.#removeRow(first.subarray(TIME_BYTES));
    }
    const [id, expiresAt] = [idOf(key), this.#clock.now() + ttlMs];
    const expiry = expiryOf(expiresAt, id);
    this.#rows.putSync(id, { key, value, expiresAt, owner });
    this.#expiries.putSync(expiry, "");
    this.#quotas.add(owner, expiry, bytes);
  }

  remove(key: string): void {
    this.#removeRow(idOf(key));
  }

  /** Gives the number removed. */
  removeExpired(limit: number): number {
    const due = [...this.#expiries.getKeys({ end: expiryOf(this.#clock.now(), Buffer.of()), limit })];
    for (const expiry of due) {
      this.#removeRow(expiry.subarray(TIME_BYTES));
      this.#expiries.removeSync(expiry);
    }
    return due.length;
  }

  close(): Promise<void> {
    return this.#root.close();
  }

  #removeRow(id: Buffer): void {
    const { expiresAt, owner } = this.#rows.get(id) ?? {};
    this.#rows.removeSync(id);
    if (expiresAt === undefined) return;
    const expiry = expiryOf(expiresAt, id);
    this.#expiries.removeSync(expiry);
    if (owner !== undefined) this.#quotas.remove(owner, expiry);
  }

  #isLive({ expiresAt = Infinity }: TableRow): boolean {
    return this.#clock.now() < expiresAt;
  }
}

/** Registers among the readers, which LMDB tells apart by process id. It reads no page. */
function becomeReader(path: string, root: RootDatabase): void {
  try {
    root.useReadTransaction().done();
  } catch {
    throw new StoreUnusable(
      path,
      "admits no further reader: too many processes have it open, or one in another container has this one's id",
      'give each container a "dataDir" of its own, and share state through "store"',
    );
  }
}

/** LMDB's keys are short. The head keeps a prefix's rows together, and the digest tells them apart. */
function idOf(key: string): Buffer {
  return Buffer.concat([headOf(key), hash("sha256", key, "buffer")]);
}

function headOf(key: string): Buffer {
  return Buffer.from(key).subarray(0, HEAD_BYTES);
}

/** The bytes of positive big-endian doubles sort as the numbers do. */
function expiryOf(time: number, id: Buffer): Buffer {
  const expiry = Buffer.concat([Buffer.alloc(TIME_BYTES), id]);
  expiry.writeDoubleBE(time);
  return expiry;
}
