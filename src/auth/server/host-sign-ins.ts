import { createHmac, hash, randomBytes, timingSafeEqual } from "node:crypto";
import type { Store } from "../../store/store.js";
import { DAY_MS, HOUR_MS, type Clock } from "../../util/clock.js";
import type { AdmittedCaller } from "../auth-method.js";
import type { Authenticator } from "../authenticator.js";
import { isPersonalKey } from "../personal/record.js";
import type { HostRequest } from "./authorization-request.js";
import { OAuthRequestError } from "./errors.js";
import type { GatewayTokens } from "./gateway-tokens.js";
import { ownerOf } from "./owners.js";
import { RECHECK_MS, UNCHECKED_MS } from "./people.js";
import { shortDigest } from "./records.js";
import { newSignInId, type SignIn, type SignIns } from "./sign-ins.js";

const CODE_MS = 5 * 60_000;
const IDLE_MS = 30 * DAY_MS;
/** A host may have lost the answer, or have sent two requests at once. */
const RETRY_MS = 10_000;
const MAX_PER_CALLER = 100;
/** Every replica remembers an ended sign-in for a while, so beginning them is bounded too. */
const MAX_PER_HOUR = 200;
/** Past this, a person's refreshes share an answer, since everyone shares the provider's rate limit. */
const CHECKS_PER_WINDOW = 20;
const WINDOW_MS = 60_000;
const SECRET = /^mfr_([\w-]+\.[\w-]+)\.(0|[1-9]\d{0,9})\.[\w-]{43}$/;
const VERIFIER = /^[\w.~-]{43,128}$/;

/** One person's consent for one host. Its secrets are numbered: 0 is the code, and the rest are refresh tokens. */
interface HostSignIn extends SignIn {
  readonly kind: "host";
  readonly clientDigest: string;
  readonly redirectUri: string;
  readonly challenge: string;
  /** That of the caller who signed in. */
  readonly proof: string;
  /** What its secrets are derived from. It is not the gateway's `secret`, so they outlast a change of that. */
  readonly seed: string;
  /** The number of the secret that is to be used next. */
  readonly serial: number;
  readonly rotatedAt: number;
}

/** What every request to the token or revocation endpoint has. */
export interface ClientRequest {
  readonly clientId: string;
  /** The one that `resource` names. */
  readonly endpoint: string | undefined;
  readonly address: string | undefined;
}

export interface TokenResponse {
  readonly access_token: string;
  readonly token_type: "Bearer";
  readonly expires_in: number;
  readonly refresh_token: string;
}

export interface HostSignInsOptions {
  readonly signIns: SignIns;
  readonly store: Store;
  readonly clock: Clock;
  /** That of the config in force. */
  readonly authenticator: () => Authenticator | undefined;
}

/** Hosts' sign-ins, from the code to the last refresh. Methods throw an `OAuthRequestError`, or that of an outage. */
export class HostSignIns {
  constructor(private readonly options: HostSignInsOptions) {}

  /** For a request that the caller has allowed. Gives the code. */
  async begin(request: HostRequest, caller: AdmittedCaller, address: string | undefined): Promise<string> {
    const { signIns, store, clock } = this.options;
    if ((await store.count(`sign-in ${caller.id}`, MAX_PER_HOUR, HOUR_MS)) > 0) {
      const problem = `You have signed hosts in ${MAX_PER_HOUR} times within an hour. Try again later`;
      throw new OAuthRequestError("temporarily_unavailable", problem);
    }
    const { name, endpoint, clientDigest, redirectUri, challenge } = request;
    const signIn: HostSignIn = {
      id: newSignInId(caller.id),
      kind: "host",
      callerId: caller.id,
      user: caller.user?.name,
      name,
      endpoint,
      createdAt: clock.now(),
      lastUsedAt: undefined,
      expiresAt: clock.now() + CODE_MS,
      clientDigest,
      redirectUri,
      challenge,
      proof: caller.proof,
      seed: randomBytes(32).toString("base64url"),
      serial: 0,
      rotatedAt: clock.now(),
    };
    const others = (await signIns.list(caller.id)).filter(isHostSignIn);
    for (const { id } of others.slice(MAX_PER_CALLER - 1)) await signIns.end(id, { reason: "too_many" });
    await signIns.add(signIn);
    signIns.audit("sign-in/allow", signIn, { reason: "ok", address });
    return secretOf(signIn, 0);
  }

