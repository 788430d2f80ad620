import type { Caller } from "../../protocol/caller.js";
import { failure, type Failure } from "../../protocol/outcome.js";
import type { Credential, CredentialSource, CredentialRejection } from "../credential.js";
import type { Account } from "./account.js";
import { parseChallenge, unionOf, type Challenge } from "./challenge.js";
import { RENEWAL_PAUSE_MS, type CredentialContext } from "./context.js";
import type { Grant } from "./grant.js";
import type { Grants, GrantEntry } from "./grants.js";
import { notAccepted } from "./issued-token.js";
import { failureOf, CredentialError, OAuthRefusal, classifyRefusal } from "./errors.js";

const NOT_CONNECTED = failure("needs_account", "it needs your own account, which is not connected");
const REFUSED = failure("needs_account", "it no longer accepts your account", { status: 401 });

type CredentialResult = Credential | Failure;

/** Each caller's own account, kept fresh. */
export class AccountSource implements CredentialSource {
  readonly isPerCaller = true;
  readonly #credentials = new WeakMap<Grant, Credential>();
  readonly #grantsByCredential = new WeakMap<Credential, Grant>();
  readonly #renewals = new WeakMap<Grant, Promise<CredentialResult>>();
  readonly #markings = new Map<GrantEntry, Promise<unknown>>();
  readonly #pauses = new WeakMap<Grant, { readonly failure: Failure; readonly until: number }>();

  constructor(
    private readonly context: CredentialContext,
    private readonly grants: Grants,
    private readonly account: Account,
  ) {}

  for(caller: Caller): CredentialResult | Promise<CredentialResult> {
    const entry = this.grants.entryOf(this.account.server, caller.id);
    return entry.isKnown ? this.#use(entry, entry.grant) : this.#readAndUse(entry);
  }

  async replace(
    caller: Caller,
    refused: Credential,
    rejection: CredentialRejection,
  ): Promise<CredentialResult> {
    const entry = this.grants.entryOf(this.account.server, caller.id);
    try {
      const grant = this.account.applicable(await this.grants.read(entry));
      if (!grant || grant.accessToken !== this.#grantsByCredential.get(refused)?.accessToken)
        return this.#use(entry, grant);
      const challenge = parseChallenge(rejection.challenge);
      if (grant.oauth && challenge.error === "insufficient_scope")
        return await this.#stepUp(entry, grant, challenge.scopes);
      if (rejection.status !== 401) return notAccepted(rejection);
      // A date, since replicas share it. One far in the future means that the clock has been set back.
      const wasJustTried = Math.abs(this.context.clock.now() - (grant.rebuffedAt ?? 0)) < RENEWAL_PAUSE_MS;
      if (grant.refreshToken && !wasJustTried) return await this.#renewOnce(entry, grant, challenge);
      // The grant stays, since an upstream in trouble may refuse a good token.
      await this.#markUnauthorized(entry, grant, true);
      return REFUSED;
    } catch (error) {
      return failureOf(error, this.context.log);
    }
  }

  #readAndUse(entry: GrantEntry): Promise<CredentialResult> {
    return this.grants.read(entry).then(
      (grant) => this.#use(entry, grant),
      (error: unknown) => failureOf(error, this.context.log),
    );
  }

