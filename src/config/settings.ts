import { z } from "zod";
import { CACHE, cacheSchema } from "../catalog/config.js";
import { BREAKER, breakerSchema } from "../resilience/config.js";
import { amount, duration, type Loaded } from "./reader/fields.js";
import type { Section } from "./reader/section.js";

const VALUE_KEYS = {
  timeoutMs: duration(60_000, "How long a call may go without progress."),
  maxTimeoutMs: duration(3_600_000, "How long a call may take in all."),
  listTimeoutMs: duration(2_000, "How long a merged list waits for one server."),
  connectTimeoutMs: duration(120_000, "How long a process or connection may take to start."),
  idleMs: duration(900_000, "How long an unused process or session is kept."),
  maxConcurrent: amount(256, "Calls in flight to one server."),
  maxQueued: amount(1_024, "Calls that may wait for a free slot.", 0),
  isolation: z
    .enum(["auto", "caller", "shared", "session"])
    .default("auto")
    .describe("Who shares a process or a legacy session."),
};

/** What `defaults` sets for all servers, and each server may set for itself. */
export const SETTING_KEYS = {
  ...VALUE_KEYS,
  breaker: breakerSchema.optional().describe("When a failing server or tool is rested."),
  cache: cacheSchema.optional().describe("Overrides of the server's cache hints."),
};

export type CallSettings = Required<Loaded<z.ZodObject<typeof SETTING_KEYS>>>;

/** Reads `defaults`, or with `inherited` a server's own values on top of them. */
export function readSettings(source: Section<typeof SETTING_KEYS>, inherited?: CallSettings): CallSettings {
  const settings = {
    ...source.getEach(Object.keys(VALUE_KEYS) as (keyof typeof VALUE_KEYS)[], inherited),
    breaker: source.section("breaker", BREAKER).getAll(inherited?.breaker),
    cache: source.section("cache", CACHE).getAll(inherited?.cache),
  };
  if (source.has("timeoutMs") && settings.timeoutMs > settings.maxTimeoutMs) {
    const problem = `"timeoutMs" is longer than "maxTimeoutMs", which ends any call after ${settings.maxTimeoutMs} ms`;
    source.context.report.warn(source.at("timeoutMs"), problem, 'raise "maxTimeoutMs" too');
  }
  return settings;
}