  /** The digests of the clients that someone is signed in with. */
  async clientsInUse(): Promise<Set<string>> {
    const all = await this.options.signIns.list();
    return new Set(all.filter(isHostSignIn).map(({ clientDigest }) => clientDigest));
  }

  async redeem(
    code: string,
    verifier: string,
    redirectUri: string | undefined,
    request: ClientRequest,
  ): Promise<TokenResponse> {
    const [signIn, serial] = (await this.#find(code)) ?? [];
    if (!signIn || serial !== 0)
      throw new OAuthRequestError("invalid_grant", "The code is not valid, or has expired");
    this.#checkClient(signIn, request);
    // OAuth 2.1 lets a host leave it out, since the verifier does its job.
    if (redirectUri !== undefined && !isSameUrl(redirectUri, signIn.redirectUri))
      throw this.#refuse(signIn, request, "wrong_redirect_uri", "The code was sent to another redirect_uri");
    if (!VERIFIER.test(verifier) || hash("sha256", verifier, "base64url") !== signIn.challenge)
      throw this.#refuse(signIn, request, "wrong_verifier", "The code_verifier is wrong");
    return this.#exchange(signIn, 0, request);
  }

  async refresh(token: string, request: ClientRequest): Promise<TokenResponse> {
    const [signIn, serial] = (await this.#find(token)) ?? [];
    if (!signIn || !serial)
      throw new OAuthRequestError(
        "invalid_grant",
        "The refresh token is not valid, or its sign-in has ended",
      );
    this.#checkClient(signIn, request);
    return this.#exchange(signIn, serial, request);
  }

  /** RFC 7009. Either kind of token ends the whole sign-in, and one that is not known is no error. */
  async revoke(token: string, request: ClientRequest): Promise<void> {
    const { signIns } = this.options;
    const id = this.#tokens().signInIdOf(token);
    const signIn = id === undefined ? (await this.#find(token))?.[0] : await signIns.get(id);
    if (!signIn || !isHostSignIn(signIn)) return;
    this.#checkClient(signIn, request);
    await signIns.end(signIn.id, { reason: "revoked_by_host", address: request.address });
  }

  /** The secret is spent last, so that an outage before then costs the host nothing. */
  async #exchange(found: HostSignIn, serial: number, request: ClientRequest): Promise<TokenResponse> {
    const { signIns, clock } = this.options;
    const arrivedAt = clock.now();
    const isReuse = (signIn: HostSignIn): boolean => {
      const isRetry = serial > 0 && serial === signIn.serial - 1 && arrivedAt - signIn.rotatedAt <= RETRY_MS;
      // A later one than the store knows of is genuine too: the store has been restored, or has failed over.
      return serial < signIn.serial && !isRetry;
    };
    if (isReuse(found)) return this.#endForReuse(found, serial, request);
    const endpoint = found.endpoint ?? request.endpoint;
    if ((request.endpoint ?? endpoint) !== endpoint)
      throw new OAuthRequestError("invalid_target", "This sign-in is for another resource");

    const { caller, endsAt } = await this.#callerOf(found, serial > 0, request);
    const now = clock.now();
    let wasSpent = false;
    const signIn = await signIns.update<HostSignIn>(found.id, (each) => {
      wasSpent = isReuse(each);
      return each.serial <= serial
        ? { ...each, serial: serial + 1, rotatedAt: now, lastUsedAt: now, expiresAt: endsAt }
        : each;
    });
    if (!signIn) throw new OAuthRequestError("invalid_grant", "The sign-in has ended");
    if (wasSpent) return this.#endForReuse(signIn, serial, request);

    const expiresAt = Math.min(now + RECHECK_MS, caller.user?.expiresAt ?? Infinity, signIn.expiresAt);
    signIns.audit(serial === 0 ? "sign-in/token" : "sign-in/refresh", signIn, {
      reason: "ok",
      address: request.address,
    });
    return {
      access_token: this.#tokens().issue({ signInId: signIn.id, caller, endpoint, expiresAt }),
      token_type: "Bearer",
      expires_in: Math.max(1, Math.floor((expiresAt - now) / 1000)),
      refresh_token: secretOf(signIn, signIn.serial),
    };
  }

  /** Who signed in, as they are now, and when the sign-in ends unless it is refreshed again. */
  async #callerOf(
    signIn: HostSignIn,
    isRefresh: boolean,
    request: ClientRequest,
  ): Promise<{ caller: AdmittedCaller; endsAt: number }> {
    const { signIns, store, clock, authenticator } = this.options;
    const { callerId, createdAt } = signIn;
    if (callerId.startsWith("key:")) {
      const caller = authenticator()?.current(ownerOf(callerId, signIn.proof)) as AdmittedCaller | undefined;
      if (caller) return { caller, endsAt: clock.now() + IDLE_MS };
      throw this.#refuse(signIn, request, "key_removed", "The key that signed in is no longer valid");
    }
    const asks = isRefresh && (await store.count(`recheck ${callerId}`, CHECKS_PER_WINDOW, WINDOW_MS)) === 0;
    const person = await signIns.people.current(callerId, asks ? -Infinity : WINDOW_MS);
    const endsAt = person?.tokens.refreshToken ? clock.now() + IDLE_MS : createdAt + UNCHECKED_MS;
    if (person && clock.now() < endsAt) return { caller: person.caller, endsAt };
    await signIns.end(signIn.id, { reason: "expired", address: request.address });
    throw new OAuthRequestError("invalid_grant", "The person must sign in again");
  }

  /** Two parties have held the secret, and nothing says which is the host (RFC 9700, 4.2.4 and 4.14.2). */
  async #endForReuse({ id }: HostSignIn, serial: number, { address }: ClientRequest): Promise<never> {
    await this.options.signIns.end(id, {
      reason: serial === 0 ? "code_reused" : "refresh_token_reused",
      address,
    });
    const secret = serial === 0 ? "code" : "refresh token";
    throw new OAuthRequestError(
      "invalid_grant",
      `The ${secret} has been used before, so its sign-in has ended`,
    );
  }

