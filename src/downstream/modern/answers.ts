import type { Host } from "../../protocol/call.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import * as mcp from "../../protocol/mcp.js";
import { missingCapability, type Outcome, type UpstreamError } from "../../protocol/outcome.js";
import { covers, URL_ELICITATION } from "../../protocol/profile.js";
import { answerFor } from "../failures.js";
import { questionFor } from "../messages.js";

const COMPLETE = Json.of("complete");
const LAST_RESERVED_CODE = -32099;
const URL_KEY_PREFIX = "url-required-";
/** Any more are asked when the call is repeated. */
const MAX_URL_QUESTIONS = 100;

const STATUS_BY_CODE: ReadonlyMap<number | undefined, number> = new Map([
  [rpc.METHOD_NOT_FOUND, 404],
  [mcp.HEADER_MISMATCH, 400],
  [mcp.MISSING_CAPABILITY, 400],
  [mcp.UNSUPPORTED_VERSION, 400],
]);

export function modernAnswer(
  outcome: Outcome,
  method: string,
  host: Host,
  redact: (text: string) => string,
): rpc.Answer {
  switch (outcome.kind) {
    case "complete":
      if (method === "tasks/get") return { result: typed(withQuestionsFor(host, outcome.result)) };
      return { result: typed(mcp.LIST_BY_METHOD.has(method) ? signed(outcome.result) : outcome.result) };
    case "task":
      return { result: outcome.result };
    case "input_required":
      return { result: inputRequired(host, outcome.result) };
    case "error":
      return modernError(outcome, method, host, redact);
    case "failed": {
      const answer = answerFor(outcome, method, redact);
      return answer.result ? { result: typed(signed(answer.result)) } : answer;
    }
  }
}

export function statusOf({ error }: rpc.Answer, outcome: Outcome): number {
  if (!error) return 200;
  const fromUpstream = outcome.kind === "error" && outcome.status === 400 ? 400 : 200;
  return STATUS_BY_CODE.get(rpc.errorCode(error)) ?? fromUpstream;
}

export function typed(result: Json): Json {
  return result.get("resultType") ? result : result.with({ resultType: COMPLETE });
}

/** For results that the gateway wrote itself. */
export function signed(result: Json): Json {
  return mcp.withMeta(result, { [mcp.META_SERVER_INFO]: mcp.IDENTITY });
}

/** The refusal for a retry in which the user would not go to the URL that the call depends on. */
export function urlDeclined({ method, params }: rpc.Request): rpc.Answer | undefined {
  // The gateway's own URL questions come with no state. With one, the keys are an upstream's.
  if (params.get("requestState")) return undefined;
  const declined = params
    .get("inputResponses")
    ?.findKey((key, each) => key.startsWith(URL_KEY_PREFIX) && each.get("action")?.string !== "accept");
  if (declined === undefined) return undefined;
  const text = "The request needs a step in the browser, which the user declined. It did not run.";
  if (method !== "tools/call") return rpc.refusal(rpc.INVALID_REQUEST, text);
  return { result: typed(signed(Json.of({ content: [{ type: "text", text }], isError: true }))) };
}

/** For whatever may hold `inputRequests`: a result, or a task's state. */
export function withQuestionsFor(host: Host, holder: Json): Json {
  const fit = (request: Json): Json =>
    request.update("params", (params) => questionFor(host, params).with({ elicitationId: undefined }));
  return holder.update("inputRequests", (requests) => requests.mapValues(fit));
}

function inputRequired(host: Host, result: Json): Json {
  return withQuestionsFor(host, result).with({ resultType: "input_required" });
}

/**
 * Codes that MCP reserves may be sent only with its meanings. A server's complaint about headers or versions
 * is about the gateway's request, and would have the host mend its own.
 */
function withSendableCode(error: Json, code: number): Json {
  const isReserved = code <= mcp.HEADER_MISMATCH && code >= LAST_RESERVED_CODE;
  const isAboutHost =
    code === mcp.MISSING_CAPABILITY && error.get("data")?.get("requiredCapabilities")?.isObject;
  if (!isReserved || isAboutHost) return error;
  const message = `${error.get("message")?.string} (the server's error ${code})`;
  return error.with({ code: rpc.INTERNAL_ERROR, message });
}

/** Two codes of the legacy era have other forms in this one. */
function modernError(
  { error }: UpstreamError,
  method: string,
  host: Host,
  redact: (text: string) => string,
): rpc.Answer {
  const code = rpc.errorCode(error)!;
  if (code === mcp.LEGACY_RESOURCE_NOT_FOUND) return { error: error.with({ code: rpc.INVALID_PARAMS }) };
  const elicitations = error.get("data")?.get("elicitations")?.items(MAX_URL_QUESTIONS) ?? [];
  if (code !== mcp.LEGACY_URL_REQUIRED || elicitations.length === 0 || !mcp.mayAsk(method))
    return { error: withSendableCode(error, code) };
  if (!covers(host.profile, URL_ELICITATION))
    return answerFor(missingCapability(URL_ELICITATION), method, redact);
  const requests = elicitations.map((params, index) => [
    URL_KEY_PREFIX + (index + 1),
    { method: "elicitation/create", params },
  ]);
  return { result: inputRequired(host, Json.of({ inputRequests: Object.fromEntries(requests) })) };
}
