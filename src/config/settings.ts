import type { CallSettings, ServerConfig } from "./config.js";
import type { SectionOf } from "./reader/section.js";
import { BREAKER, CACHE, type DEFAULTS } from "./sections.js";

/** What a server inherits from `defaults`. */
export type Settings = CallSettings & Pick<ServerConfig, "isolation">;

type Source = SectionOf<typeof DEFAULTS>;
type NumberKey = Exclude<keyof CallSettings, "breaker" | "cache">;

/** Reads `defaults`, or with `inherited` a server's own values on top of them. */
export function readSettings(source: Source, inherited?: Settings): Settings {
  const number = (key: NumberKey): number => source.get(key, inherited?.[key]);
  const breaker = source.section("breaker", BREAKER);
  const settings: Settings = {
    timeoutMs: number("timeoutMs"),
    maxTimeoutMs: number("maxTimeoutMs"),
    listTimeoutMs: number("listTimeoutMs"),
    connectTimeoutMs: number("connectTimeoutMs"),
    idleMs: number("idleMs"),
    maxConcurrent: number("maxConcurrent"),
    maxQueued: number("maxQueued"),
    breaker: {
      failures: breaker.get("failures", inherited?.breaker.failures),
      resetMs: breaker.get("resetMs", inherited?.breaker.resetMs),
    },
    cache: { minTtlMs: source.section("cache", CACHE).get("minTtlMs", inherited?.cache.minTtlMs) },
    isolation: source.get("isolation", inherited?.isolation),
  };

  if (source.has("timeoutMs") && settings.timeoutMs > settings.maxTimeoutMs) {
    const problem = `"timeoutMs" is longer than "maxTimeoutMs", which ends any call after ${settings.maxTimeoutMs} ms`;
    source.context.report.warn(source.at("timeoutMs"), problem, 'raise "maxTimeoutMs" too');
  }
  return settings;
}
