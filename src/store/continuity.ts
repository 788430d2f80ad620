import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Log } from "../telemetry/log.js";
import type { Sealer } from "./sealer.js";
import { StoreUnavailable, type Store } from "./store.js";

/** A sealed value that every store in use holds. It is gone if the store was lost, and shut if the secret was. */
const MARK_KEY = "secret-check";
const MARK_PURPOSE = "secret-check/1";
const EMBEDDED = "store.mdb";

const LOST_WITH_SECRET =
  "Connected accounts, registered OAuth clients and kept lists cannot be read, and hosts' sessions and browsers' " +
  "sign-ins have ended. Approvals and the audit trail are whole";
const LOST_WITH_STORE =
  "Connected accounts, registered OAuth clients, approvals of pinned tools, kept lists and sessions' " +
  "subscriptions are lost";

export interface ContinuityOptions {
  readonly dataDir: string;
  /** Of Redis. Absent: the embedded store. */
  readonly url: string | undefined;
  readonly isSecretSet: boolean;
  readonly log: Log;
}

/** Says what was lost with a secret or a store. Make it before opening either, which creates what is missing. */
export class Continuity {
  readonly #log: Log;
  readonly #place: string;
  /** Names the store that was last used with this folder, which tells a store that was emptied from a new one. */
  readonly #noteFile: string;
  readonly #secretProblem: string;
  /** What the files alone show, which is all there is to go by where the store has no mark. */
  #unmarkedLoss: "secret" | "store" | undefined;

  constructor({ dataDir, url, isSecretSet, log }: ContinuityOptions) {
    const [secretFile, storeFile] = [join(dataDir, "secret"), join(dataDir, EMBEDDED)];
    const redis = url === undefined ? undefined : new URL(url);
    const [hadSecret, hadStore] = [hasContent(secretFile), hasContent(storeFile)];
    this.#log = log;
    this.#place = redis ? `${redis.host}/${Number(redis.pathname.slice(1))}` : EMBEDDED;
    this.#noteFile = join(dataDir, "last-store");
    if (isSecretSet) this.#secretProblem = '"secret" is not the one that the store was last used with';
    else if (hadSecret)
      this.#secretProblem = `${secretFile} is not the secret that the store was last used with`;
    else this.#secretProblem = `${secretFile} was missing, so a new secret was made`;
    if (redis) return;
    if (hadStore && !hadSecret && !isSecretSet) this.#unmarkedLoss = "secret";
    if (!hadStore && hadSecret && this.#note() === undefined) this.#unmarkedLoss = "store";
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
    const mark = await store.get(MARK_KEY);
    const isNoted = this.#note() === this.#place;
    if (mark === undefined || !sealer.open(MARK_PURPOSE, "", mark)) {
      if (mark !== undefined || this.#unmarkedLoss === "secret") {
        const fix = "to get them back, restore the old secret and restart";
        this.#log.error(`${this.#secretProblem}. ${LOST_WITH_SECRET}\n  fix: ${fix}`);
      } else if (isNoted || this.#unmarkedLoss === "store") {
        const fix = store.isShared
          ? "restore it from a backup, and turn persistence on"
          : "restore it from a backup";
        this.#log.error(`The store (${this.#place}) was missing or empty. ${LOST_WITH_STORE}\n  fix: ${fix}`);
      }
      await store.set(MARK_KEY, sealer.seal(MARK_PURPOSE, "", true));
    }
    this.#unmarkedLoss = undefined;
    if (!isNoted) writeFileSync(this.#noteFile, `${this.#place}\n`, { mode: 0o600 });
  }

  #note(): string | undefined {
    return hasContent(this.#noteFile) ? readFileSync(this.#noteFile, "utf8").trim() : undefined;
  }
}

function hasContent(file: string): boolean {
  try {
    return statSync(file).size > 0;
  } catch {
    return false;
  }
}
