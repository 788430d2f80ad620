import type { CallSettings, HttpConfig, ServerConfig } from "./config.js";
import { readCertificates } from "./reader/pem.js";
import type { Section, SectionOf } from "./reader/section.js";
import { BREAKER, CACHE, type DEFAULTS } from "./sections.js";
import { parseWebUrl } from "./reader/web-url.js";

/** What a server inherits from `defaults`. */
export type Settings = CallSettings & Pick<ServerConfig, "isolation"> & Pick<HttpConfig, "proxy" | "ca">;

type Source = SectionOf<typeof DEFAULTS>;
type NetworkSource = Section<Pick<typeof DEFAULTS.shape, "proxy" | "ca">>;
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
    proxy: readProxy(source) ?? inherited?.proxy,
    ca: readCa(source) ?? inherited?.ca,
  };

  if (source.has("timeoutMs") && settings.timeoutMs > settings.maxTimeoutMs) {
    const problem = `"timeoutMs" is longer than "maxTimeoutMs", which ends any call after ${settings.maxTimeoutMs} ms`;
    source.context.report.warn(source.at("timeoutMs"), problem, 'raise "maxTimeoutMs" too');
  }
  return settings;
}

export function readProxy(source: NetworkSource): HttpConfig["proxy"] {
  const proxy = source.find("proxy");
  if (typeof proxy !== "string") return proxy;
  source.context.secrets.addUrl(proxy);
  return parseWebUrl(proxy, "proxy", source.at("proxy"), source.context.report) && proxy;
}

export function readCa(source: NetworkSource): string | undefined {
  const path = source.find("ca");
  return path && readCertificates(path, source.at("ca"), "ca", source.context);
}
