import { z } from "zod";
import { networkSchema } from "../net/config.js";
import { LONGEST_TIMER_MS } from "../util/clock.js";
import { KIND_DEFAULT_KEYS, KIND_KEYS, KIND_MARKERS, KIND_TYPES } from "./kinds.js";
import { amount, duration, MIB, text, texts } from "./reader/fields.js";

export const breakerSchema = z.object({
  failures: amount(5, "Failures in a row that open a circuit."),
  resetMs: duration(10_000, "How long a circuit stays open before a probe."),
});

export const cacheSchema = z.object({
  minTtlMs: duration(0, "Cache for at least this long, whatever the server says.", 0),
});

export const defaultsSchema = z.object({
  timeoutMs: duration(60_000, "How long a call may go without progress."),
  maxTimeoutMs: duration(3_600_000, "How long a call may take in all."),
  listTimeoutMs: duration(2_000, "How long a merged list waits for one server."),
  connectTimeoutMs: duration(120_000, "How long a process or connection may take to start."),
  idleMs: duration(900_000, "How long an unused process or session is kept."),
  maxConcurrent: amount(256, "Calls in flight to one server."),
  maxQueued: amount(1_024, "Calls that may wait for a free slot.", 0),
  breaker: breakerSchema.optional().describe("When a failing server or tool is rested."),
  cache: cacheSchema.optional().describe("Overrides of the server's cache hints."),
  isolation: z
    .enum(["caller", "shared", "session"])
    .default("caller")
    .describe("Who shares a process or a legacy session."),
  ...KIND_DEFAULT_KEYS,
});

const scopes = z.array(
  z
    .string()
    .regex(/^[\x21\x23-\x5b\x5d-\x7e]+$/, "one scope per entry, with no spaces, quotes or backslashes"),
);

const allowHttp = z
  .boolean()
  .default(false)
  .describe("Send tokens to a plain http server, on a network that encrypts them itself.");

const oauthClient = {
  type: text.describe("The kind of credentials."),
  clientId: text.optional().describe("The gateway's client id at the authorization server."),
  clientSecret: text.optional().describe("That client's secret."),
  privateKey: text.optional().describe("That client's private key as PEM text, in place of a secret."),
  keyId: text.optional().describe("The id under which that key is registered."),
  issuer: text.optional().describe("The identifier of the authorization server that knows the client."),
  resource: z
    .union([text, z.literal(false)])
    .optional()
    .describe("The resource indicator, or false to send none. Absent: the server's own."),
  tokenType: text.optional().describe('What the authorization server calls a bearer token, if not "Bearer".'),
  scopes: scopes.default([]).describe("Scopes to ask for. Absent: those that the server asks for."),
  allowHttp,
};

export const tokenGrantSchema = z.object({
  ...oauthClient,
  tokenUrl: text.optional().describe("The token endpoint. Absent: discovered."),
  audience: text.optional().describe("The audience to ask for."),
});

export const ownOAuthSchema = z.object({
  ...oauthClient,
  clientMetadataUrl: text.optional().describe("Where the gateway's client metadata document is published."),
  assumePkce: z.boolean().default(false).describe("Go on if the authorization server says nothing of PKCE."),
  authorizationParams: z
    .record(z.string(), z.string())
    .optional()
    .describe("More parameters for the authorization request."),
});

export const ownTokenSchema = z.object({
  type: oauthClient.type,
  header: text.optional().describe("The header that carries the token. Absent: Authorization."),
  prefix: z
    .string()
    .regex(/^[\x20-\x7e]*$/, "printable ASCII")
    .optional()
    .describe('What goes before the token. Absent: "Bearer " in Authorization, else nothing.'),
  env: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "a variable's name, such as GITHUB_TOKEN")
    .optional()
    .describe("The variable in which a program gets the token."),
  helpUrl: text.optional().describe("Where a person can make such a token."),
  allowHttp,
});

export const credentialsSchema = z.object({
  ...tokenGrantSchema.shape,
  ...ownOAuthSchema.shape,
  ...ownTokenSchema.shape,
  type: z
    .enum(["clientCredentials", "tokenExchange", "oauth", "token"])
    .describe('It is "clientCredentials", "tokenExchange", "oauth" or "token".'),
});

export const identityHeadersSchema = z.object({
  id: text.optional().describe("The header for the caller's unique id."),
  user: text.optional().describe("The header for the caller's name."),
  groups: text.optional().describe("The header for the caller's groups."),
});

export const toolSchema = z.object({
  name: z
    .string()
    .regex(/^[\w-]+$/, "a name of letters, digits, _ and -")
    .optional()
    .describe("The name to show, before the namespace is added."),
  description: z.string().optional().describe("The description to show."),
});

