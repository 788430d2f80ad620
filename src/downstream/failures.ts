import { Json } from "../json/json.js";
import { refusal, type Answer } from "../protocol/jsonrpc.js";
import { failure, rpcCodeOf, type Failure, type FailureCode } from "../protocol/outcome.js";
import { shuttingDown } from "./activity.js";

const META_FAILURE = "mcp-manifold/failure";
/** Failures that another try will not mend. */
const LASTING: ReadonlySet<string> = new Set([
  "needs_credentials",
  "needs_account",
  "rejected",
  "refused",
  "needs_person",
  "too_large",
  "missing_capability",
]);

const SAME_CALL = "the same call again, with exactly the same arguments";
/** What the model should do about a call that waits for a person, and about its link. */
const WHILE_HELD: Partial<Record<FailureCode, readonly [next: string, link: string]>> = {
  needs_confirmation: [
    `Once the user agrees, make ${SAME_CALL}.`,
    "Ask the user to open this link and confirm",
  ],
  needs_approval: [`Tell the user, and later make ${SAME_CALL}.`, "The user can give an approver this link"],
};

function explain({ server, reason, sent, retryAfterMs, code }: Failure, method: string): string {
  const what = server ? `Server "${server}" could not complete the request: ${reason}.` : `${reason}.`;
  if (method === "tools/call" && sent)
    return `${what} The call may have run, so check its effect before repeating it.`;
  const ran = method === "tools/call" ? " The call did not run." : "";
  const when = retryAfterMs === undefined ? "shortly" : `in ${Math.max(1, Math.ceil(retryAfterMs / 1000))} s`;
  return what + ran + (LASTING.has(code) ? "" : ` ${WHILE_HELD[code]?.[0] ?? `Try again ${when}.`}`);
}

/** A tool call that failed through no fault of the host's gets a result, since models are shown those. */
export function answerFor(given: Failure, method: string, redact: (text: string) => string): Answer {
  // A host that cancelled gets no answer, so this one was cancelled from here.
  const problem = given.code === "cancelled" ? shuttingDown(given.sent) : given;
  if (problem.blame === "downstream") return refusal(rpcCodeOf(problem), problem.reason, problem.data);
  const { server, code, sent, retryAfterMs, link } = problem;
  const details = { server, code, mayHaveRun: sent, retryAfterMs, link, guard: problem.guard?.name };
  const aboutLink = WHILE_HELD[code]?.[1] ?? "Ask the user to open this link and connect, then try again";
  const advice = link ? ` ${aboutLink}: ${link}` : "";
  const text = redact(explain(problem, method)) + advice;
  if (method !== "tools/call") return refusal(rpcCodeOf(problem), text, details);
  return {
    result: Json.of({ content: [{ type: "text", text }], isError: true, _meta: { [META_FAILURE]: details } }),
  };
}

export function tooManySubscriptions(limit: number): Failure {
  return failure("invalid_params", `One host may watch at most limits.maxSubscriptions (${limit}) things`);
}
