import type { Config } from "../../config/config.js";
import { matchesWho } from "../../policy/who.js";
import type { Caller } from "../../protocol/caller.js";
import { fingerprint } from "../../util/fingerprint.js";
import type { Guard } from "../config.js";
import type { ApprovalRequest, ApprovalState } from "./request.js";

/** Where a request stands under one config. */
export interface ApprovalProgress {
  readonly state: ApprovalState;
  readonly guards: readonly Guard[];
  /** The `approve` guards that still lack a yes. */
  readonly missing: readonly Guard<"approve">[];
  /** Those whose yes counts for a guard. */
  readonly approvers: readonly Caller[];
}

export function asksPerson({ action, dryRun }: Guard): boolean {
  return (action === "confirm" || action === "approve") && !dryRun;
}

export function isApproveGuard(guard: Guard): guard is Guard<"approve"> {
  return guard.action === "approve";
}

/** Stands for the calls that a guard holds. Its position, its message and its `by` can change under a request. */
export function guardKey({ action, on, who, when }: Guard): string {
  return fingerprint(JSON.stringify([action, on, who, when]), 16);
}

/** `guards` are those that hold the call. One yes serves every guard whose `by` names its giver. */
export function progressOf(
  request: ApprovalRequest,
  guards: readonly Guard[],
  auth: Config["auth"],
): ApprovalProgress {
  const approving = guards.filter(isApproveGuard);
  const approvers = request.approvers
    .flatMap((approver) => asConfigured(approver, auth) ?? [])
    .filter((approver) => approving.some(({ by }) => matchesWho(by, approver)));
  const missing = approving.filter(({ by }) => !approvers.some((approver) => matchesWho(by, approver)));
  const stateOf = (): ApprovalState => {
    if (request.denial) return "denied";
    if (request.end) return "ran";
    if (!request.isConfirmed) return "needs_confirmation";
    return missing.length > 0 ? "needs_approval" : "approved";
  };
  return { state: stateOf(), guards, missing, approvers };
}

/** A key has the groups that the config now gives it. A person has those that they had when they answered. */
function asConfigured(approver: Caller, auth: Config["auth"]): Caller | undefined {
  if (approver.user) return approver;
  const key =
    typeof auth === "object" ? auth.keys.find(({ name }) => `key:${name}` === approver.id) : undefined;
  return key && { ...approver, groups: key.groups };
}
