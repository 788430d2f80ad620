import { VERSIONS, type Era } from "../../protocol.js";
import { rpc } from "../messages.js";

const CLIENT_INFO = { name: "chaos", version: "1.0.0" };
const CAPABILITIES = { elicitation: { form: {} } };
const MODERN_META = {
  "io.modelcontextprotocol/protocolVersion": VERSIONS.modern,
  "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
  "io.modelcontextprotocol/clientCapabilities": CAPABILITIES,
};

export const CALLERS = Array.from({ length: 50 }, (_, index) => `caller-${index}`);
export const INITIALIZE = {
  id: 0,
  method: "initialize",
  params: { protocolVersion: VERSIONS.legacy, capabilities: CAPABILITIES, clientInfo: CLIENT_INFO },
};

export function keyOf(caller: string): string {
  return `chaos-key-of-${caller}-0123456789abcdef`;
}

export interface Outgoing {
  readonly id?: string | number | undefined;
  readonly method?: string;
  readonly params?: {
    readonly name?: string;
    readonly uri?: string;
    readonly _meta?: object;
    readonly [key: string]: unknown;
  };
  readonly result?: object;
}

export interface Post {
  readonly headers: Record<string, string>;
  readonly body: string;
}

/** A message as a host of this era sends it. */
export function postOf(era: Era, caller: string, session: string | undefined, message: Outgoing): Post {
  const headers: Post["headers"] = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    authorization: `Bearer ${keyOf(caller)}`,
    "mcp-protocol-version": VERSIONS[era],
  };
  if (session) headers["mcp-session-id"] = session;
  const { method, params } = message;
  if (era === "legacy" || !method) return { headers, body: rpc(message) };
  headers["mcp-method"] = method;
  const name = params?.name ?? params?.uri;
  if (name) headers["mcp-name"] = name;
  return {
    headers,
    body: rpc({ ...message, params: { ...params, _meta: { ...params?._meta, ...MODERN_META } } }),
  };
}
