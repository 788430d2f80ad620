import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import type { Caller } from "../../protocol/caller.js";
import type { AdmittedCaller, AuthMethod, Resources } from "../auth-method.js";
import { audiencesOf, callerOf, mismatch, proofOf, type Claims, type UserCaller } from "./claims.js";
import { Introspection } from "./introspection.js";
import { readJwt, requirePlainJws, type Jwt } from "./jwt.js";
import type { Provider } from "./provider.js";
import {
  CANNOT_CHECK,
  invalidToken,
  ProviderUnavailable,
  TokenError,
  UNKNOWN_CREDENTIAL,
  type Rejection,
} from "../rejection.js";
import { SigningKeys, type KeySet } from "./signing-keys.js";
import { requireAccessAnswer, requireAccessJwt, requireBearer } from "./token-kind.js";

const MAX_ACCEPTED_BYTES = 64 * 1024 * 1024;
const MAX_REFUSED_BYTES = 1024 * 1024;
const INTROSPECTED_FOR_MS = 60_000;
const REFUSED_FOR_MS = 5_000;
const TAIL_LENGTH = 32;
const MAX_LOGGED_LENGTH = 300;
const NO_AUDIENCE_HINT =
  'it names none: if another claim does, as client_id does at Cognito, set "audienceClaim"';

/** A genuine token. Its audience is judged at each use, since that depends on the endpoint. */
interface AcceptedToken {
  readonly token: string;
  readonly caller: UserCaller;
  readonly audiences: readonly string[];
  readonly hasRequiredScopes: boolean;
  /** When an introspected token must be asked about again, on the monotonic clock. */
  readonly staleAt: number;
  /** Absent: it was introspected. */
  readonly keys: KeySet | undefined;
}

