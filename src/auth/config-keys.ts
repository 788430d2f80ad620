import { hash, randomBytes } from "node:crypto";
import type { KeyConfig } from "./config.js";
import { hashKey } from "./key-hash.js";
import type { Caller } from "../protocol/caller.js";
import { settingsDigest, type AdmittedCaller, type AuthMethod } from "./auth-method.js";

/** Identifies callers by the API keys in `auth.keys`. */
export class ConfigKeys implements AuthMethod {
  readonly kind = "key";
  readonly #salt = randomBytes(16).toString("base64");
  readonly #byDigest = new Map<string, AdmittedCaller>();
  readonly #byId = new Map<string, AdmittedCaller>();

  constructor(keys: readonly KeyConfig[]) {
    for (const { name, key, hash: written, groups } of keys) {
      const keyHash = key === undefined ? written : hashKey(key);
      if (keyHash === undefined) continue;
      const id = `key:${name}`;
      const caller = { id, groups, authenticated: true, proof: settingsDigest([id, keyHash]) };
      this.#byDigest.set(this.#digest(keyHash), caller);
      this.#byId.set(id, caller);
    }
  }

  /** The same object each time, so that others can cache by it. */
  find(key: string): Caller | undefined {
    return this.#byDigest.get(this.#digest(hashKey(key)));
  }

  current({ id, proof }: Caller & Partial<AdmittedCaller>): Caller | undefined {
    const caller = this.#byId.get(id);
    return caller?.proof === proof ? caller : undefined;
  }

  /** Only salted digests are compared, so the time a lookup takes says nothing about any key. */
  #digest(keyHash: string): string {
    return hash("sha256", this.#salt + keyHash, "base64");
  }
}
