import type { Limits } from "../../config/config.js";
import { argumentsOf } from "../../guards/arguments.js";
import type { Call, Handler, Layer, RoutedCall, Target } from "../../protocol/call.js";
import type { Clock } from "../../util/clock.js";
import { isExtensionMethod, mayAsk, META_CAPABILITIES } from "../../protocol/mcp.js";
import {
  failure,
  missingCapability,
  type Failure,
  type InputRequired,
  type Outcome,
} from "../../protocol/outcome.js";
import { covers, hasUnknownMode, profileToAnswer } from "../../protocol/profile.js";
import type { Sealer } from "../../store/sealer.js";
import { fingerprint } from "../../util/fingerprint.js";

interface RequestState {
  readonly expiresAt: number;
  /** The upstream's own `requestState`. */
  readonly upstream?: string;
  readonly parked?: string;
  readonly ticket?: string;
  /** A digest of the arguments, if guards have judged them. Other arguments would draw other guards. */
  readonly args?: string;
}

function digestOfArguments(call: RoutedCall): string {
  return fingerprint(argumentsOf(call).toString(), 32);
}

function purposeOf(method: string, { server, name }: Target): string {
  return `requestState ${server} ${method} ${name}`;
}

/** The call's `requestState`, if it was sealed for this caller, method and target. */
export function openState(
  sealer: Sealer,
  { host, method, params }: Call,
  target: Target,
): RequestState | undefined {
  const given = params.get("requestState")?.string ?? "";
  return sealer.open<RequestState>(purposeOf(method, target), host.caller.id, given);
}

/** Seals `requestState` on its way to the host, opens it on its way back, and vets the questions between. */
export function questions(sealer: Sealer, limits: Limits, clock: Clock): Layer<RoutedCall> {
  function sealed(call: RoutedCall, outcome: Outcome): Outcome {
    if (outcome.kind !== "input_required" || outcome.isOwn) return outcome;
    const refusal = whyUnanswerable(call, outcome);
    const { result, parked, ticket } = outcome;
    // The host gets no state to return with, so a parked call is freed now.
    if (refusal && parked !== undefined) call.cancellation.cancel("timeout");
    if (refusal) return refusal;
    const upstream = result.get("requestState")?.string;
    if (upstream === undefined && parked === undefined && ticket === undefined) return outcome;
    const args = call.trace.verdicts && digestOfArguments(call);
    const state: RequestState = {
      expiresAt: clock.now() + limits.inputTimeoutMs,
      upstream,
      parked,
      ticket,
      args,
    };
    const requestState = sealer.seal(purposeOf(call.method, call.target), call.host.caller.id, state);
    return { ...outcome, result: result.with({ requestState }) };
  }

  function opened(call: RoutedCall): RoutedCall | Failure {
    if (!call.params.get("requestState")) return call;
    const state = openState(sealer, call, call.target);
    if (!state || (state.args !== undefined && state.args !== digestOfArguments(call)))
      return failure("invalid_params", "Invalid requestState: it is altered, or is another request's");
    if (state.expiresAt <= clock.now()) {
      return failure(
        "invalid_params",
        `Invalid requestState: it has expired (limits.inputTimeoutMs is ${limits.inputTimeoutMs})`,
      );
    }
    const { upstream, parked, ticket } = state;
    return { ...call, params: call.params.with({ requestState: upstream }), parked, ticket };
  }

  return async (given: RoutedCall, next: Handler<RoutedCall>) => {
    const call = opened(given);
    return "kind" in call ? call : sealed(call, await next(call));
  };
}

const MAX_QUESTIONS = 10_000;

function whyUnanswerable(
  { method, host, target, params }: RoutedCall,
  { result, parked }: InputRequired,
): Failure | undefined {
  const broken = (reason: string): Failure =>
    failure("broken_reply", reason, { sent: true, server: target.server });
  let count = 0;
  if (result.get("inputRequests")?.findKey(() => ++count > MAX_QUESTIONS) !== undefined)
    return broken(`it asked more than ${MAX_QUESTIONS} questions at once`);
  const requests = result.get("inputRequests")?.entries() ?? [];
  if (!mayAsk(method) && !isExtensionMethod(method))
    return broken(`it asked a question in answer to ${method}`);
  if (requests.length === 0 && parked === undefined && !result.get("requestState")?.isString) {
    return broken("it needs input but does not say what");
  }
  // Only a host that declares its own extensions to this server can know other kinds of question.
  const mayKnowOthers =
    host.endpoint !== undefined && params.get("_meta")?.get(META_CAPABILITIES)?.get("extensions");
  let needed = 0;
  for (const [, request] of requests) {
    const question = [request.get("method")?.string, request.get("params")] as const;
    const profile = hasUnknownMode(...question) ? undefined : profileToAnswer(...question);
    if (profile === undefined && !mayKnowOthers) return broken("it asked a question of an unknown kind");
    if (profile !== undefined && !covers(host.profile, profile)) needed |= profile;
  }
  return needed === 0 ? undefined : missingCapability(needed, true);
}
