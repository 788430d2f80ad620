import { createFetch } from "../../net/fetch.js";
import type { Outbound } from "../../net/outbound.js";
import type { Store } from "../../store/store.js";
import type { Log } from "../../telemetry/log.js";
import type { KnownSecrets } from "../../telemetry/redact.js";
import { throttled } from "../../telemetry/throttle.js";
import type { Clock } from "../../util/clock.js";
import type { Guard } from "../config.js";
import { ANNOUNCEMENT_FORMATS, announcementText } from "./announcement.js";
import type { ApprovalRequest } from "./request.js";

/** A caller who withdraws requests can file any number, and must not flood a channel by it. */
const MAX_PER_CALLER = 20;
const WINDOW_MS = 10 * 60_000;

export interface AnnouncerOptions {
  readonly outbound: Outbound;
  readonly store: Store;
  readonly secrets: KnownSecrets;
  readonly clock: Clock;
  readonly log: Log;
}

/** Tells approvers' channels of a request. A failure is logged, and the request waits all the same. */
export class Announcer {
  readonly #log: Log;

  constructor(private readonly options: AnnouncerOptions) {
    this.#log = throttled(options.log, options.clock);
  }

  /** Never rejects. */
  async announce(request: ApprovalRequest, guards: readonly Guard<"approve">[], link: string): Promise<void> {
    const { outbound, store, secrets, clock } = this.options;
    const channels = new Map(guards.flatMap(({ channels }) => channels).map((each) => [each.url, each]));
    if (channels.size === 0) return;
    const warn = (problem: string, channel?: string): void =>
      this.#log.warn("a call that waits for approval was not announced", {
        id: request.id,
        channel,
        problem,
      });
    const counting = store.count(`announcements ${request.caller.id}`, MAX_PER_CALLER, WINDOW_MS);
    if ((await Promise.resolve(counting).catch(() => 0)) > 0)
      return warn(`its caller has had ${MAX_PER_CALLER} announced within ${WINDOW_MS / 60_000} minutes`);
    const text = announcementText(request, secrets.redact);
    await Promise.all(
      [...channels.values()].map(({ format, url, ...network }) =>
        createFetch(
          outbound,
          network,
          clock,
        )(url, {
          method: "POST",
          headers: { "content-type": "application/json" },
          body: JSON.stringify(ANNOUNCEMENT_FORMATS[format](text, link)),
          redirect: "error",
        }).then(
          ({ ok, status }) => ok || warn(`it answered HTTP ${status}`, format),
          (error: Error) => warn(error.message, format),
        ),
      ),
    );
  }
}
