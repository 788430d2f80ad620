import type { Caller } from "../../protocol/caller.js";
import { failure, type Failure } from "../../protocol/outcome.js";
import type { Credential, CredentialSource, CredentialRejection } from "../credential.js";
import type { Account } from "./account.js";
import { parseChallenge, unionOf, type Challenge } from "./challenge.js";
import { RENEWAL_PAUSE_MS, type CredentialContext } from "./context.js";
import type { Grant } from "./grant.js";
import type { Grants, Slot } from "./grants.js";
import { notAccepted } from "./issued-token.js";
import { failureOf, Problem, OAuthRefusal } from "./problem.js";
import { verdictOf } from "./refusals.js";

const NOT_CONNECTED = failure("needs_account", "it needs your own account, which is not connected");
const REFUSED = failure("needs_account", "it no longer accepts your account", { status: 401 });

type Result = Credential | Failure;

/** Each caller's own account, kept fresh. */
export class AccountSource implements CredentialSource {
  readonly isPerCaller = true;
  readonly #credentials = new WeakMap<Grant, Credential>();
  readonly #origins = new WeakMap<Credential, Grant>();
  readonly #renewals = new WeakMap<Grant, Promise<Result>>();
  readonly #markings = new Map<Slot, Promise<unknown>>();
  readonly #setbacks = new WeakMap<Grant, { readonly failure: Failure; readonly until: number }>();

  constructor(
    private readonly context: CredentialContext,
    private readonly grants: Grants,
    private readonly account: Account,
  ) {}

  for(caller: Caller): Result | Promise<Result> {
    const slot = this.grants.slotOf(this.account.server, caller.id);
    return slot.isKnown ? this.#use(slot, slot.grant) : this.#readAndUse(slot);
  }

  async replace(caller: Caller, refused: Credential, rebuff: CredentialRejection): Promise<Result> {
    const slot = this.grants.slotOf(this.account.server, caller.id);
    try {
      const grant = this.account.own(await this.grants.read(slot));
      if (!grant || grant.accessToken !== this.#origins.get(refused)?.accessToken)
        return this.#use(slot, grant);
      const challenge = parseChallenge(rebuff.challenge);
      if (grant.oauth && challenge.error === "insufficient_scope")
        return await this.#stepUp(slot, grant, challenge.scopes);
      if (rebuff.status !== 401) return notAccepted(rebuff);
      // A date, since replicas share it. One far in the future means that the clock has been set back.
      const wasJustTried = Math.abs(this.context.clock.now() - (grant.rebuffedAt ?? 0)) < RENEWAL_PAUSE_MS;
      if (grant.refreshToken && !wasJustTried) return await this.#renewOnce(slot, grant, challenge);
      // The grant stays, since an upstream in trouble may refuse a good token.
      await this.#markUnauthorized(slot, grant, true);
      return REFUSED;
    } catch (error) {
      return failureOf(error, this.context.log);
    }
  }

  #readAndUse(slot: Slot): Promise<Result> {
    return this.grants.read(slot).then(
      (grant) => this.#use(slot, grant),
      (error: unknown) => failureOf(error, this.context.log),
    );
  }

