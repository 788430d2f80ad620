import type { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import { DAY_MS, HOUR_MS, type Clock } from "../../util/clock.js";
import type { UserCaller } from "../oidc/claims.js";
import type { BrowserSignIn, ProviderIdentity, ProviderTokens } from "../oidc/sign-in.js";
import type { WorkTracker } from "../work-tracker.js";
import { SealedRecords, shortDigest } from "./records.js";

/** How long the provider's word on a person is relied on. */
export const RECHECK_MS = 15 * 60_000;
/** How long it is relied on where the provider gives no refresh token, and so cannot be asked again. */
export const UNCHECKED_MS = 8 * HOUR_MS;
/** Longer than anything that acts for a person lasts unused. */
const KEPT_MS = 400 * DAY_MS;
const TOKEN_MARGIN_MS = 60_000;

/** What the identity provider last said of someone who signed in through the gateway. */
export interface Person {
  /** Its `user.expiresAt` is when this must no longer be relied on. */
  readonly caller: UserCaller;
  readonly tokens: ProviderTokens;
  readonly checkedAt: number;
}

export interface PeopleOptions {
  readonly store: Store;
  readonly sealer: Sealer;
  readonly clock: Clock;
  readonly activity: WorkTracker;
  /** That of the config in force. */
  readonly provider: () => BrowserSignIn | undefined;
  /** Called when the provider has refused someone, whose record is then gone. */
  readonly onRefused: (callerId: string) => Promise<unknown>;
}

/**
 * The people who have signed in at the provider through the gateway. Methods reject with `StoreUnavailable`, and
 * those that ask the provider also with `ProviderUnavailable`. Neither loses anything.
 */
export class People {
  readonly #records: SealedRecords<Person>;
  /** By caller. It holds only those being checked, so that a person's hosts share one answer or failure. */
  readonly #checking = new Map<string, Promise<Person | undefined>>();

  constructor(private readonly options: PeopleOptions) {
    this.#records = new SealedRecords("person", options);
  }

  /** Notes that someone has just signed in. */
  record({ caller, tokens }: ProviderIdentity): Promise<Person> {
    return this.#records.withLease(shortDigest(caller.id), (earlier) => {
      // Some providers give a refresh token only the first time.
      const kept = earlier?.tokens.clientId === tokens.clientId ? earlier.tokens.refreshToken : undefined;
      return this.#save({ caller, tokens: { ...tokens, refreshToken: tokens.refreshToken ?? kept } });
    });
  }

  /** As stored, however old. For showing, not for admitting. */
  get(callerId: string): Promise<Person | undefined> {
    return this.#records.get(shortDigest(callerId));
  }

  /** Who they are now, by an answer of the provider's that is at most `maxAgeMs` old. Undefined: they must sign in. */
  current(callerId: string, maxAgeMs = RECHECK_MS): Promise<Person | undefined> {
    return this.#freshBy(callerId, ({ checkedAt }) => this.options.clock.now() - checkedAt < maxAgeMs);
  }

  /** The provider's tokens for them, renewed if they are about to expire. Undefined: they must sign in. */
  async tokensOf(callerId: string): Promise<ProviderTokens | undefined> {
    const { clock } = this.options;
    const person = await this.#freshBy(
      callerId,
      ({ tokens }) => clock.now() < tokens.expiresAt - TOKEN_MARGIN_MS,
    );
    return person && clock.now() < person.tokens.expiresAt ? person.tokens : undefined;
  }

  /** Nothing acts for them until they sign in again. */
  forget(callerId: string): Promise<void> {
    const name = shortDigest(callerId);
    return this.#records.withLease(name, () => this.#records.delete(name));
  }

  async #freshBy(callerId: string, isRecent: (person: Person) => boolean): Promise<Person | undefined> {
    const provider = this.options.provider();
    const person = await this.get(callerId);
    if (!provider || !person || !provider.hasIssued(person.tokens)) return undefined;
    const isValid = person.caller.proof === provider.proof && this.options.clock.now() < expiryOf(person);
    if (person.tokens.refreshToken === undefined) return isValid ? person : undefined;
    if (isValid && isRecent(person)) return person;
    let checking = this.#checking.get(callerId);
    if (!checking) {
      checking = this.options.activity
        .finishBeforeStop(this.#recheck(person, provider))
        .finally(() => this.#checking.delete(callerId));
      this.#checking.set(callerId, checking);
    }
    return checking;
  }

  /** Under the lease, since a provider that rotates refresh tokens takes a second use for theft. */
  #recheck(stale: Person, provider: BrowserSignIn): Promise<Person | undefined> {
    const name = shortDigest(stale.caller.id);
    return this.#records.withLease(name, async (person) => {
      if (!person || !provider.hasIssued(person.tokens)) return undefined;
      if (person.checkedAt !== stale.checkedAt && person.caller.proof === provider.proof) return person;
      const keep = (tokens: ProviderTokens): Promise<void> =>
        this.#records.set(name, { ...person, tokens }, KEPT_MS);
      const identity = await provider.recheck(person, keep);
      if (identity) return this.#save(identity);
      await this.#records.delete(name);
      await this.options.onRefused(person.caller.id);
      return undefined;
    });
  }

  async #save({ caller, tokens }: ProviderIdentity): Promise<Person> {
    const checkedAt = this.options.clock.now();
    const canRecheck = tokens.refreshToken !== undefined;
    const user = { ...caller.user, expiresAt: checkedAt + (canRecheck ? RECHECK_MS : UNCHECKED_MS) };
    const person = { caller: { ...caller, user }, tokens, checkedAt };
    await this.#records.set(shortDigest(caller.id), person, canRecheck ? KEPT_MS : UNCHECKED_MS);
    return person;
  }
}

function expiryOf({ caller }: Person): number {
  return caller.user.expiresAt;
}
