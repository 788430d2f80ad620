import { quote } from "../catalog/quote.js";
import { Json } from "../json/json.js";
import type { Call } from "../protocol/call.js";
import { isTaskMethod } from "../protocol/mcp.js";
import { complete, type Failure, type Outcome } from "../protocol/outcome.js";
import type { CallFacts } from "./conditions/condition.js";
import type { Guard } from "./config.js";
import { redact } from "./redact/redact.js";
import { recordVerdict, refusalBy } from "./verdicts.js";
import type { Webhooks } from "./webhooks.js";

export function judgesResults(guard: Guard): boolean {
  return guard.action === "redact" || (guard.action === "webhook" && guard.phases.includes("result"));
}

/** Passes what a server answered by each guard in turn. What a webhook puts in its place is redacted anew. */
export async function judgeOutcome(
  call: Call,
  given: Outcome,
  guards: readonly Guard[],
  facts: CallFacts,
  webhooks: Webhooks,
): Promise<Outcome> {
  const withheld = (guard: Guard, why: string): Failure =>
    refusalBy(guard, `a guard withheld the result of "${quote(facts.tool)}": ${why}`, { sent: true });
  const queue = [...guards];
  let outcome = given;
  for (let guard = queue.shift(); guard; guard = queue.shift()) {
    if (guard.action === "redact") {
      try {
        const json = contentOf(outcome);
        const redacted = await redact(json, guard, facts.caller.id);
        if (redacted !== json) recordVerdict(call, guard, "redacted");
        if (redacted !== json && !guard.dryRun) outcome = withContent(outcome, redacted);
      } catch (error) {
        recordVerdict(call, guard, "failed");
        if (!guard.dryRun) return withheld(guard, `it could not be redacted, as ${(error as Error).message}`);
      }
    }
    const shown = guard.action === "webhook" && finalAnswerIn(call.method, outcome);
    if (guard.action !== "webhook" || !shown) continue;
    const body = Json.of({ phase: "result", method: call.method, ...facts, ...shown });
    const answer = await webhooks.ask(guard, body, "result", call.cancellation);
    recordVerdict(call, guard, answer.verdict);
    if (guard.dryRun || answer.verdict === "allowed") continue;
    if (answer.verdict !== "replaced") return withheld(guard, answer.why);
    outcome = replaced(call.method, outcome, answer.replacement);
    queue.unshift(...guards.slice(0, guards.indexOf(guard)).filter(({ action }) => action === "redact"));
  }
  return outcome;
}

/** A failure's reason may quote the server. */
function contentOf(outcome: Outcome): Json {
  if (outcome.kind === "failed") return Json.of({ reason: outcome.reason });
  return outcome.kind === "error" ? outcome.error : outcome.result;
}

function withContent(outcome: Outcome, content: Json): Outcome {
  if (outcome.kind === "failed") return { ...outcome, reason: content.get("reason")!.string! };
  return outcome.kind === "error" ? { ...outcome, error: content } : { ...outcome, result: content };
}

function isTaskState(method: string, outcome: Outcome): boolean {
  return outcome.kind === "task" || (outcome.kind === "complete" && isTaskMethod(method));
}

/** The result or error that ends a call or its task. A question, or a task at work, has none yet. */
function finalAnswerIn(method: string, outcome: Outcome): { result?: Json; error?: Json } | undefined {
  if (outcome.kind === "error") return { error: outcome.error };
  if (outcome.kind === "failed" || outcome.kind === "input_required") return undefined;
  if (!isTaskState(method, outcome)) return { result: outcome.result };
  const [result, error] = [outcome.result.get("result"), outcome.result.get("error")];
  return result || error ? { result, error } : undefined;
}

function replaced(method: string, outcome: Outcome, result: Json): Outcome {
  if (isTaskState(method, outcome))
    return withContent(outcome, contentOf(outcome).with({ status: "completed", result, error: undefined }));
  // A read says how long hosts may keep it. One that a webhook wrote may not.
  const lacksHints = method === "resources/read" && !result.get("cacheScope");
  return complete(lacksHints ? result.with({ ttlMs: 0, cacheScope: "private" }) : result);
}
