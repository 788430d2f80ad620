import type { CallSettings } from "../config/config.js";
import type { Call, CallEvent, Layer } from "../protocol/call.js";
import type { Clock } from "../util/clock.js";
import { failure, type Failure } from "../protocol/outcome.js";

/** Cancels a call that has been silent for `timeoutMs`, or has run for `maxTimeoutMs`. */
export function deadline<C extends Call>({ timeoutMs, maxTimeoutMs }: CallSettings, clock: Clock): Layer<C> {
  return async (call, next) => {
    const started = clock.monotonic();
    const ceiling = started + maxTimeoutMs;
    let silentSince = started;
    let expired = false;

    // Progress only moves `silentSince`; the timer catches up when it fires.
    const check = (): void => {
      const left = Math.min(silentSince + timeoutMs, ceiling) - clock.monotonic();
      if (left > 0) {
        timer = clock.after(Math.min(left, timeoutMs), check);
      } else {
        expired = true;
        call.cancellation.cancel("timeout");
      }
    };
    let timer = clock.after(Math.min(timeoutMs, maxTimeoutMs), check);

    const emit = (event: CallEvent): void => {
      if (event.kind === "paused") silentSince = Infinity;
      else if (event.kind === "progress" || event.kind === "alive") silentSince = clock.monotonic();
      call.emit(event);
    };

    try {
      const outcome = await next({ ...call, emit });
      if (!expired || outcome.kind !== "failed") return outcome;
      const hitCeiling = clock.monotonic() >= ceiling;
      return timedOut(outcome, hitCeiling ? `maxTimeoutMs (${maxTimeoutMs})` : `timeoutMs (${timeoutMs})`);
    } finally {
      timer.cancel();
    }
  };
}

function timedOut({ sent, isolated }: Failure, limit: string): Failure {
  if (sent) return failure("timeout", `it did not answer within ${limit}`, { sent, isolated });
  return failure("unreachable", `no connection was made within ${limit}`, {
    isolated,
    handshakeFailed: true,
  });
}
