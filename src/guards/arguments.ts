import { Json } from "../json/json.js";
import type { RoutedCall } from "../protocol/call.js";
import { readsUri, takesArguments } from "../protocol/mcp.js";

/** What differs between the rounds of one call. */
const WITHOUT_ROUND = { _meta: undefined, requestState: undefined, inputResponses: undefined };

/** What guards judge and people are shown. An extension's method has its parameters for arguments. */
export function argumentsOf({ method, params, target }: RoutedCall): Json {
  if (readsUri(method)) return Json.of({ uri: target.name });
  const given = takesArguments(method) ? params.get("arguments") : params.with(WITHOUT_ROUND);
  return given?.isObject ? given : Json.EMPTY;
}
