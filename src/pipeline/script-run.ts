import type { Limits } from "../config/config.js";
import { Json } from "../json/json.js";
import { newCall, type Call, type Handler, type Host } from "../protocol/call.js";
import {
  cancelled,
  complete,
  failure,
  needsUrlVisit,
  type FailureCode,
  type Outcome,
} from "../protocol/outcome.js";
import { TASKS } from "../protocol/profile.js";
import type { ResultSource } from "../results/kept-results.js";
import { SCRIPT_LIMITS as LIMITS } from "../scripts/limits.js";
import type { ScriptCall, ToThread } from "../scripts/messages.js";
import { reportOf, type AskingCalls, type InnerCall } from "../scripts/report.js";
import type { ScriptPool } from "../scripts/script-pool.js";
import { ScriptThread } from "../scripts/script-thread.js";
import { traceContextOf, type TraceIds } from "../telemetry/trace-context.js";
import type { Clock } from "../util/clock.js";
import { sourceOf } from "./layers/results.js";

const NEEDS_PERSON: ReadonlySet<FailureCode> = new Set([
  "needs_person",
  "needs_account",
  "missing_capability",
]);
/** The message and its `params`, which lie around a call's arguments. */
const ENVELOPE_DEPTH = 2;

export interface ScriptRunOptions {
  readonly scripts: ScriptPool;
  /** Takes a call through the whole pipeline of the config that is then in force. */
  readonly handleAnew: Handler;
  readonly secrets: { readonly redact: (text: string) => string };
  readonly traceIds: TraceIds;
  readonly limits: Limits;
  readonly clock: Clock;
}

/** One script, whose calls it makes as the caller. */
export class ScriptRun {
  /** The tools that answered it. */
  readonly sources = new Map<string, ResultSource>();
  readonly #host: Host;
  readonly #calls: InnerCall[] = [];
  readonly #running = new Map<Call, { readonly record: InnerCall; readonly ended: Promise<void> }>();
  #held: AskingCalls | undefined;

  constructor(
    private readonly options: ScriptRunOptions,
    private readonly call: Call,
  ) {
    // The host's other capabilities stay, since they choose the session that holds its state.
    this.#host = { ...call.host, profile: call.host.profile & ~TASKS, isUnattended: true };
  }

  async run(code: string): Promise<Outcome> {
    const { scripts, clock } = this.options;
    const { host, cancellation } = this.call;
    const thread = await scripts.take(host.caller.id, cancellation);
    if (!(thread instanceof ScriptThread)) return thread;
    let isOver = false;
    const abort = (reason: string): void => {
      if (!isOver) thread.stop(reason);
      for (const inner of this.#running.keys()) inner.cancellation.cancel(cancellation.reason ?? "host");
    };
    const ending = thread.run(code, (request) => this.#begin(request, thread));
    const timer = clock.after(LIMITS.totalMs, () => abort(`it took more than ${LIMITS.totalMs / 1000} s`));
    cancellation.onCancel(() => abort("it was cancelled"));
    const end = await ending;
    // Calls that are under way are left to finish, so that the report can say what they did.
    await Promise.all(Array.from(this.#running.values(), ({ ended }) => ended));
    isOver = true;
    timer.cancel();
    scripts.giveBack(thread);
    if (cancellation.reason) return cancelled(this.#calls.length > 0);
    return complete(reportOf(end, this.#calls, this.#held));
  }

  #begin(request: ScriptCall, thread: ScriptThread): void {
    const record: InnerCall = { ...request, state: "may have run" };
    this.#calls.push(record);
    let inner: Call;
    try {
      inner = this.#callFor(request);
    } catch (error) {
      record.state = "did not run";
      return thread.post({ kind: "failure", id: request.id, message: (error as Error).message });
    }
    const ended = this.options
      .handleAnew(inner)
      .catch(() => failure("internal", "The gateway failed", { sent: true }))
      .then((outcome) => {
        this.#running.delete(inner);
        const { target } = inner.trace;
        if (target) this.sources.set(`${target.server}/${target.name}`, sourceOf(target));
        record.isReadOnly = target?.isReadOnly;
        record.state = stateAfter(outcome);
        if (!needsPerson(outcome)) return thread.post(this.#answerTo(record, outcome));
        this.#held ??= this.#heldBy(outcome, record, target?.server);
        // Frees a server that waits for its answer.
        inner.cancellation.cancel("host");
        thread.stop("a call needs a person");
      });
    this.#running.set(inner, { record, ended });
  }

  /** Naming a call that only carried another's question would have the model run it twice. */
  #heldBy(outcome: Outcome, record: InnerCall, server: string | undefined): AskingCalls {
    if (outcome.kind !== "input_required" || !outcome.mayBeAnothers) return { call: record };
    const others = [...this.#running].filter(([{ trace }]) => trace.target?.server === server);
    return { oneOf: [...others.map(([, other]) => other.record), record] };
  }

  /** Throws for arguments that a host could not have sent either. */
  #callFor({ name, args }: ScriptCall): Call {
    const { limits, traceIds } = this.options;
    const bytes = Buffer.from(args);
    if (bytes.length > limits.maxRequestBytes)
      throw new Error(`its arguments are over limits.maxRequestBytes (${limits.maxRequestBytes})`);
    const given = traceContextOf(this.call);
    const traceparent = this.call.trace.traceparent ?? given?.traceparent;
    const params = Json.of({
      name,
      arguments: Json.parse(bytes, limits.maxDepth - ENVELOPE_DEPTH),
      _meta: traceparent && { ...given, traceparent },
    });
    const inner = newCall(this.#host, "tools/call", params);
    inner.trace.traceId = traceIds.of(this.call);
    return { ...inner, wrapper: "any_tool" };
  }

  #answerTo({ id, state }: InnerCall, outcome: Outcome): ToThread {
    const failed = (why: string): ToThread => ({
      kind: "failure",
      id,
      message: this.options.secrets.redact(why),
    });
    if (outcome.kind === "failed") return failed(`${outcome.reason}. The call ${state}.`);
    if ((outcome.kind === "error" ? outcome.error : outcome.result).byteLength > LIMITS.resultBytes)
      return failed(`it ran, but its result is over the ${LIMITS.resultBytes} bytes that a script can take`);
    if (outcome.kind === "error") return failed(outcome.error.get("message")?.string ?? "an error");
    // A copy, as the whole of a buffer's memory would be sent along with it.
    return { kind: "result", id, json: new Uint8Array(outcome.result.toBuffer()) };
  }
}

function needsPerson(outcome: Outcome): boolean {
  if (outcome.kind === "failed") return NEEDS_PERSON.has(outcome.code);
  return outcome.kind === "input_required" || needsUrlVisit(outcome);
}

function stateAfter(outcome: Outcome): InnerCall["state"] {
  if (outcome.kind === "failed") return outcome.sent ? "may have run" : "did not run";
  if (outcome.kind === "input_required") return outcome.isOwn ? "did not run" : "may have run";
  return outcome.kind === "error" || outcome.result.get("isError")?.boolean ? "failed" : "ran";
}
