import { Json } from "../json/json.js";
import { whyPartTooLarge } from "../protocol/bounds.js";
import { GET_SKILL, READ_DIRECTORY } from "../protocol/mcp.js";

/** Gives the URI that hosts see. A `link` is one that a person may want to click. */
export type ExposeUri = (uri: string, link: boolean) => string;

/** Mapping a result throws this, since to look inside such a part would stall all other callers. */
export class PartTooLargeError extends Error {}

function checked(part: Json): Json {
  const problem = whyPartTooLarge(part);
  if (problem) throw new PartTooLargeError(problem);
  return part;
}

function mapUri(holder: Json, key: string, expose: ExposeUri, link: boolean): Json {
  return holder.update(key, (value) => {
    const uri = value.string;
    const exposed = uri === undefined ? uri : expose(uri, link);
    return exposed === uri ? value : Json.of(exposed);
  });
}

/** The resource that shows a tool's results, under the current key or the earlier one. */
export function appUriOf(tool: Json): string | undefined {
  const meta = tool.get("_meta");
  return (meta?.get("ui")?.get("resourceUri") ?? meta?.get("ui/resourceUri"))?.string;
}

export function mapAppUris(holder: Json, expose: ExposeUri): Json {
  return holder.update("_meta", (meta) =>
    mapUri(meta, "ui/resourceUri", expose, false).update("ui", (ui) =>
      mapUri(ui, "resourceUri", expose, false),
    ),
  );
}

function mapBlock(block: Json, expose: ExposeUri): Json {
  const type = checked(block).get("type")?.string;
  if (type === "resource_link") return mapUri(block, "uri", expose, true);
  return type === "resource"
    ? block.update("resource", (resource) => mapUri(checked(resource), "uri", expose, true))
    : block;
}

function mapToolResult(result: Json, expose: ExposeUri): Json | Promise<Json> {
  return mapAppUris(result, expose).updateItems("content", (block) => mapBlock(block, expose));
}

/** A task's state holds, once it is complete, the result of its tool. */
export function mapTask(task: Json, expose: ExposeUri): Json | Promise<Json> {
  const given = task.get("result");
  if (!given) return task;
  checked(checked(given).get("_meta") ?? Json.EMPTY);
  const put = (result: Json): Json => task.update("result", () => result);
  const mapped = mapToolResult(given, expose);
  return mapped instanceof Promise ? mapped.then(put) : put(mapped);
}

/** Maps the URIs where MCP puts them. Free text and `structuredContent` are never looked into. */
export function mapResult(method: string, result: Json, expose: ExposeUri): Json | Promise<Json> {
  switch (method) {
    case "tools/call":
      return mapToolResult(result, expose);
    case "prompts/get":
      return result.updateItems("messages", (message) =>
        checked(message).update("content", (block) => mapBlock(block, expose)),
      );
    case "resources/read":
      return result.updateItems("contents", (each) => mapOwnUri(checked(each), expose));
    case GET_SKILL:
      return result.update("skill", (skill) => mapSkill(skill, expose));
    case READ_DIRECTORY:
      return result.updateItems("resources", (each) => mapOwnUri(checked(each), expose));
    case "tasks/get":
      return mapTask(result, expose);
    default:
      return result;
  }
}

/** Its files are read through the gateway unchanged, so their digests hold. */
export function mapSkill(skill: Json, expose: ExposeUri): Json {
  return mapOwnUri(skill, expose).update("resources", (all) => all.map((each) => mapOwnUri(each, expose)));
}

export function mapOwnUri(holder: Json, expose: ExposeUri): Json {
  return mapUri(holder, "uri", expose, false);
}

/** Whether a URI could be an expansion of a template. Each variable is taken to match anything. */
export function matchesTemplate(template: string, uri: string): boolean {
  const [first = "", ...literals] = template.split(/\{[^{}]*\}/);
  const last = literals.pop();
  if (last === undefined) return uri === first;
  if (!uri.startsWith(first)) return false;
  let at = first.length;
  for (const literal of literals) {
    const found = uri.indexOf(literal, at);
    if (found < 0) return false;
    at = found + literal.length;
  }
  return uri.length - last.length >= at && uri.endsWith(last);
}
