import type { Call, Handler } from "../protocol/call.js";
import { isListing, readsUri } from "../protocol/mcp.js";
import type { Failure, Outcome } from "../protocol/outcome.js";

/** A server that forgets more than this many sessions within one call will forget the next too. */
const MAX_NEW_SESSIONS = 2;

/**
 * The one place where a request is sent again. The code below it makes a single try, mends what it can, and
 * names that in the failure's `remedy`.
 */
export async function resend<C extends Call>(call: C, next: Handler<C>): Promise<Outcome> {
  let outcome = await next(call);
  while (outcome.kind === "failed" && isSafeToResend(call, outcome) && mayFareBetter(call, outcome)) {
    call = { ...call, failures: [...call.failures, outcome] };
    outcome = await next(call);
  }
  return outcome;
}

/** Whether the request provably did not run, or running it twice can do no harm. */
export function isSafeToResend(call: Call, { sent, staleSocket = false }: Failure): boolean {
  if (call.cancellation.reason || call.parked !== undefined) return false;
  return !sent || isListOrRead(call) || (staleSocket && call.target?.isReadOnly === true);
}

export function isListOrRead({ method }: Call): boolean {
  return readsUri(method) || isListing(method);
}

function isConnectionFailure({ code }: Failure): boolean {
  return code === "unreachable" || code === "broken_reply" || code === "crashed";
}

/** With nothing mended, a connection that failed gets one more try. */
function mayFareBetter({ failures }: Call, latest: Failure): boolean {
  const alike = failures.filter(({ remedy }) => remedy === latest.remedy).length;
  switch (latest.remedy) {
    case "other_address":
      return true;
    case "new_session":
      return alike < MAX_NEW_SESSIONS;
    case "new_credential":
      return alike === 0;
    case undefined:
      return alike === 0 && isConnectionFailure(latest) && latest.retryAfterMs === undefined;
  }
}
