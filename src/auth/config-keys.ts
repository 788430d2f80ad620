import { hash, randomBytes } from "node:crypto";
import type { Clock } from "../util/clock.js";
import type { KeyConfig } from "./config.js";
import { parseExpiry } from "./key-expiry.js";
import { invalidToken, type Rejection } from "./rejection.js";
import { hashKey } from "./key-hash.js";
import type { Caller } from "../protocol/caller.js";
import { settingsDigest, type AdmittedCaller, type AuthMethod } from "./auth-method.js";

const EXPIRED = invalidToken("The API key has expired");

/** Identifies callers by the API keys in `auth.keys`. */
export class ConfigKeys implements AuthMethod {
  readonly kind = "key";
  readonly #salt = randomBytes(16).toString("base64");
  readonly #byDigest = new Map<string, AdmittedCaller>();
  readonly #byId = new Map<string, AdmittedCaller>();

  constructor(
    keys: readonly KeyConfig[],
    private readonly clock: Clock,
  ) {
    for (const { name, key, hash: written, groups, expires } of keys) {
      const keyHash = key === undefined ? written : hashKey(key);
      if (keyHash === undefined) continue;
      const id = `key:${name}`;
      const caller = {
        id,
        groups,
        authenticated: true,
        proof: settingsDigest([id, keyHash]),
        ...(expires !== undefined && { expiresAt: parseExpiry(expires) }),
      };
      this.#byDigest.set(this.#digest(keyHash), caller);
      this.#byId.set(id, caller);
    }
  }

  /** The same object each time, so that others can cache by it. */
  find(key: string): AdmittedCaller | Rejection | undefined {
    const caller = this.#byDigest.get(this.#digest(hashKey(key)));
    return caller && this.#hasExpired(caller) ? EXPIRED : caller;
  }

  current({ id, proof }: Caller & Partial<AdmittedCaller>): Caller | undefined {
    const caller = this.#byId.get(id);
    return caller && caller.proof === proof && !this.#hasExpired(caller) ? caller : undefined;
  }

  #hasExpired({ expiresAt }: Caller): boolean {
    return expiresAt !== undefined && this.clock.now() >= expiresAt;
  }

  /** Only salted digests are compared, so the time a lookup takes says nothing about any key. */
  #digest(keyHash: string): string {
    return hash("sha256", this.#salt + keyHash, "base64");
  }
}
