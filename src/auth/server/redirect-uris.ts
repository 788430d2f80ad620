const MAX_LENGTH = 512;
const LOOPBACK = /^(http:\/\/(?:localhost|127\.0\.0\.1|\[::1\]))(?::\d{1,5})?(?=[/?]|$)/;
/** What a browser runs, shows or fetches itself. Any other scheme goes to an installed program. */
const BROWSER_SCHEMES =
  /^(?:about|blob|chrome|data|file|filesystem|ftp|http|intent|javascript|mailto|vbscript|view-source|wss?):$/;

export function isLoopbackUri(uri: string): boolean {
  return LOOPBACK.test(uri);
}

/** https, http on loopback, or a program's own scheme (RFC 8252, 7). */
export function isUsableRedirectUri(uri: string): boolean {
  const url = uri.length <= MAX_LENGTH && /^[!$-[\]-~]+$/.test(uri) ? URL.parse(uri) : null;
  if (!url || url.username || url.password) return false;
  // Without its two slashes, a browser would not go to the site that the consent page names.
  if (url.protocol === "https:") return /^https:\/\/[^/]/i.test(uri);
  return isLoopbackUri(uri) || !BROWSER_SCHEMES.test(url.protocol);
}

/** Exactly, except that a program on loopback takes whichever port is free (RFC 8252, 7.3). */
export function matchesRedirectUri(registered: string, asked: string): boolean {
  return isUsableRedirectUri(asked) && registered.replace(LOOPBACK, "$1") === asked.replace(LOOPBACK, "$1");
}
