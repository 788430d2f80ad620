import { Json } from "../../json/json.js";
import { isBlockTooLarge } from "../../protocol/bounds.js";
import { FIRST_WITH_AUDIO } from "../../protocol/mcp.js";

/** A result with more blocks than this has plenty to show without a text of the gateway's. */
const MAX_BLOCKS_SEARCHED = 10_000;
/** The revision that brought `resource_link` and `structuredContent`. */
const FIRST_WITH_LINKS = "2025-06-18";

/**
 * Legacy hosts reject a whole list for a schema that their revision cannot express: an output that is not
 * an object, or a property that is plain `true` or `false`.
 */
export function fitTool(tool: Json): Json {
  const asObject = (schema: Json): Json =>
    schema.boolean === undefined ? schema : Json.of(schema.boolean ? {} : { not: {} });
  const fitSchema = (schema: Json): Json => schema.update("properties", (all) => all.mapValues(asObject));
  return tool
    .update("inputSchema", fitSchema)
    .update("outputSchema", (schema) =>
      schema.get("type")?.string === "object" ? fitSchema(schema) : undefined,
    );
}

/** Turns what a revision cannot express into something that it can, losing nothing. */
export function fitResult(method: string, result: Json, version: string): Json | Promise<Json> {
  if (version < FIRST_WITH_LINKS) return fitWithoutLinks(method, result, version);
  return method === "tools/call" ? fitStructured(result, version) : result;
}

async function fitWithoutLinks(method: string, result: Json, version: string): Promise<Json> {
  const fit = (block: Json): Json => fitBlock(block, version);
  if (method === "tools/call") return fitStructured(await result.updateItems("content", fit), version);
  if (method !== "prompts/get") return result;
  return result.updateItems("messages", (message) =>
    message.update("content", (content) => (content.isArray ? content.map(fit) : fit(content))),
  );
}

function fitBlock(block: Json, version: string): Json {
  if (isBlockTooLarge(block)) return block;
  const type = block.get("type")?.string;
  const annotations = block.get("annotations");
  if (type === "resource_link") {
    const details = ["name", "mimeType", "description"].flatMap((key) => block.get(key)?.string ?? []);
    const text = `Resource ${block.get("uri")?.string} (${details.join("; ")})`;
    return Json.of({ type: "text", text, annotations, _meta: block.get("_meta") });
  }
  if (type !== "audio" || version >= FIRST_WITH_AUDIO) return block;
  const resource = { uri: "audio:inline", mimeType: block.get("mimeType"), blob: block.get("data") };
  return Json.of({ type: "resource", resource, annotations, _meta: block.get("_meta") });
}

function fitStructured(result: Json, version: string): Json {
  const structured = result.get("structuredContent");
  if (!structured || (structured.isObject && version >= FIRST_WITH_LINKS)) return result;
  const content = result.get("content");
  const blocks = content?.items(MAX_BLOCKS_SEARCHED) ?? [];
  const needsText =
    blocks.length < MAX_BLOCKS_SEARCHED &&
    !blocks.some((block) => isBlockTooLarge(block) || block.get("type")?.string === "text");
  return result.with({
    content: needsText ? [...blocks, { type: "text", text: structured.toString() }] : content,
    structuredContent: structured.isObject ? structured : { result: structured },
  });
}
