import type { IncomingHttpHeaders } from "node:http";
import { isDeepStrictEqual } from "node:util";
import type { Caller } from "../protocol/caller.js";
import { throttled } from "../telemetry/throttle.js";
import type { AuthMethod, Resources } from "./auth-method.js";
import { ConfigKeys } from "./config-keys.js";
import type { AuthConfig } from "./config.js";
import { AccessTokens } from "./oidc/access-tokens.js";
import { Provider, type ProviderOptions } from "./oidc/provider.js";
import { BrowserSignIn } from "./oidc/sign-in.js";
import { invalidToken, UNKNOWN_CREDENTIAL, type Rejection } from "./rejection.js";

export { challenge, METADATA_PATH, resourceMetadata } from "./challenge.js";
export type { BrowserSignIn, PendingSignIn } from "./oidc/sign-in.js";
export type { Rejection };

/** How the keys that `mcp-manifold key` makes begin, so that secret scanners can tell what a leaked one is for. */
export const KEY_PREFIX = "mfk_";
const BEARER = /^bearer +/i;
const INVALID_KEY = invalidToken("The API key is not valid");
const NO_KEY: Rejection = { status: 401, message: "Send an API key as a bearer token or in X-API-Key" };
const NO_TOKEN: Rejection = { status: 401, message: "Sign in, and send the access token as a bearer token" };

/** Says who a request is from, under one config. */
export class Authenticator {
  /** Present when `oidc.clientId` is set. */
  readonly browserSignIn: BrowserSignIn | undefined;
  readonly #providerTokens: AccessTokens | undefined;
  readonly #methods: readonly AuthMethod[];
  readonly #takesTokens: boolean;

  /** If `previous` has the same `oidc`, its signing keys carry over, so a reload in an outage locks out no one. */
  constructor({ keys, oidc }: AuthConfig, { fetch, clock, log }: ProviderOptions, previous?: Authenticator) {
    if (previous && isDeepStrictEqual(previous.#providerTokens?.provider.oidc, oidc)) {
      this.#providerTokens = previous.#providerTokens;
      this.browserSignIn = previous.browserSignIn;
    } else if (oidc) {
      const provider = new Provider(oidc, { fetch, clock, log: throttled(log, clock) });
      this.#providerTokens = new AccessTokens(provider);
      if (oidc.clientId !== undefined) this.browserSignIn = new BrowserSignIn(provider, oidc.clientId);
    }
    // Tokens come first, since looking for a key hashes the secret, and a token can be long.
    this.#methods = [this.#providerTokens, new ConfigKeys(keys)].filter((method) => method !== undefined);
    this.#takesTokens = this.#methods.some(({ kind }) => kind === "token");
  }

  /** Keys and repeated tokens are answered at once. The promise never rejects. */
  identify(
    headers: IncomingHttpHeaders,
    resources: Resources,
  ): Caller | Rejection | Promise<Caller | Rejection> {
    const key = headers["x-api-key"] as string | undefined;
    const keyHolder = key && this.#find(key, resources, "key");
    if (keyHolder) return keyHolder;

    const { authorization = "" } = headers;
    const scheme = BEARER.exec(authorization)?.[0];
    const bearer = scheme && authorization.slice(scheme.length);
    if (!bearer) return key ? INVALID_KEY : this.#takesTokens ? NO_TOKEN : NO_KEY;
    const found = this.#find(bearer, resources);
    if (found) return found;
    if (!this.#takesTokens) return INVALID_KEY;
    // What is known to be a key, even a wrong one, is not shown to the provider.
    if (bearer === key || bearer.startsWith(KEY_PREFIX)) return UNKNOWN_CREDENTIAL;
    for (const method of this.#methods) {
      const verified = method.verify?.(bearer, resources);
      if (verified) return verified;
    }
    return UNKNOWN_CREDENTIAL;
  }

  /** Who a caller that was identified earlier is now, or undefined if it would have to authenticate again. */
  current(caller: Caller): Caller | undefined {
    for (const method of this.#methods) {
      const current = method.current(caller);
      if (current) return current;
    }
    return undefined;
  }

  #find(secret: string, resources: Resources, onlyKind?: AuthMethod["kind"]): Caller | Rejection | undefined {
    for (const method of this.#methods) {
      if (onlyKind && method.kind !== onlyKind) continue;
      const found = method.find(secret, resources);
      if (found) return found;
    }
    return undefined;
  }
}