  #use(entry: GrantEntry, stored: Grant | undefined): CredentialResult | Promise<CredentialResult> {
    const now = this.context.clock.now();
    this.grants.recheck(entry);
    const grant = this.account.applicable(stored);
    if (!grant) return NOT_CONNECTED;
    if (now >= grant.expiresAt) return this.#renewOnce(entry, grant);
    if (now >= grant.renewAt && grant.refreshToken) void this.#renewOnce(entry, grant);
    return this.#credentialOf(entry, grant);
  }

  #credentialOf(entry: GrantEntry, grant: Grant): Credential {
    let credential = this.#credentials.get(grant);
    if (!credential) {
      credential = this.account.credentialFor(grant);
      if (grant.isUnauthorized)
        credential = {
          ...credential,
          onAccepted: () => void this.#markUnauthorized(entry, grant, undefined),
        };
      this.#credentials.set(grant, credential);
      this.#grantsByCredential.set(credential, grant);
    }
    return credential;
  }

  /** Stored, so that the accounts page of every replica shows it. Calls that end together share one write. */
  async #markUnauthorized(
    entry: GrantEntry,
    { accessToken }: Grant,
    isUnauthorized: true | undefined,
  ): Promise<void> {
    // One that is under way may be writing the opposite.
    for (let earlier; (earlier = this.#markings.get(entry));) await earlier;
    if (entry.grant?.isUnauthorized === isUnauthorized) return;
    const marking = this.grants
      .update(entry, (grant) => (grant?.accessToken === accessToken ? { ...grant, isUnauthorized } : grant))
      .catch((error: unknown) =>
        this.context.log.warn("the state of an account was not stored", { caller: entry.callerId, error }),
      )
      .finally(() => this.#markings.delete(entry));
    this.#markings.set(entry, marking);
    await marking;
  }

  #renewOnce(entry: GrantEntry, grant: Grant, challenge?: Challenge): Failure | Promise<CredentialResult> {
    const pause = this.#pauses.get(grant);
    if (pause && this.context.clock.monotonic() < pause.until) return pause.failure;
    let renewal = this.#renewals.get(grant);
    if (!renewal) {
      renewal = this.context.activity
        .finishBeforeStop(this.#renew(entry, grant, challenge))
        .finally(() => this.#renewals.delete(grant));
      this.#renewals.set(grant, renewal);
    }
    return renewal;
  }

  async #renew(entry: GrantEntry, old: Grant, challenge: Challenge | undefined): Promise<CredentialResult> {
    const { clock, log } = this.context;
    let refusal: Failure | undefined;
    try {
      const hasLeftIssuer = challenge && (await this.account.flow?.hasLeftIssuer(old, challenge));
      const stored = await this.grants.update(entry, async (grant) => {
        if (!grant || !this.account.applicable(grant)) return grant;
        const isRenewed = grant.accessToken !== old.accessToken || grant.expiresAt !== old.expiresAt;
        if (isRenewed && clock.now() < grant.expiresAt) return grant;
        try {
          const tokens = hasLeftIssuer ? undefined : await this.account.flow?.refresh(grant);
          if (!tokens) {
            log.info("an account has lapsed", { caller: entry.callerId });
            for (const each of grant.replaced ?? []) void this.account.flow?.revoke(each);
          }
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
          const kind = classifyRefusal(error);
          if (kind === "outage") throw new CredentialError(error.message, "unreachable");
          const refused = kind === "client" ? "client" : "account";
          const kept: Grant = grant.refused === refused ? grant : { ...grant, refused };
          const code = refused === "client" ? "needs_credentials" : "needs_account";
          // Before it is stored, since storing it has hosts list again.
          refusal = this.#pause(entry, kept, failure(code, error.message));
          return kept;
        }
      });
      const grant = this.account.applicable(stored);
      return refusal ?? (grant ? this.#credentialOf(entry, grant) : REFUSED);
    } catch (error) {
      return this.#pause(entry, old, failureOf(error, log));
    }
  }

  /** Holds off the grant's next refresh, and gives `reason` meanwhile. */
  #pause({ callerId }: GrantEntry, grant: Grant, reason: Failure): Failure {
    const { clock, log } = this.context;
    this.#pauses.set(grant, { failure: reason, until: clock.monotonic() + RENEWAL_PAUSE_MS });
    log.warn("an account could not be refreshed", { caller: callerId, reason: reason.reason });
    return reason;
  }

  async #stepUp(entry: GrantEntry, grant: Grant, scopes: readonly string[]): Promise<Failure> {
    const missing = scopes.filter((scope) => !grant.oauth?.scopes.includes(scope));
    // Asking for the same again would only go round in a circle.
    if (missing.length === 0)
      return failure("needs_credentials", "your account there lacks the permission for this", {
        status: 403,
      });
    if (missing.some((scope) => !grant.missingScopes?.includes(scope))) {
      await this.grants.update(entry, (now) =>
        now?.id === grant.id ? { ...now, missingScopes: unionOf(missing, now.missingScopes) } : now,
      );
    }
    return failure("needs_account", "it needs more permissions than you have given it", { status: 403 });
  }
}
