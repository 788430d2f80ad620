import type { Limits } from "../config/config.js";
import { ANONYMOUS } from "../protocol/caller.js";
import type { Clock, Timer } from "../util/clock.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { isWithinShare } from "../resilience/fair-quota.js";
import type { PoolStatus, ProcessFigures } from "../telemetry/status.js";
import type { QuotaHolder, SessionQuota } from "./connection-quota.js";
import { measureProcesses, memoryForProcesses, type MeasureProcesses } from "./process-memory.js";
import { ProcessSizes } from "./process-sizes.js";

/** A process that was used more lately is probably between two steps of some work, and its state is needed. */
const IDLE_MS = 10_000;
const POLL_MS = 250;
/** How long after a call last waited its server still counts as short of room. */
const SHORT_MS = 5 * 60_000;

interface ProcessWaiter {
  readonly holder: QuotaHolder;
  readonly since: number;
  readonly until: number;
  readonly settle: (refusal: Failure | undefined) => void;
}

/** Sums over some processes. Those that are kept for as long as their server count in `bytes` alone. */
class Usage {
  bytes = 0;
  count = 0;
  readonly #byCaller = new Map<string, number>();

  constructor(private readonly sizes: ProcessSizes) {
    for (const holder of sizes.holders) this.add(holder, 1);
  }

  add(holder: QuotaHolder, sign: 1 | -1): void {
    this.bytes += sign * this.sizes.of(holder);
    if (holder.isEvictable) this.count += sign;
    if (holder.owner) this.#byCaller.set(holder.owner.callerId, this.heldBy(holder) + sign);
  }

  /** How many processes its caller has. The anonymous caller stands for everyone, and has no share to exceed. */
  heldBy({ owner }: QuotaHolder): number {
    return owner && owner.callerId !== ANONYMOUS.id ? (this.#byCaller.get(owner.callerId) ?? 0) : 0;
  }
}

/** The room for stdio processes, across all servers. A new one waits for room, and idle ones make way for it. */
export class ProcessQuota implements SessionQuota {
  readonly #sizes: ProcessSizes;
  readonly #shortages = new Map<string, { waitedAt: number; evictions: number }>();
  #waiters: ProcessWaiter[] = [];
  #poll: Timer | undefined;
  #isServing = false;
  #refused = 0;

  constructor(
    private readonly limits: Pick<Limits, "maxProcesses" | "maxProcessBytes">,
    private readonly clock: Clock,
    measure: MeasureProcesses = measureProcesses,
  ) {
    this.#sizes = new ProcessSizes(clock, measure, () => this.#serve());
  }

  admit(holder: QuotaHolder, waitMs: number): Promise<Failure | undefined> | undefined {
    if (!holder.isEvictable) {
      this.#sizes.add(holder);
      return undefined;
    }
    const since = this.clock.monotonic();
    return new Promise((settle) => {
      this.#waiters.push({ holder, since, until: since + waitMs, settle });
      this.#serve();
    });
  }

