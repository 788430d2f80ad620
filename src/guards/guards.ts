import type { Json } from "../json/json.js";
import {
  type Call,
  type CallEvent,
  type Handler,
  type Host,
  type Layer,
  type RoutedCall,
} from "../protocol/call.js";
import { isTaskMethod, namesUri } from "../protocol/mcp.js";
import { cancelled, complete, type Outcome } from "../protocol/outcome.js";
import type { VerdictCounts } from "../telemetry/verdict-counts.js";
import { argumentsOf } from "./arguments.js";
import type { AskPeople } from "./ask-people.js";
import { factsOf, type CallFacts } from "./conditions/condition.js";
import { evaluate } from "./conditions/evaluate.js";
import type { Guard } from "./config.js";
import type { GuardSet } from "./guard-set.js";
import { judgeCall } from "./judge-call.js";
import { judgeOutcome, judgesResults } from "./judge-outcome.js";
import { NotificationRedactor, type GuardedNotification } from "./redact/notification-redactor.js";
import { recordVerdict, verdictOf } from "./verdicts.js";
import { Webhooks, type WebhookServices } from "./webhooks.js";

/** Applies one config's guards to calls, and to what servers say outside them. */
export class Guards {
  readonly #webhooks: Webhooks;
  readonly #notifications = new NotificationRedactor();

  constructor(
    readonly set: GuardSet,
    private readonly askPeople: AskPeople,
    private readonly verdicts: VerdictCounts,
    services: WebhookServices,
  ) {
    this.#webhooks = new Webhooks(services);
  }

  readonly layer: Layer<RoutedCall> = (call, next) => {
    const guards = this.#matching(call);
    const redacting = call.logs && this.set.redacting(call.host.caller, call.target.server);
    if (!redacting || redacting.length === 0)
      return guards.length === 0 ? next(call) : this.#judge(call, guards, next);
    // A legacy server does not say which call a log line is about, so it may come with another.
    return this.#redactingEvents(
      call,
      redacting,
      (kind) => kind === "log",
      (each) => (guards.length === 0 ? next(each) : this.#judge(each, guards, next)),
    );
  };

  /**
   * Redacts a log line or a question that belongs to no call. Nothing says which tool it is about,
   * so every guard on the server applies.
   */
  redactAside({ caller }: Host, server: string, params: Json, deliver: GuardedNotification["deliver"]): void {
    this.#notifications.add(server, caller.id, {
      params,
      guards: this.set.redacting(caller, server),
      record: (guard, verdict) => this.verdicts.add([verdictOf(guard, verdict)]),
      deliver,
    });
  }

  /** Judges a state that a task has announced, as `call` for it would be. `undefined` if no guard matches. */
  taskJudge(
    { caller }: Host,
    server: string,
    tool: string | undefined,
  ): ((call: Call) => Promise<Outcome>) | undefined {
    const guards = this.set.matching(caller, server, tool).filter(judgesResults);
    if (guards.length === 0) return undefined;
    const target = { server, name: tool ?? "", taskTool: tool };
    return (call) => {
      call.trace.target = target;
      return this.#judge({ ...call, target }, guards, () => Promise.resolve(complete(call.params)));
    };
  }

  #matching({ host: { caller }, method, params, target }: RoutedCall): readonly Guard[] {
    if (isTaskMethod(method)) return this.set.matching(caller, target.server, target.taskTool);
    return this.set.matching(caller, target.server, target.name, namesUri(method, params));
  }

  async #judge(given: RoutedCall, guards: readonly Guard[], next: Handler<RoutedCall>): Promise<Outcome> {
    const { host, method, target, parked } = given;
    given.trace.verdicts ??= [];
    const facts = factsOf(host.caller, target.server, target.taskTool ?? target.name);
    const send = (call: RoutedCall, applying: readonly Guard[]): Promise<Outcome> =>
      this.#send(call, applying.filter(judgesResults), facts, next);

    // These start nothing, so only what comes back is judged.
    if (isTaskMethod(method))
      return send(given, target.taskTool === undefined ? guards : await applyingTo(guards, facts, undefined));
    if (method === "completion/complete")
      return send(
        given,
        await applyingTo(
          guards.filter(({ action }) => action === "redact"),
          facts,
          undefined,
        ),
      );
    if (parked !== undefined) {
      const mayBeReplaced = guards.some(({ action }) => action === "webhook");
      return send(given, await applyingTo(guards, facts, mayBeReplaced ? undefined : argumentsOf(given)));
    }

    const passed = await judgeCall(given, guards, facts, this.#webhooks);
    if (given.cancellation.reason) return cancelled(false);
    if (passed.kind === "failed") return passed;
    const { call, applying } = passed;
    const asking: Guard[] = [];
    for (const guard of applying) {
      if (guard.action !== "confirm" && guard.action !== "approve") continue;
      if (guard.dryRun) recordVerdict(call, guard, "asked");
      else asking.push(guard);
    }
    return asking.length === 0
      ? send(call, applying)
      : this.askPeople(call, asking, (each) => send(each, applying));
  }

  async #send(
    call: RoutedCall,
    guards: readonly Guard[],
    facts: CallFacts,
    next: Handler<RoutedCall>,
  ): Promise<Outcome> {
    if (guards.length === 0) return next(call);
    const given = await this.#redactingEvents(call, guards, (kind) => kind !== "log", next);
    const outcome = await judgeOutcome(call, given, guards, facts, this.#webhooks);
    // Nobody will answer a question that was withheld, so its call is freed.
    if (given.kind === "input_required" && outcome.kind === "failed") call.cancellation.cancel("timeout");
    return outcome;
  }

  /** Makes the call with some kinds of its events redacted. */
  async #redactingEvents(
    call: RoutedCall,
    guards: readonly Guard[],
    isWanted: (kind: CallEvent["kind"]) => boolean,
    next: Handler<RoutedCall>,
  ): Promise<Outcome> {
    const [server, callerId] = [call.target.server, call.host.caller.id];
    const emit = (event: CallEvent): void => {
      if (!("params" in event) || !isWanted(event.kind)) return call.emit(event);
      this.#notifications.add(server, callerId, {
        params: event.params,
        guards,
        record: (guard, verdict) => recordVerdict(call, guard, verdict),
        deliver: (params) => params && call.emit({ ...event, params }),
      });
    };
    return this.#notifications.after(server, callerId, await next({ ...call, emit }));
  }
}

async function applyingTo(
  guards: readonly Guard[],
  facts: CallFacts,
  args: Json | undefined,
): Promise<Guard[]> {
  const { answers } = await evaluate(guards, facts, args);
  return guards.filter((_, index) => answers[index] !== false);
}
