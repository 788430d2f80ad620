import type { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import * as mcp from "../../protocol/mcp.js";
import { failure, type Outcome } from "../../protocol/outcome.js";
import { answerFor } from "../failures.js";
import { fitResult } from "./revisions.js";

export function legacyAnswer(
  outcome: Outcome,
  method: string,
  version: string,
  redact: (text: string) => string,
): rpc.Answer | Promise<rpc.Answer> {
  switch (outcome.kind) {
    case "complete": {
      const fitted = fitResult(method, withoutModernMembers(method, outcome.result), version);
      return fitted instanceof Promise ? fitted.then((result) => ({ result })) : { result: fitted };
    }
    case "error":
      return { error: legacyError(method, outcome.error) };
    case "failed": {
      // This era has no error for a missing capability, so it is told as any failure that the model should see.
      const problem =
        outcome.code === "missing_capability" ? { ...outcome, blame: "gateway" as const } : outcome;
      const answer = answerFor(problem, method, redact);
      return answer.error ? { error: legacyError(method, answer.error) } : answer;
    }
    default:
      return answerFor(
        failure("broken_reply", "The answer has no form in this protocol version", { sent: true }),
        method,
        redact,
      );
  }
}

function withoutModernMembers(method: string, result: Json): Json {
  const bare = mcp.withMeta(result, { [mcp.META_SERVER_INFO]: undefined }).with({ resultType: undefined });
  const hasHints = mcp.readsUri(method) || mcp.LIST_BY_METHOD.has(method);
  return hasHints ? bare.with({ ttlMs: undefined, cacheScope: undefined }) : bare;
}

/** A modern server tells a missing resource from other bad parameters by naming its URI. */
function legacyError(method: string, error: Json): Json {
  const isNotFound =
    method.startsWith("resources/") &&
    method !== mcp.READ_DIRECTORY &&
    rpc.errorCode(error) === rpc.INVALID_PARAMS &&
    error.get("data")?.get("uri");
  return isNotFound ? error.with({ code: mcp.LEGACY_RESOURCE_NOT_FOUND }) : error;
}

export function initializeResult(description: Json, protocolVersion: string): Json {
  const withoutTasks = (extensions: Json): Json | undefined => {
    const rest = extensions.with({ [mcp.TASKS_EXTENSION]: undefined });
    return rest.isEmpty ? undefined : rest;
  };
  return withoutModernMembers(mcp.DISCOVER, description)
    .update("capabilities", (capabilities) => capabilities.update("extensions", withoutTasks))
    .with({
      protocolVersion,
      serverInfo: description.get("_meta")?.get(mcp.META_SERVER_INFO),
      supportedVersions: undefined,
      ttlMs: undefined,
      cacheScope: undefined,
    });
}
