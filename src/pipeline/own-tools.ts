import { Json } from "../json/json.js";
import type { Call } from "../protocol/call.js";
import { complete, type Outcome } from "../protocol/outcome.js";

export function isCallOf(name: string, { method, params }: Call): boolean {
  return method === "tools/call" && params.get("name")?.string === name;
}

/** Adds one of the gateway's own tools to a list, in place of any other of its name. */
export function listedWith(tool: Json, outcome: Outcome): Outcome {
  if (outcome.kind !== "complete") return outcome;
  const name = tool.get("name")!.string!;
  const add = (tools: Json): Json => {
    const items = tools.toBuffer().subarray(1, -1);
    if (!items.includes(`"${name}"`)) return Json.array(items.length > 0 ? [items, tool] : [tool]);
    return Json.array([...tools.items().filter((each) => each.get("name")?.string !== name), tool]);
  };
  return complete(outcome.result.update("tools", add));
}

export function textResult(texts: readonly string[], isError?: true): Outcome {
  return complete(Json.of({ content: texts.map((text) => ({ type: "text", text })), isError }));
}
