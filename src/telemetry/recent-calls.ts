import type { Call } from "../protocol/call.js";
import { displayName } from "../protocol/caller.js";
import { isListing } from "../protocol/mcp.js";
import type { Outcome } from "../protocol/outcome.js";
import { detached } from "../util/text.js";
import type { RecentCall } from "./call-record.js";
import { isFailure } from "./call-stats.js";
import type { TraceIds } from "./trace-context.js";
import { RingBuffer } from "./ring-buffer.js";

const KEPT_CALLS = 1000;
const MAX_TEXT_LENGTH = 1024;

/** What the config knows of a call. A good call costs neither until somebody looks at it. */
export interface CallExplainer {
  exposedName(method: string, server: string | undefined, name: string | undefined): string | undefined;
  explain(call: Call, outcome: Outcome): Pick<RecentCall, "exposed" | "cause">;
}

interface CallEntry extends Omit<RecentCall, "id" | "exposed" | "cause"> {
  readonly serial: number;
  failure: RecentCall | undefined;
}

/** The last uses of a server, and attempts at one. They are kept as they came, so whoever shows them redacts. */
export class RecentCalls {
  readonly #buffer = new RingBuffer<CallEntry>(KEPT_CALLS);
  #serial = 0;

  constructor(
    private readonly traceIds: TraceIds,
    private readonly replica: string,
    private readonly onFailure: (callerId: string, call: RecentCall) => void,
  ) {}

  add(
    call: Call,
    outcome: Outcome,
    summary: string,
    startedAt: number,
    endedAt: number,
    explainer: CallExplainer,
  ): void {
    const { host, method, params, trace } = call;
    if (!trace.target && isListing(method)) return;
    const problem = outcome.kind === "failed" ? outcome : undefined;
    const target = trace.target ?? problem?.denied;
    const name = target?.name ?? (params.get("name") ?? params.get("uri"))?.string;
    const entry: CallEntry = {
      serial: this.#serial++,
      at: endedAt,
      caller: displayName(host.caller),
      host: host.name && kept(host.name),
      method: kept(method),
      server: target?.server ?? problem?.server,
      name: name && kept(name),
      outcome: summary,
      isDenied: problem !== undefined && (problem.denied !== undefined || problem.code === "refused"),
      ms: endedAt - startedAt,
      requestId: detached(this.traceIds.of(call)),
      guards: trace.verdicts,
      failure: undefined,
    };
    this.#buffer.add(entry);
    if (summary === "ok" || !isFailure(summary)) return;
    const { exposed, cause } = explainer.explain(call, outcome);
    entry.failure = this.#recordOf(entry, exposed && kept(exposed), cause);
    this.onFailure(host.caller.id, entry.failure);
  }

  /** When the oldest call here ended, if earlier ones have been dropped. */
  get droppedBefore(): number | undefined {
    return this.#serial > KEPT_CALLS ? this.#buffer.oldestFirst()[0]!.at : undefined;
  }

  all(explainer: CallExplainer): RecentCall[] {
    return this.#buffer
      .oldestFirst()
      .map(
        (entry) =>
          entry.failure ??
          this.#recordOf(entry, explainer.exposedName(entry.method, entry.server, entry.name), undefined),
      );
  }

  #recordOf(entry: CallEntry, exposed: string | undefined, cause: RecentCall["cause"]): RecentCall {
    const { serial, at, caller, host, method, server, name, outcome, isDenied, ms, requestId, guards } =
      entry;
    const id = `${sortable(at)}-${this.replica.slice(0, 8)}-${sortable(serial)}`;
    return {
      id,
      at,
      caller,
      host,
      method,
      server,
      name,
      exposed,
      outcome,
      isDenied,
      ms,
      requestId,
      guards,
      cause,
    };
  }
}

function sortable(value: number): string {
  return Math.floor(value).toString(36).padStart(9, "0");
}

/** None of a long text is kept, since a cut could fall inside a secret and hide it from redaction. */
function kept(text: string): string {
  return text.length > MAX_TEXT_LENGTH ? `(${text.length} characters)` : detached(text);
}