  dismiss(holder: QuotaHolder): void {
    this.#sizes.delete(holder);
    if (this.#waiters.length > 0) this.#serve();
  }

  /** Without `maxProcesses`, the limit on their number is how many of today's size would fit. */
  pools(): Record<"processes" | "processBytes", PoolStatus> {
    const { bytes, count } = new Usage(this.#sizes);
    const [maxBytes, shed] = [Math.round(this.#maxBytes), this.#refused];
    const spare = Math.floor(
      Math.max(0, maxBytes - bytes) / (bytes / this.#sizes.holders.length || maxBytes),
    );
    return {
      processes: {
        setting: "maxProcesses",
        limit: this.limits.maxProcesses ?? count + spare,
        used: count,
        shed,
      },
      processBytes: { setting: "maxProcessBytes", limit: maxBytes, used: Math.round(bytes), shed },
    };
  }

  figuresFor(server: string): ProcessFigures {
    const { waitedAt = -Infinity, evictions = 0 } = this.#shortages.get(server) ?? {};
    const bytesEach = this.#sizes.usualFor(server);
    return {
      running: this.#sizes.holders.filter((holder) => holder.server === server).length,
      bytesEach: bytesEach && Math.round(bytesEach),
      waiting: this.#waiters.filter(({ holder }) => holder.server === server).length,
      evictions,
      isShortOfRoom: this.clock.monotonic() - waitedAt < SHORT_MS,
    };
  }

  get #maxBytes(): number {
    return this.limits.maxProcessBytes ?? memoryForProcesses();
  }

  /** Those with the fewest processes go first, and equals in the order that they came. */
  #serve(): void {
    // An eviction comes back here, through `dismiss`.
    if (this.#isServing) return;
    this.#isServing = true;
    const [usage, maxBytes, now] = [new Usage(this.#sizes), this.#maxBytes, this.clock.monotonic()];
    const waiters = this.#waiters.sort(
      (a, b) => usage.heldBy(a.holder) - usage.heldBy(b.holder) || a.since - b.since,
    );
    this.#waiters = [];
    // Processes grow, so there may be too little room even when nobody waits.
    const isOver = usage.bytes > maxBytes;
    const candidates = new Set(waiters.length > 0 || isOver ? this.#longestIdleFirst() : []);
    for (const each of isOver ? candidates : []) {
      if (usage.bytes <= maxBytes) break;
      if (!isIdle(each, now)) continue;
      usage.add(each, -1);
      this.#evict(each, candidates);
    }
    for (const waiter of waiters) this.#serveOne(waiter, usage, candidates, maxBytes);
    this.#isServing = false;
    if (this.#waiters.length > 0 && !this.#poll) this.#poll = this.clock.after(POLL_MS, () => this.#polled());
  }

  #polled(): void {
    this.#poll = undefined;
    this.#serve();
  }

  #serveOne(waiter: ProcessWaiter, usage: Usage, candidates: Set<QuotaHolder>, maxBytes: number): void {
    const { holder, until, settle } = waiter;
    const now = this.clock.monotonic();
    if (!holder.isWanted) return settle(this.#noRoom(usage));
    const leaving = this.#toEvictFor(waiter, usage, candidates, maxBytes);
    if (leaving) {
      for (const each of leaving) this.#evict(each, candidates);
      this.#sizes.add(holder);
      usage.add(holder, 1);
      return settle(undefined);
    }
    this.#shortageOf(holder.server).waitedAt = now;
    if (now < until) return void this.#waiters.push(waiter);
    this.#refused++;
    settle(this.#noRoom(usage));
  }

  /** Takes them out of `usage`. `undefined`, with nothing taken out, if even they would not make room. */
  #toEvictFor(
    { holder, since }: ProcessWaiter,
    usage: Usage,
    candidates: ReadonlySet<QuotaHolder>,
    maxBytes: number,
  ): QuotaHolder[] | undefined {
    const now = this.clock.monotonic();
    const leaving: QuotaHolder[] = [];
    const takeWhileShort = (mayGo: (each: QuotaHolder) => boolean): void => {
      for (const each of candidates) {
        if (this.#fits(holder, usage, maxBytes)) return;
        if (leaving.includes(each) || !mayGo(each)) continue;
        leaving.push(each);
        usage.add(each, -1);
      }
    };
    takeWhileShort((each) => isIdle(each, now));
    // Others may never leave theirs idle for long. One who holds several then gives one up between two calls.
    if (now - since >= IDLE_MS) takeWhileShort((each) => usage.heldBy(each) > usage.heldBy(holder) + 1);
    if (this.#fits(holder, usage, maxBytes)) return leaving;
    for (const each of leaving) usage.add(each, 1);
    return undefined;
  }

  /** A caller's further processes leave room for others' first. One process alone may be of any size. */
  #fits(holder: QuotaHolder, usage: Usage, maxBytes: number): boolean {
    if (usage.count === 0) return true;
    const byMemory = (maxBytes - usage.bytes) / this.#sizes.of(holder);
    const left = Math.min(byMemory, (this.limits.maxProcesses ?? Infinity) - usage.count) - 1;
    const held = usage.heldBy(holder);
    return left >= 0 && (held === 0 || isWithinShare(held + 1, left));
  }

  /** Those that have no call running. The ones that only list come first, since they hold no state. */
  #longestIdleFirst(): QuotaHolder[] {
    return this.#sizes.holders
      .filter(({ isEvictable, isWorking }) => isEvictable && !isWorking)
      .sort((a, b) => Number(!!a.owner) - Number(!!b.owner) || a.neededAt - b.neededAt);
  }

  #evict(holder: QuotaHolder, candidates: Set<QuotaHolder>): void {
    candidates.delete(holder);
    if (holder.owner) {
      const shortage = this.#shortageOf(holder.server);
      shortage.waitedAt = this.clock.monotonic();
      shortage.evictions++;
    }
    holder.evict("make room for another process");
  }

  #shortageOf(server: string): { waitedAt: number; evictions: number } {
    if (!this.#shortages.has(server)) this.#shortages.set(server, { waitedAt: -Infinity, evictions: 0 });
    return this.#shortages.get(server)!;
  }

  #noRoom({ count }: Usage): Failure {
    const { maxProcesses = Infinity } = this.limits;
    const cause = isWithinShare(count + 1, maxProcesses - count - 1)
      ? `the ${Math.round(this.#maxBytes / 2 ** 20)} MiB of memory that processes may take (limits.maxProcessBytes) are`
      : `limits.maxProcesses (${maxProcesses}) are`;
    return failure("busy", `there is no room for its process: ${cause} in use`, { retryAfterMs: IDLE_MS });
  }
}

function isIdle({ isWatched, owner, neededAt }: QuotaHolder, now: number): boolean {
  return !isWatched && (!owner || now - neededAt >= IDLE_MS);
}
