import { quote } from "../catalog/quote.js";
import { Json } from "../json/json.js";
import type { RoutedCall } from "../protocol/call.js";
import { takesArguments } from "../protocol/mcp.js";
import type { Failure } from "../protocol/outcome.js";
import { argumentsOf } from "./arguments.js";
import type { CallFacts } from "./conditions/condition.js";
import { evaluate, objectionOf, type Evaluation } from "./conditions/evaluate.js";
import type { Guard } from "./config.js";
import { recordVerdict, refusalBy } from "./verdicts.js";
import type { Webhooks } from "./webhooks.js";

/** A guard that would stop a call. */
export interface Denial {
  readonly guard: Guard;
  readonly verdict: string;
  readonly why: string;
}

/** A call that no guard has refused, with its final arguments and the guards that apply to it. */
interface PassedCall {
  readonly kind: "passed";
  readonly call: RoutedCall;
  readonly applying: readonly Guard[];
}

const PROMPT_SCHEMA = { additionalProperties: { type: "string" } };
const schemas = new WeakMap<Json, unknown>();

/** Every guard that objects, in order, dry runs included. */
export function denialsIn(guards: readonly Guard[], evaluation: Evaluation): Denial[] {
  const denials: Denial[] = [];
  for (const [index, guard] of guards.entries()) {
    const objection = objectionOf(guard, evaluation);
    const answer = evaluation.answers[index]!;
    if (objection !== undefined)
      denials.push({ guard, verdict: "invalid", why: `its arguments cannot be judged, as ${objection}` });
    else if (guard.action === "deny" && answer !== false)
      denials.push({ guard, verdict: "denied", why: whyDenied(guard, answer) });
  }
  return denials;
}

function whyDenied({ message, when }: Guard, answer: true | string): string {
  const why = message?.replace(/\.$/, "") ?? (when ? `it is not allowed when ${when}` : "it is not allowed");
  return answer === true ? why : `${why} (the condition could not be evaluated: ${answer})`;
}

/**
 * Passes a call by the denials, then by the webhooks. Arguments that a webhook replaces start again from the
 * denials. Each webhook may replace them once, so that ends.
 */
export async function judgeCall(
  given: RoutedCall,
  guards: readonly Guard[],
  facts: CallFacts,
  webhooks: Webhooks,
): Promise<PassedCall | Failure> {
  const { method, params, cancellation } = given;
  const stop = ({ guard, verdict, why }: Denial): Failure | undefined => {
    recordVerdict(given, guard, verdict);
    return guard.dryRun ? undefined : refusalBy(guard, `a guard refused "${quote(facts.tool)}": ${why}`);
  };
  const replacers: Guard[] = [];
  let args = argumentsOf(given);

  rounds: for (;;) {
    const evaluation = await evaluate(guards, facts, args, schemaOf(given));
    for (const denial of denialsIn(guards, evaluation)) {
      const refusal = stop(denial);
      if (refusal) return refusal;
    }
    const applying = guards.filter((_, index) => evaluation.answers[index] !== false);
    for (const guard of applying) {
      if (guard.action !== "webhook" || !guard.phases.includes("call") || guard === replacers.at(-1))
        continue;
      const body = Json.of({ phase: "call", method, ...facts, arguments: args });
      const answer = await webhooks.ask(guard, body, "arguments", cancellation);
      if ("why" in answer) {
        const refusal = stop({ guard, ...answer });
        if (refusal) return refusal;
      } else if (answer.verdict === "allowed" || guard.dryRun) {
        recordVerdict(given, guard, answer.verdict);
      } else if (!takesArguments(method) || replacers.includes(guard)) {
        return stop({ guard, verdict: "failed", why: "its webhook gave arguments that cannot be used" })!;
      } else {
        recordVerdict(given, guard, answer.verdict);
        replacers.push(guard);
        args = answer.replacement;
        continue rounds;
      }
    }
    if (!takesArguments(method)) return { kind: "passed", call: given, applying };
    // Set even if unchanged, which drops any other spelling of "arguments" that a lenient server might read.
    const judged = params.with({ arguments: replacers.length > 0 ? args : params.get("arguments") });
    return { kind: "passed", call: { ...given, params: judged }, applying };
  }
}

function schemaOf({ method, target: { definition } }: RoutedCall): unknown {
  if (!definition) return method === "prompts/get" ? PROMPT_SCHEMA : undefined;
  if (!schemas.has(definition)) schemas.set(definition, definition.get("inputSchema")?.decode());
  return schemas.get(definition);
}
