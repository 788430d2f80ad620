import { hash } from "node:crypto";

/** The first `length` hex digits of the text's SHA-256. Stored keys and folder names depend on it. */
export function fingerprint(text: string, length: number): string {
  return hash("sha256", text).slice(0, length);
}
