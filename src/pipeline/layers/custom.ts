import type { CustomLayer, LayerCall, LayerOutcome } from "../../api/types.js";
import { EditableJson } from "../../json/editable.js";
import { Json } from "../../json/json.js";
import type { Handler, Layer, RoutedCall } from "../../protocol/call.js";
import { takesArguments } from "../../protocol/mcp.js";
import { cancelled, complete, failure, type Failure, type Outcome } from "../../protocol/outcome.js";
import type { Log } from "../../telemetry/log.js";
import { throttled } from "../../telemetry/throttle.js";
import type { Clock } from "../../util/clock.js";

const READ_ONLY = ["method", "caller", "server", "name"] as const;
/** What hosts require of a method's result. */
const RESULT_LISTS: ReadonlyMap<string, string> = new Map([
  ["tools/call", "content"],
  ["prompts/get", "messages"],
  ["resources/read", "contents"],
]);

/** Runs a layer that a program gave to `createGateway`. Whatever it does costs only the one call. */
export function customLayer(layer: CustomLayer, log: Log, clock: Clock): Layer<RoutedCall> {
  const faults = throttled(log, clock);
  return (call, next) => {
    const fail = (error: unknown): void =>
      faults.error("a layer failed", { method: call.method, server: call.target.server, error });
    const run = new LayerRun(call, next, fail);
    return new Promise((resolve) => {
      // A layer may be waiting for something that never comes. After a timeout it gets that as an outcome.
      call.cancellation.onCancel(() => call.cancellation.reason !== "timeout" && resolve(run.abandon()));
      void run.through(layer).then(resolve);
    });
  };
}

/** One call's way through one layer. Arguments and results are decoded only if the layer looks at them. */
class LayerRun {
  readonly #plainCall: LayerCall;
  readonly #args: LazyObject;
  /** Set once the layer has passed the call on. */
  #sending: Promise<Outcome> | undefined;
  #received: { outcome: Outcome; plain: LayerOutcome; result?: LazyObject } | undefined;
  #isOver = false;

