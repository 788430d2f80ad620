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
