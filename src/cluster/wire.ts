import type { ServerConfig } from "../config/config.js";
import { newCall, type Call, type CallEvent, type Host, type Target } from "../protocol/call.js";
import type { Json } from "../json/json.js";
import type { LogWish } from "../protocol/mcp.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import type { Sealer } from "../store/sealer.js";
import { pickHeaders } from "../upstream/forwarded-headers.js";

/** Replicas of released versions seal under this name, so it must stay. */
const PURPOSE = "handover";
/** Members of events, outcomes and notices that are an upstream's own JSON, and so are never decoded. */
const RAW_MEMBERS: ReadonlySet<string> = new Set(["params", "result", "error", "data"]);

/** Sealed, because a host carries its caller's token and any forwarded credentials. */
export function sealHost(sealer: Sealer, { name, forwardHeaders }: ServerConfig, host: Host): string {
  return sealer.seal(PURPOSE, name, { ...host, headers: pickHeaders(host, forwardHeaders) });
}

export function openHost(sealer: Sealer, { name }: ServerConfig, sealed: Json | undefined): Host | undefined {
  return sealer.open<Host>(PURPOSE, name, sealed?.string ?? "");
}

export function writeCall({
  method,
  params,
  logs,
  bodyBytes,
  refusals,
  forEveryone,
  target,
  parked,
  trace,
}: Call): object {
  return {
    method,
    params,
    logs,
    bodyBytes,
    refusals: refusals && Object.fromEntries(refusals),
    forEveryone,
    target: target && { ...target, definition: undefined },
    parked,
    trace,
  };
}

export function readCall(host: Host, written: Json, emit: Call["emit"]): Call {
  const refusals = written.get("refusals");
  return newCall(host, written.get("method")!.string!, written.get("params")!, {
    emit,
    logs: written.get("logs")?.string as LogWish,
    bodyBytes: written.get("bodyBytes")?.number,
    refusals: refusals && new Map(refusals.entries()),
    forEveryone: written.get("forEveryone")?.boolean,
    target: written.get("target")?.decode() as Target | undefined,
    parked: written.get("parked")?.string,
    trace: written.get("trace")!.decode() as Call["trace"],
  });
}

/** The reverse of `Json.of`, for plain data such as an `Outcome` or a `CallEvent`. */
export function readPlain<T extends Outcome | CallEvent | Failure | object>(written: Json): T {
  return Object.fromEntries(
    written.entries().map(([key, value]) => [key, RAW_MEMBERS.has(key) ? value : value.decode()]),
  ) as T;
}
