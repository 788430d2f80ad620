import type { ServerResponse } from "node:http";
import type { Caller } from "../../protocol/caller.js";
import { UNKNOWN_CALLER, type Audit } from "../../telemetry/audit.js";
import { newTraceId } from "../../telemetry/trace-context.js";

/** The rest of a path is the sender's own text, which may be a credential. */
const AREA = /^\/(?:mcp|admin|metrics|accounts|oauth|sign-in|sign-out)(?=[/?]|$)/;
const CHALLENGE_ERROR = /\berror="(invalid_token|insufficient_scope)"/;

export interface Sender {
  /** Taken on arrival, as Node forgets it with the connection. */
  readonly address: string | undefined;
  readonly caller?: Caller;
}

/** Records a request if it has been answered with 401 or 403. Nothing that it sent is quoted. */
export function auditRefusal(
  audit: Audit,
  time: number,
  response: ServerResponse,
  { address, caller }: Sender,
): void {
  const { statusCode } = response;
  if (statusCode !== 401 && statusCode !== 403) return;
  // Express shortens `url` while it routes.
  const { originalUrl, url } = response.req as typeof response.req & { originalUrl?: string };
  const error = CHALLENGE_ERROR.exec(String(response.getHeader("www-authenticate")))?.[1];
  const entry = {
    time,
    caller: caller?.id ?? UNKNOWN_CALLER,
    user: caller?.user?.name,
    address,
    method: "http",
    name: AREA.exec(originalUrl ?? url ?? "")?.[0],
    decision: "denied",
    outcome: error ?? (statusCode === 401 ? "unauthorized" : "forbidden"),
    durationMs: 0,
    traceId: newTraceId(),
  } as const;
  if (caller?.authenticated) audit.record(entry);
  else audit.recordUnidentified(entry);
}