/** Identifies callers by the identity provider's access tokens, and remembers them. */
export class AccessTokens implements AuthMethod {
  readonly kind = "token";
  readonly provider: Provider;
  readonly #proof: string;
  readonly #keys: SigningKeys;
  readonly #introspection: Introspection;
  /** By the token's tail, since hashing all of it would be most of the cost of a lookup. */
  readonly #accepted = new LRUCache<string, AcceptedToken>({
    maxSize: MAX_ACCEPTED_BYTES,
    sizeCalculation: ({ token, caller }) => 1024 + token.length + 64 * caller.groups.length,
  });
  /** Opaque tokens only, as each look at one is a request to the provider. */
  readonly #refused = new LRUCache<string, { rejection: Rejection; until: number }>({
    maxSize: MAX_REFUSED_BYTES,
    sizeCalculation: (_refusal, token) => 128 + token.length,
  });
  readonly #checking = new Map<string, Promise<AcceptedToken | Rejection>>();

  constructor(provider: Provider) {
    this.provider = provider;
    this.#proof = proofOf(provider.oidc);
    this.#keys = new SigningKeys(provider);
    this.#introspection = new Introspection(provider);
  }

  /** Undefined if the token must be verified. */
  find(token: string, resources: Resources): Caller | Rejection | undefined {
    const accepted = this.#remembered(token);
    if (!accepted) return undefined;
    const { clock } = this.provider;
    if (clock.now() >= accepted.caller.user.expiresAt) return undefined;
    const isCurrent = accepted.keys
      ? this.#keys.isCurrent(accepted.keys)
      : clock.monotonic() < accepted.staleAt;
    return isCurrent ? this.#admit(accepted, resources) : undefined;
  }

  async verify(token: string, resources: Resources): Promise<Caller | Rejection> {
    const refused = this.#refused.get(token);
    if (refused && this.provider.clock.monotonic() < refused.until) return refused.rejection;
    let checking = this.#checking.get(token);
    if (!checking) {
      checking = this.#check(token).finally(() => this.#checking.delete(token));
      this.#checking.set(token, checking);
    }
    const result = await checking;
    return "caller" in result ? this.#admit(result, resources) : result;
  }

  current(caller: Caller & Partial<AdmittedCaller>): Caller | undefined {
    const { user, proof } = caller;
    return user && proof === this.#proof && this.provider.clock.now() < user.expiresAt ? caller : undefined;
  }

  #remembered(token: string): AcceptedToken | undefined {
    const accepted = this.#accepted.get(token.slice(-TAIL_LENGTH));
    return accepted?.token === token ? accepted : undefined;
  }

  #admit({ caller, audiences, hasRequiredScopes }: AcceptedToken, resources: Resources): Caller | Rejection {
    const { audience, requiredScopes } = this.provider.oidc;
    const expected = audience.length > 0 ? audience : resources();
    if (!audiences.some((one) => expected.includes(one))) {
      const hint = audiences.length === 0 ? NO_AUDIENCE_HINT : undefined;
      const problem = `The token is not for this gateway: its audience (aud) must be ${[...new Set(expected)].join(" or ")}`;
      return this.#refuse(mismatch("aud", problem, audiences, expected, hint));
    }
    if (hasRequiredScopes) return caller;
    const error = mismatch("scope", "The token lacks a required scope", caller.user.scopes, requiredScopes);
    return { ...this.#refuse(error), status: 403, error: "insufficient_scope" };
  }

  async #check(token: string): Promise<AcceptedToken | Rejection> {
    const jwt = await readJwt(token);
    const result = await (jwt ? this.#verifyJwt(token, jwt) : this.#introspect(token)).catch(
      (error: unknown) => {
        if (error instanceof TokenError) return this.#refuse(error);
        if (!(error instanceof ProviderUnavailable))
          this.provider.log.error("Could not check a token", { error });
        return CANNOT_CHECK;
      },
    );
    if ("caller" in result) {
      this.#accepted.set(token.slice(-TAIL_LENGTH), result);
      return result;
    }
    if (result !== CANNOT_CHECK && this.#remembered(token)) this.#accepted.delete(token.slice(-TAIL_LENGTH));
    if (!jwt)
      this.#refused.set(token, {
        rejection: result,
        until: this.provider.clock.monotonic() + REFUSED_FOR_MS,
      });
    return result;
  }

  /** Claims come first, so that a foreign or expired token costs the provider nothing. */
  async #verifyJwt(token: string, jwt: Jwt): Promise<AcceptedToken> {
    requirePlainJws(token, jwt.header);
    const accepted = this.#read(token, jwt.claims);
    requireAccessJwt(jwt, this.provider.oidc);
    return { ...accepted, keys: await this.#keys.verify(token, jwt.header.alg) };
  }

  async #introspect(token: string): Promise<AcceptedToken | Rejection> {
    const { clock, log } = this.provider;
    const claims = await this.#introspection.claimsOf(token, this.#remembered(token) !== undefined);
    if (!claims) {
      log.info("Refused a credential that is not an API key, a JWT or an active opaque token");
      return UNKNOWN_CREDENTIAL;
    }
    requireAccessAnswer(claims);
    // No grace: RFC 7662 forbids relying on an answer past its `exp`, and an open stream relies on it too.
    const accepted = this.#read(token, claims, 0);
    return { ...accepted, staleAt: clock.monotonic() + INTROSPECTED_FOR_MS };
  }

  #read(token: string, claims: Claims, graceMs?: number): AcceptedToken {
    const { oidc, clock } = this.provider;
    requireBearer(claims);
    const caller = callerOf(claims, token, oidc, clock.now(), graceMs);
    const earlier = this.#remembered(token)?.caller;
    return {
      token,
      // Others remember what they decided by the caller's identity as an object.
      caller: earlier && isDeepStrictEqual(earlier, caller) ? earlier : caller,
      audiences: audiencesOf(claims, oidc),
      hasRequiredScopes: oidc.requiredScopes.every((scope) => caller.user.scopes.includes(scope)),
      staleAt: Infinity,
      keys: undefined,
    };
  }

  #refuse({ claim, message, details }: TokenError): Rejection {
    const found = details.found === undefined ? undefined : JSON.stringify(details.found);
    const fields = { claim, problem: message, ...details, found: found?.slice(0, MAX_LOGGED_LENGTH) };
    this.provider.log.info("Refused a token", fields);
    return invalidToken(message);
  }
}
