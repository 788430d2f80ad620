import { isDeepStrictEqual } from "node:util";
import { decodeHolders, encodeHolders, writeHolders, type Holders } from "../config/include/holders.js";
import type { Runtime } from "./runtime.js";

const KEY = "included-names";

/** Records which included file holds each name: in `dataDir`, and for new replicas, in a shared store. */
export class HolderRecord {
  #isRead = false;

  /** `adopt` loads the config again with these as the holders so far. */
  constructor(
    private readonly runtime: Runtime,
    private readonly adopt: (holders: Holders) => void,
  ) {
    runtime.services.store.onAvailability((isAvailable) => {
      if (isAvailable) this.update();
    });
  }

  update(): void {
    this.#update().catch((error: unknown) =>
      this.runtime.services.log.warn("could not record which included file holds each name", { error }),
    );
  }

  async #update(): Promise<void> {
    const { store } = this.runtime.services;
    const { dataDir, included } = this.runtime.generation.config;
    if (!included) return;
    const { holders } = included;
    writeHolders(dataDir, holders);
    if (store.isShared && !this.#isRead) {
      const shared = decodeHolders(await store.get(KEY));
      const merged = new Map([...holders, ...shared]);
      this.#isRead = true;
      if (!isDeepStrictEqual(merged, holders)) this.adopt(merged);
      return this.#update();
    }
    if (store.isShared) await store.set(KEY, encodeHolders(holders));
  }
}
