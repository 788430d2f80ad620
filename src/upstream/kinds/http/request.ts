import type { Json } from "../../../json/json.js";
import { DISCOVER, isListing } from "../../../protocol/mcp.js";

export interface HttpRequest {
  readonly method: string;
  /** On the upstream's origin. The configured URL's by default. */
  readonly path?: string;
  /** Beside the configured ones and the credential's. */
  readonly headers: Record<string, string>;
  readonly body?: Json;
  /** In place of `body`, for what is not a JSON-RPC message. */
  readonly payload?: HttpPayload | undefined;
  /** Set on a request to a REST API, where a redirect that is not safe to follow is the answer. */
  readonly isRest?: boolean;
}

export interface HttpPayload {
  readonly type: string;
  readonly bytes: Buffer;
}

/** Whether it is one of the requests that open a connection. */
export function isHandshake({ body }: HttpRequest): boolean {
  const method = body?.get("method")?.string;
  return method === "initialize" || method === DISCOVER;
}

/** Whether sending it twice does no harm. */
export function isRepeatable(request: HttpRequest): boolean {
  const method = request.body?.get("method")?.string ?? "";
  return !request.body || method === "initialize" || method === "ping" || isListing(method);
}
