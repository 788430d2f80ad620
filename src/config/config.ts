import type { TransportConfig } from "../upstream/kinds/kind.js";
import type { CredentialsConfig, IdentityHeaders, OidcConfig } from "./identity-config.js";
import type {
  AccessRule,
  AuditConfig,
  RateLimitConfig,
  ToolOverride,
  ViewConfig,
  Who,
} from "./policy-config.js";

/** The loaded config: checked, with defaults applied, variables expanded and files read. */
export interface Config {
  /** Absolute path of the config file. */
  readonly file: string;
  /** Absolute path of every file that was read, the config file first. */
  readonly files: readonly string[];
  readonly listen: ListenConfig;
  /** Enabled servers, in the file's order. */
  readonly servers: readonly ServerConfig[];
  /** Absent: loopback only. `"none"`: open to anyone who can reach the port. */
  readonly auth: AuthConfig | "none" | undefined;
  /** Absent: every admitted caller may use everything. Empty: nobody may use anything. */
  readonly access: readonly AccessRule[] | undefined;
  readonly views: readonly ViewConfig[];
  readonly rateLimits: readonly RateLimitConfig[];
  /** Absent: no trail is kept. */
  readonly audit: AuditConfig | undefined;
  /** A redis:// or rediss:// URL. Absent: the embedded store in `dataDir`. */
  readonly store: string | undefined;
  readonly dataDir: string;
  /** Seals what the gateway hands out. Absent: one is generated and kept in `dataDir`. */
  readonly secret: string | undefined;
  readonly limits: Limits;
  readonly logLevel: "error" | "warn" | "info" | "debug";
  /** Every value that must never be logged or shown. */
  readonly secrets: readonly string[];
}

export interface ListenConfig {
  readonly host: string;
  readonly port: number;
  readonly publicUrl: string | undefined;
  /** Serialised origins, as browsers send them. */
  readonly allowedOrigins: readonly string[];
  /** PEM text. */
  readonly tls: { readonly cert: string; readonly key: string } | undefined;
}

export interface AuthConfig {
  readonly keys: readonly KeyConfig[];
  readonly oidc: OidcConfig | undefined;
  readonly admins: readonly Who[];
  readonly monitors: readonly Who[];
}

/** Has either `key` or `hash`. */
export interface KeyConfig {
  readonly name: string;
  readonly key?: string | undefined;
  /** `sha256:<hex>`, in lower case. */
  readonly hash?: string | undefined;
  readonly groups: readonly string[];
}

export interface ServerConfig extends CallSettings {
  /** The namespace: the server's key as a slug. */
  readonly name: string;
  readonly transport: TransportConfig;
  /** Absent: detected. */
  readonly era: "modern" | "legacy" | undefined;
  readonly prefix: boolean;
  readonly isolation: "caller" | "shared" | "session";
  /** Whether a host's roots are passed on. On by default for HTTP, off for stdio. */
  readonly roots: boolean;
  /** Absent: all tools. */
  readonly includeTools: readonly string[] | undefined;
  readonly excludeTools: readonly string[];
  readonly readOnlyTools: readonly string[];
  /** Whether a tool's own `readOnlyHint` is believed. */
  readonly trustAnnotations: boolean;
  /** Whether a new or changed tool is withheld until it is approved. */
  readonly pin: boolean;
  /** By the upstream's own name. */
  readonly tools: ReadonlyMap<string, ToolOverride>;
  readonly credentials: CredentialsConfig | undefined;
  readonly identityHeaders: IdentityHeaders | undefined;
  /** Headers of a host's request that are passed on, in lower case. */
  readonly forwardHeaders: readonly string[];
  /** Whether callers are told apart, and so must not see the server's secrets. */
  readonly hasAuth: boolean;
  /** Equal in two loads only if all that was loaded for this server, but for `hasAuth`, is. */
  readonly fingerprint: string;
}

/** What `defaults` sets for all servers, and each server may set for itself. */
export interface CallSettings {
  /** How long a call may go without progress. */
  readonly timeoutMs: number;
  /** How long a call may take in all. */
  readonly maxTimeoutMs: number;
  readonly listTimeoutMs: number;
  /** How long a process or connection may take to start and finish its handshake. */
  readonly connectTimeoutMs: number;
  /** How long an unused process or session is kept. */
  readonly idleMs: number;
  readonly maxConcurrent: number;
  readonly maxQueued: number;
  readonly breaker: { readonly failures: number; readonly resetMs: number };
  readonly cache: { readonly minTtlMs: number };
}

export interface Limits {
  readonly maxRequestBytes: number;
  readonly maxResponseBytes: number;
  readonly maxDepth: number;
  readonly maxCalls: number;
  readonly maxBufferedBytes: number;
  readonly maxSessions: number;
  readonly maxStreams: number;
  readonly maxSubscriptions: number;
  readonly maxSubscriptionBytes: number;
  readonly maxListItems: number;
  readonly maxProcesses: number;
  readonly maxConnections: number;
  readonly maxParkedCalls: number;
  readonly inputTimeoutMs: number;
  readonly maxUnreadBytes: number;
  readonly cacheBytes: number;
  readonly maxNameLength: number;
  readonly maxInstructionsLength: number;
  readonly shutdownMs: number;
}
