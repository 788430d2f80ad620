import { fingerprint } from "../../util/fingerprint.js";

/** Lower-case ASCII words joined by hyphens. Accents are dropped, as are other scripts. */
export function slug(text: string): string {
  return withoutAccents(text)
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
}

/** A server's key as `[a-z][a-z0-9-]*`. It depends on that key alone, so adding a server renames nothing. */
export function namespaceOf(key: string): string {
  const words = slug(key);
  const lostLetters = /[^\P{L}A-Za-z]/u.test(withoutAccents(key));
  const name = words === "" || lostLetters ? slug(`${words} ${fingerprint(key.normalize(), 6)}`) : words;
  return /^[a-z]/.test(words) ? name : `mcp-${name}`;
}

/** A pattern for what `callerSegment` gives for a key, a person or the anonymous caller. */
export const CALLER_SEGMENT = "(?:key-[a-z0-9-]+|[a-z0-9-]*_[0-9a-f]{20}|anonymous)";

/** What `${caller}` expands to: one path segment that no other caller gets, even where case is ignored. */
export function callerSegment(callerId: string): string {
  // These map one to one, since the first hyphen can only have been the colon.
  if (/^[a-z]{1,16}(:[a-z0-9-]{1,48})?$/.test(callerId)) return callerId.replace(":", "-");
  // The underscore keeps these apart from those above.
  return `${slug(callerId).slice(0, 40)}_${fingerprint(callerId, 20)}`;
}

function withoutAccents(text: string): string {
  return text.normalize("NFKD").replace(/\p{M}/gu, "");
}
