import { unescape } from "node:querystring";
import { VERSION } from "../protocol/mcp.js";

export const SERVICE_NAME = "mcp-manifold";

/** What a collector is told of this process, with traces and with audit entries alike. */
export function resourceAttributes(env: NodeJS.ProcessEnv): Record<string, string> {
  return {
    "service.name": SERVICE_NAME,
    "service.version": VERSION,
    ...pairsIn(env.OTEL_RESOURCE_ATTRIBUTES),
    ...(env.OTEL_SERVICE_NAME && { "service.name": env.OTEL_SERVICE_NAME }),
  };
}

/** Reads `a=1,b=2`, percent-encoded. */
export function pairsIn(list = ""): Record<string, string> {
  const pairs = [...list.matchAll(/([^,=\s]+)\s*=([^,]*)/g)];
  return Object.fromEntries(pairs.map(([, key, value]) => [unescape(key!), unescape(value!.trim())]));
}
