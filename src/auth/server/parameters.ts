import { OAuthRequestError } from "./errors.js";

const ENDPOINT = /^\/mcp(?:\/[\w.~%-]{1,128})?$/;

/** An empty one is absent, and none may be repeated (RFC 6749, 3.1). */
export function parameterOf(parameters: URLSearchParams, name: string): string | undefined {
  const values = parameters.getAll(name).filter(Boolean);
  if (values.length > 1) throw new OAuthRequestError("invalid_request", `${name} is given more than once`);
  return values[0];
}

export function requireParameter(parameters: URLSearchParams, name: string): string {
  const value = parameterOf(parameters, name);
  if (value === undefined) throw new OAuthRequestError("invalid_request", `${name} is missing`);
  return value;
}

/**
 * The path of the endpoint that `resource` names (RFC 8707). Undefined for none, or for the gateway as a whole.
 * Any name is taken, so that nobody learns which servers there are before signing in.
 */
export function endpointOf(parameters: URLSearchParams, baseUrl: string): string | undefined {
  // Some hosts send the same one twice.
  const [resource, ...others] = new Set(parameters.getAll("resource").filter(Boolean));
  if (resource === undefined) return undefined;
  const url = resource.includes("#") || others.length > 0 ? null : URL.parse(resource);
  const [named, base] = [url && withoutQuery(url), withoutQuery(new URL(baseUrl))];
  if (named === base) return undefined;
  const path = named?.startsWith(base) ? named.slice(base.length) : "";
  if (ENDPOINT.test(path)) return path;
  throw new OAuthRequestError(
    "invalid_target",
    `resource must be one endpoint of this gateway, such as ${base}/mcp`,
  );
}

function withoutQuery({ origin, pathname }: URL): string {
  return origin + pathname.replace(/\/$/, "");
}
