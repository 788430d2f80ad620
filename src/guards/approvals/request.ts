import type { Caller } from "../../protocol/caller.js";

/** A call that waits for people, as it is stored. Its arguments are kept apart, since they may be large. */
export interface ApprovalRequest {
  readonly id: string;
  /** Stands for the caller, the tool and the arguments. */
  readonly digest: string;
  readonly caller: Caller;
  readonly host: string | undefined;
  readonly method: string;
  readonly server: string;
  readonly name: string;
  /** The `guardKey` of each guard that asked for it. */
  readonly guards: readonly string[];
  readonly createdAt: number;
  readonly expiresAt: number;
  /** How the last request for the same call ended, if that is still known. */
  readonly earlier: RequestEnd | undefined;
  /** True from the start if no guard asks the caller. */
  readonly isConfirmed: boolean;
  /** As they were when they said yes. Whether that counts is for the config in force to say. */
  readonly approvers: readonly Caller[];
  readonly denial?: { readonly by: string; readonly reason: string | undefined };
  /** Set once a call has used the yes, or has been told of the no. */
  readonly end?: RequestEnd | undefined;
}

interface RequestEnd {
  readonly outcome: "ran" | "denied";
  readonly at: number;
}

export type ApprovalState = "needs_confirmation" | "needs_approval" | "approved" | "denied" | "ran";

/** A caller, without the token that would let a reader of the store act as them. */
export function withoutToken({ id, groups, authenticated, user }: Caller): Caller {
  return { id, groups, authenticated, user: user && { ...user, token: undefined } };
}

/** Nothing ties a key in the config to a person at the provider, except a name that both have. */
export function isSamePerson(one: Caller, other: Caller): boolean {
  const names = namesOf(one);
  return one.id === other.id || namesOf(other).some((name) => names.includes(name));
}

function namesOf({ id, user }: Caller): string[] {
  const names = user ? [user.subject, user.name] : [id.replace(/^key:/, "")];
  return names.flatMap((name) => name?.toLowerCase() ?? []);
}
