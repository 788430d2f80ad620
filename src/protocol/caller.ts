/** Who a request is from. */
export interface Caller {
  /** Unique and stable: `key:<name>`, `user:<issuer> <subject>`, or `anonymous` when there is no `auth`. */
  readonly id: string;
  readonly groups: readonly string[];
  /** False for the one caller that stands for everyone when there is no `auth`. */
  readonly authenticated: boolean;
  /** Set for a caller who presented a token. */
  readonly user?: User;
  /** When a key stops standing for this caller. */
  readonly expiresAt?: number | undefined;
  /** Set for a caller who presented a key that they made themselves. */
  readonly personalKey?: PersonalKey;
}

export interface PersonalKey {
  readonly id: string;
  /** It may use only what this view holds, at any endpoint. */
  readonly view: string | undefined;
  readonly readOnly: boolean;
}

export interface User {
  readonly subject: string;
  /** The value of `auth.oidc.userClaim`. */
  readonly name: string | undefined;
  readonly scopes: readonly string[];
  /** Only for exchanging. It is never sent to an upstream. Absent for a browser. */
  readonly token: string | undefined;
  readonly expiresAt: number;
}

export const ANONYMOUS: Caller = { id: "anonymous", groups: [], authenticated: false };

/** The gateway, when it asks an upstream for something on nobody's behalf. */
export const GATEWAY: Caller = { id: "gateway", groups: [], authenticated: false };

/** What people call a caller. */
export function displayName({ id, user }: Caller): string {
  return user ? `user:${user.name ?? user.subject}` : id;
}

/** Whether it has fewer rights than the person whom it acts for. */
export function isNarrowed({ personalKey }: Caller): boolean {
  return personalKey !== undefined && (personalKey.readOnly || personalKey.view !== undefined);
}

/** A personal key acts as its owner, but shares no session, log or question with their other hosts. */
export function recipientIdOf({ id, personalKey }: Caller): string {
  return personalKey?.id ?? id;
}
