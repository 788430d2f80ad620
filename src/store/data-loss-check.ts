import { readFileSync, statSync, writeFileSync } from "node:fs";
import type { Log } from "../telemetry/log.js";
import { ownPath } from "../util/own-entries.js";
import type { Sealer } from "./sealer.js";
import { StoreUnavailable, type Store } from "./store.js";

/** A sealed value that every store in use holds. It is missing if the store was lost, and does not open if the secret was. */
export const CHECK_KEY = "secret-check";
const CHECK_PURPOSE = "secret-check/1";
const EMBEDDED = "store.mdb";

const LOST_WITH_SECRET =
  "Connected accounts, registered OAuth clients and kept lists cannot be read, and hosts' sessions and browsers' " +
  "sign-ins have ended. Approvals and the audit trail are whole";
const LOST_WITH_STORE =
  "Connected accounts, registered OAuth clients, approvals of pinned tools, kept lists and sessions' " +
  "subscriptions are lost";

export interface DataLossOptions {
  readonly dataDir: string;
  /** Of Redis. Absent: the embedded store. */
  readonly url: string | undefined;
  readonly isSecretSet: boolean;
  readonly log: Log;
}

/** Says what was lost with a secret or a store. Make it before opening either, which creates what is missing. */
export class DataLossCheck {
  readonly #log: Log;
  readonly #location: string;
  /** Names the store that was last used with this folder, which tells a store that was emptied from a new one. */
  readonly #lastStoreFile: string;
  readonly #secretProblem: string;
  /** What the files alone show, which is all there is to go by where the store has no check value. */
  #lossShownByFiles: "secret" | "store" | undefined;

  constructor({ dataDir, url, isSecretSet, log }: DataLossOptions) {
    const [secretFile, storeFile] = [ownPath(dataDir, "secret"), ownPath(dataDir, EMBEDDED)];
    const redis = url === undefined ? undefined : new URL(url);
    const [hadSecret, hadStore] = [hasContent(secretFile), hasContent(storeFile)];
    this.#log = log;
    this.#location = redis ? `${redis.host}/${Number(redis.pathname.slice(1))}` : EMBEDDED;
    this.#lastStoreFile = ownPath(dataDir, "last-store");
    if (isSecretSet) this.#secretProblem = '"secret" is not the one that the store was last used with';
    else if (hadSecret)
      this.#secretProblem = `${secretFile} is not the secret that the store was last used with`;
    else this.#secretProblem = `${secretFile} was missing, so a new secret was made`;
    if (redis) return;
    if (hadStore && !hadSecret && !isSecretSet) this.#lossShownByFiles = "secret";
    if (!hadStore && hadSecret && this.#lastStore() === undefined) this.#lossShownByFiles = "store";
  }

  /** Checks now, and whenever the store comes back, as a Redis with no persistence comes back empty. */
  async watch(store: Store, sealer: Sealer): Promise<void> {
    const check = (): Promise<void> =>
      this.#check(store, sealer).catch((error: unknown) => {
        if (!(error instanceof StoreUnavailable))
          this.#log.warn("Could not note which store is in use", { error });
      });
    store.onAvailability((isAvailable) => void (isAvailable && check()));
    await check();
  }

  async #check(store: Store, sealer: Sealer): Promise<void> {
    const checkValue = await store.get(CHECK_KEY);
    const isLastStore = this.#lastStore() === this.#location;
    if (checkValue === undefined || !sealer.open(CHECK_PURPOSE, "", checkValue)) {
      if (checkValue !== undefined || this.#lossShownByFiles === "secret") {
        const fix =
          'to get them back, restore the old secret and restart. To change it, list both in "secret"';
        this.#log.error(`${this.#secretProblem}. ${LOST_WITH_SECRET}\n  fix: ${fix}`);
      } else if (isLastStore || this.#lossShownByFiles === "store") {
        const fix = store.isShared
          ? "restore it from a backup, and turn persistence on"
          : "restore it from a backup";
        this.#log.error(
          `The store (${this.#location}) was missing or empty. ${LOST_WITH_STORE}\n  fix: ${fix}`,
        );
      }
      await store.set(CHECK_KEY, sealer.seal(CHECK_PURPOSE, "", true));
    }
    this.#lossShownByFiles = undefined;
    if (!isLastStore) writeFileSync(this.#lastStoreFile, `${this.#location}\n`, { mode: 0o600 });
  }

  #lastStore(): string | undefined {
    return hasContent(this.#lastStoreFile) ? readFileSync(this.#lastStoreFile, "utf8").trim() : undefined;
  }
}

function hasContent(file: string): boolean {
  try {
    return statSync(file).size > 0;
  } catch {
    return false;
  }
}
