import { fingerprint } from "../util/fingerprint.js";
import type { Config, ServerConfig } from "./config.js";

// Stored lists are found by a server's fingerprint, so an unchanged entry must keep it from release to release.
// These lists fix the order in which keys are hashed. Never edit them: any other key follows in alphabetical
// order, and counts only where it is not `undefined`.
const SERVER_ORDER = `name transport credentials identityHeaders forwardHeaders era prefix roots includeTools
  excludeTools readOnlyTools trustAnnotations pin tools timeoutMs maxTimeoutMs listTimeoutMs connectTimeoutMs
  idleMs maxConcurrent maxQueued breaker cache isolation`;
const CREDENTIALS_ORDER = `type clientId clientSecret privateKey keyId issuer resource tokenType scopes tokenUrl
  audience clientMetadataUrl assumePkce authorizationParams header prefix env helpUrl`;
const OIDC_ORDER = `issuer audience audienceClaim groupsClaim subjectClaim userClaim scopes requiredScopes
  scopeHierarchies requireAtJwt accessTokenClaim jwksUrl introspectionUrl clientId clientSecret proxy ca`;

export function withFingerprint(
  server: Omit<ServerConfig, "fingerprint" | "hasAuth">,
  auth: Config["auth"],
): ServerConfig {
  const { transport, credentials, identityHeaders, breaker, tools } = server;
  const { settings, launches = false } = transport.fingerprintInput;
  const exchanger = credentials?.type === "tokenExchange" && typeof auth === "object" && auth.oidc;
  const entry = {
    ...server,
    transport: settings,
    credentials: credentials && inOrder(credentials, CREDENTIALS_ORDER),
    identityHeaders: identityHeaders && inOrder(identityHeaders, "id user groups"),
    breaker: inOrder(breaker, "failures resetMs"),
    tools: {},
    // The two share their lists in the same way.
    isolation: server.isolation === "auto" ? "caller" : server.isolation,
  };
  const input = [
    inOrder(entry, SERVER_ORDER),
    [...tools].map(([name, override]) => [name, inOrder(override, "name description")]),
    launches,
    exchanger && inOrder(exchanger, OIDC_ORDER),
  ];
  return {
    ...server,
    hasAuth: typeof auth === "object",
    fingerprint: fingerprint(JSON.stringify(input), 32),
  };
}

/** The server with some other settings, under the fingerprint that follows from them. */
export function revised(
  server: ServerConfig,
  changes: Partial<ServerConfig>,
  auth: Config["auth"],
): ServerConfig {
  const { fingerprint: _, hasAuth: __, ...settings } = server;
  return withFingerprint({ ...settings, ...changes }, auth);
}

function inOrder(values: object, order: string): object {
  const keys = new Set([...order.split(/\s+/), ...Object.keys(values).sort()]);
  return Object.fromEntries([...keys].map((key) => [key, (values as Record<string, unknown>)[key]]));
}
