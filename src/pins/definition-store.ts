import { randomUUID } from "node:crypto";
import { ignore } from "../protocol/call.js";
import type { Pacer } from "../resilience/pacer.js";
import { StoreUnavailable, type Store } from "../store/store.js";
import { waitForLease, type LeaseWait } from "../store/wait-for-lease.js";
import { RecordPage } from "./page.js";

/** Part of the key, so that releases which lay records out differently ignore each other's. */
const FORMAT = 1;
/** So many that a page of a huge catalog is still quick to read. It is part of the format. */
const PAGES = 32;
const LOCK: LeaseWait = {
  ttlMs: 10_000,
  pollMs: 25,
  giveUpMs: 10_000,
  problem: "another replica is holding the record of definitions",
};
/** The revision while pages are being written, which stays if their writer dies. */
const UNSETTLED = "unsettled";

export function pageOf(tool: string): number {
  let hash = 0;
  for (let index = 0; index < tool.length; index++) hash = (hash * 31 + tool.charCodeAt(index)) % 65_521;
  return hash % PAGES;
}

/** One server's pages in the store. They go by its name, and so outlast changes to its entry in the config. */
export class DefinitionStore {
  readonly #prefix: string;
  readonly #revisionKey: string;

  constructor(
    server: string,
    private readonly store: Store,
    private readonly pacer: Pacer,
  ) {
    this.#prefix = `definitions:${FORMAT}:${server}:`;
    this.#revisionKey = `${this.#prefix}revision`;
  }

  /** The same for as long as the pages are, whoever edits them. Absent while that cannot be told. */
  async revision(): Promise<string | undefined> {
    const revision = (await this.store.get(this.#revisionKey)) ?? "";
    return revision === UNSETTLED ? undefined : revision;
  }

  async read(visit: (page: RecordPage, index: number, text: string | undefined) => void): Promise<void> {
    const texts: (string | undefined)[] = [];
    for (let index = 0; index < PAGES; index++) texts.push(await this.store.get(this.#prefix + index));
    await this.pacer.each(texts.entries(), ([index, text]) => visit(new RecordPage(text), index, text));
  }

  /** Changes the pages, alone among all replicas. Says whether any came out different. */
  async edit(change: (page: RecordPage, index: number, isFirst: boolean) => void): Promise<boolean> {
    const { store } = this;
    const [lock, begun] = [`${this.#prefix}lock`, `${this.#prefix}begun`];
    const holder = await waitForLease(store, lock, LOCK);
    try {
      const isFirst = (await store.get(begun)) === undefined;
      const changed = new Map<string, string | undefined>();
      await this.read((page, index, old) => {
        change(page, index, isFirst);
        const text = page.serialise();
        if (text !== old) changed.set(this.#prefix + index, text);
      });
      if (changed.size > 0 && (await store.lease(lock, holder, LOCK.ttlMs)) !== holder)
        throw new StoreUnavailable("the store was too slow");
      if (changed.size > 0) await store.set(this.#revisionKey, UNSETTLED);
      for (const [key, text] of changed)
        await (text === undefined ? store.delete(key) : store.set(key, text));
      if (changed.size > 0 || (await this.revision()) === undefined)
        await store.set(this.#revisionKey, randomUUID());
      if (isFirst) await store.set(begun, "");
      return changed.size > 0;
    } finally {
      await store.release(lock, holder).catch(ignore);
    }
  }
}