  #use(slot: Slot, stored: Grant | undefined): Result | Promise<Result> {
    const now = this.context.clock.now();
    this.grants.recheck(slot);
    const grant = this.account.own(stored);
    if (!grant) return NOT_CONNECTED;
    if (now >= grant.expiresAt) return this.#renewOnce(slot, grant);
    if (now >= grant.renewAt && grant.refreshToken) void this.#renewOnce(slot, grant);
    return this.#credentialOf(slot, grant);
  }

  #credentialOf(slot: Slot, grant: Grant): Credential {
    let credential = this.#credentials.get(grant);
    if (!credential) {
      credential = this.account.present(grant);
      if (grant.isUnauthorized)
        credential = { ...credential, onAccepted: () => void this.#markUnauthorized(slot, grant, undefined) };
      this.#credentials.set(grant, credential);
      this.#origins.set(credential, grant);
    }
    return credential;
  }

  /** Stored, so that the accounts page of every replica shows it. Calls that end together share one write. */
  async #markUnauthorized(
    slot: Slot,
    { accessToken, isUnauthorized: was }: Grant,
    isUnauthorized: true | undefined,
  ): Promise<void> {
    if (was === isUnauthorized) return;
    let marking = this.#markings.get(slot);
    if (!marking) {
      marking = this.grants
        .update(slot, (grant) => (grant?.accessToken === accessToken ? { ...grant, isUnauthorized } : grant))
        .catch((error: unknown) =>
          this.context.log.warn("the state of an account was not stored", { caller: slot.callerId, error }),
        )
        .finally(() => this.#markings.delete(slot));
      this.#markings.set(slot, marking);
    }
    await marking;
  }

  #renewOnce(slot: Slot, grant: Grant, challenge?: Challenge): Failure | Promise<Result> {
    const setback = this.#setbacks.get(grant);
    if (setback && this.context.clock.monotonic() < setback.until) return setback.failure;
    let renewal = this.#renewals.get(grant);
    if (!renewal) {
      renewal = this.#renew(slot, grant, challenge).finally(() => this.#renewals.delete(grant));
      this.#renewals.set(grant, renewal);
    }
    return renewal;
  }

  async #renew(slot: Slot, old: Grant, challenge: Challenge | undefined): Promise<Result> {
    const { clock, log } = this.context;
    let refusal: Failure | undefined;
    try {
      const isOrphan = challenge && (await this.account.flow?.hasLeftIssuer(old, challenge));
      const stored = await this.grants.update(slot, async (grant) => {
        if (!grant || !this.account.own(grant)) return grant;
        const isRenewed = grant.accessToken !== old.accessToken || grant.expiresAt !== old.expiresAt;
        if (isRenewed && clock.now() < grant.expiresAt) return grant;
        try {
          const tokens = isOrphan ? undefined : await this.account.flow?.refresh(grant);
          if (!tokens) log.info("an account has lapsed", { caller: slot.callerId });
          return (
            tokens && {
              ...grant,
              ...tokens,
              rebuffedAt: challenge && clock.now(),
              refused: undefined,
              isUnauthorized: undefined,
            }
          );
        } catch (error) {
          if (!(error instanceof OAuthRefusal)) throw error;
          const verdict = verdictOf(error);
          if (verdict === "outage") throw new Problem(error.message, "unreachable");
          const refused = verdict === "client" ? "client" : "account";
          const kept: Grant = grant.refused === refused ? grant : { ...grant, refused };
          const code = refused === "client" ? "needs_credentials" : "needs_account";
          // Before it is stored, since storing it has hosts list again.
          refusal = this.#pause(slot, kept, failure(code, error.message));
          return kept;
        }
      });
      const grant = this.account.own(stored);
      return refusal ?? (grant ? this.#credentialOf(slot, grant) : REFUSED);
    } catch (error) {
      return this.#pause(slot, old, failureOf(error, log));
    }
  }

  /** Holds off the grant's next refresh, and gives `reason` meanwhile. */
  #pause({ callerId }: Slot, grant: Grant, reason: Failure): Failure {
    const { clock, log } = this.context;
    this.#setbacks.set(grant, { failure: reason, until: clock.monotonic() + RENEWAL_PAUSE_MS });
    log.warn("an account could not be refreshed", { caller: callerId, reason: reason.reason });
    return reason;
  }

  async #stepUp(slot: Slot, grant: Grant, scopes: readonly string[]): Promise<Failure> {
    const missing = scopes.filter((scope) => !grant.oauth?.scopes.includes(scope));
    // Asking for the same again would only go round in a circle.
    if (missing.length === 0)
      return failure("needs_credentials", "your account there lacks the permission for this", {
        status: 403,
      });
    if (missing.some((scope) => !grant.missingScopes?.includes(scope))) {
      await this.grants.update(slot, (now) =>
        now?.id === grant.id ? { ...now, missingScopes: unionOf(missing, now.missingScopes) } : now,
      );
    }
    return failure("needs_account", "it needs more permissions than you have given it", { status: 403 });
  }
}
