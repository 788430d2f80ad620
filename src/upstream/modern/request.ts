import type { ServerConfig } from "../../config/config.js";
import type { Call, Headers, HeaderParam } from "../../protocol/call.js";
import { Json } from "../../json/json.js";
import * as mcp from "../../protocol/mcp.js";
import { addParamHeaders, encodeHeaderValue, nameParamOf } from "../../protocol/mcp-headers.js";
import { capabilitiesOf, NO_CAPABILITIES, type Profile } from "../../protocol/profile.js";
import { progressToken } from "../adapter.js";
import { ownExtensionsFor } from "../own-extensions.js";

const VERSION = Json.of(mcp.MODERN_VERSION);

/** The parameters of a request of the gateway's own. */
export function ownParams(
  params: object = {},
  profile: Profile = NO_CAPABILITIES,
  config?: ServerConfig,
): Json {
  const capabilities = capabilitiesOf(profile);
  const _meta = {
    [mcp.META_VERSION]: VERSION,
    [mcp.META_CLIENT_INFO]: mcp.IDENTITY,
    [mcp.META_CAPABILITIES]: config ? ownExtensionsFor(config)(capabilities) : capabilities,
  };
  return Json.of({ ...params, _meta });
}

export function relayedParams({ method, params, logs }: Call, id: number, capabilities: Json): Json {
  return mcp.withMeta(params, {
    progressToken: progressToken(method, params, id),
    [mcp.META_VERSION]: VERSION,
    [mcp.META_CLIENT_INFO]: params.get("_meta")?.get(mcp.META_CLIENT_INFO) ?? mcp.IDENTITY,
    [mcp.META_CAPABILITIES]: capabilities,
    // A host that has chosen no level gets all that a server of its own era would send it.
    [mcp.META_LOG_LEVEL]: logs === "default" ? "debug" : logs,
  });
}

export function headersFor(method: string, call?: Call): Record<string, string> {
  const headers: Record<string, string> = {
    "mcp-protocol-version": mcp.MODERN_VERSION,
    "mcp-method": method,
  };
  const target = call?.target;
  if (target && nameParamOf(method)) headers["mcp-name"] = encodeHeaderValue(target.name);
  if (!call || !target?.tool) return headers;
  if (call.mirrorsParams) passUnknownParams(headers, call.host.headers, target.tool.headerParams);
  addParamHeaders(headers, target.tool.headerParams, call.params);
  return headers;
}

/** The host may know a newer definition of the tool. It is for the server to check them. */
function passUnknownParams(
  headers: Record<string, string>,
  given: Headers | undefined,
  known: readonly HeaderParam[],
): void {
  for (const name in given) {
    if (name.startsWith("mcp-param-") && !known.some(({ header }) => header === name))
      headers[name] = String(given[name]);
  }
}
