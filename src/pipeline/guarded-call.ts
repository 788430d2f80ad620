import type { CallApprovals } from "../guards/approvals/call-approvals.js";
import { callDigest } from "../guards/approvals/call-digest.js";
import { guardKey, isApproveGuard, progressOf, type ApprovalProgress } from "../guards/approvals/progress.js";
import { MAX_OPEN_REQUESTS, type StoredRequest } from "../guards/approvals/request-store.js";
import { withoutToken, type ApprovalRequest } from "../guards/approvals/request.js";
import { shownJson, shownText } from "../guards/approvals/shown-text.js";
import { argumentsOf } from "../guards/arguments.js";
import type { AskPeople } from "../guards/ask-people.js";
import type { Guard } from "../guards/config.js";
import { recordVerdict, refusalBy } from "../guards/verdicts.js";
import type { Config } from "../config/config.js";
import { Json } from "../json/json.js";
import { matchesWho } from "../policy/who.js";
import { ignore, type Handler, type RoutedCall } from "../protocol/call.js";
import { displayName } from "../protocol/caller.js";
import { cancelled, failure, type Failure, type FailureCode, type Outcome } from "../protocol/outcome.js";
import { StoreUnavailable } from "../store/store.js";
import { answerIn, canShowForm, withoutAnswers, type Elicitor } from "./elicitor.js";

/** More is too much for a person to read, and for the store to keep for every caller. */
const MAX_SHOWN_BYTES = 256 * 1024;
const MAX_HOST_NAME_LENGTH = 100;
/** Hosts cut a long question short, so longer arguments are confirmed on the page. */
const MAX_FORM_LENGTH = 2000;
/** Hosts give up on a call after a minute, and it must still have time to run. */
const APPROVAL_WAIT_MS = 20_000;

/** Some hosts accept a form with no field by themselves. */
const CONFIRMATION_FORM = {
  type: "object",
  properties: { confirm: { type: "boolean", title: "Run this call" } },
  required: ["confirm"],
};

export function askPeopleWith(approvals: CallApprovals, elicitor: Elicitor): AskPeople {
  return (call, guards, next) => new GuardedCall(approvals, elicitor, call, guards, next).run();
}

/** One round of a call that `confirm` or `approve` guards hold. */
class GuardedCall {
  readonly #config: Config;
  readonly #arguments: Json;
  #hasWaited = false;
  #wasSent = false;

  constructor(
    private readonly approvals: CallApprovals,
    private readonly elicitor: Elicitor,
    private readonly call: RoutedCall,
    private readonly guards: readonly Guard[],
    private readonly next: Handler<RoutedCall>,
  ) {
    this.#config = approvals.options.config();
    this.#arguments = argumentsOf(call);
  }

  async run(): Promise<Outcome> {
    const { ticket } = this.call;
    try {
      return await (ticket === undefined ? (this.#whyNobodyIsAsked() ?? this.#ask()) : this.#resume(ticket));
    } catch (error) {
      if (!(error instanceof StoreUnavailable)) throw error;
      return failure(
        "store_unavailable",
        "it needs a person's consent, and the gateway's store is unavailable",
        {
          sent: this.#wasSent,
        },
      );
    }
  }

  #whyNobodyIsAsked(): Failure | undefined {
    const { call, guards } = this;
    if (call.host.isUnattended) return this.#stop("needs_person", "unasked", "it needs a person's consent");
    if (this.#arguments.byteLength + Buffer.byteLength(call.target.name) > MAX_SHOWN_BYTES) {
      const reason = `it needs a person's consent, and its arguments are over the ${MAX_SHOWN_BYTES} bytes that can be shown`;
      return this.#stop("too_large", "unasked", reason);
    }
    // Nothing could tell an approver from the caller.
    if (!call.host.caller.authenticated && guards.some(isApproveGuard))
      return this.#stop(
        "needs_person",
        "unasked",
        "it needs approval, which only a caller who has signed in can ask for",
      );
    return undefined;
  }

