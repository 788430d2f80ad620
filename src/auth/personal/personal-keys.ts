import { LRUCache } from "lru-cache";
import { matchesWho } from "../../policy/who.js";
import { isNarrowed, type Caller, type PersonalKey } from "../../protocol/caller.js";
import type { Log } from "../../telemetry/log.js";
import { DAY_MS, type Clock } from "../../util/clock.js";
import type { AdmittedCaller, AuthMethod, Resources } from "../auth-method.js";
import { hashKey } from "../key-hash.js";
import { invalidToken, type Rejection } from "../rejection.js";
import { ownerOf, type Owners } from "../server/owners.js";
import { RECHECK_MS } from "../server/people.js";
import type { SignIns } from "../server/sign-ins.js";
import type { PersonalKeysConfig } from "./config.js";
import { endOf, isPersonalKey, PERSONAL_KEY_PREFIX, recordIdIn, type PersonalKeyRecord } from "./record.js";

const MAX_CHECKED = 20_000;
/** A key is checked again this long before its caller expires, so that a request under way is not refused. */
const MARGIN_MS = 60_000;

const NOT_VALID = invalidToken("The personal key is not valid, has expired or has been ended");
const NO_OWNER = invalidToken("The personal key's owner must sign in again, at /me/sign-ins");
const NOT_COVERED = invalidToken("The personal key's owner is not among those who may have one");
const MCP_ONLY: Rejection = {
  status: 403,
  error: "insufficient_scope",
  message: "A personal key that is narrowed to a view or to reading is for MCP endpoints only",
};
const UNAVAILABLE: Rejection = {
  status: 503,
  message: "The personal key cannot be checked now. Try again shortly",
};

/** It has no `proof` of its own, or another method would take it for its owner, with all of their rights. */
type PersonalKeyCaller = Caller & {
  readonly expiresAt: number;
  readonly personalKey: PersonalKey & {
    readonly createdAt: number;
    readonly owner: AdmittedCaller;
  };
};

interface CheckedKey {
  readonly caller: PersonalKeyCaller;
  /** On the monotonic clock, as revocations are. */
  readonly staleAt: number;
}

export interface PersonalKeysOptions {
  readonly signIns: SignIns;
  readonly clock: Clock;
  readonly log: Log;
}

/** Identifies callers by the keys that people make. A key and its owner are looked up once in 14 minutes. */
export class PersonalKeys implements AuthMethod {
  readonly kind = "key";
  /** Both by the key's hash. */
  readonly #checked = new LRUCache<string, CheckedKey>({ max: MAX_CHECKED });
  readonly #checking = new Map<string, Promise<CheckedKey | Rejection>>();

  constructor(
    private readonly config: PersonalKeysConfig,
    private readonly options: PersonalKeysOptions,
    private readonly owners: Owners,
  ) {}

  find(key: string, _resources: Resources, endpoint?: string): Caller | Rejection | undefined {
    if (!key.startsWith(PERSONAL_KEY_PREFIX)) return undefined;
    const { clock } = this.options;
    const checked = this.#checked.get(hashKey(key));
    if (!checked || clock.monotonic() >= checked.staleAt || clock.now() >= checked.caller.expiresAt)
      return undefined;
    return this.#admit(checked, endpoint);
  }

  verify(key: string, _resources: Resources, endpoint?: string): Promise<Caller | Rejection> | undefined {
    const id = recordIdIn(key);
    if (id === undefined) return undefined;
    const hash = hashKey(key);
    let checking = this.#checking.get(hash);
    if (!checking) {
      checking = this.#check(id, hash)
        .catch(() => UNAVAILABLE)
        .finally(() => this.#checking.delete(hash));
      this.#checking.set(hash, checking);
    }
    return checking.then((found) => ("caller" in found ? this.#admit(found, endpoint) : found));
  }

  current(given: Caller): Caller | undefined {
    if (!given.personalKey) return undefined;
    const caller = given as PersonalKeyCaller;
    const { clock, signIns } = this.options;
    const { id, owner, createdAt } = caller.personalKey;
    const endsAt = Math.min(caller.expiresAt, createdAt + this.config.maxDays * DAY_MS);
    if (clock.now() >= endsAt || signIns.revocations.has(id)) return undefined;
    const current = this.owners.actingFor(owner, caller);
    return current && matchesWho(this.config.who, current) ? current : undefined;
  }

  #admit({ caller }: CheckedKey, endpoint: string | undefined): Caller | Rejection {
    const current = this.current(caller);
    if (!current) return NOT_VALID;
    return endpoint === undefined && isNarrowed(current) ? MCP_ONLY : current;
  }

  async #check(id: string, hash: string): Promise<CheckedKey | Rejection> {
    const { signIns, clock } = this.options;
    if (!(await signIns.revocations.isLoaded())) return UNAVAILABLE;
    const record = await signIns.get(id);
    if (!record || !isPersonalKey(record) || record.hash !== hash) return NOT_VALID;
    const endsAt = endOf(record, this.config);
    if (clock.now() >= endsAt) return NOT_VALID;
    const found = await this.#lookUpOwner(record);
    if (!found) return record.callerId.startsWith("key:") ? NOT_VALID : NO_OWNER;
    if (!matchesWho(this.config.who, found)) return NOT_COVERED;

    const { proof, ...identity } = found;
    const now = clock.now();
    const reliableUntil = Math.min(now + RECHECK_MS, found.user?.expiresAt ?? Infinity);
    const owner = ownerOf(found.id, proof);
    const caller = {
      ...identity,
      expiresAt: Math.min(reliableUntil, endsAt, found.expiresAt ?? Infinity),
      personalKey: { id, view: record.view, readOnly: record.readOnly, createdAt: record.createdAt, owner },
    };
    const checked = { caller, staleAt: clock.monotonic() + (reliableUntil - now) - MARGIN_MS };
    this.#checked.set(hash, checked);
    if (now - (record.lastUsedAt ?? 0) >= MARGIN_MS) this.#noteUse(id, now);
    return checked;
  }

  async #lookUpOwner({ callerId, proof }: PersonalKeyRecord): Promise<AdmittedCaller | undefined> {
    if (callerId.startsWith("key:"))
      return this.owners.keys.current(ownerOf(callerId, proof)) as AdmittedCaller | undefined;
    const person = await this.options.signIns.people.current(callerId, RECHECK_MS - MARGIN_MS);
    // Without one, the provider could not be asked whether they have been disabled.
    return person?.tokens.refreshToken === undefined ? undefined : person.caller;
  }

  /** No call waits for it. */
  #noteUse(id: string, lastUsedAt: number): void {
    const { signIns, log } = this.options;
    signIns
      .update(id, (record) => ({ ...record, lastUsedAt }))
      .catch((error: unknown) => log.warn("Could not note a personal key's last use", { error }));
  }
}
