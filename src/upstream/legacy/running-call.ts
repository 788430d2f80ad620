import { ignore, type Call } from "../../protocol/call.js";
import type { Timer } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { missingCapability, type Failure, type Outcome } from "../../protocol/outcome.js";
import type { Profile } from "../../protocol/profile.js";
import type { AdapterSetup } from "../adapter.js";
import type { Resumable } from "../parked-calls.js";

/** Questions sent together arrive a moment apart. This is a wait for the network, so it is real time. */
const GATHER_MS = 10;
const MAX_OPEN_QUESTIONS = 100;

export interface Question {
  readonly id: Json;
  readonly method: string;
  readonly params: Json;
  /** False if another call, or none, may be the one that needs the answer. */
  readonly isOwn: boolean;
  respond(answer: rpc.Answer): void;
}

/**
 * A call to a legacy upstream, which runs once, seen from outside as rounds: each question parks it and
 * ends a round with `input_required`, and the host's retry resumes it.
 */
export class RunningCall implements Resumable {
  /** The current round, or while parked the last one. */
  call: Call;
  /** Stops the request upstream. */
  stop: () => void = ignore;
  readonly #firstCall: Call;
  #endRound: ((outcome: Outcome) => void) | undefined;
  #outcome: Outcome | undefined;
  #questions: Map<string, Question> | undefined;
  #asked = 0;
  #gathering = false;
  /** Open questions that other calls hold, and that this one may be waiting for. */
  #heldElsewhere = 0;
  #parked: { readonly id: string; readonly until: number; readonly expiry: Timer } | undefined;
  #withdrawal: Timer | undefined;
  #ceiling: number | undefined;
  #lacking: Profile | undefined;

  constructor(
    call: Call,
    private readonly setup: AdapterSetup,
  ) {
    this.call = this.#firstCall = call;
  }

  get bodyBytes(): number {
    return this.call.bodyBytes + (this.call === this.#firstCall ? 0 : this.#firstCall.bodyBytes);
  }

  get isParked(): boolean {
    return this.#parked !== undefined;
  }

  round(call: Call): Promise<Outcome> {
    const hearsOfCancellation = this.#asked > 0 && call.cancellation === this.call.cancellation;
    this.call = call;
    return new Promise((resolve) => {
      this.#endRound = resolve;
      if (!hearsOfCancellation)
        call.cancellation.onCancel(() => this.call.cancellation.reason && this.#abandon());
    });
  }

  resume(call: Call): Promise<Outcome> {
    this.#unpark();
    const round = this.round(call);
    if (this.#heldElsewhere > 0) call.emit({ kind: "paused" });
    const responses = call.params.get("inputResponses");
    for (const [key, question] of this.#questions ?? []) {
      const result = responses?.get(key);
      const error = call.refusals?.get(key);
      const answer = result?.isObject ? { result } : error && { error };
      if (!answer) continue;
      this.#questions?.delete(key);
      question.respond(answer);
    }
    this.#advance();
    return round;
  }

  ask(question: Question): void {
    const questions = (this.#questions ??= new Map());
    if (questions.size >= MAX_OPEN_QUESTIONS) {
      return question.respond(
        rpc.refusal(rpc.INTERNAL_ERROR, `Over ${MAX_OPEN_QUESTIONS} questions are open`),
      );
    }
    questions.set(`question-${++this.#asked}`, question);
    if (this.#gathering) return;
    this.#gathering = true;
    setTimeout(() => {
      this.#gathering = false;
      this.#advance();
    }, GATHER_MS);
  }

  /** The upstream has cancelled a request of its own. */
  withdraw(id: Json): void {
    for (const [key, question] of this.#questions ?? []) {
      if (rpc.idKey(question.id) === rpc.idKey(id)) this.#drop(key, "The question was cancelled");
    }
  }

  /** Stops the idle timeout, in this round and later ones, until each `pause` has had its `unpause`. */
  pause(): void {
    this.#heldElsewhere++;
    this.call.emit({ kind: "paused" });
  }

  unpause(): void {
    if (--this.#heldElsewhere === 0) this.call.emit({ kind: "alive" });
  }

  /** A question was refused for want of this. If the call then fails, that is the reason to give. */
  lacks(needed: Profile): void {
    this.#lacking = needed;
  }

  finish(outcome: Outcome): void {
    const hasFailed =
      outcome.kind === "error" || (outcome.kind === "complete" && outcome.result.get("isError")?.boolean);
    this.#outcome ??= hasFailed && this.#lacking ? missingCapability(this.#lacking, true) : outcome;
    for (const [key, { isOwn }] of this.#questions ?? []) {
      // A server that has stopped waiting for the user must not have its result held up by them.
      if (outcome.kind === "failed" || isOwn) this.#drop(key, "The call has ended");
    }
    this.#withdrawInTime();
    this.#advance();
  }

  /** Ends the round, if there is one and there is something to end it with. */
  #advance(): void {
    if (!this.#endRound) return;
    const hasQuestions = this.#questions !== undefined && this.#questions.size > 0;
    const outcome = hasQuestions ? (this.#gathering ? undefined : this.#park()) : this.#outcome;
    if (!outcome) return;
    this.#endRound?.(outcome);
    this.#endRound = undefined;
  }

  #park(): Outcome {
    const { parked, clock, limits, config } = this.setup;
    const id = parked.park(this);
    if (typeof id !== "string") {
      if (this.#outcome) {
        this.#dropAll("The call has ended");
        return this.#outcome;
      }
      return this.#giveUp(id);
    }
    this.#ceiling ??= clock.monotonic() + config.maxTimeoutMs;
    const waitMs = Math.min(limits.inputTimeoutMs, this.#ceiling - clock.monotonic());
    this.#parked = {
      id,
      until: clock.monotonic() + waitMs,
      expiry: clock.after(waitMs, () => this.#abandon()),
    };
    this.#withdrawInTime();
    const requests = [...this.#questions!].map(([key, { method, params }]) => [key, { method, params }]);
    return {
      kind: "input_required",
      parked: id,
      mayBeAnothers: [...this.#questions!.values()].some(({ isOwn }) => !isOwn),
      result: Json.of({ inputRequests: Object.fromEntries(requests) }),
    };
  }

  /** Questions that a finished call holds for others must not run out its time, or its result would be lost. */
  #withdrawInTime(): void {
    if (!this.#outcome || !this.#parked) return;
    const { clock } = this.setup;
    this.#withdrawal = clock.after((this.#parked.until - clock.monotonic()) / 2, () =>
      this.#dropAll("No answer came in time"),
    );
  }

  #unpark(): void {
    if (!this.#parked) return;
    this.setup.parked.remove(this.#parked.id);
    this.#parked.expiry.cancel();
    this.#withdrawal?.cancel();
    this.#parked = undefined;
  }

  #giveUp(reason: Failure): Failure {
    this.#outcome = reason;
    this.#abandon();
    return reason;
  }

  #abandon(): void {
    this.#unpark();
    // The cancellation goes first, or the server might carry on without the answers.
    this.stop();
    this.#dropAll("The call was cancelled");
    this.#advance();
  }

  #dropAll(reason: string): void {
    for (const key of this.#questions?.keys() ?? []) this.#drop(key, reason);
  }

  #drop(key: string, reason: string): void {
    this.#questions?.get(key)?.respond(rpc.refusal(rpc.INTERNAL_ERROR, reason));
    this.#questions?.delete(key);
    this.call.emit({ kind: "withdrawn", key });
  }
}
