import { createTraceState, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import { ignore } from "../protocol/call.js";
import { VERSION } from "../protocol/mcp.js";
import { systemClock, within } from "../util/clock.js";
import { pairsIn, resourceAttributes, SERVICE_NAME } from "./otel-environment.js";
import { throttled } from "./throttle.js";
import type { Tracing, TracingOptions } from "./tracing.js";

/** A wait for the network, so it is real time. */
const FLUSH_MS = 2000;
const KINDS = { server: SpanKind.SERVER, client: SpanKind.CLIENT };

/** Nothing is registered globally. The SDK reads its sampler, batching and TLS settings by itself. */
export function otlpTracing(url: string, options: TracingOptions): Tracing {
  const resource = resourceFromAttributes(resourceAttributes(options.env));
  const provider = new BasicTracerProvider({
    resource: defaultResource().merge(resource),
    spanProcessors: [new BatchSpanProcessor(exporterTo(url, options))],
  });
  const tracer = provider.getTracer(SERVICE_NAME, VERSION);
  return {
    start(kind, name, parent, tracestate) {
      const traceState = tracestate === undefined ? undefined : createTraceState(tracestate);
      const context = parent
        ? trace.setSpanContext(ROOT_CONTEXT, { ...parent, traceState, isRemote: kind === "server" })
        : ROOT_CONTEXT;
      const span = tracer.startSpan(name, { kind: KINDS[kind] }, context);
      return {
        ids: span.spanContext(),
        end(finalName, attributes) {
          if (attributes["error.type"] !== undefined) span.setStatus({ code: SpanStatusCode.ERROR });
          span.updateName(finalName).setAttributes(attributes).end();
        },
      };
    },
    close: () => within(systemClock, FLUSH_MS, provider.shutdown().catch(ignore)),
  };
}

/** Logs why spans are lost, which the SDK tells only a global logger. */
function exporterTo(url: string, { env, log, clock }: TracingOptions): SpanExporter {
  const headers = {
    ...pairsIn(env.OTEL_EXPORTER_OTLP_HEADERS),
    ...pairsIn(env.OTEL_EXPORTER_OTLP_TRACES_HEADERS),
  };
  const exporter = new OTLPTraceExporter({ url, headers });
  const problems = throttled(log, clock);
  let wasFailing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error && !wasFailing) problems.warn(`traces are being lost: ${result.error.message}`);
        wasFailing = result.error !== undefined;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
