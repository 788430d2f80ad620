import { matchesWho } from "../../policy/who.js";
import type { Caller } from "../../protocol/caller.js";
import type { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import { DAY_MS, HOUR_MS, type Clock } from "../../util/clock.js";
import type { AdmittedCaller } from "../auth-method.js";
import { hashKey } from "../key-hash.js";
import { SealedRecords, shortDigest } from "../server/records.js";
import { newSignInId, type SignIns } from "../server/sign-ins.js";
import type { PersonalKeysConfig } from "./config.js";
import { isPersonalKey, newPersonalKey, type PersonalKeyRecord } from "./record.js";

export const MAX_NAME_LENGTH = 64;
const MAX_PER_PERSON = 20;
/** Every replica remembers an ended key for a while, so making and ending them is bounded too. */
const MAX_PER_HOUR = 60;
/** How old the provider's word may be when a key is made. */
const FRESH_MS = 60_000;

export interface KeyRequest {
  readonly name: string;
  readonly days: number;
  readonly view: string | undefined;
  readonly readOnly: boolean;
}

/** Whether someone can make a key, or why not. */
export type Eligibility = "eligible" | "not_covered" | "must_sign_in" | "no_refresh_token";

export const OBSTACLES: Readonly<Record<Exclude<Eligibility, "eligible">, string>> = {
  not_covered: "You are not among those who may have personal keys.",
  must_sign_in:
    "Personal keys work only while Manifold may ask your organisation about you. Sign in there to allow that.",
  no_refresh_token:
    "Your identity provider gave Manifold no refresh token, so a key could not follow your account there. Ask your administrator to allow them.",
};

/** Its message is for the person who asked. */
export class KeyRefusal extends Error {
  constructor(
    readonly status: 400 | 403 | 409 | 429,
    message: string,
  ) {
    super(message);
  }
}

export interface KeyMakerOptions {
  readonly signIns: SignIns;
  readonly store: Store;
  readonly sealer: Sealer;
  readonly clock: Clock;
  /** That of the config in force. */
  readonly personalKeys: () => PersonalKeysConfig | undefined;
  /** The views in which the caller may use something. */
  readonly viewsOf: (caller: Caller) => readonly string[];
}

/** Makes personal keys for people at a browser. Methods also reject when the store or the provider is down. */
export class KeyMaker {
  /** Only its leases are used, so that two requests at once cannot both take a person's last free place. */
  readonly #owners: SealedRecords<never>;

  constructor(private readonly options: KeyMakerOptions) {
    this.#owners = new SealedRecords("key-owner", options);
  }

  async eligibilityOf(caller: Caller): Promise<Eligibility> {
    const { personalKeys, signIns } = this.options;
    const who = personalKeys()?.who ?? [];
    if (!caller.user) return matchesWho(who, caller) ? "eligible" : "not_covered";
    const person = await signIns.people.current(caller.id, FRESH_MS);
    // A browser's own sign-in does not ask for the scopes that `who` may name.
    const mayBeCovered = matchesWho(who, caller) || who.some((entry) => entry.startsWith("scope:"));
    if (!person) return mayBeCovered ? "must_sign_in" : "not_covered";
    if (!matchesWho(who, person.caller)) return "not_covered";
    return person.tokens.refreshToken === undefined ? "no_refresh_token" : "eligible";
  }

  /** Gives the key, which is kept nowhere. Throws a `KeyRefusal`. */
  async make(caller: Caller, request: KeyRequest, address: string | undefined): Promise<string> {
    const { signIns, clock } = this.options;
    const { name, days, view, readOnly } = request;
    const id = newSignInId(caller.id);
    const key = newPersonalKey(id);
    const record: PersonalKeyRecord = {
      id,
      kind: "key",
      callerId: caller.id,
      user: caller.user?.name,
      name,
      endpoint: undefined,
      createdAt: clock.now(),
      lastUsedAt: undefined,
      expiresAt: clock.now() + days * DAY_MS,
      hash: hashKey(key),
      proof: (caller as AdmittedCaller).proof,
      view,
      readOnly,
    };
    const audited = { ...record, endpoint: view && `/mcp/${view}` };
    const eligibility = await this.eligibilityOf(caller);
    if (eligibility !== "eligible") {
      const refused = { ...audited, id: undefined };
      signIns.audit("personal-key/create", refused, { reason: eligibility, address }, "denied");
      throw new KeyRefusal(403, OBSTACLES[eligibility]);
    }
    this.#check(caller, request);
    await this.#owners.withLease(shortDigest(caller.id), () => this.#add(record));
    signIns.audit("personal-key/create", audited, { reason: readOnly ? "ok_read_only" : "ok", address });
    return key;
  }

  #check(caller: Caller, { name, days, view }: KeyRequest): void {
    const maxDays = this.options.personalKeys()?.maxDays ?? 0;
    if (name === "" || name.length > MAX_NAME_LENGTH || /[\p{Cc}\p{Bidi_Control}]/u.test(name))
      throw new KeyRefusal(400, `Give the key a name of 1 to ${MAX_NAME_LENGTH} characters, on one line.`);
    if (!Number.isInteger(days) || days < 1 || days > maxDays)
      throw new KeyRefusal(400, `A key lasts a whole number of days, from 1 to ${maxDays}.`);
    if (view !== undefined && !this.options.viewsOf(caller).includes(view))
      throw new KeyRefusal(400, "You have no view by that name.");
  }

  async #add(record: PersonalKeyRecord): Promise<void> {
    const { signIns, store } = this.options;
    const others = (await signIns.list(record.callerId)).filter(isPersonalKey);
    // This also keeps a reload of the page that shows a key from making a second one.
    if (others.some(({ name }) => name === record.name))
      throw new KeyRefusal(409, "You have a key by that name. End it, or choose another name.");
    if (others.length >= MAX_PER_PERSON)
      throw new KeyRefusal(409, `You have ${MAX_PER_PERSON} keys, which is the most. End one first.`);
    if ((await store.count(`personal-key ${record.callerId}`, MAX_PER_HOUR, HOUR_MS)) > 0)
      throw new KeyRefusal(429, `You have made ${MAX_PER_HOUR} keys within an hour. Try again later.`);
    await signIns.add(record);
  }
}
