import type { ServerConfig } from "../config/config.js";
import { Json } from "../json/json.js";
import { CLIENT_CREDENTIALS_EXTENSION } from "../protocol/mcp.js";

/** Gives a function that adds the gateway's own extensions to the capabilities that an upstream is told of. */
export function ownExtensionsFor({ credentials }: ServerConfig): (capabilities: Json) => Json {
  if (credentials?.type !== "clientCredentials") return (capabilities) => capabilities;
  // Most calls bring one of a few shared values.
  const known = new WeakMap<Json, Json>();
  return (capabilities) => {
    let extended = known.get(capabilities);
    if (!extended) {
      const given = capabilities.get("extensions");
      const extensions = (given?.isObject ? given : Json.EMPTY).with({ [CLIENT_CREDENTIALS_EXTENSION]: {} });
      known.set(capabilities, (extended = capabilities.with({ extensions })));
    }
    return extended;
  };
}
