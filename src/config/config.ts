import type { AuthSetting } from "../auth/config.js";
import type { CredentialsConfig, IdentityHeaders } from "../auth/upstream/config.js";
import type { ToolSettings } from "../catalog/config.js";
import type { ListenConfig } from "../downstream/http/config.js";
import type { Guard } from "../guards/config.js";
import type { PolicyConfig } from "../policy/config.js";
import type { AuditConfig } from "../telemetry/audit-config.js";
import type { TransportConfig } from "../upstream/kinds/kind.js";
import type { Included } from "./include/included.js";
import type { Loaded } from "./reader/fields.js";
import type { configSchema, limitsSchema, serverSchema } from "./schema.js";
import type { CallSettings } from "./settings.js";

export type { CallSettings };

/** The loaded config: checked, with defaults applied, variables expanded and files read. */
export interface Config
  extends PolicyConfig, Pick<Loaded<typeof configSchema>, "store" | "secret" | "logLevel" | "results"> {
  /** Absolute path of the config file. */
  readonly file: string;
  /** Absolute path of every file that was read, the config file first. */
  readonly files: readonly string[];
  /** Absent without `include`. */
  readonly included?: Included;
  readonly listen: ListenConfig;
  /** Enabled servers, in the file's order. */
  readonly servers: readonly ServerConfig[];
  readonly auth: AuthSetting;
  readonly guards: readonly Guard[];
  /** Absent: no trail is kept. */
  readonly audit: AuditConfig | undefined;
  readonly dataDir: string;
  readonly limits: Limits;
  /** Every value that must never be logged or shown. */
  readonly secrets: readonly string[];
}

export interface ServerConfig
  extends CallSettings, ToolSettings, Pick<Loaded<typeof serverSchema>, "era" | "prefix"> {
  /** The namespace: the server's key as a slug. */
  readonly name: string;
  /** The included file that it is from. Absent: the main config. */
  readonly file?: string;
  readonly transport: TransportConfig;
  /** Whether a host's roots are passed on. By default they are, except to a process. */
  readonly roots: boolean;
  readonly credentials: CredentialsConfig | undefined;
  readonly identityHeaders: IdentityHeaders | undefined;
  /** Headers of a host's request that are passed on, in lower case. */
  readonly forwardHeaders: readonly string[];
  /** Whether callers are told apart, and so must not see the server's secrets. */
  readonly hasAuth: boolean;
  /** Equal in two loads only if all that was loaded for this server, but for `hasAuth`, is. */
  readonly fingerprint: string;
}

export type Limits = Loaded<typeof limitsSchema>;
