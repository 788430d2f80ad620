import { LRUCache } from "lru-cache";
import type { Bus } from "../../store/bus.js";
import type { Sealer } from "../../store/sealer.js";
import type { Clock } from "../../util/clock.js";

/** A tool that is run later than this has probably nothing to do with the search. */
const RECENT_MS = 5 * 60_000;
const MAX_OF_A_CALLER = 8;
const MAX_CALLERS = 2000;
const PURPOSE = "recent-search/1";
const SEARCHED = "searched";
const CREDITED = "searches-credited";

export interface RecentSearch {
  readonly id: string;
  /** Tells apart a caller's hosts, as far as that can be done. */
  readonly source: string;
  readonly terms: readonly string[];
  readonly found: readonly string[];
}

/** The searches that no call has followed yet. Every replica has them, since the call may come to any. */
export class RecentSearches {
  readonly #byCaller = new LRUCache<string, (RecentSearch & { at: number })[]>({
    maxSize: MAX_CALLERS,
    sizeCalculation: () => 1,
  });

  constructor(
    private readonly bus: Bus,
    private readonly sealer: Sealer,
    private readonly clock: Clock,
  ) {
    bus.on(SEARCHED, (body) => {
      const [caller, sealed] = body.decode() as [string, string];
      const search = sealer.open<RecentSearch>(PURPOSE, caller, sealed);
      if (search) this.#keep(caller, search);
    });
    bus.on(CREDITED, (body) => this.#drop(...(body.decode() as [string, string[]])));
  }

  add(caller: string, search: RecentSearch): void {
    this.#keep(caller, search);
    if (this.bus.hasOthers) this.bus.broadcast(SEARCHED, [caller, this.sealer.seal(PURPOSE, caller, search)]);
  }

  /**
   * Takes the searches that led to a tool: the last that found it, and the vain tries before that one. Later ones
   * are for another tool. If none found it, all were vain tries.
   */
  take(caller: string, source: string, tool: string): RecentSearch[] {
    const since = this.clock.monotonic() - RECENT_MS;
    const recent = this.#byCaller.get(caller)?.filter((each) => each.source === source && each.at > since);
    if (!recent?.length) return [];
    const last = recent.findLastIndex(({ found }) => found.includes(tool));
    const taken = last < 0 ? recent : recent.slice(0, last + 1);
    const ids = taken.map(({ id }) => id);
    this.#drop(caller, ids);
    this.bus.broadcast(CREDITED, [caller, ids]);
    return taken;
  }

  #keep(caller: string, search: RecentSearch): void {
    const searches = [...(this.#byCaller.get(caller) ?? []), { ...search, at: this.clock.monotonic() }];
    this.#byCaller.set(caller, searches.slice(-MAX_OF_A_CALLER));
  }

  #drop(caller: string, ids: readonly string[]): void {
    const left = this.#byCaller.get(caller)?.filter(({ id }) => !ids.includes(id));
    if (left?.length) this.#byCaller.set(caller, left);
    else this.#byCaller.delete(caller);
  }
}