  constructor(
    private readonly call: RoutedCall,
    private readonly next: Handler<RoutedCall>,
    private readonly logFault: (error: unknown) => void,
  ) {
    const { id, groups, user } = call.host.caller;
    const given = takesArguments(call.method) ? call.params.get("arguments") : undefined;
    const args = (this.#args = new LazyObject(given?.isObject ? given : Json.EMPTY));
    this.#plainCall = Object.freeze({
      method: call.method,
      // Copies, since access rules read the originals.
      caller: Object.freeze({
        id,
        user: user?.name,
        groups: Object.freeze([...groups]),
        scopes: Object.freeze([...(user?.scopes ?? [])]),
      }),
      server: call.target.server,
      name: call.target.name,
      get args() {
        return args.get();
      },
      set args(value) {
        args.set(value);
      },
    });
  }

  /** Never rejects. */
  async through(layer: CustomLayer): Promise<Outcome> {
    let outcome: Outcome;
    try {
      outcome = this.#fromPlain(await layer(this.#plainCall, (call) => this.#send(call)));
    } catch (error) {
      outcome = this.#fault(error);
    }
    this.#isOver = true;
    // Nobody will answer a question or wait for a call that the layer has dropped, so that call is freed.
    const dropped = this.#received?.outcome;
    if (dropped ? dropped.kind === "input_required" && dropped !== outcome : this.#sending)
      this.call.cancellation.cancel("timeout");
    return outcome;
  }

  async abandon(): Promise<Failure> {
    this.#isOver = true;
    const outcome = await this.#sending;
    return outcome?.kind === "failed" ? outcome : cancelled(this.#mayHaveRun);
  }

  get #mayHaveRun(): boolean {
    if (this.call.parked !== undefined) return true;
    const outcome = this.#received?.outcome;
    return outcome?.kind === "failed" ? outcome.sent : this.#sending !== undefined;
  }

  /** The layer's `next`. It never rejects, since a promise that nobody awaits would end the process. */
  async #send(plainCall: LayerCall): Promise<LayerOutcome> {
    if (this.#isOver) return toPlain(cancelled(this.#mayHaveRun));
    if (this.#sending) return toPlain(this.#fault(new Error("A layer may call next only once")));
    this.#sending = this.#forward(plainCall);
    const outcome = await this.#sending;
    if (outcome.kind !== "complete") return (this.#received = { outcome, plain: toPlain(outcome) }).plain;
    const result = new LazyObject(outcome.result);
    const plain: LayerOutcome = {
      kind: "complete",
      get result() {
        return result.get();
      },
      set result(value) {
        result.set(value);
      },
    };
    this.#received = { outcome, plain, result };
    return plain;
  }

  async #forward(plainCall: LayerCall): Promise<Outcome> {
    let call: RoutedCall;
    try {
      call = this.#withArguments(plainCall);
    } catch (error) {
      return this.#fault(error);
    }
    return this.next(call).catch((error: unknown) => this.#fault(error));
  }

  #withArguments(plainCall: LayerCall): RoutedCall {
    const { call } = this;
    if (plainCall !== this.#plainCall) {
      if (READ_ONLY.some((key) => plainCall?.[key] !== this.#plainCall[key]))
        throw new TypeError("A layer must pass its call to next, and may change only args");
      this.#args.set(plainCall.args);
    }
    if (!this.#args.isTouched) return call;
    const args = this.#args.encode("args");
    const isChanged = args !== this.#args.json;
    if (!takesArguments(call.method)) {
      if (isChanged) throw new TypeError(`${call.method} has no args to change`);
      return call;
    }
    // Set even if unchanged, which drops any other spelling of "arguments" that a lenient server might read.
    return {
      ...call,
      params: call.params.with({ arguments: isChanged ? args : call.params.get("arguments") }),
    };
  }

  #fromPlain(plain: LayerOutcome | undefined): Outcome {
    const received = this.#received;
    if (plain?.kind === "complete") {
      const result = received?.result ?? new LazyObject(Json.EMPTY);
      if (plain !== received?.plain) result.set(plain.result);
      if (!result.isTouched) return received!.outcome;
      const json = result.encode("result");
      const list = RESULT_LISTS.get(this.call.method);
      if (list && json !== received?.result?.json && !json.get(list)?.isArray)
        throw new TypeError(`A layer's result for ${this.call.method} needs the array "${list}"`);
      // A read says how long hosts may keep it. One that the layer wrote may not.
      const lacksHints = this.call.method === "resources/read" && !json.get("cacheScope");
      return complete(lacksHints ? json.with({ ttlMs: 0, cacheScope: "private" }) : json);
    }
    if (received && plain === received.plain) return received.outcome;
    if (plain?.kind === "refused" && typeof plain.message === "string")
      return failure("refused", plain.message.replace(/\.$/, ""), { sent: this.#mayHaveRun });
    throw new TypeError(
      'A layer must return what next gave it, or an outcome that is "complete" or "refused"',
    );
  }

  #fault(error: unknown): Failure {
    this.logFault(error);
    return failure("internal", "a layer of the gateway failed; its log says why", { sent: this.#mayHaveRun });
  }
}

/** A JSON object that is decoded at its first use. */
class LazyObject {
  #editable: EditableJson | undefined;
  #value: unknown;

  constructor(readonly json: Json) {}

  get isTouched(): boolean {
    return this.#editable !== undefined;
  }

  get(): Record<string, unknown> {
    if (!this.#editable) this.#value = (this.#editable = new EditableJson(this.json)).value;
    return this.#value as Record<string, unknown>;
  }

  set(value: unknown): void {
    this.#editable ??= new EditableJson(this.json);
    this.#value = value;
  }

  encode(what: string): Json {
    // A promise, a map and their like have no members of their own, and would pass for an empty object.
    const isPlain = Object.prototype.toString.call(this.#value) === "[object Object]";
    const json = isPlain ? this.#editable!.encode(this.#value) : undefined;
    if (!json?.isObject) throw new TypeError(`A layer's ${what} must be a plain object`);
    return json;
  }
}

/** Frozen, since a change to it would be lost. */
function toPlain(outcome: Exclude<Outcome, { kind: "complete" }>): LayerOutcome {
  if (outcome.kind === "error")
    return Object.freeze({
      kind: "failed",
      code: "error",
      message: outcome.error.get("message")?.string ?? "",
    });
  if (outcome.kind !== "failed") return Object.freeze({ kind: "pending" });
  const { code, reason: message } = outcome;
  return Object.freeze(code === "refused" ? { kind: "refused", message } : { kind: "failed", code, message });
}
