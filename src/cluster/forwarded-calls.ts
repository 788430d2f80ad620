import type { Call, CallEvent } from "../protocol/call.js";
import type { Timer } from "../util/clock.js";
import type { Json } from "../json/json.js";
import type { Era } from "../protocol/mcp.js";
import type { Watch, Watcher } from "../protocol/notice.js";
import { cancelled, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { WORK, type Cluster } from "./cluster.js";
import { readPlain } from "./wire.js";

/** The work was provably not begun: that replica no longer owns the connection, or no longer listens. */
export type NotTaken = "moved" | "absent";

function contactLost(): Failure {
  const reason = "contact was lost with the replica that holds the connection to it";
  return failure("store_unavailable", reason, { sent: true });
}

/** Has another replica make a call. Its events come back as they happen, for as long as it may have any. */
export function forwardCall(
  cluster: Cluster,
  replica: string,
  request: object,
  call: Call,
  learn: (era: Era) => void,
): Promise<Outcome | NotTaken> {
  return new Promise((resolve) => {
    let linger: Timer | undefined;
    const stream = cluster.streams.open(replica, WORK, request, {
      message(body) {
        const event = body.get("event");
        if (event) return call.emit(readPlain<CallEvent>(event));
        const era = body.get("era")?.string;
        if (era) learn(era as Era);
        // The owner closes the stream. This is in case that is never heard.
        linger = cluster.clock.after(2 * cluster.inputTimeoutMs, () => stream.close());
        resolve(outcomeIn(body));
      },
      ended(how) {
        linger?.cancel();
        resolve(how === "absent" ? how : contactLost());
      },
    });
    call.cancellation.onCancel(() => {
      linger?.cancel();
      stream.send({ cancel: true });
      stream.close();
      resolve(cancelled(true));
    });
  });
}

/** Has another replica subscribe. */
export function forwardWatch(
  cluster: Cluster,
  replica: string,
  request: object,
  watcher: Watcher,
): Promise<Watch | NotTaken> {
  return new Promise((resolve) => {
    let isInForce = false;
    const settle = (outcome: Outcome | NotTaken): void => {
      isInForce = typeof outcome !== "string" && outcome.kind === "complete";
      resolve(
        typeof outcome === "string"
          ? outcome
          : { started: Promise.resolve(outcome), stop: () => stream.close() },
      );
    };
    const stream = cluster.streams.open(replica, WORK, request, {
      message(body) {
        const params = body.get("params");
        if (params) watcher.deliver(params);
        else settle(outcomeIn(body));
      },
      ended: (how) => (isInForce ? watcher.lost() : settle(how === "absent" ? how : contactLost())),
    });
  });
}

function outcomeIn(body: Json): Outcome | NotTaken {
  const outcome = body.get("outcome");
  return outcome ? readPlain<Outcome>(outcome) : "moved";
}