export const serverSchema = z.object({
  type: text.optional().describe(`${KIND_TYPES}. Absent: follows from ${KIND_MARKERS}.`),
  ...KIND_KEYS,
  envFile: text.optional().describe("Path of a file of NAME=value lines for this server."),
  disabled: z.boolean().default(false).describe("Leave this server out."),
  enabled: z.boolean().default(true).describe('The opposite of "disabled".'),
  era: z.enum(["modern", "legacy"]).optional().describe("The protocol era. Absent: detected."),
  prefix: z.boolean().default(true).describe("Whether tool and prompt names start with the namespace."),
  roots: z.boolean().optional().describe("Pass a host's roots on. Absent: on for HTTP, off for stdio."),
  includeTools: texts.optional().describe("The only tools to expose, by the server's own names."),
  excludeTools: texts.optional().describe("Tools to withhold, by the server's own names."),
  disabledTools: texts.optional().describe('Adds to "excludeTools".'),
  readOnlyTools: texts.optional().describe("Tools that only read, by the server's own names."),
  trustAnnotations: z.boolean().default(false).describe("Believe a tool's own readOnlyHint."),
  pin: z.boolean().default(false).describe("Withhold a new or changed tool until an admin approves it."),
  tools: z
    .record(z.string(), toolSchema)
    .optional()
    .describe("How tools are shown, by the server's own names."),
  credentials: credentialsSchema
    .optional()
    .describe("How the gateway or each caller signs in to the server."),
  identityHeaders: identityHeadersSchema.optional().describe("Headers that tell the server who is calling."),
  forwardHeaders: texts.default([]).describe("Headers of a host's request to pass on."),
  ...defaultsSchema.shape,
});

export const tlsSchema = z.object({
  cert: text.describe("Path of the PEM certificate, followed by its chain."),
  key: text.describe("Path of the PEM private key."),
});

export const listenSchema = z.object({
  host: text.default("127.0.0.1").describe("The address to listen on."),
  port: z.int().min(0).max(65_535).default(8420).describe("The port to listen on. 0 picks a free one."),
  publicUrl: text.optional().describe("The URL by which hosts reach the gateway."),
  allowedOrigins: texts.default([]).describe("Origins of web pages that may call the gateway."),
  tls: tlsSchema.optional().describe("Serve HTTPS."),
});

export const keySchema = z.object({
  name: text.describe("The caller's name."),
  key: text.optional().describe("What the caller sends, as a bearer token or in X-API-Key."),
  hash: z
    .string()
    .regex(/^sha256:[\da-fA-F]{64}$/, 'sha256: and 64 hex digits, as "mcp-manifold key" prints')
    .optional()
    .describe("The key's hash, in place of the key."),
  groups: texts.default([]).describe("The groups that the caller belongs to."),
});

export const oidcSchema = z.object({
  issuer: text.describe("The identity provider's URL, exactly as in its tokens' iss claim."),
  audience: z
    .union([text, texts.nonempty()], { error: "text, or a list of texts" })
    .optional()
    .describe("What a token's aud claim must name. Absent: the gateway's URL."),
  audienceClaim: text.optional().describe("The claim that stands in for aud in a token that has none."),
  groupsClaim: text.default("groups").describe("The claim, or dotted path, that lists a person's groups."),
  subjectClaim: text.optional().describe("The claim that identifies a person. Absent: sub."),
  userClaim: text.optional().describe("The claim that names a person, beside sub."),
  scopes: scopes.default([]).describe("Scopes that hosts are told to ask for."),
  requiredScopes: scopes.default([]).describe("Scopes without which a token is refused."),
  scopeHierarchies: z
    .array(scopes)
    .optional()
    .describe("Lists of scopes, in which each implies those after it."),
  requireAtJwt: z.boolean().optional().describe("Refuse a JWT unless its type is at+jwt, as in RFC 9068."),
  accessTokenClaim: text
    .optional()
    .describe("A claim that the provider puts in access tokens alone, if they have no scope."),
  jwksUrl: text.optional().describe("The provider's signing keys. Absent: discovered."),
  introspectionUrl: text.optional().describe("Where opaque tokens are checked. Absent: discovered."),
  clientId: oauthClient.clientId,
  clientSecret: oauthClient.clientSecret,
  ...networkSchema.shape,
});

export const authSchema = z.object({
  keys: z.array(keySchema).optional().describe("API keys, one per caller."),
  oidc: oidcSchema.optional().describe("The identity provider whose tokens are accepted."),
  admins: texts.default([]).describe("Who may use /admin and /metrics."),
  monitors: texts.default([]).describe("Who may read /metrics."),
});

