import type { Tracing, TracingOptions } from "./tracing.js";

/** `undefined` unless the environment names a collector. Only then is the SDK loaded. */
export async function startTracing(options: TracingOptions): Promise<Tracing | undefined> {
  const { env, log } = options;
  const base = env.OTEL_EXPORTER_OTLP_ENDPOINT;
  const url = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || (base && `${base.replace(/\/$/, "")}/v1/traces`);
  if (!url || env.OTEL_SDK_DISABLED?.toLowerCase() === "true" || env.OTEL_TRACES_EXPORTER === "none")
    return undefined;
  if (!URL.canParse(url) || !/^https?:/i.test(url)) {
    log.warn("tracing is off: the OTLP endpoint is not a URL such as http://collector:4318");
    return undefined;
  }
  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL;
  if (protocol && protocol !== "http/protobuf") log.warn(`traces are sent as http/protobuf, not ${protocol}`);
  const { otlpTracing } = await import("./otlp.js");
  log.info(`sending traces to ${new URL(url).origin}`);
  return otlpTracing(url, options);
}
