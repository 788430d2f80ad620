import type { IncomingHttpHeaders } from "node:http";
import { isDeepStrictEqual } from "node:util";
import type { AuthConfig } from "../config/config.js";
import type { OidcConfig } from "../config/identity-config.js";
import { hashKey } from "../config/key-hash.js";
import type { Caller } from "../protocol/caller.js";
import type { Clock } from "../util/clock.js";
import { throttled } from "../telemetry/throttle.js";
import { KeyRing } from "./keys.js";
import { AccessTokens, type Resources } from "./oidc/access-tokens.js";
import { proofOf } from "./oidc/claims.js";
import { digestOf, type Proven } from "./oidc/proof.js";
import { Provider, type ProviderOptions } from "./oidc/provider.js";
import { invalidToken, UNKNOWN_CREDENTIAL, type Rejection } from "./oidc/rejection.js";
import { BrowserSignIn } from "./oidc/sign-in.js";

export { challenge, METADATA_PATH, resourceMetadata } from "./oidc/challenge.js";
export type { BrowserSignIn, PendingSignIn } from "./oidc/sign-in.js";
export type { Rejection };

/** How the keys that `mcp-manifold key` makes begin, so that secret scanners can tell what a leaked one is for. */
export const KEY_PREFIX = "mfk_";
const BEARER = /^bearer +/i;
const INVALID_KEY = invalidToken("The API key is not valid");
const NO_KEY: Rejection = { status: 401, message: "Send an API key as a bearer token or in X-API-Key" };
const NO_TOKEN: Rejection = { status: 401, message: "Sign in, and send the access token as a bearer token" };

interface Issuer {
  readonly oidc: OidcConfig;
  readonly proof: string;
  readonly tokens: AccessTokens;
  readonly browserSignIn: BrowserSignIn | undefined;
}

/** Says who a request is from, under one config. */
export class Authenticator {
  readonly #clock: Clock;
  readonly #keyRing: KeyRing;
  readonly #keyCallers = new Map<string, Proven>();
  readonly #issuer: Issuer | undefined;

  /** If `previous` has the same `oidc`, its signing keys carry over, so a reload in an outage locks out no one. */
  constructor({ keys, oidc }: AuthConfig, options: ProviderOptions, previous?: Authenticator) {
    this.#clock = options.clock;
    this.#keyRing = new KeyRing(keys);
    for (const { name, key, hash, groups } of keys) {
      const id = `key:${name}`;
      const proof = digestOf([id, key === undefined ? hash : hashKey(key)]);
      this.#keyCallers.set(id, { id, groups, authenticated: true, proof });
    }
    const earlier = previous && previous.#issuer;
    this.#issuer = oidc && (isDeepStrictEqual(earlier?.oidc, oidc) ? earlier : trust(oidc, options));
  }

  /** Present when `oidc.clientId` is set. */
  get browserSignIn(): BrowserSignIn | undefined {
    return this.#issuer?.browserSignIn;
  }

  /** Keys and repeated tokens are answered at once. The promise never rejects. */
  identify(
    headers: IncomingHttpHeaders,
    resources: Resources,
  ): Caller | Rejection | Promise<Caller | Rejection> {
    const key = headers["x-api-key"] as string | undefined;
    const keyHolder = key && this.#holderOf(key);
    if (keyHolder) return keyHolder;

    const { authorization = "" } = headers;
    const scheme = BEARER.exec(authorization)?.[0];
    const bearer = scheme && authorization.slice(scheme.length);
    const tokens = this.#issuer?.tokens;
    if (!bearer) return key ? INVALID_KEY : tokens ? NO_TOKEN : NO_KEY;
    if (!tokens) return this.#holderOf(bearer) ?? INVALID_KEY;
    return (
      tokens.recall(bearer, resources) ??
      this.#holderOf(bearer) ??
      // What is known to be a key, even a wrong one, is not shown to the provider.
      (bearer === key || bearer.startsWith(KEY_PREFIX) ? UNKNOWN_CREDENTIAL : tokens.check(bearer, resources))
    );
  }

  /** Who a caller that was identified earlier is now, or undefined if it would have to show itself again. */
  current(caller: Caller): Caller | undefined {
    const { id, user, proof } = caller as Partial<Proven> & Caller;
    if (user) {
      return this.#issuer && this.#issuer.proof === proof && this.#clock.now() < user.expiresAt
        ? caller
        : undefined;
    }
    const keyHolder = this.#keyCallers.get(id);
    return keyHolder?.proof === proof ? keyHolder : undefined;
  }

  #holderOf(key: string): Caller | undefined {
    const found = this.#keyRing.find(key);
    return found && this.#keyCallers.get(found.id);
  }
}

function trust(oidc: OidcConfig, { fetch, clock, log }: ProviderOptions): Issuer {
  const provider = new Provider(oidc, { fetch, clock, log: throttled(log, clock) });
  return {
    oidc,
    proof: proofOf(oidc),
    tokens: new AccessTokens(provider),
    browserSignIn: oidc.clientId === undefined ? undefined : new BrowserSignIn(provider, oidc.clientId),
  };
}
