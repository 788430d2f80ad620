import type { Call } from "../protocol/call.js";
import type { Json } from "../json/json.js";
import { failure, type Failure } from "../protocol/outcome.js";

/** Holds a request to the shape that MCP gives it. Whether arguments fit a tool is for its server to say. */
export function checkParams({ method, params }: Call): Failure | undefined {
  if (method === "tools/call" || method === "prompts/get")
    return isOptionalObject(params.get("arguments")) ? undefined : invalid("arguments", "an object");
  if (method !== "completion/complete") return undefined;
  const argument = params.get("argument");
  if (!argument?.get("name")?.isString || !argument.get("value")?.isString)
    return invalid("argument", 'an object with the strings "name" and "value"');
  return isOptionalObject(params.get("context")?.get("arguments"))
    ? undefined
    : invalid("context.arguments", "an object");
}

export function invalid(parameter: string, shape: string): Failure {
  return failure("invalid_params", `Invalid params: "${parameter}" must be ${shape}`);
}

/** Some SDKs write `null` for what is absent, and PHP and Lua have one value for `{}` and `[]`. */
function isOptionalObject(value: Json | undefined): boolean {
  return (
    value === undefined || value.isObject || value.isNull || (value.isArray && value.items(1).length === 0)
  );
}
