import type { Host } from "../protocol/call.js";
import type { Json } from "../json/json.js";
import { APPS, covers } from "../protocol/profile.js";

/** There are two audiences, and an upstream may send millions of items. */
const MAX_AUDIENCES = 100;

/** MCP Apps lets a server keep a tool for its app alone. */
export function isHiddenFromModels(tool: Json): boolean {
  const visibility = tool.get("_meta")?.get("ui")?.get("visibility");
  return (
    visibility?.isArray === true && !visibility.items(MAX_AUDIENCES).some((each) => each.string === "model")
  );
}

/** Only such a host knows to keep those tools from its model. */
export function hasApps({ profile }: Host): boolean {
  return covers(profile, APPS);
}
