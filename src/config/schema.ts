import { z } from "zod";
import { AUTH, AUTH_KEYS } from "../auth/config.js";
import { CREDENTIAL_KEYS } from "../auth/upstream/config.js";
import { CACHE, TOOL_KEYS } from "../catalog/config.js";
import { LISTEN, LISTEN_KEYS } from "../downstream/http/config.js";
import { GUARD_KEYS } from "../guards/config.js";
import { POLICY_KEYS, RULE } from "../policy/config.js";
import { BREAKER } from "../resilience/config.js";
import { RESULT_KEYS } from "../results/config.js";
import { STORE_KEYS } from "../store/config.js";
import { AUDIT_KEYS } from "../telemetry/audit-config.js";
import { SERVER_DIALECT, TOP_LEVEL_DIALECT } from "./dialects.js";
import { INCLUDE_KEYS } from "./include/config.js";
import { KIND_DEFAULT_KEYS, KIND_KEYS, KIND_MARKERS, KIND_TYPES } from "./kinds.js";
import { amount, duration, MIB, text, texts } from "./reader/fields.js";
import type { SectionKind } from "./reader/keys.js";
import { SETTING_KEYS } from "./settings.js";

export const defaultsSchema = z.object({ ...SETTING_KEYS, ...KIND_DEFAULT_KEYS });

export const serverSchema = z.object({
  type: text.optional().describe(`${KIND_TYPES}. Absent: follows from ${KIND_MARKERS}.`),
  ...KIND_KEYS,
  envFile: text.optional().describe("Path of a file of NAME=value lines for this server."),
  disabled: z.boolean().default(false).describe("Leave this server out."),
  enabled: z.boolean().default(true).describe('The opposite of "disabled".'),
  era: z.enum(["modern", "legacy"]).optional().describe("The protocol era. Absent: detected."),
  prefix: z.boolean().default(true).describe("Whether tool and prompt names start with the namespace."),
  roots: z.boolean().optional().describe("Pass a host's roots on. Absent: on for HTTP, off for stdio."),
  ...TOOL_KEYS,
  ...CREDENTIAL_KEYS,
  forwardHeaders: texts.default([]).describe("Headers of a host's request to pass on."),
  ...defaultsSchema.shape,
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
  maxProcesses: z
    .int()
    .min(1)
    .optional()
    .describe("stdio processes started for callers. By default, as many as fit."),
  maxProcessBytes: z
    .int()
    .min(1)
    .optional()
    .describe("The memory of all stdio processes. By default, most of what the gateway may use."),
  maxConnections: amount(10_000, "Legacy HTTP sessions opened for callers."),
  maxParkedCalls: amount(1_000, "Calls waiting for a host's answer."),
  inputTimeoutMs: duration(600_000, "How long a call waits for a host's answer."),
  approvalTimeoutMs: duration(3_600_000, "How long a call waits for a person's yes, and a yes for its call."),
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
  ...INCLUDE_KEYS,
  defaults: defaultsSchema.optional().describe("Settings for every server that does not set its own."),
  ...LISTEN_KEYS,
  ...AUTH_KEYS,
  ...POLICY_KEYS,
  ...GUARD_KEYS,
  ...RESULT_KEYS,
  ...AUDIT_KEYS,
  ...STORE_KEYS,
  limits: limitsSchema.optional().describe("Bounds on sizes and counts."),
  envFile: text.optional().describe("Path of a file of NAME=value lines, for variables in this file."),
  dataDir: text.optional().describe("Where state is kept. Absent: under the user's state folder."),
  logLevel: z.enum(["error", "warn", "info", "debug"]).default("info").describe("How much is logged."),
});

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

export const DEFAULTS = { where: 'in "defaults"', shape: defaultsSchema.shape };
export const LIMITS = { where: 'in "limits"', shape: limitsSchema.shape };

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
