import type { Config } from "../../config/config.js";
import { matchesWho } from "../../policy/who.js";
import { displayName, type Caller } from "../../protocol/caller.js";
import type { Bus } from "../../store/bus.js";
import type { Audit } from "../../telemetry/audit.js";
import { newTraceId } from "../../telemetry/trace-context.js";
import type { VerdictCounts } from "../../telemetry/verdict-counts.js";
import type { Guard } from "../config.js";
import { verdictOf } from "../verdicts.js";
import { Announcer, type AnnouncerOptions } from "./announcer.js";
import { asksPerson, guardKey, isApproveGuard, progressOf, type ApprovalProgress } from "./progress.js";
import { RequestStore, type RequestStoreOptions, type StoredRequest } from "./request-store.js";
import { isSamePerson, withoutToken, type ApprovalRequest } from "./request.js";
import { RoundTickets } from "./round-tickets.js";

export const APPROVALS_PATH = "/me/approvals";
const TOPIC = "approval";

export interface CallApprovalsOptions extends AnnouncerOptions, RequestStoreOptions {
  readonly limits: Config["limits"];
  readonly bus: Bus;
  readonly verdicts: VerdictCounts;
  /** The one in force. */
  readonly config: () => Config;
  readonly audit: () => Audit | undefined;
  /** Where the page is served. `undefined` if it is not. */
  readonly pageBaseUrl: () => Promise<string> | string | undefined;
  /** Called on every replica when a request has been confirmed or decided. */
  readonly onAnswered: (id: string) => void;
}

export interface PersonAnswer {
  readonly by: Caller;
  readonly isYes: boolean;
  readonly reason?: string | undefined;
  readonly address: string | undefined;
}

/** A request as one person may see it. */
export interface VisibleRequest extends ApprovalProgress {
  readonly stored: StoredRequest;
  readonly isOwn: boolean;
  readonly mayAllow: boolean;
  readonly mayDeny: boolean;
}

/** The calls that wait for people, and what people say to them. The config in force says who may. */
export class CallApprovals {
  readonly requests: RequestStore;
  readonly tickets: RoundTickets;
  readonly #announcer: Announcer;

  constructor(readonly options: CallApprovalsOptions) {
    this.requests = new RequestStore(options);
    this.tickets = new RoundTickets(options.store, options.limits.inputTimeoutMs);
    this.#announcer = new Announcer(options);
    options.bus.on(TOPIC, (id) => options.onAnswered(id.string!));
  }

  async linkTo({ id }: ApprovalRequest): Promise<string | undefined> {
    const baseUrl = await this.options.pageBaseUrl();
    return baseUrl && `${baseUrl}${APPROVALS_PATH}?id=${id}`;
  }

  /** Only a caller who has signed in can ask for approval, so there is a page. */
  announce(request: ApprovalRequest, { missing }: ApprovalProgress): void {
    void this.linkTo(request).then((link) => this.#announcer.announce(request, missing, link!));
  }

  async visibleTo(person: Caller): Promise<VisibleRequest[]> {
    const guards = this.#guardsByKey();
    const isApprover = approvesFor(person, [...guards.values()].flat());
    const requests = await (isApprover ? this.requests.all() : this.requests.of(person.id));
    return requests
      .flatMap((stored) => this.#seenBy(person, stored, guards) ?? [])
      .sort((one, other) => one.stored.request.createdAt - other.stored.request.createdAt);
  }

  async find(id: string, person: Caller): Promise<VisibleRequest | undefined> {
    const stored = await this.requests.find(id);
    return stored && this.#seenBy(person, stored);
  }

  /** Gives the request as it then is, and whether the answer was taken. `undefined` if they cannot see it. */
  async answer(
    id: string,
    answer: PersonAnswer,
  ): Promise<(VisibleRequest & { isTaken: boolean }) | undefined> {
    const { by, isYes } = answer;
    for (;;) {
      const before = await this.find(id, by);
      if (!before || !(isYes ? before.mayAllow : before.mayDeny))
        return before && { ...before, isTaken: false };
      const change = { ...changeFor(before, answer), expiresAt: this.requests.nextExpiry };
      const stored = await this.requests.update(before.stored, change);
      if (!stored) continue;
      this.#record(before, answer);
      const after = this.#seenBy(by, stored);
      if (before.state === "needs_confirmation" && after?.state === "needs_approval")
        this.announce(stored.request, after);
      if (after?.state !== before.state) {
        this.options.onAnswered(id);
        this.options.bus.broadcast(TOPIC, id);
      }
      return after && { ...after, isTaken: true };
    }
  }

  #guardsByKey(): Map<string, Guard[]> {
    const byKey = new Map<string, Guard[]>();
    for (const guard of this.options.config().guards.filter(asksPerson))
      byKey.set(guardKey(guard), [...(byKey.get(guardKey(guard)) ?? []), guard]);
    return byKey;
  }

  #seenBy(person: Caller, stored: StoredRequest, byKey = this.#guardsByKey()): VisibleRequest | undefined {
    const { request } = stored;
    // What a guard that has been edited asked for is void.
    if (!request.guards.every((key) => byKey.has(key))) return undefined;
    const guards = request.guards.flatMap((key) => byKey.get(key)!);
    const progress = progressOf(request, guards, this.options.config().auth);
    const { state, missing } = progress;
    const isOwn = person.id === request.caller.id;
    // Approvers are not troubled with what its own caller has not confirmed.
    const isApprover =
      request.isConfirmed && approvesFor(person, guards) && !isSamePerson(person, request.caller);
    if (!isOwn && !isApprover) return undefined;
    const isOpen = state !== "ran" && state !== "denied";
    const mayAllow = isOwn ? state === "needs_confirmation" : isOpen && approvesFor(person, missing);
    return { ...progress, stored, isOwn, mayAllow, mayDeny: isOpen };
  }

  #record(
    { stored: { request }, guards, isOwn }: VisibleRequest,
    { by, isYes, address }: PersonAnswer,
  ): void {
    const verdict = !isYes ? "rejected" : isOwn ? "confirmed" : "approved";
    const isAnswered = (guard: Guard): boolean =>
      isOwn ? !isYes || !isApproveGuard(guard) : approvesFor(by, [guard]);
    const verdicts = guards.filter(isAnswered).map((guard) => ({
      ...verdictOf(guard, verdict),
      request: request.id,
      requester: request.caller.id,
    }));
    this.options.verdicts.add(verdicts);
    this.options.audit()?.record({
      time: this.options.clock.now(),
      caller: by.id,
      user: by.user?.name,
      personalKey: by.personalKey?.id,
      address,
      method: "approval",
      server: request.server,
      name: request.name,
      decision: isYes ? "allowed" : "denied",
      outcome: verdict,
      guards: verdicts,
      durationMs: 0,
      traceId: newTraceId(),
    });
  }
}

function approvesFor(person: Caller, guards: readonly Guard[]): boolean {
  return !person.personalKey && guards.some((guard) => isApproveGuard(guard) && matchesWho(guard.by, person));
}

function changeFor(
  { stored, isOwn }: VisibleRequest,
  { by, isYes, reason }: PersonAnswer,
): Partial<ApprovalRequest> {
  if (!isYes) return { denial: { by: displayName(by), reason } };
  if (isOwn) return { isConfirmed: true };
  return { approvers: [...stored.request.approvers.filter(({ id }) => id !== by.id), withoutToken(by)] };
}
