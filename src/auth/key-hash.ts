import { hash } from "node:crypto";

/** The form in which a config may hold an API key. A fast hash will do, as generated keys cannot be guessed. */
export function hashKey(key: string): string {
  return `sha256:${hash("sha256", key, "hex")}`;
}
