import type { createLocalJWKSet, CryptoKey, JSONWebKeySet } from "jose";
import type { Provider } from "./provider.js";
import { TokenError } from "../rejection.js";
import { RemoteDocument } from "./remote-document.js";

const ASYMMETRIC = /^(?:[RPE]S(?:256|384|512)|EdDSA|Ed25519)$/;

/** The same object for as long as the provider publishes the same keys. */
export interface KeySet {
  readonly text: string;
  readonly find: ReturnType<typeof createLocalJWKSet>;
  /** The RSA keys that name no algorithm, by modulus, each with the first that it verified. */
  readonly algorithms: Map<string, string | undefined>;
}

/** The keys that the provider signs with. */
export class SigningKeys {
  readonly #document: RemoteDocument<KeySet>;

  constructor(provider: Provider) {
    this.#document = new RemoteDocument("signing keys", (last) => load(provider, last), provider);
  }

  /** Whether what `keys` verified still stands. */
  isCurrent(keys: KeySet): boolean {
    return this.#document.peek() === keys;
  }

  /** Gives the set that holds the token's key. */
  async verify(token: string, algorithm: unknown): Promise<KeySet> {
    if (typeof algorithm !== "string" || !ASYMMETRIC.test(algorithm)) {
      throw new TokenError("alg", "The token is not signed with a public key", { found: algorithm });
    }
    const known = await this.#document.get();
    let result = await check(token, algorithm, known);
    if (result === "genuine") return known;

    // The keys may have rotated. In an outage only a key that is not known leaves the token in doubt.
    const latest = await this.#document.latest().catch((error: unknown) => {
      if (result === "unknown key") throw error;
      return known;
    });
    if (latest !== known) result = await check(token, algorithm, latest);
    if (result === "genuine") return latest;
    throw result === "forged"
      ? new TokenError("signature", "The token's signature is not valid")
      : new TokenError("kid", "The token is signed with a key that the issuer does not publish");
  }
}

async function load(provider: Provider, last: KeySet | undefined): Promise<KeySet> {
  const url = provider.oidc.jwksUrl ?? (await provider.metadata.get()).jwks_uri;
  if (!url) throw new Error('its metadata has no jwks_uri: set "jwksUrl"');
  const published = (await provider.getJson(url)) as JSONWebKeySet;
  const text = JSON.stringify(published);
  if (text === last?.text) return last;
  const find = (await import("jose")).createLocalJWKSet(published);
  const open = published.keys.filter(({ kty, alg }) => kty === "RSA" && alg === undefined);
  return { text, find, algorithms: new Map(open.map(({ n }) => [modulusOf(n), undefined])) };
}

async function check(
  token: string,
  algorithm: string,
  keys: KeySet,
): Promise<"genuine" | "forged" | "unknown key"> {
  const { compactVerify, errors } = await import("jose");
  try {
    const { key } = await compactVerify(token, keys.find);
    if (await usesOneAlgorithm(algorithm, key, keys)) return "genuine";
  } catch (error) {
    if (error instanceof errors.JWKSNoMatchingKey) return "unknown key";
    if (error instanceof errors.JWKSMultipleMatchingKeys) {
      for await (const key of error)
        if ((await isSignedWith(token, key)) && (await usesOneAlgorithm(algorithm, key, keys)))
          return "genuine";
    }
  }
  return "forged";
}

/** RFC 8725, 3.1: a key is used with one algorithm. Only an RSA key that names none would fit several. */
async function usesOneAlgorithm(
  algorithm: string,
  key: CryptoKey | Uint8Array,
  { algorithms }: KeySet,
): Promise<boolean> {
  if (algorithms.size === 0) return true;
  const { n } = await (await import("jose")).exportJWK(key);
  const modulus = modulusOf(n);
  if (!algorithms.has(modulus)) return true;
  algorithms.set(modulus, algorithms.get(modulus) ?? algorithm);
  return algorithms.get(modulus) === algorithm;
}

/** Some providers publish it with a leading zero. */
function modulusOf(n = ""): string {
  return Buffer.from(n, "base64url").toString("hex").replace(/^0+/, "");
}

async function isSignedWith(token: string, key: CryptoKey): Promise<boolean> {
  const { compactVerify } = await import("jose");
  return compactVerify(token, key).then(
    () => true,
    () => false,
  );
}
