import { ANONYMOUS } from "../protocol/caller.js";
import type { Clock } from "../util/clock.js";
import type { Failure } from "../protocol/outcome.js";
import { FairQuota } from "../resilience/fair-quota.js";

/** A connection that was used more lately is probably between two steps of some work, and its state is needed. */
const GRACE_MS = 60_000;

/** A session, as a quota sees it. */
export interface QuotaHolder {
  readonly server: string;
  /** Whose share it takes. One that only lists is nobody's, and holds no state. */
  readonly owner: { readonly callerId: string } | undefined;
  /** False for one that is kept for as long as its server. */
  readonly isEvictable: boolean;
  /** Of its process, once that has started. */
  readonly pid: number | undefined;
  /** When it was last needed, which may be still to come. */
  readonly neededAt: number;
  /** Whether it is opening, or has a call, a question or a task under way. */
  readonly isWorking: boolean;
  readonly isWatched: boolean;
  /** Whether anything still waits for it to open. */
  readonly isWanted: boolean;
  /** Must have it dismissed before returning. `purpose` follows "to" in the log. */
  evict(purpose: string): void;
}

/** Bounds the sessions that are open across all servers. */
export interface SessionQuota {
  /** Counts it in, or says why there is no room, perhaps after waiting up to `waitMs` for some. */
  admit(holder: QuotaHolder, waitMs: number): Promise<Failure | undefined> | Failure | undefined;
  dismiss(holder: QuotaHolder): void;
}

/** A count, across all upstreams, of connections that are opened on demand. Idle ones make way for new ones. */
export class ConnectionQuota extends FairQuota implements SessionQuota {
  readonly #holders = new Set<QuotaHolder>();

  constructor(
    setting: string,
    limit: number,
    private readonly clock: Clock,
  ) {
    super(setting, limit);
  }

  admit(holder: QuotaHolder): Failure | undefined {
    if (!holder.isEvictable) return undefined;
    for (const each of this.#toEvictFor(holder)) each.evict(`stay within limits.${this.setting}`);
    const refusal = this.take(holder.owner?.callerId);
    if (!refusal) this.#holders.add(holder);
    return refusal;
  }

  dismiss(holder: QuotaHolder): void {
    if (this.#holders.delete(holder)) this.giveBack(holder.owner?.callerId);
  }

  /** None, unless their going makes room. */
  #toEvictFor({ owner }: QuotaHolder): QuotaHolder[] {
    const ownerId = owner?.callerId;
    const hasRoom = (): boolean => this.hasRoom(ownerId ?? ANONYMOUS.id);
    if (hasRoom()) return [];
    const chosen: QuotaHolder[] = [];
    for (const each of this.#dispensableFor(ownerId)) {
      if (hasRoom()) break;
      if (each.isWorking || each.isWatched) continue;
      chosen.push(each);
      this.giveBack(each.owner?.callerId);
    }
    const isEnough = hasRoom();
    for (const each of chosen) this.hold(each.owner?.callerId ?? ANONYMOUS.id);
    return isEnough ? chosen : [];
  }

  /** First those that only list, then the caller's own if it has more than most, and otherwise the longest idle. */
  #dispensableFor(ownerId: string | undefined): QuotaHolder[] {
    const idleBy = this.clock.monotonic() - GRACE_MS;
    const isCrowding = ownerId !== undefined && this.isCrowdedBy(ownerId);
    const rank = (each: QuotaHolder): number => {
      if (!each.owner) return 0;
      return isCrowding && each.owner?.callerId === ownerId ? 1 : 2;
    };
    const mayGo = (each: QuotaHolder): boolean =>
      ownerId === undefined
        ? rank(each) === 0 && each.neededAt <= idleBy
        : rank(each) === 0 || each.neededAt <= idleBy;
    return [...this.#holders].filter(mayGo).sort((a, b) => rank(a) - rank(b) || a.neededAt - b.neededAt);
  }
}
