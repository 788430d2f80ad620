import type { Caller } from "../protocol/caller.js";
import { failure, type Failure } from "../protocol/outcome.js";
import type { Store } from "../store/store.js";
import { fingerprint } from "../util/fingerprint.js";
import type { RateLimitConfig } from "./config.js";
import { Matcher } from "./matcher.js";
import { type Subject, uriSubject } from "./subject.js";
import { matchesWho } from "./who.js";

type RateLimitResult = Failure | undefined;

interface CompiledLimit extends RateLimitConfig {
  readonly matchers: readonly Matcher[];
  /** In the store: the prefix of its callers' counters, or one caller's counter. */
  readonly key: string;
}

/** Counts each caller's calls against the limits that apply to them. */
export class RateLimits {
  readonly #limits: readonly CompiledLimit[];
  readonly #store: Pick<Store, "count">;
  readonly #byCaller = new WeakMap<Caller, readonly CompiledLimit[]>();

  constructor(limits: readonly RateLimitConfig[], store: Pick<Store, "count">) {
    // A limit that is written twice would otherwise count each call twice.
    const distinct = new Map(limits.map((limit) => [keyOf(limit), limit]));
    this.#limits = Array.from(distinct, ([key, limit]) => ({
      ...limit,
      key,
      matchers: limit.on.map((pattern) => new Matcher(pattern)),
    }))
      // Short windows first, so that a burst which they refuse does not use up a day's allowance.
      .sort((a, b) => a.perMs - b.perMs);
    this.#store = store;
  }

  /** Counts one call, and gives its refusal if it is over a limit. Never throws or rejects. */
  check(
    caller: Caller,
    server: string,
    name: string,
    isUri: boolean,
  ): RateLimitResult | Promise<RateLimitResult> {
    if (this.#limits.length === 0) return undefined;
    const limits = this.#limitsOf(caller);
    if (limits.length === 0) return undefined;
    try {
      return this.#countFrom(0, limits, server, isUri ? uriSubject(name) : name);
    } catch {
      return storeUnavailable();
    }
  }

  #countFrom(
    first: number,
    limits: readonly CompiledLimit[],
    server: string,
    subject: Subject,
  ): RateLimitResult | Promise<RateLimitResult> {
    for (let index = first; index < limits.length; index++) {
      const limit = limits[index] as CompiledLimit;
      if (!applies(limit, server, subject)) continue;
      const waitMs = this.#store.count(limit.key, limit.calls, limit.perMs);
      if (typeof waitMs !== "number") {
        return waitMs
          .then((ms) => (ms > 0 ? refusal(limit, ms) : this.#countFrom(index + 1, limits, server, subject)))
          .catch(storeUnavailable);
      }
      if (waitMs > 0) return refusal(limit, waitMs);
    }
    return undefined;
  }

  #limitsOf(caller: Caller): readonly CompiledLimit[] {
    let limits = this.#byCaller.get(caller);
    if (limits === undefined) {
      limits = this.#limits
        .filter(({ who }) => matchesWho(who, caller))
        .map((limit) => ({ ...limit, key: limit.key + caller.id }));
      this.#byCaller.set(caller, limits);
    }
    return limits;
  }
}

/** By content and not by position, so that counts outlast a reload and replicas agree. */
function keyOf({ who, on, calls, perMs }: RateLimitConfig): string {
  return `rate:${fingerprint(JSON.stringify([who.toSorted(), on.toSorted(), calls, perMs]), 16)}:`;
}

function applies({ matchers }: CompiledLimit, server: string, subject: Subject): boolean {
  for (const matcher of matchers) if (matcher.server.matches(server) && matcher.catches(subject)) return true;
  return false;
}

/** Leaves out the limit's patterns, which may name what the caller is not to know of. */
function refusal({ calls, perMs }: CompiledLimit, retryAfterMs: number): Failure {
  const reason = `the rate limit of ${calls} ${calls === 1 ? "call" : "calls"} per ${perMs / 1000} s is used up`;
  return failure("rate_limited", reason, { retryAfterMs });
}

function storeUnavailable(): Failure {
  return failure(
    "store_unavailable",
    "its rate limit cannot be checked, as the gateway's store is unavailable",
  );
}
