import type { Clock } from "../util/clock.js";
import type { SpanIds } from "./trace-context.js";
import type { Log } from "./log.js";

export type Attributes = Readonly<Record<string, string | number | undefined>>;

export interface Span {
  readonly ids: SpanIds;
  /** It has failed if the attributes have an `error.type`. */
  end(name: string, attributes: Attributes): void;
}

export interface Tracing {
  start(kind: "server" | "client", name: string, parent: SpanIds | undefined, tracestate?: string): Span;
  /** Sends the spans that are waiting, without waiting long for a collector. */
  close(): Promise<void>;
}

export interface TracingOptions {
  readonly env: NodeJS.ProcessEnv;
  readonly log: Log;
  readonly clock: Clock;
}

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
