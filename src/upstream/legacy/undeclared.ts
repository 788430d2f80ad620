import { Json } from "../../json/json.js";
import { complete, failure, type Outcome } from "../../protocol/outcome.js";

/** Before it, a server had no way to declare completions. */
const FIRST_DECLARING_COMPLETIONS = "2025-03-26";
const NO_COMPLETIONS = complete(Json.of({ completion: { values: [] } }));

/** What stands in for a request that needs a capability which the server has not declared. */
export function ifUndeclared(method: string, capabilities: Json, version: string): Outcome | undefined {
  switch (method) {
    case "completion/complete":
      return capabilities.get("completions") || version < FIRST_DECLARING_COMPLETIONS
        ? undefined
        : NO_COMPLETIONS;
    case "resources/read":
      return capabilities.get("resources")
        ? undefined
        : failure("unknown_resource", "Resource not found: its server has no resources");
    case "resources/subscribe":
    case "resources/unsubscribe":
      return capabilities.get("resources")?.get("subscribe")?.boolean
        ? undefined
        : failure("rejected", "it does not report changes to resources");
    default:
      return undefined;
  }
}
