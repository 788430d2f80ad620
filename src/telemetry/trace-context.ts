import { randomBytes } from "node:crypto";
import type { Call } from "../protocol/call.js";

/** A later version may add fields. */
const TRACEPARENT =
  /^(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-[!-~]{0,200})?$/;
/** Held to what fits a header, or a host could make a request fail in a way that is blamed on the upstream. */
const TRACESTATE = /^[\t -~]{1,1024}$/;
const BAGGAGE = /^[\t -~]{1,8192}$/;
const POOL_BYTES = 4096;
const ID_LENGTH = 32;

/** The names are the same in `_meta` and as headers. */
export type TraceContext = { traceparent: string; tracestate?: string; baggage?: string };

/** A call's W3C trace context, from `_meta` or else from the host's headers. */
export function traceContextOf({ params, host: { headers } }: Call): TraceContext | undefined {
  const meta = params.get("_meta");
  const inMeta = valid(meta?.get("traceparent")?.string, TRACEPARENT);
  const traceparent = inMeta ?? valid(headers?.traceparent, TRACEPARENT);
  if (!traceparent) return undefined;
  const context: TraceContext = { traceparent };
  // A tracestate belongs to the traceparent that it came with.
  const tracestate = valid(inMeta ? meta?.get("tracestate")?.string : headers?.tracestate, TRACESTATE);
  const baggage = valid(meta?.get("baggage")?.string ?? headers?.baggage, BAGGAGE);
  if (tracestate) context.tracestate = tracestate;
  if (baggage) context.baggage = baggage;
  return context;
}

function valid(value: unknown, form: RegExp): string | undefined {
  return typeof value === "string" && form.test(value) ? value : undefined;
}

export interface SpanIds {
  readonly traceId: string;
  readonly spanId: string;
  readonly traceFlags: number;
}

export function readTraceparent(traceparent: string): SpanIds {
  const [, traceId, spanId, flags] = traceparent.split("-");
  return { traceId: traceId!, spanId: spanId!, traceFlags: Number.parseInt(flags!, 16) };
}

export function writeTraceparent({ traceId, spanId, traceFlags }: SpanIds): string {
  return `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}`;
}

/** For an audit entry that belongs to no call. */
export function newTraceId(): string {
  return randomBytes(ID_LENGTH / 2).toString("hex");
}

/** Gives each call one id for its log lines, its audit entry and its trace: the host's, if it sent one. */
export class TraceIds {
  /** Drawn in bulk, since asking the system for each id would cost more than the rest of an audit entry. */
  #random = "";

  of(call: Call): string {
    return (call.trace.traceId ??= this.#given(call) ?? this.#fresh());
  }

  #given(call: Call): string | undefined {
    const context = traceContextOf(call);
    return context && readTraceparent(context.traceparent).traceId;
  }

  #fresh(): string {
    if (this.#random.length < ID_LENGTH) this.#random = randomBytes(POOL_BYTES).toString("hex");
    const id = this.#random.slice(0, ID_LENGTH);
    this.#random = this.#random.slice(ID_LENGTH);
    return id;
  }
}
