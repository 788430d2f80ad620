import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";

const [SEALED, RESEALED] = [1, 2];
const SALT_BYTES = 24;
const HEADER_BYTES = 1 + SALT_BYTES;
const TAG_BYTES = 16;
const KEY_BYTES = 32;
const CIPHER = "aes-256-gcm";
/** Each key encrypts one message, so the nonce can be fixed. */
const NONCE = Buffer.alloc(12);
const NO_BINDING = Buffer.of();

/** A ciphertext with its tag, and the keys of which one opens it. */
interface KeyedMessage {
  readonly keys: readonly Buffer[];
  readonly body: Buffer;
}

/** Which secret a text needs: `plain` if it is not sealed, `unknown` if it is none of the sealer's. */
export type SealState = "plain" | "current" | "old" | "unknown";

/**
 * Seals what the gateway hands out and takes back, so that it can be neither read nor forged. The first secret
 * seals, and all of them open.
 *
 * A token is base64url of `version | salt | ciphertext | tag`. Its key is derived from its own header,
 * because one GCM key with random nonces is safe for only 2^32 messages. In version 2 the plaintext is
 * `count | keys | ciphertext | tag`, taken from a token of version 1.
 */
export class Sealer {
  /** How often a secret other than the first has been needed. */
  oldSecretUses = 0;
  readonly #masterKeys: readonly Buffer[];

  constructor(secrets: string | readonly string[]) {
    this.#masterKeys = [...new Set([secrets].flat())].map((secret) =>
      Buffer.from(hkdfSync("sha256", secret, "", "mcp-manifold sealer", KEY_BYTES)),
    );
  }

  /** Names for the secrets, in their order, that reveal no more than a sealed value does. */
  get secretIds(): string[] {
    return this.#masterKeys.map((key) => derive(key, "id").toString("hex", 0, 8));
  }

  seal(purpose: string, callerId: string, value: unknown): string {
    return this.#encrypt(SEALED, binding(purpose, callerId), Buffer.from(JSON.stringify(value ?? null)));
  }

  /** Undefined for a token that was altered, or sealed for another purpose, caller or secret. */
  open<T>(purpose: string, callerId: string, token: string): T | undefined {
    const bytes = bytesOf(token);
    if (!bytes) return undefined;
    const bound = binding(purpose, callerId);
    for (const masterKey of this.#masterKeys) {
      const message = messageIn(bytes, masterKey);
      for (const key of message?.keys ?? []) {
        const plaintext = decrypt(key, bound, message!.body);
        if (!plaintext) continue;
        if (masterKey !== this.#masterKeys[0]) this.oldSecretUses++;
        return JSON.parse(plaintext.toString()) as T;
      }
    }
    return undefined;
  }

  stateOf(text: string): SealState {
    const bytes = bytesOf(text);
    if (!bytes) return "plain";
    const last = this.#masterKeys.findLastIndex((masterKey) => likelyMessageIn(bytes, masterKey));
    return last < 0 ? "unknown" : last === 0 ? "current" : "old";
  }

  /**
   * Gives a token that needs only the first secret, for one whose state is `old`. A store does not say what a value
   * is bound to, so the ciphertext and its tag are kept, and are encrypted again together with their key.
   */
  reseal(token: string): string {
    const bytes = bytesOf(token)!;
    // A very short value may look right under two secrets. Its tag decides when it is opened.
    const messages = this.#masterKeys.flatMap((masterKey) => likelyMessageIn(bytes, masterKey) ?? []);
    const keys = messages.flatMap((message) => message.keys);
    return this.#encrypt(
      RESEALED,
      NO_BINDING,
      Buffer.concat([Buffer.of(keys.length), ...keys, messages[0]!.body]),
    );
  }

  #encrypt(version: number, bound: Buffer, plaintext: Buffer): string {
    const header = Buffer.concat([Buffer.of(version), randomBytes(SALT_BYTES)]);
    const cipher = createCipheriv(CIPHER, derive(this.#masterKeys[0]!, header), NONCE).setAAD(bound);
    const ciphertext = cipher.update(plaintext);
    return Buffer.concat([header, ciphertext, cipher.final(), cipher.getAuthTag()]).toString("base64url");
  }
}

function bytesOf(token: string): Buffer | undefined {
  const bytes = Buffer.from(token, "base64url");
  if (bytes.length <= HEADER_BYTES + TAG_BYTES || (bytes[0] !== SEALED && bytes[0] !== RESEALED))
    return undefined;
  // The decoder is lenient, and a second spelling would get past a list of used or revoked tokens.
  return bytes.toString("base64url") === token ? bytes : undefined;
}

function derive(masterKey: Buffer, from: Buffer | string): Buffer {
  return createHmac("sha256", masterKey).update(from).digest();
}

function messageIn(bytes: Buffer, masterKey: Buffer): KeyedMessage | undefined {
  const key = derive(masterKey, bytes.subarray(0, HEADER_BYTES));
  const body = bytes.subarray(HEADER_BYTES);
  if (bytes[0] === SEALED) return { keys: [key], body };
  const inner = decrypt(key, NO_BINDING, body);
  if (!inner) return undefined;
  const keyAt = (index: number): number => 1 + index * KEY_BYTES;
  const keys = Array.from({ length: inner[0]! }, (_, index) =>
    inner.subarray(keyAt(index), keyAt(index + 1)),
  );
  return { keys, body: inner.subarray(keyAt(keys.length)) };
}

/** Without its binding a tag cannot be checked, but the right key gives JSON and a wrong one gives noise. */
function likelyMessageIn(bytes: Buffer, masterKey: Buffer): KeyedMessage | undefined {
  const message = messageIn(bytes, masterKey);
  if (!message || bytes[0] === RESEALED) return message;
  const plaintext = createDecipheriv(CIPHER, message.keys[0]!, NONCE).update(
    message.body.subarray(0, -TAG_BYTES),
  );
  try {
    JSON.parse(plaintext.toString());
    return message;
  } catch {
    return undefined;
  }
}

function decrypt(key: Buffer, bound: Buffer, body: Buffer): Buffer | undefined {
  const decipher = createDecipheriv(CIPHER, key, NONCE);
  decipher.setAAD(bound).setAuthTag(body.subarray(-TAG_BYTES));
  const plaintext = decipher.update(body.subarray(0, -TAG_BYTES));
  try {
    decipher.final();
    return plaintext;
  } catch {
    return undefined;
  }
}

/** As JSON, no two pairs share a spelling. */
function binding(purpose: string, callerId: string): Buffer {
  return Buffer.from(JSON.stringify([purpose, callerId]));
}
