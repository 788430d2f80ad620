import { Json } from "../../json/json.js";
import type { JsonJob } from "../../json/off-thread.js";
import type { Guard } from "../config.js";
import { MAX_INLINE_GUARD_BYTES, runInTurn, withinSeconds } from "../off-thread.js";
import { checkArguments } from "./check-arguments.js";
import { conditionOf, type CallFacts } from "./condition.js";
import { MisfitError, readArguments, type ArgumentValue } from "./read-arguments.js";

/** A loop inside a loop takes the square of its input. */
const MAX_INLINE_LOOP_BYTES = 256;
const MAX_SECONDS = 2;

export interface Evaluation {
  /** For each guard: whether its `when` holds, or why that cannot be told. Only `false` lets a call by. */
  readonly answers: readonly (boolean | string)[];
  /** Why parsers might disagree on the arguments. It concerns every guard that looks at them. */
  readonly ambiguity?: string;
  /** How they differ from the schema. It concerns only a `when` that reads them. */
  readonly misfit?: string;
}

interface EvaluationTask {
  readonly whens: readonly (string | undefined)[];
  readonly facts: CallFacts;
  readonly schema: unknown;
}

function readsArguments({ when }: Guard): boolean {
  return when !== undefined && conditionOf(when).readsArguments;
}

/** Whether what it decides rests on the arguments: through its `when`, or through whoever is shown them. */
function looksAtArguments(guard: Guard): boolean {
  if (guard.action === "webhook" && guard.phases.includes("call")) return true;
  return guard.action === "confirm" || guard.action === "approve" || readsArguments(guard);
}

/** Why this guard cannot trust the arguments, if it cannot. */
export function objectionOf(guard: Guard, { ambiguity, misfit }: Evaluation): string | undefined {
  if (ambiguity !== undefined) return looksAtArguments(guard) ? ambiguity : undefined;
  return misfit !== undefined && readsArguments(guard) ? misfit : undefined;
}

/** Checks the arguments and evaluates each guard's `when`. Without `args`, one that needs them has no answer. */
export function evaluate(
  guards: readonly Guard[],
  facts: CallFacts,
  args: Json | undefined,
  schema?: unknown,
): Evaluation | Promise<Evaluation> {
  const whens = guards.map(({ when }) => when);
  if (!args || !guards.some(looksAtArguments)) return run({ whens, facts, args: undefined, schema });
  const hasLoop = whens.some((when) => when && conditionOf(when).hasLoop);
  if (args.byteLength <= (hasLoop ? MAX_INLINE_LOOP_BYTES : MAX_INLINE_GUARD_BYTES))
    return run({ whens, facts, args, schema });
  const task = { whens, facts, schema };
  return runInTurn(facts.caller.id, "guards/conditions/evaluate.js", evaluateBytes, args, task).catch(
    (error: Error) => ({
      ...run({ whens, facts, args: undefined, schema }),
      ambiguity: error.message,
    }),
  );
}

/** @public The worker thread imports it by name. */
export function evaluateBytes(task: JsonJob<EvaluationTask>): Evaluation {
  // Before the clock starts, since a library that is stopped while it loads stays broken.
  for (const when of task.whens) if (when) conditionOf(when);
  return withinSeconds(MAX_SECONDS, () => run({ ...task, args: Json.fromBytes(task.bytes) }));
}

function run({ whens, facts, args, schema }: EvaluationTask & { args: Json | undefined }): Evaluation {
  const conditions = whens.map((when) => (when === undefined ? undefined : conditionOf(when)));
  let value: ArgumentValue | undefined;
  try {
    value = args && readArguments(args);
    const readers = conditions.filter((condition) => condition?.readsArguments);
    if (value && readers.length > 0)
      checkArguments(
        value,
        schema,
        readers.map((each) => each!.keys),
      );
  } catch (error) {
    if (!(error instanceof MisfitError)) throw error;
    const answers = conditions.map((condition) => condition?.evaluate(facts, undefined) ?? true);
    return value ? { answers, misfit: error.message } : { answers, ambiguity: error.message };
  }
  return { answers: conditions.map((condition) => condition?.evaluate(facts, value) ?? true) };
}