  /** The sign-in that a genuine secret belongs to, and its number. */
  async #find(secret: string): Promise<[HostSignIn, number] | undefined> {
    const [, id, digits] = SECRET.exec(secret) ?? [];
    const signIn = id === undefined ? undefined : await this.options.signIns.get(id);
    if (!signIn || !isHostSignIn(signIn)) return undefined;
    const serial = Number(digits);
    return timingSafeEqual(Buffer.from(secret), Buffer.from(secretOf(signIn, serial)))
      ? [signIn, serial]
      : undefined;
  }

  #checkClient(signIn: HostSignIn, request: ClientRequest): void {
    if (shortDigest(request.clientId) !== signIn.clientDigest)
      throw this.#refuse(signIn, request, "wrong_client", "That was issued to another client");
  }

  #refuse(
    signIn: HostSignIn,
    { address }: ClientRequest,
    reason: string,
    message: string,
  ): OAuthRequestError {
    this.options.signIns.audit("sign-in/token", signIn, { reason, address }, "denied");
    return new OAuthRequestError("invalid_grant", message);
  }

  #tokens(): GatewayTokens {
    const tokens = this.options.authenticator()?.gatewayTokens;
    if (!tokens) throw new OAuthRequestError("invalid_grant", "The gateway does not issue tokens");
    return tokens;
  }
}

/** For good, so that putting a key back does not bring back the hosts and personal keys that came of it. */
export async function endSignInsOfRemovedKeys(
  signIns: SignIns,
  before: Authenticator,
  after: Authenticator | undefined,
): Promise<void> {
  for (const signIn of await signIns.list()) {
    if (!isHostSignIn(signIn) && !isPersonalKey(signIn)) continue;
    const caller = ownerOf(signIn.callerId, signIn.proof);
    if (before.current(caller) && !after?.current(caller))
      await signIns.end(signIn.id, { reason: "key_removed" });
  }
}

function isHostSignIn(signIn: SignIn): signIn is HostSignIn {
  return signIn.kind === "host";
}

function secretOf({ id, seed }: HostSignIn, serial: number): string {
  return `mfr_${id}.${serial}.${createHmac("sha256", seed).update(String(serial)).digest("base64url")}`;
}

/** A host's URL library may add the slash that stands for an empty path. */
function isSameUrl(one: string, other: string): boolean {
  return URL.parse(one)?.href === new URL(other).href;
}
