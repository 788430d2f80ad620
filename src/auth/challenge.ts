import type { AuthSetting } from "./config.js";
import type { OidcConfig } from "./oidc/config.js";
import type { Rejection } from "./rejection.js";

export const METADATA_PATH = "/.well-known/oauth-protected-resource";

/** Where hosts sign in, and what they ask for there. */
export type HostIssuer = Pick<OidcConfig, "issuer" | "scopes" | "requiredScopes">;

export function hostIssuerOf(auth: AuthSetting, baseUrl: string): HostIssuer | undefined {
  if (typeof auth !== "object") return undefined;
  return auth.oauthServer ? { issuer: baseUrl, scopes: [], requiredScopes: [] } : auth.oidc;
}

/** RFC 9728: tells a host where to sign in for one endpoint. */
export function resourceMetadata(server: HostIssuer, resource: string): object {
  const scopes = scopesToAskFor(server);
  return {
    resource,
    authorization_servers: [server.issuer],
    bearer_methods_supported: ["header"],
    ...(scopes.length > 0 && { scopes_supported: scopes }),
  };
}

/** The value of `WWW-Authenticate`, for a 401 or a 403. */
export function challenge(
  rejection: Pick<Rejection, "error">,
  server?: HostIssuer,
  metadataUrl?: string,
): string {
  const parameters = {
    realm: "mcp-manifold",
    error: rejection.error,
    resource_metadata: server && metadataUrl,
    scope: server && scopesToAskFor(server).join(" "),
  };
  const written = Object.entries(parameters).flatMap(([name, value]) =>
    value ? `${name}="${value.replaceAll(/[^ -~]|["\\]/gu, encodeURIComponent)}"` : [],
  );
  return `Bearer ${written.join(", ")}`;
}

/** Entra ID is asked for `<application>/<scope>` and grants `<scope>`. Refreshing is the host's own affair. */
export function scopesToAskFor({ scopes, requiredScopes }: HostIssuer): string[] {
  const missing = requiredScopes.filter(
    (required) => !scopes.some((scope) => scope.endsWith(`/${required}`)),
  );
  return [...new Set([...scopes, ...missing])].filter((scope) => scope !== "offline_access");
}
