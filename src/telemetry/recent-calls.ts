import type { Call } from "../protocol/call.js";
import { displayName } from "../protocol/caller.js";
import { isListing } from "../protocol/mcp.js";
import type { Outcome } from "../protocol/outcome.js";
import type { TraceIds } from "./trace-context.js";
import { detached, RingBuffer } from "./ring-buffer.js";

const KEPT_CALLS = 1000;
const MAX_TEXT_LENGTH = 1024;

export interface RecentCall {
  readonly at: number;
  readonly caller: string;
  readonly host: string | undefined;
  readonly method: string;
  readonly server: string | undefined;
  readonly name: string | undefined;
  readonly outcome: string;
  readonly isDenied: boolean;
  readonly ms: number;
  readonly requestId: string | undefined;
}

/** The last uses of a server, and attempts at one. They are kept as they came, so whoever shows them redacts. */
export class RecentCalls {
  readonly #buffer = new RingBuffer<RecentCall>(KEPT_CALLS);

  constructor(private readonly traceIds: TraceIds) {}

  add(call: Call, outcome: Outcome, summary: string, startedAt: number, endedAt: number): void {
    const { host, method, params, trace } = call;
    if (!trace.target && isListing(method)) return;
    const problem = outcome.kind === "failed" ? outcome : undefined;
    const target = trace.target ?? problem?.denied;
    const name = target?.name ?? (params.get("name") ?? params.get("uri"))?.string;
    this.#buffer.add({
      at: endedAt,
      caller: displayName(host.caller),
      host: host.name && kept(host.name),
      method: kept(method),
      server: target?.server ?? problem?.server,
      name: name && kept(name),
      outcome: summary,
      isDenied: problem?.denied !== undefined,
      ms: endedAt - startedAt,
      requestId: detached(this.traceIds.of(call)),
    });
  }

  newestFirst(): RecentCall[] {
    return this.#buffer.oldestFirst().reverse();
  }
}

/** None of a long text is kept, since a cut could fall inside a secret and hide it from redaction. */
function kept(text: string): string {
  return text.length > MAX_TEXT_LENGTH ? `(${text.length} characters)` : detached(text);
}
