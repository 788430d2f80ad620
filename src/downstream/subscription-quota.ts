import type { Topic, Watch } from "../protocol/notice.js";
import { failure, type Failure } from "../protocol/outcome.js";
import type { FairQuota } from "../resilience/fair-quota.js";

/** Of a URI, a task's id or a stream's id, each of which is kept as long as the subscription. */
const MAX_LENGTH = 8192;
/** What one subscription takes in all the layers, and how many copies of its name they keep. */
const OWN_BYTES = 4096;
const COPIES = 4;

function subscriptionBytes(name: string): number {
  return OWN_BYTES + COPIES * name.length;
}

export function whyTooLong(names: readonly string[]): Failure | undefined {
  if (names.every(({ length }) => length <= MAX_LENGTH)) return undefined;
  return failure("invalid_params", `A subscription's URIs and ids may have at most ${MAX_LENGTH} characters`);
}

/** Why a caller may not watch these as well. */
export function whyNoRoom(quota: FairQuota, callerId: string, names: readonly string[]): Failure | undefined {
  const bytes = names.reduce((sum, name) => sum + subscriptionBytes(name), 0);
  return (
    whyTooLong(names) ?? (bytes === 0 || quota.hasRoom(callerId, bytes) ? undefined : quota.refuse(bytes))
  );
}

/** Holds room for a watch until it is stopped. */
export function counted(watch: Watch, quota: FairQuota, callerId: string, { name }: Topic): Watch {
  let held = subscriptionBytes(name);
  quota.hold(callerId, held);
  return {
    started: watch.started,
    stop() {
      quota.giveBack(callerId, held);
      held = 0;
      watch.stop();
    },
  };
}