export const ruleSchema = z.object({
  who: texts.describe('It lists the callers, such as ["group:eng"], or ["*"] for all.'),
  allow: texts.default([]).describe("Patterns of what they may use."),
  deny: texts.default([]).describe("Patterns of what they may not, whatever any rule allows."),
  readOnly: z.boolean().default(false).describe("Narrow what this rule allows to what only reads."),
});

export const viewSchema = z.object({
  include: texts.default(["*"]).describe("Patterns of what the view holds."),
  exclude: texts.default([]).describe("Patterns of what it leaves out."),
  search: z
    .boolean()
    .default(false)
    .describe("List tools to search and call with, in place of all the tools."),
  always: texts.default([]).describe("Patterns of the tools that a search view lists as well."),
});

export const rateLimitSchema = z.object({
  who: texts.default(["*"]).describe("The callers, each of whom is counted apart."),
  on: texts.default(["*"]).describe("Patterns of what is counted."),
  calls: z.int().min(1).describe("It is the number of calls allowed in one window."),
  perMs: z.int().min(1).max(LONGEST_TIMER_MS).describe("It is the window's length in milliseconds."),
});

export const auditSchema = z.object({
  dir: text.optional().describe('The folder of the trail. Absent: "audit" in dataDir.'),
  arguments: z.boolean().default(false).describe("Record each call's arguments."),
  maxFileBytes: amount(100 * MIB, "The size at which a new file is begun."),
  maxFiles: amount(10, "Files that are kept."),
});

export const limitsSchema = z.object({
  maxRequestBytes: amount(32 * MIB, "The body of a host's request."),
  maxResponseBytes: amount(64 * MIB, "One upstream message, or all pages of one list."),
  maxDepth: amount(256, "JSON nesting."),
  maxCalls: amount(10_000, "Hosts' requests in progress at once."),
  maxBufferedBytes: amount(
    512 * MIB,
    "Request bodies and unread answers; apart from those, replies still arriving.",
  ),
  maxSessions: amount(100_000, "Legacy host sessions held in memory."),
  maxStreams: amount(50_000, "Open notification streams."),
  maxSubscriptions: amount(1_000, "Resources or tasks watched by one session or stream."),
  maxSubscriptionBytes: amount(256 * MIB, "What all subscriptions hold."),
  maxListItems: amount(100_000, "Items in one list of one upstream."),
  maxProcesses: amount(256, "stdio processes started for callers."),
  maxConnections: amount(10_000, "Legacy HTTP sessions opened for callers."),
  maxParkedCalls: amount(1_000, "Calls waiting for a host's answer."),
  inputTimeoutMs: duration(600_000, "How long a call waits for a host's answer."),
  maxUnreadBytes: amount(4 * MIB, "The backlog of a host that stopped reading its stream."),
  cacheBytes: amount(256 * MIB, "Cached lists and reads."),
  maxNameLength: amount(46, "Characters in an exposed tool or prompt name.", 24),
  maxInstructionsLength: amount(2_048, "Characters in the merged instructions.", 0),
  shutdownMs: duration(30_000, "How long running calls get to finish at shutdown.", 0),
});

/** The file in Manifold's own spelling. `dialects.ts` has the other spellings that load. */
export const configSchema = z.object({
  $schema: z.string().optional().describe("For editors. Manifold does not read it."),
  mcpServers: z.record(z.string(), serverSchema).describe("The upstream servers, by name."),
  defaults: defaultsSchema.optional().describe("Settings for every server that does not set its own."),
  listen: listenSchema.optional().describe("Where hosts connect."),
  auth: z
    .union([z.literal("none"), authSchema], { error: '{ "keys": [...] }, or "none"' })
    .optional()
    .describe('Who may connect. "none" admits anyone who can reach the port.'),
  access: z.array(ruleSchema).optional().describe("Who may use what. Absent: everyone, everything."),
  views: z.record(z.string(), viewSchema).optional().describe("Parts of the catalog, served at /mcp/<name>."),
  rateLimits: z.array(rateLimitSchema).optional().describe("How often each caller may call."),
  audit: z
    .union([z.boolean(), auditSchema], { error: "true, false or an object in { }" })
    .optional()
    .describe("The audit trail. Absent: on once callers are told apart."),
  store: text.optional().describe("The redis:// or rediss:// URL that replicas share."),
  limits: limitsSchema.optional().describe("Bounds on sizes and counts."),
  envFile: text.optional().describe("Path of a file of NAME=value lines, for variables in this file."),
  dataDir: text.optional().describe("Where state is kept. Absent: under the user's state folder."),
  secret: z.string().min(16).optional().describe("Seals what the gateway hands out. Absent: generated."),
  logLevel: z.enum(["error", "warn", "info", "debug"]).default("info").describe("How much is logged."),
});
