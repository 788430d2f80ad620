import { SERVER_DIALECT, TOP_LEVEL_DIALECT } from "./dialects.js";
import type { SectionKind } from "./reader/keys.js";
import {
  auditSchema,
  authSchema,
  breakerSchema,
  cacheSchema,
  configSchema,
  credentialsSchema,
  defaultsSchema,
  identityHeadersSchema,
  keySchema,
  limitsSchema,
  listenSchema,
  oidcSchema,
  rateLimitSchema,
  ruleSchema,
  serverSchema,
  tlsSchema,
  toolSchema,
  viewSchema,
} from "./schema.js";

export const TOP_LEVEL = {
  where: "at the top level",
  shape: configSchema.shape,
  dialect: TOP_LEVEL_DIALECT,
} satisfies SectionKind;

export const SERVER = {
  where: "in a server",
  shape: serverSchema.shape,
  dialect: SERVER_DIALECT,
} satisfies SectionKind;

export const VIEW = {
  where: "in a view",
  shape: viewSchema.shape,
} satisfies SectionKind;
export const RULE = { where: 'in a rule of "access"', shape: ruleSchema.shape } satisfies SectionKind;
export const RATE_LIMIT = { where: "in a rate limit", shape: rateLimitSchema.shape } satisfies SectionKind;
export const AUDIT = { where: 'in "audit"', shape: auditSchema.shape } satisfies SectionKind;
export const TOOL = { where: 'in an entry of "tools"', shape: toolSchema.shape } satisfies SectionKind;
export const CREDENTIALS = {
  where: 'in "credentials"',
  shape: credentialsSchema.shape,
} satisfies SectionKind;
export const IDENTITY_HEADERS = {
  where: 'in "identityHeaders"',
  shape: identityHeadersSchema.shape,
} satisfies SectionKind;
export const AUTH = { where: 'in "auth"', shape: authSchema.shape } satisfies SectionKind;
export const OIDC = { where: 'in "oidc"', shape: oidcSchema.shape } satisfies SectionKind;
export const API_KEY = { where: 'in an entry of "keys"', shape: keySchema.shape } satisfies SectionKind;
export const DEFAULTS = { where: 'in "defaults"', shape: defaultsSchema.shape } satisfies SectionKind;
export const BREAKER = { where: 'in "breaker"', shape: breakerSchema.shape } satisfies SectionKind;
export const CACHE = { where: 'in "cache"', shape: cacheSchema.shape } satisfies SectionKind;
export const LISTEN = { where: 'in "listen"', shape: listenSchema.shape } satisfies SectionKind;
export const TLS = { where: 'in "tls"', shape: tlsSchema.shape } satisfies SectionKind;
export const LIMITS = { where: 'in "limits"', shape: limitsSchema.shape } satisfies SectionKind;

/** Where to look, in order, for the home of a key that was written at the wrong level. */
export const HOMES: readonly SectionKind[] = [
  TOP_LEVEL,
  DEFAULTS,
  SERVER,
  LISTEN,
  AUTH,
  LIMITS,
  BREAKER,
  CACHE,
  RULE,
];