  async #ask(): Promise<Outcome> {
    const { approvals, call, guards } = this;
    const { host, method, target } = call;
    const draft = {
      digest: callDigest(call),
      caller: { ...withoutToken(host.caller), groups: [] },
      host: host.name?.slice(0, MAX_HOST_NAME_LENGTH),
      method,
      server: target.server,
      name: target.name,
      guards: [...new Set(guards.map(guardKey))].sort(),
      isConfirmed: guards.every(isApproveGuard),
    };
    const filed = await approvals.requests.findOrFile(draft, () => shownJson(this.#arguments));
    if (!filed)
      return this.#stop(
        "busy",
        "unasked",
        `${MAX_OPEN_REQUESTS} other calls of yours already wait for a person`,
      );
    const { request } = filed.stored;
    const progress = this.#progressOf(request);
    if (filed.isNew && progress.state === "needs_approval") approvals.announce(request, progress);
    if (progress.state !== "needs_confirmation") return this.#settle(filed.stored);
    return (await this.#askCaller(request)) ?? this.#settle(await approvals.requests.find(request.id));
  }

  /** Gives the question for the host, or takes in its answer. */
  async #askCaller(request: ApprovalRequest): Promise<Outcome | undefined> {
    const { approvals, elicitor, call } = this;
    const { id, server, name } = request;
    const heading = [
      `Run ${server}/${shownText(name)}?`,
      ...this.guards.flatMap(({ message }) => message ?? []),
    ];
    const whole = [...heading, ...argumentLines(this.#arguments)].join("\n");
    const link =
      canShowForm(call) && whole.length <= MAX_FORM_LENGTH ? undefined : await approvals.linkTo(request);
    const usesForm = link === undefined;
    if (usesForm && !canShowForm(call)) {
      const reason =
        'it needs the user\'s confirmation, which this host cannot ask for, and with "auth": "none" the gateway serves no pages';
      return this.#stop("needs_person", "unasked", reason);
    }
    // With the id in the key, an answer is good for this request alone.
    const key = `mcp-manifold/confirm/${id}`;
    const answer = answerIn(call, key);
    if (!answer) {
      const question = usesForm
        ? elicitor.askByForm(key, whole, CONFIRMATION_FORM)
        : elicitor.askByUrl(call, key, heading.join("\n"), link);
      if (question) this.#record("asked", request);
      return question;
    }
    const action = answer.get("action")?.string;
    if (action === "accept" && !usesForm) await this.#wait(request);
    else if (action === "accept" || action === "decline") {
      const isYes = action === "accept" && answer.get("content")?.get("confirm")?.boolean === true;
      await approvals.answer(id, { by: call.host.caller, isYes, address: call.host.address });
    }
    return undefined;
  }

  /** Acts on the request as it stands. */
  async #settle(stored: StoredRequest | undefined): Promise<Outcome> {
    const { approvals, call } = this;
    const { requests } = approvals;
    if (call.cancellation.reason) return cancelled(false);
    if (!stored) return this.#stop("needs_approval", "asked", "its request for consent has ended");
    // The yes stays for a call that the new config has judged.
    if (approvals.options.config() !== this.#config)
      return this.#stop("needs_approval", "asked", "the gateway's config changed while it waited");
    const { request } = stored;
    const progress = this.#progressOf(request);
    const at = approvals.options.clock.now();
    switch (progress.state) {
      case "needs_confirmation": {
        const link = await approvals.linkTo(request);
        return this.#stop(
          progress.state,
          "asked",
          this.#withMessages("it needs the user's confirmation"),
          request,
          link,
        );
      }
      case "needs_approval": {
        if (!this.#hasWaited) {
          await this.#wait(request, APPROVAL_WAIT_MS);
          return this.#settle(await requests.find(request.id));
        }
        const whom = progress.missing.map(({ by }) => by.join(" or ")).join(", and by ");
        const reason = this.#withMessages(`it waits for approval by ${whom}`);
        return this.#stop(progress.state, "asked", reason, request, await approvals.linkTo(request));
      }
      case "denied":
        if (!request.end) await requests.update(stored, { end: { outcome: "denied", at } });
        return this.#refuse(request);
      case "ran":
        this.#record("repeated", request);
        return refusalBy(
          this.guards[0]!,
          "it was allowed once, and an identical call has just been sent in its place",
        );
      case "approved": {
        const used = await requests.update(stored, { end: { outcome: "ran", at } });
        return used ? this.#sendFirstRound(used, progress) : this.#settle(await requests.find(request.id));
      }
    }
  }

  #sendFirstRound(used: StoredRequest, { approvers }: ApprovalProgress): Promise<Outcome> {
    const { approvals, call } = this;
    const { id, digest } = used.request;
    for (const guard of this.guards) {
      const approver = isApproveGuard(guard) && approvers.find((each) => matchesWho(guard.by, each));
      const by = displayName(approver || call.host.caller);
      recordVerdict(call, guard, "allowed", { request: id, by });
    }
    // Nobody was shown any state or answers that came with it.
    const bare = withoutAnswers(call);
    const first = { ...bare, params: bare.params.with({ requestState: undefined }) };
    return this.#send(first, digest, () => approvals.requests.update(used, { end: undefined }));
  }

