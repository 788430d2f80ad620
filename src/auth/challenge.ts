import type { OidcConfig } from "./oidc/config.js";
import type { Rejection } from "./rejection.js";

export const METADATA_PATH = "/.well-known/oauth-protected-resource";

/** RFC 9728: tells a host where to sign in for one endpoint. */
export function resourceMetadata(oidc: OidcConfig, resource: string): object {
  const scopes = scopesToAskFor(oidc);
  return {
    resource,
    authorization_servers: [oidc.issuer],
    bearer_methods_supported: ["header"],
    ...(scopes.length > 0 && { scopes_supported: scopes }),
  };
}

/** The value of `WWW-Authenticate`, for a 401 or a 403. */
export function challenge(
  rejection: Pick<Rejection, "error">,
  oidc?: OidcConfig,
  metadataUrl?: string,
): string {
  const parameters = {
    realm: "mcp-manifold",
    error: rejection.error,
    resource_metadata: oidc && metadataUrl,
    scope: oidc && scopesToAskFor(oidc).join(" "),
  };
  const written = Object.entries(parameters).flatMap(([name, value]) =>
    value ? `${name}="${value.replaceAll(/[^ -~]|["\\]/gu, encodeURIComponent)}"` : [],
  );
  return `Bearer ${written.join(", ")}`;
}

/** Entra ID is asked for `<application>/<scope>` and grants `<scope>`. Refreshing is the host's own affair. */
export function scopesToAskFor({ scopes, requiredScopes }: OidcConfig): string[] {
  const missing = requiredScopes.filter(
    (required) => !scopes.some((scope) => scope.endsWith(`/${required}`)),
  );
  return [...new Set([...scopes, ...missing])].filter((scope) => scope !== "offline_access");
}
