/** What an upstream is shown on a host's behalf, beside who the caller is. A private answer is bound to it. */
export interface CredentialCacheKey {
  /** What differs between one person's own tokens: the one that is exchanged, or the identity that is passed on. */
  readonly rights: string;
  /** The access token that was last in use. A new one makes an answer stale, though not another's. */
  readonly token: string | undefined;
}

export const NO_AUTHORITY: CredentialCacheKey = { rights: "", token: undefined };

export function isSameAuthority(one: CredentialCacheKey, other: CredentialCacheKey): boolean {
  return one.rights === other.rights && one.token === other.token;
}
