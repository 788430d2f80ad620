import type { CallApprovals, PersonAnswer, VisibleRequest } from "../../guards/approvals/call-approvals.js";
import { shownText } from "../../guards/approvals/shown-text.js";
import { displayName, type Caller } from "../../protocol/caller.js";
import { StoreUnavailable } from "../../store/store.js";
import type { HeldCall, HeldCallDetails, HeldCalls } from "../api/contract.js";
import { ApiError } from "../api/errors.js";

const NOT_FOUND = "No call with this id waits for you. It may have expired";
const TOO_LATE: Readonly<Record<HeldCall["state"], string>> = {
  ran: "This call has been sent already",
  denied: "This call has been denied already",
  approved: "This call has been allowed already",
  needs_confirmation: "This call waits for its caller",
  needs_approval: "This call waits for someone else",
};

/** Waiting calls, as the API gives them. Each method may throw an `ApiError`. */
export class ApprovalDirectory {
  constructor(private readonly approvals: CallApprovals) {}

  list(person: Caller): Promise<HeldCalls> {
    return onBehalfOf(person, async () => ({
      approvals: (await this.approvals.visibleTo(person)).map(heldCallOf),
      hasAuth: person.authenticated,
    }));
  }

  details(id: string, person: Caller): Promise<HeldCallDetails> {
    return onBehalfOf(person, async () => {
      const found = await this.approvals.find(id, person);
      const args = found && (await this.approvals.requests.argumentsOf(found.stored));
      if (!found || args === undefined) throw new ApiError(404, NOT_FOUND);
      return { ...heldCallOf(found), arguments: args };
    });
  }

  answer(id: string, answer: PersonAnswer): Promise<HeldCall> {
    return onBehalfOf(answer.by, async () => {
      const found = await this.approvals.answer(id, answer);
      if (!found) throw new ApiError(404, NOT_FOUND);
      if (found.isTaken) return heldCallOf(found);
      if (found.isOwn && found.state === "needs_approval")
        throw new ApiError(403, "Nobody may approve their own call");
      throw new ApiError(409, TOO_LATE[found.state]);
    });
  }
}

async function onBehalfOf<T>(person: Caller, work: () => Promise<T>): Promise<T> {
  if (person.personalKey) throw new ApiError(403, "A personal key cannot see or answer waiting calls");
  try {
    return await work();
  } catch (error) {
    throw error instanceof StoreUnavailable ? new ApiError(503, "The gateway's store is unavailable") : error;
  }
}

function heldCallOf(visible: VisibleRequest): HeldCall {
  const { stored, state, guards, missing, approvers, isOwn, mayAllow, mayDeny } = visible;
  const { id, caller, host, method, server, name, denial, createdAt, expiresAt, earlier } = stored.request;
  return {
    id,
    caller: shownText(displayName(caller)),
    host: host && shownText(host),
    method,
    server,
    name: shownText(name),
    messages: guards.flatMap(({ message }) => message ?? []),
    state,
    approvedBy: approvers.map((each) => shownText(displayName(each))),
    deniedBy: denial && shownText(denial.by),
    waitsFor: missing.map(({ by }) => by),
    createdAt,
    expiresAt,
    earlier,
    isOwn,
    mayAllow,
    mayDeny,
  };
}
