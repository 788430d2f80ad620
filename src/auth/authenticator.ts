import type { IncomingHttpHeaders } from "node:http";
import { isDeepStrictEqual } from "node:util";
import type { Caller } from "../protocol/caller.js";
import { throttled } from "../telemetry/throttle.js";
import type { AdmittedCaller, AuthMethod, Resources } from "./auth-method.js";
import { ConfigKeys } from "./config-keys.js";
import type { AuthConfig } from "./config.js";
import { AccessTokens } from "./oidc/access-tokens.js";
import { Provider, type ProviderOptions } from "./oidc/provider.js";
import { BrowserSignIn } from "./oidc/sign-in.js";
import { PersonalKeys } from "./personal/personal-keys.js";
import { invalidToken, UNKNOWN_CREDENTIAL, type Rejection } from "./rejection.js";
import { GatewayTokens, type GatewayTokensOptions } from "./server/gateway-tokens.js";
import { Owners } from "./server/owners.js";

export { challenge, hostIssuerOf, METADATA_PATH, resourceMetadata, type HostIssuer } from "./challenge.js";
export type { BrowserSignIn, PendingSignIn } from "./oidc/sign-in.js";
export type { Rejection };

/** How the keys that `mcp-manifold key` makes begin, so that secret scanners can tell what a leaked one is for. */
export const KEY_PREFIX = "mfk_";
/** The gateway's own keys, access tokens and refresh tokens. */
const OWN_SECRET = /^mf[kpar]_/;
const BEARER = /^bearer +/i;
const INVALID_KEY = invalidToken("The API key is not valid");
const NO_KEY: Rejection = { status: 401, message: "Send an API key as a bearer token or in X-API-Key" };
const NO_TOKEN: Rejection = { status: 401, message: "Sign in, and send the access token as a bearer token" };

/** `sealer` and `signIns` are needed for `oauthServer` and `personalKeys` alone. */
type AuthenticatorOptions = ProviderOptions & Partial<GatewayTokensOptions>;

/** Says who a request is from, under one config. */
export class Authenticator {
  /** Present when `oidc.clientId` is set. */
  readonly browserSignIn: BrowserSignIn | undefined;
  /** Present when `oauthServer` is set. */
  readonly gatewayTokens: GatewayTokens | undefined;
  /** Whether anything that is stored acts for callers. */
  readonly hasSignIns: boolean;
  readonly #keys: ConfigKeys;
  readonly #personalKeys: PersonalKeys | undefined;
  readonly #providerTokens: AccessTokens | undefined;
  readonly #methods: readonly AuthMethod[];
  readonly #takesTokens: boolean;

  /** If `previous` has the same `oidc`, its signing keys carry over, so a reload in an outage locks out no one. */
  constructor(
    { keys, oidc, oauthServer, personalKeys }: AuthConfig,
    options: AuthenticatorOptions,
    previous?: Authenticator,
  ) {
    const { fetch, clock, log, sealer, signIns } = options;
    if (previous && isDeepStrictEqual(previous.#providerTokens?.provider.oidc, oidc)) {
      this.#providerTokens = previous.#providerTokens;
      this.browserSignIn = previous.browserSignIn;
    } else if (oidc) {
      const provider = new Provider(oidc, { fetch, clock, log: throttled(log, clock) });
      this.#providerTokens = new AccessTokens(provider);
      if (oidc.clientId !== undefined) this.browserSignIn = new BrowserSignIn(provider, oidc.clientId);
    }
    this.#keys = new ConfigKeys(keys, clock);
    const owners = new Owners(this.#keys, this.browserSignIn?.proof);
    if (oauthServer && sealer && signIns)
      this.gatewayTokens = new GatewayTokens({ sealer, signIns, clock }, owners);
    if (personalKeys && signIns)
      this.#personalKeys = new PersonalKeys(personalKeys, { signIns, clock, log }, owners);
    this.hasSignIns = this.gatewayTokens !== undefined || this.#personalKeys !== undefined;
    // Tokens come first, since looking for a key hashes the secret, and a token can be long.
    this.#methods = [this.gatewayTokens, this.#providerTokens, this.#personalKeys, this.#keys].filter(
      (method) => method !== undefined,
    );
    this.#takesTokens = this.#methods.some(({ kind }) => kind === "token");
  }

  /** Keys and repeated tokens are answered at once. The promise never rejects. `endpoint`: an MCP request's path. */
  identify(
    headers: IncomingHttpHeaders,
    resources: Resources,
    endpoint?: string,
  ): Caller | Rejection | Promise<Caller | Rejection> {
    const key = headers["x-api-key"] as string | undefined;
    const keyHolder =
      key &&
      (this.#find(key, resources, endpoint, "key") ?? this.#personalKeys?.verify(key, resources, endpoint));
    if (keyHolder) return keyHolder;

    const { authorization = "" } = headers;
    const scheme = BEARER.exec(authorization)?.[0];
    const bearer = scheme && authorization.slice(scheme.length);
    if (!bearer) return key ? INVALID_KEY : this.#takesTokens ? NO_TOKEN : NO_KEY;
    const found = this.#find(bearer, resources, endpoint);
    if (found) return found;
    // What is known to be a key or the gateway's own token, even a wrong one, is not shown to the provider.
    const isOwn = bearer === key || OWN_SECRET.test(bearer);
    for (const method of this.#methods) {
      if (isOwn && method === this.#providerTokens) continue;
      const verified = method.verify?.(bearer, resources, endpoint);
      if (verified) return verified;
    }
    return this.#takesTokens ? UNKNOWN_CREDENTIAL : INVALID_KEY;
  }

  /** Whose key in the config this is. No other key signs a host or a browser in. */
  keyHolder(key: string): AdmittedCaller | undefined {
    const found = this.#keys.find(key);
    return found && "id" in found ? found : undefined;
  }

  /** Who a caller that was identified earlier is now, or undefined if it would have to authenticate again. */
  current(caller: Caller): Caller | undefined {
    for (const method of this.#methods) {
      const current = method.current(caller);
      if (current) return current;
    }
    return undefined;
  }

  #find(
    secret: string,
    resources: Resources,
    endpoint: string | undefined,
    onlyKind?: AuthMethod["kind"],
  ): Caller | Rejection | undefined {
    for (const method of this.#methods) {
      if (onlyKind && method.kind !== onlyKind) continue;
      const found = method.find(secret, resources, endpoint);
      if (found) return found;
    }
    return undefined;
  }
}
