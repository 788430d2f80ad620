import type { Json } from "../../json/json.js";
import type { Guard } from "../config.js";
import { isQuickToRedact, redact, redactNow } from "./redact.js";

/** A server that notifies one caller faster than the worker redacts loses what comes past this much. */
const MAX_WAITING_BYTES = 4 * 1024 * 1024;

export interface GuardedNotification {
  readonly params: Json;
  readonly guards: readonly Guard[];
  readonly record: (guard: Guard, verdict: string) => void;
  /** Gets `undefined` if it could not be redacted. */
  readonly deliver: (params: Json | undefined) => void;
}

interface Queue {
  last: Promise<void>;
  bytes: number;
}

/** Redacts notifications in the order in which a server sent them to a caller, though large ones go to a worker. */
export class NotificationRedactor {
  readonly #queues = new Map<string, Queue>();

  add(server: string, callerId: string, notification: GuardedNotification): void {
    const { params, record, deliver } = notification;
    const guards = notification.guards.filter((guard): guard is Guard<"redact"> => guard.action === "redact");
    const key = `${server} ${callerId}`;
    const waiting = this.#queues.get(key);
    let redacted: Json | undefined = params;
    const apply = (guard: Guard, result: Json | undefined): void => {
      if (result !== redacted) record(guard, result ? "redacted" : "failed");
      if (!guard.dryRun) redacted = result;
    };

    if (!waiting && guards.every((guard) => isQuickToRedact(params, guard))) {
      for (const guard of guards) apply(guard, redactNow(redacted, guard));
      return deliver(redacted);
    }
    if (waiting && waiting.bytes > MAX_WAITING_BYTES) {
      for (const guard of guards) apply(guard, undefined);
      return deliver(redacted);
    }
    const queue = waiting ?? { last: Promise.resolve(), bytes: 0 };
    this.#queues.set(key, queue);
    queue.bytes += params.byteLength;
    queue.last = queue.last.then(async () => {
      for (const guard of guards) {
        try {
          if (redacted) apply(guard, await redact(redacted, guard, callerId));
        } catch {
          apply(guard, undefined);
        }
      }
      if ((queue.bytes -= params.byteLength) === 0) this.#queues.delete(key);
      deliver(redacted);
    });
  }

  /** Gives `value` once all that waits now has been delivered, so that a result does not overtake its progress. */
  after<T>(server: string, callerId: string, value: T): T | Promise<T> {
    return this.#queues.get(`${server} ${callerId}`)?.last.then(() => value) ?? value;
  }
}
