import { compose, newCall, type Call, type Host } from "../protocol/call.js";
import { GATEWAY } from "../protocol/caller.js";
import type { Clock } from "../util/clock.js";
import type { Owner } from "../protocol/notice.js";
import type { Failure } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";
import { deadline } from "../resilience/deadline.js";
import { resend } from "../resilience/resend.js";
import type { Log } from "../telemetry/log.js";
import { relayedProfile } from "../upstream/sharing.js";
import type { Loader } from "./loaders.js";
import type { ListFetch, CachePartition, Snapshot } from "./cache-partition.js";
import type { Origins, OriginsSetup } from "./origins.js";
import type { Starts } from "./starts.js";

/** Many hosts list only once, so an upstream that is starting is waited for longer, if `Starts` allows. */
const FIRST_DISCOVERY_MS = 10_000;
/** The least time between two fetches that no host asked for, or that unknown names did. */
export const UNASKED_GAP_MS = 1000;

export interface ListCacheOptions<T> extends OriginsSetup<T> {
  readonly load: Loader<T>;
  readonly clock: Clock;
  readonly log: Log;
  readonly starts: Starts;
  /** Tells hosts of a change that the upstream did not announce. */
  changed(owner: Owner | undefined): void;
  /** Whether two values differ in nothing that hosts need to hear of. */
  readonly isAlike?: (value: T, other: T) => boolean;
  /** Is told of each value that arrives, changed or not. */
  readonly fetched?: (value: T, owner: Owner | undefined, profile: Profile, startedAt: number) => void;
}

/** Fetches a feed's values, for hosts or unasked, and sees that hosts hear of a change that it finds. */
export class Fetcher<T> {
  #closed = false;
  readonly #firstDueAt: number;

  constructor(
    private readonly setup: ListCacheOptions<T>,
    private readonly origins: Origins<T>,
  ) {
    this.#firstDueAt =
      setup.clock.monotonic() + Math.max(FIRST_DISCOVERY_MS, setup.source.config.listTimeoutMs);
  }

  close(): void {
    this.#closed = true;
    this.origins.shared.check?.cancel();
  }

  fetch(origin: CachePartition<T>, host: Host, isCheck = false): ListFetch<T> {
    const { source, clock } = this.setup;
    const callerId = host.caller.id;
    const sharer = origin.isPublic ? undefined : `${callerId} ${source.authorityOf(host).rights}`;
    const key = origin.keyOf(this.origins.profileOf(host), sharer);
    const running = origin.fetches.get(key);
    const now = clock.monotonic();
    // One that began before a change is not fresh, but joining it keeps a slow upstream from being piled on.
    if (running && (running.generation === origin.generation || running.dueAt <= now)) return running;
    const isFirst = !origin.owner && !origin.base;
    const startsProcess = !isFirst && source.mustStartFor(host, origin.owner);
    const dueAt = Math.max(
      now + source.config.listTimeoutMs,
      startsProcess ? now + FIRST_DISCOVERY_MS : 0,
      isFirst ? this.#firstDueAt : 0,
    );
    const done = this.#load(origin, host, dueAt, isCheck).finally(() => {
      if (origin.fetches.get(key) === fetch) origin.fetches.delete(key);
    });
    const awaitsStart = isFirst || startsProcess;
    if (awaitsStart) this.setup.starts.track(done);
    const fetch: ListFetch<T> = { callerId, generation: origin.generation, dueAt, awaitsStart, done };
    origin.fetches.set(key, fetch);
    return fetch;
  }

  checkIn(origin: CachePartition<T>, delayMs: number, host: Host | undefined): void {
    if (this.#closed || origin.check || !host) return;
    const check = (): void => {
      origin.check = undefined;
      origin.checkedAt = this.setup.clock.monotonic();
      if (origin === this.origins.for(host)) this.fetch(origin, host, true);
    };
    if (delayMs > 0) origin.check = this.setup.clock.after(delayMs, check);
    else check();
  }

  async #load(
    origin: CachePartition<T>,
    asker: Host,
    dueAt: number,
    isCheck: boolean,
  ): Promise<Snapshot<T> | Failure> {
    const { source, clock, load, isAlike } = this.setup;
    const { generation, owner } = origin;
    if (this.origins.restoring) await this.origins.restoring;
    const host = { ...asker, endpoint: undefined, profile: relayedProfile(source.config, asker.profile) };
    const last = this.origins.snapshot(origin, host);
    const previous = last?.value;
    const owesNews =
      isCheck || last?.isRestored || (last !== undefined && last.generation < origin.untoldBefore);
    const send = compose<Call>([deadline(source.config, clock), resend], (call) => source.list(call, owner));
    origin.lastHost = host;
    origin.echo.fetchStarted(isCheck);
    const candidates = [previous, this.origins.latest, this.origins.shared.base?.value].filter(
      (value) => value !== undefined,
    );
    // A date, since it is stored with the definitions.
    const startedAt = clock.now();
    const loaded = await load((method, params) => send(newCall(host, method, params)), candidates);
    const now = clock.monotonic();
    origin.isSlow = now > dueAt && (loaded.kind === "failed" || origin.base !== undefined);
    if (loaded.kind === "failed") {
      origin.echo.fetchEnded(now, true, 1);
      this.#failed(origin, host, loaded);
      return loaded;
    }
    const isUnchanged =
      loaded.value === previous || (previous !== undefined && isAlike?.(loaded.value, previous) === true);
    origin.echo.fetchEnded(now, isUnchanged, loaded.requests);
    const isPrivate = loaded.isPrivate || owner !== undefined;
    const snapshot = { ...loaded, generation, isPrivate, authority: source.authorityOf(host) };
    this.origins.store(origin, host, snapshot);
    this.setup.fetched?.(snapshot.value, owner, this.origins.profileOf(host), startedAt);
    origin.failure = undefined;
    origin.backoff.reset();
    // Hosts that would not wait may want a change that this fetch began too early to see.
    const isOutdated = generation !== origin.generation && origin.makeshifts.profiles.length > 0;
    if (isOutdated && !isCheck) this.checkIn(origin, UNASKED_GAP_MS, host);
    const wasMisled = this.#settleMakeshifts(origin, host, snapshot.value);
    if (wasMisled || (owesNews && !isUnchanged)) this.setup.changed(owner);
    return snapshot;
  }

  /** Says whether any host was given something other than the value that has now arrived. */
  #settleMakeshifts(origin: CachePartition<T>, host: Host, value: T): boolean {
    const { makeshifts } = origin;
    if (host.caller !== GATEWAY) return makeshifts.settle(this.origins.profileOf(host), [value]);
    // The gateway's own fetch ends an outage for every profile.
    return makeshifts.profiles
      .map((profile) => makeshifts.settle(profile, [value, origin.snapshot(profile, GATEWAY.id)?.value]))
      .includes(true);
  }

  #failed(origin: CachePartition<T>, host: Host, reason: Failure): void {
    const { source, log } = this.setup;
    if (this.#closed || reason.code === "needs_account" || (source.outage && !origin.owner)) return;
    if (origin.failure?.reason !== reason.reason) log.warn(`cannot be listed: ${reason.reason}`);
    origin.failure = reason;
    if (!origin.owner) this.checkIn(this.origins.shared, this.origins.shared.backoff.next(), host);
  }
}
