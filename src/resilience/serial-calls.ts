import type { Layer, RoutedCall } from "../protocol/call.js";
import { cancelled } from "../protocol/outcome.js";

/** Tools that would lose a write if two calls of them ran at once, in one process or in several. */
export interface SerialTools {
  readonly names: RegExp;
  /** Whether each caller has data of their own, and so waits only for their own calls. */
  readonly isPerCaller: boolean;
}

/** Runs these tools' calls one at a time, in the order that they came. */
export function serialCalls({ names, isPerCaller }: SerialTools): Layer<RoutedCall> {
  /** Settles when the last call in each queue has ended. */
  const queues = new Map<string, Promise<unknown>>();
  return (call, next) => {
    const { method, target, host, cancellation, parked } = call;
    if (method !== "tools/call" || parked !== undefined || !names.test(target.name)) return next(call);
    const key = isPerCaller ? host.caller.id : "";
    const earlier = queues.get(key);
    const outcome = earlier
      ? cancellation.race(earlier).then(() => (cancellation.reason ? cancelled(false) : next(call)))
      : next(call);
    const last: Promise<unknown> = Promise.allSettled([earlier, outcome]).then(
      () => queues.get(key) === last && queues.delete(key),
    );
    queues.set(key, last);
    return outcome;
  };
}