  async #resume(ticket: string): Promise<Outcome> {
    const { call } = this;
    const { tickets } = this.approvals;
    const digest = callDigest(call);
    if (!(await tickets.redeem(ticket, digest)))
      return failure(
        "invalid_params",
        "Invalid requestState: it has been used already, or is another call's",
      );
    return this.#send(call, digest, () => tickets.issue(call.host.caller.id, digest, ticket));
  }

  /** `giveBack` makes the yes good again, for a call that provably did not reach its server. */
  async #send(call: RoutedCall, digest: string, giveBack: () => Promise<unknown>): Promise<Outcome> {
    this.#wasSent = true;
    const outcome = await this.next(call);
    if (outcome.kind === "failed" && !outcome.sent) await giveBack().catch(ignore);
    if (outcome.kind !== "input_required" || outcome.parked !== undefined) return outcome;
    return { ...outcome, ticket: await this.approvals.tickets.issue(call.host.caller.id, digest) };
  }

  /** One wait in a round, so that the host does not give up on it. */
  async #wait(request: ApprovalRequest, ms?: number): Promise<void> {
    const { id } = request;
    this.#hasWaited = true;
    const waiting = this.elicitor.wait(id, this.call, ms);
    // It may have been answered since it was read.
    const current = (await this.approvals.requests.find(id))?.request;
    if (!current || this.#progressOf(current).state !== this.#progressOf(request).state)
      this.elicitor.complete(id);
    await waiting;
  }

  #progressOf(request: ApprovalRequest): ApprovalProgress {
    return progressOf(request, this.guards, this.#config.auth);
  }

  #refuse(request: ApprovalRequest): Failure {
    const { by, reason } = request.denial!;
    this.#record("denied", request, by);
    const what = by === displayName(request.caller) ? "the user declined it" : `${by} denied it`;
    return refusalBy(this.guards[0]!, reason ? `${what} (${reason})` : what);
  }

  #stop(
    code: FailureCode,
    verdict: string,
    reason: string,
    request?: ApprovalRequest,
    link?: string,
  ): Failure {
    const { name, at } = this.guards[0]!;
    this.#record(verdict, request);
    return failure(code, reason, { guard: { name, at }, link });
  }

  #record(verdict: string, request: ApprovalRequest | undefined, by?: string): void {
    for (const guard of this.guards) recordVerdict(this.call, guard, verdict, { request: request?.id, by });
  }

  #withMessages(reason: string): string {
    const messages = this.guards.flatMap(({ message }) => message?.replace(/\.$/, "") ?? []);
    return messages.length > 0 ? `${reason} (${messages.join("; ")})` : reason;
  }
}

function argumentLines(args: Json): string[] {
  return args.allEntries().map(([name, value]) => `${shownJson(Json.of(name))}: ${shownJson(value)}`);
}
